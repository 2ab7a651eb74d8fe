"""Figures. Each function takes results and returns a matplotlib figure, for `savefig`."""

from metalica_grid.plot.cohort import alignment, events, visits
from metalica_grid.plot.effects import forest, heat_map
from metalica_grid.plot.finding import chain, points, settings
from metalica_grid.plot.forecasts import forecast, predicted, trade_off
from metalica_grid.plot.grid import negative_control, unrolled_share
from metalica_grid.plot.ring import network
from metalica_grid.plot.species import species_map
from metalica_grid.plot.treatments import design, effects_over_time, volcano
from metalica_grid.plot.trial import courses, means

__all__ = [
    "alignment",
    "chain",
    "courses",
    "design",
    "effects_over_time",
    "events",
    "forecast",
    "forest",
    "heat_map",
    "means",
    "negative_control",
    "network",
    "points",
    "predicted",
    "settings",
    "species_map",
    "trade_off",
    "unrolled_share",
    "visits",
    "volcano",
]
