"""The shift that all relative values of a sample share."""

from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.data.series import Series
from metalica_grid.links.fit.matrix import Factors
from metalica_grid.links.fit.parents import STRONG, fit_parents

_ROUNDS = 3
_FEWEST_FEATURES = 5


def less_sample_shifts(series: Series, allowed: Bools, factors: Factors | None = None) -> Series:
    """Measure relative abundances against what their parents leave unexplained.

    A taxon that raises several genes raises their reference too, and so seems to lower the rest.
    """
    shifts, shifted = np.zeros_like(series.values), series
    # Parents from a feature's own layer would recover the shift, and so give it links to them all.
    apart = np.ones(len(series.layer), dtype=bool)
    for own in (series.layer == layer for layer in series.layers):
        apart[own] = ~allowed[0, own].any(axis=0)[own]
    usable = series.detected & series.relative & apart
    for _ in range(_ROUNDS if usable.any() else 0):
        left = fit_parents(shifted, allowed, factors, STRONG).within
        for layer in series.layers:
            rows, own = series.has(layer), series.layer == layer
            if (marked := usable[:, own][rows]).any():
                unexplained, moved = left[:, own], shifts[:, own]
                weights = marked * _precision(unexplained[rows])
                moved[rows] = _mean_of_others((unexplained + moved)[rows], weights)
                shifts[:, own] = moved
        shifted = replace(series, values=series.values - shifts)
    return shifted


def _precision(residuals: Floats) -> Floats:
    """Capped, so that no one feature becomes the reference."""
    spread = residuals.var(axis=0)
    usual = np.median(spread[spread > 0]) if spread.any() else 1.0
    return np.asarray(1 / np.maximum(spread, usual / 2))


def _mean_of_others(values: Floats, weights: Floats) -> Floats:
    """Leave each feature out, or a parent chosen by chance would look the stronger for it."""
    usable = (weights > 0) & ((weights > 0).sum(axis=1, keepdims=True) >= _FEWEST_FEATURES)
    total, weight = (one.sum(axis=1, keepdims=True) - one for one in (weights * values, weights))
    return np.asarray(total / np.where(usable, weight, np.inf))
