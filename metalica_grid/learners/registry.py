"""The learners that a study file can name under `[methods]`."""

from typing import Any

from metalica_grid.learners.dbn import Dbn
from metalica_grid.learners.fci import Fci
from metalica_grid.learners.miic.learner import Miic
from metalica_grid.learners.pcmci.learner import Pcmci
from metalica_grid.learners.protocol import Learner
from metalica_grid.learners.tsgfci.learner import TsGfci

LEARNERS: dict[str, Learner[Any]] = {
    learner.name: learner for learner in (Dbn(), TsGfci(), Pcmci(), Miic(), Fci())
}
