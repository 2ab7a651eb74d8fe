"""Each variable's likely parents, and the shift that all features of a sample share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.series import Series
from metalica_grid.methods.links.design import Design, same_time
from metalica_grid.methods.links.kernels.selection import choose_parents

MOST_PARENTS = 6
_FALSE_PARENTS = 0.5  # expected for each variable
_SHIFT_ROUNDS = 3
# A large cohort detects even the leak through the reference, which must not pass for a parent.
_MORE_THAN_A_LEAK = 0.05  # share of variance
_FEWEST_FOR_A_SHIFT = 5


class Search(NamedTuple):
    """One target's choice among its allowed parents, as columns of a design."""

    design: Design
    target: int
    offered: Ints

    def choose(self, *, withheld: int = -1, least: float = 0.0) -> tuple[Ints, Floats]:
        table, starts = self.design.regressors, self.design.starts
        subjects = max(len(starts) - 1, 2)
        level = min(_FALSE_PARENTS / max(len(self.offered), 1), 0.05)
        bar = subjects * betaincinv(0.5, (subjects - 1) / 2, 1 - level)  # a t test
        own_lag, offered = len(table) // 2 + self.target, self.offered[self.offered != withheld]
        return choose_parents(
            table, starts, self.target, own_lag, offered, bar, least, MOST_PARENTS
        )


def searches(series: Series, allowed: Bools, layer: str) -> Iterator[Search]:
    design, variables = same_time(series, series.has(layer)), len(series.layer)
    for target in np.flatnonzero(series.layer == layer).tolist():
        offered = np.flatnonzero(allowed[:, :, target])
        yield Search(design, target, offered[offered != variables + target])


def parents_of(series: Series, allowed: Bools) -> Ints:
    """List each variable's parents as columns of a design, padded with -1."""
    parents = np.full((len(series.layer), MOST_PARENTS), -1)
    for search in (one for layer in series.layers for one in searches(series, allowed, layer)):
        chosen = search.choose()[0]
        parents[search.target, : len(chosen)] = chosen
    return parents


def less_sample_shifts(series: Series, allowed: Bools) -> Series:
    """Measure relative abundances against what their parents leave unexplained.

    A taxon that raises several genes raises their reference too, and so seems to lower the rest.
    """
    shifts, shifted = np.zeros(series.values.shape), series
    by_subject = pd.DataFrame(series.values).groupby(series.subject)
    moves = (by_subject.transform("max") > by_subject.transform("min")).to_numpy()
    usable = moves & series.detected & series.relative
    for _ in range(_SHIFT_ROUNDS):
        for layer in series.layers:
            cells = np.ix_(series.has(layer), series.layer == layer)
            if (referenced := usable[cells]).any(axis=0).sum() >= _FEWEST_FOR_A_SHIFT:
                found = searches(shifted, allowed, layer)
                residuals = np.transpose([one.choose(least=_MORE_THAN_A_LEAK)[1] for one in found])
                weights = referenced * _precision(residuals)
                shifts[cells] = _mean_of_others(residuals + shifts[cells], weights)
        shifted = replace(series, values=series.values - shifts)
    return shifted


def _precision(residuals: Floats) -> Floats:
    """Capped, so that no one feature becomes the reference."""
    spread = residuals.var(axis=0)
    usual = np.median(spread[spread > 0]) if spread.any() else 1.0
    return np.asarray(1 / np.maximum(spread, usual / 2))


def _mean_of_others(values: Floats, weights: Floats) -> Floats:
    """Leave each feature out, or a parent chosen by chance would look the stronger for it."""
    usable = (weights > 0) & ((weights > 0).sum(axis=1, keepdims=True) >= _FEWEST_FOR_A_SHIFT)
    total, weight = (one.sum(axis=1, keepdims=True) - one for one in (weights * values, weights))
    return np.asarray(total / np.where(usable, weight, np.inf))
