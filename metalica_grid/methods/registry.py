"""The learners that a study file can name under `[methods]`."""

from typing import Any

from metalica_grid.methods.dbn import Dbn
from metalica_grid.methods.fci import Fci
from metalica_grid.methods.miic.learner import Miic
from metalica_grid.methods.pcmci.learner import Pcmci
from metalica_grid.methods.protocol import Learner
from metalica_grid.methods.tsgfci.learner import TsGfci

LEARNERS: dict[str, Learner[Any]] = {
    learner.name: learner for learner in (Dbn(), TsGfci(), Pcmci(), Miic(), Fci())
}
