"""Each event's effect on each feature, with its error rate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, joined
from metalica_grid.data.design import is_during
from metalica_grid.data.series import Series
from metalica_grid.data.trends import less_covariates, less_level
from metalica_grid.effects.contrasts import Contrasts
from metalica_grid.question.tasks import Answer
from metalica_grid.stats.estimates import p_value, with_interval
from metalica_grid.stats.fdr import gated_q
from metalica_grid.stats.moderation import shrunk_variances

_ROUNDING = 1e-9  # the error of what never changes, such as a feature that is absent throughout


def event_effects(series: Series, _allowed: Bools) -> Answer:
    """Give a row for each event and target that can be compared. Both are among the `ends`."""
    if not (tests := joined(one.tests() for one in comparisons(series))):
        return {}
    effects = most_cautious(tests, families := families_of(tests, series), shown=0)
    effects["effect"][tests["error"][:, 0, 0] <= _ROUNDING] = np.nan
    # An event often moves most features.
    effects["q"] = gated_q(effects["joint_p"], [families], adaptive=True)
    ends = {end: tests[end] for end in ("source", "target")}
    return effects | ends | {"subjects": tests["subjects"][:, 0, 0]}


@dataclass(frozen=True)
class Comparison:
    """One event's windows against the visits before them, in one layer."""

    series: Series
    event: str
    layer: str
    contrasts: Contrasts
    values: Floats  # (visit, variable), of every layer, without covariates and levels
    moved: Floats  # (variable,): by the event

    @property
    def targets(self) -> Ints:
        return np.flatnonzero(self.series.layer == self.layer)

    def tests(self, *others: Floats) -> Arrays:
        """Give `[target, kind, reading]` arrays: of the targets, and then of `others` like them."""
        targets, own = self.targets, self.values[self.series.has(self.layer)]
        kinds = [self.contrasts.of(one) for one in (own[:, targets], *others)]
        tests = {name: np.transpose([one[name] for one in kinds], (2, 0, 1)) for name in kinds[0]}
        if self.series.relative[targets].any():  # the typical feature's effect is an estimate too
            error = tests["error"]
            typical = np.sqrt(np.pi / 2 / len(targets)) * np.median(error[:, 0, 1])
            tests["error"] = np.where(error > 0, np.hypot(error, typical), error)
        source = np.full(len(targets), self.series.ends.place[self.event])
        return tests | {"source": source, "target": targets}


def comparisons(series: Series) -> Iterator[Comparison]:
    sampled = [layer for layer in series.layers if series.has(layer).any()]
    cells = {layer: np.ix_(series.has(layer), series.layer == layer) for layer in sampled}
    steady = np.zeros(series.values.shape)
    for layer, own in cells.items():
        steady[own] = less_level(less_covariates(series, layer), series.subject[series.has(layer)])
    for at, event in enumerate(series.events):
        contrasts = {layer: Contrasts(series, layer, event) for layer in cells}
        values, moved = steady.copy(), np.zeros(len(series.layer))
        for layer, test in contrasts.items():
            members = series.layer == layer
            if test.exposures:
                moved[members] = test.of(values[cells[layer]])["slope"][1]
            if series.relative[members].any():
                # Shares are read against the typical feature, as in LinDA (Zhou et al. 2022).
                typical = np.median(moved[members])
                values[cells[layer]] -= is_during(series.phases(layer)[:, [at]]) * typical
                moved[members] -= typical
        for layer, test in contrasts.items():
            if test.exposures:
                yield Comparison(series, event, layer, test, values, moved)


def families_of(tests: Arrays, series: Series) -> list[Ints]:
    keys = [tests["source"], series.layer[tests["target"]]]
    return list(pd.Series(tests["source"]).groupby(keys).indices.values())


def most_cautious(tests: Arrays, families: list[Ints], shown: int) -> Arrays:
    """Give the estimate of the kind that is `shown`, in the reading with the larger p.

    An effect must show in every kind and reading, with one sign. That is `joint_p` (Berger 1982).
    """
    slope, (error, freedom) = tests["slope"], _steadied(tests, families)
    joint = (p := p_value(slope, error, freedom)).max(axis=(1, 2))
    agreed = (np.sign(slope) == np.sign(slope[:, :1, :1])).all(axis=(1, 2))
    untested = np.isnan(joint)
    error[untested] = freedom[untested] = p[untested] = np.nan
    doubt = np.where(untested[:, None], -np.abs(slope[:, shown]), p[:, shown])
    at = np.arange(len(p)), shown, doubt.argmax(axis=1)
    estimate = with_interval(slope[at], error[at], freedom[at])
    return estimate | {"p": p[at], "joint_p": np.where(agreed | untested, joint, 1.0)}


def _steadied(tests: Arrays, families: list[Ints]) -> tuple[Floats, Floats]:
    error, freedom = np.full((2, *tests["slope"].shape), np.nan)
    valid = (tests["error"] > _ROUNDING) & (tests["freedom"] > 0)
    for family in families:
        for column in np.ndindex(error.shape[1:]):
            if len(rows := family[valid[family, *column]]):
                own, before = (rows, *column), tests["freedom"][rows[0], *column]
                variance, gained = shrunk_variances(tests["error"][own] ** 2, before)
                error[own], freedom[own] = np.sqrt(variance), before + gained
    return error, freedom
