"""Figures. Each function takes results and returns a matplotlib figure, for `savefig`."""

from metalica_grid.plot.cohort import alignment, visits
from metalica_grid.plot.finding import chain, points, settings
from metalica_grid.plot.grid import negative_control, unrolled_share
from metalica_grid.plot.ring import network

__all__ = [
    "alignment",
    "chain",
    "negative_control",
    "network",
    "points",
    "settings",
    "unrolled_share",
    "visits",
]
