"""The learners that a study file can name under `[methods]`."""

from typing import Any

from metalica_grid.networks.learners.dbn import Dbn
from metalica_grid.networks.learners.fci import Fci
from metalica_grid.networks.learners.miic.learner import Miic
from metalica_grid.networks.learners.pcmci.learner import Pcmci
from metalica_grid.networks.learners.protocol import Learner
from metalica_grid.networks.learners.tsgfci.learner import TsGfci

LEARNERS: dict[str, Learner[Any]] = {
    learner.name: learner for learner in (Dbn(), TsGfci(), Pcmci(), Miic(), Fci())
}
