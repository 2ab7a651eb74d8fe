"""Figures. Each function takes results and returns a matplotlib figure, for `savefig`."""

from metalica_grid.plot.cohort import alignment, events, visits
from metalica_grid.plot.effects import forest, heat_map
from metalica_grid.plot.finding import chain, points, settings
from metalica_grid.plot.grid import negative_control, unrolled_share
from metalica_grid.plot.ring import network
from metalica_grid.plot.species import species_map
from metalica_grid.plot.trial import courses, means

__all__ = [
    "alignment",
    "chain",
    "courses",
    "events",
    "forest",
    "heat_map",
    "means",
    "negative_control",
    "network",
    "points",
    "settings",
    "species_map",
    "unrolled_share",
    "visits",
]
