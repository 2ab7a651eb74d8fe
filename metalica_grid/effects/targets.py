"""What effects are sought on: each layer's features, its total load, and each outcome."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Names
from metalica_grid.data.design import Inoculum
from metalica_grid.data.layers import Role
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import LOG_FOLD
from metalica_grid.effects.comparisons import Comparison, comparisons
from metalica_grid.effects.conditions import Visits
from metalica_grid.effects.members import Members, where_grown
from metalica_grid.effects.scale import Measured, measured

TOTAL_LOAD = "total load"


class Targets(NamedTuple):
    """What was measured at the same visits: a layer, its load, or an outcome."""

    names: Names
    layer: str
    family: str  # within which the false discovery rate is held
    unit: str
    visits: Visits
    measured: Measured
    comparisons: list[Comparison]
    members: Members | None = None


def all_targets(series: Series, *, drawn: bool = False) -> Iterator[Targets]:
    loaded = [
        layer
        for layer in series.layers
        if layer in series.loads.keys() - {*series.layer[series.relative]}
    ]
    for layer in (one for one in series.layers if series.has(one).any()):
        columns, visits = series.layer == layer, Visits.of(series, layer)
        own, family = measured(series, layer, visits, drawn=drawn), layer
        unit = LOG_FOLD if series.logged[columns].all() else "difference"
        if (inoculum := visits.inoculum) and _adds_up(series, layer, inoculum):
            own, unit = own._replace(values=np.exp(own.values) * own.seen), "difference"
        if series.role[columns][0] == Role.OUTCOME:
            own, family = own._replace(seen=np.ones(own.values.shape)), ""
            unit = "difference in probability" if np.isin(own.values, (0, 1)).all() else unit
            first = np.diff(visits.subject, prepend=-1) != 0
            if not np.diff(own.values[:, 0])[~first[1:]].any():  # it describes the subject
                visits, own = visits.once(), Measured(own.values[first], own.seen[first], False)
        if inoculum and np.ptp(visits.time):
            own = where_grown(own, series.names[columns], inoculum)
            own = own._replace(relative=inoculum.shares) if layer == inoculum.layer else own
        asked = list(comparisons(visits)), Members.of(visits)
        yield (found := Targets(series.names[columns], layer, family, unit, visits, own, *asked))
        if layer in loaded:
            load = series.loads[layer][series.has(layer), None]
            name = TOTAL_LOAD if layer == loaded[-1] else f"{TOTAL_LOAD} of {layer}"
            own = Measured(load, np.ones(load.shape), relative=False)
            names = np.array([name], dtype=object)
            own = where_grown(own, names, inoculum) if inoculum else own
            yield found._replace(names=names, measured=own)


def _adds_up(series: Series, layer: str, inoculum: Inoculum) -> bool:
    """What the members of a community make is a sum, and so is taken in its own units."""
    own = series.layer == layer
    is_amount = series.logged[own] & ~series.relative[own] & (series.role[own] == Role.OMIC)
    return bool(is_amount.all()) and layer != inoculum.layer and layer not in series.limits
