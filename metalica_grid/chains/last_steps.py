"""The step from a mediator to an effect's target, which nobody assigned.

A table of steps has `source`, `via` and `target`; the slope's `effect`, `se` and `df`; its `lag`
and `partial` correlation; and whether its direction is `shown`. For the share that a route carries,
`whole` is all that the target moves for one unit of the mediator, and `whole_se` its error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Floats, Ints, Names
from metalica_grid.data.design import Inoculum
from metalica_grid.data.layers import Role
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.comparisons import Comparison
from metalica_grid.effects.model import other_terms
from metalica_grid.effects.slots import time_slots
from metalica_grid.effects.targets import Targets
from metalica_grid.stats.joint import LinkGraph
from metalica_grid.stats.least_squares import Regression, added_slopes


class Effect(NamedTuple):
    """A total effect that was found."""

    source: str
    target: int  # among the variables
    layer: Targets
    comparison: Comparison
    species: Names  # that the source is, if any


def each_effect(series: Series, layers: list[Targets], found: pd.DataFrame) -> Iterator[Effect]:
    for layer in layers:
        asked = {one.key[:3]: (one, series.names[:0]) for one in layer.comparisons}
        if members := layer.members:
            pairs = zip(members.comparisons(), members.sets, strict=True)
            asked |= {one.key[:3]: (one, species) for one, species in pairs}
        own = found.loc[found["layer"] == layer.layer, [*KEY, "source", "target"]]
        for cause, level, versus, source, target in own.itertuples(index=False):
            place = series.variables.place[target]
            yield Effect(source, place, layer, *asked[cause, level, versus])


def from_links(series: Series, effects: list[Effect], links: Arrays) -> Iterator[pd.DataFrame]:
    """In subjects that nobody put together, it is the direct link, given the hidden factors."""
    names, row = series.names, LinkGraph(links, len(series.ends)).row[: len(series.names)]
    for source, at, layer, *_ in effects:
        via = np.flatnonzero((row[:, at] >= 0) & (series.role == Role.OMIC))
        step = {key: links[key][row[via, at]] for key in ("effect", "se", "df", "lag")}
        t = step["effect"] / step["se"]
        step["partial"] = t / np.sqrt(t**2 + len(layer.visits.time))
        step |= {"whole": step["effect"], "whole_se": step["se"]}
        yield pd.DataFrame(step).assign(source=source, via=names[via], target=names[at], shown=True)


class Wells:
    """In designed communities, the mediator must predict the target given the members.

    The source's own amount is given too, since a mediator may only mark its maker's growth.
    """

    def __init__(self, series: Series, layers: list[Targets], inoculum: Inoculum) -> None:
        self._series, self._members = series, inoculum.layer
        self._values = np.full(series.values.shape, np.nan)
        for own in layers:
            if len(own.visits.time) == (rows := series.has(own.layer)).sum():
                self._values[np.ix_(rows, series.layer == own.layer)] = own.measured.values
        species, sampled = series.layer == inoculum.layer, series.has(inoculum.layer)
        known, logs = (inoculum.grown & sampled)[:, None], pd.DataFrame(self._values[:, species])
        self._amounts, self._mediators = np.zeros(series.values.shape), self._values.copy()
        self._amounts[:, species] = np.where(known, np.exp(logs).fillna(0), np.nan)
        # A species counts by how far it is from its usual level then, and as 0 where left out.
        usual = logs.groupby(time_slots(series.elapsed, series.subject, [])).transform("mean")
        self._mediators[:, species] = np.where(known, (logs - usual).fillna(0), np.nan)
        self._pasts = {own.layer: series.past(own.layer) for own in layers}
        self._terms = {
            k.layer: np.hstack([*other_terms(k.visits, (), None).values()]) for k in layers
        }

    def steps(self, effect: Effect) -> Iterator[pd.DataFrame]:
        """A step against the assumed order of the layers is lagged, where most wells allow it."""
        series, own, name = self._series, effect.layer, self._series.names[effect.target]
        subject, slot = own.visits.subject, own.visits.slots[-1]
        if len(visits := np.flatnonzero(series.has(own.layer))) > len(subject):  # it is seen once
            visits = visits[np.diff(series.subject[visits], append=-1) != 0]
        pasts = self._pasts[own.layer].items()
        earlier = {layer: np.where(weight > 0.5, at, -1)[visits] for layer, (at, weight) in pasts}
        y, is_source = (
            own.measured.values[:, own.names == name][:, 0],
            np.isin(series.names, effect.species),
        )
        timed = effect.comparison.condition.amount[:, None] * np.eye(slot.max() + 1)[slot]
        terms = np.hstack([self._terms[own.layer], timed, self._amounts[visits][:, is_source]])
        own_past = _at(self._values[:, [effect.target]], earlier[own.layer])
        past = np.hstack([own_past, _at(self._amounts[:, is_source], earlier[self._members])])
        for layer in series.omic_layers:
            if not len(
                via := np.flatnonzero((series.layer == layer) & ~is_source & (series.names != name))
            ):
                continue
            before, forward = (
                _at(self._mediators[:, via], earlier[layer]),
                self._rank(layer) < self._rank(own.layer),
            )
            paired = np.isfinite(y + past.sum(axis=1)) & np.isfinite(before).any(axis=1)
            lag = not forward and 2 * len(set(subject[paired])) >= len(set(subject[np.isfinite(y)]))
            now = self._mediators[visits][:, via]
            step = whole = _slopes(own, terms, now, y)
            if lag:
                step = _slopes(own, np.hstack([past, terms]), before, y)
            # A species that only some of the target's wells got can carry only so much.
            among = np.isfinite(self._values[visits][np.isfinite(y)][:, via]).mean(axis=0)
            among = among if layer == self._members else 1.0
            step = step.assign(
                lag=int(lag), whole=among * whole["effect"], whole_se=among * whole["se"]
            )
            # What one organism makes and uses moves together, whichever comes first.
            shown = forward or (lag and (layer != own.layer or layer == self._members))
            yield step.assign(source=effect.source, via=series.names[via], target=name, shown=shown)

    def _rank(self, layer: str) -> int:
        """Species carry genes, which make the rest, and the host comes last."""
        first = {"genes": 1, self._members: 0}
        return first.get(layer, 2 if layer in self._series.omic_layers else 3)


def _slopes(layer: Targets, terms: Floats, sources: Floats, y: Floats) -> pd.DataFrame:
    rows = np.isfinite(y + terms.sum(axis=1))
    cluster = (layer.members.model if layer.members else layer.visits).cluster[rows]
    weight = 1 / np.bincount(cluster)[cluster].astype(float)
    regression = Regression(terms[rows], np.zeros(len(cluster), dtype=np.int64), cluster, weight)
    found = pd.DataFrame(added_slopes(regression, sources[rows], y[rows]))
    if layer.members and layer.members.may_use_wells and found["se"].isna().all():
        wells = regression._replace(cluster=layer.visits.subject[rows])
        return pd.DataFrame(added_slopes(wells, sources[rows], y[rows]))
    return found


def _at(table: Floats, visits: Ints) -> Floats:
    return np.where(visits[:, None] < 0, np.nan, table[visits])
