"""The questions that a run asks, in the order in which their tables are listed."""

from metalica_grid.chains.question import Chains
from metalica_grid.effects.question import Effects
from metalica_grid.forecast.question import Forecasts
from metalica_grid.knowledge.question import Mechanisms
from metalica_grid.links.differences import Differences
from metalica_grid.links.levels import Levels
from metalica_grid.links.order import OrderInTime
from metalica_grid.links.question import Links
from metalica_grid.networks.question import Networks
from metalica_grid.question.protocol import Question
from metalica_grid.replication.question import Replication

QUESTIONS: list[Question] = [
    Chains(),
    Links(),
    Levels(),
    OrderInTime(),
    Effects(),
    Differences(),
    Replication(),
    Forecasts(),
    Mechanisms(),
    Networks(),
]
