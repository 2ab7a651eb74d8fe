"""The learners that a study file can name under `[methods]`."""

from typing import Any

from metalica_grid.learners.dbn import Dbn
from metalica_grid.learners.protocol import Learner

LEARNERS: dict[str, Learner[Any]] = {learner.name: learner for learner in (Dbn(),)}
