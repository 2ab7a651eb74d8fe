"""The shift that all relative values of a sample share."""

from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints, few_at_a_time
from metalica_grid.data.layers import FEWEST_FEATURES
from metalica_grid.data.series import Series


def in_reference(series: Series, allowed: Bools) -> Bools:
    """Mark the `[visit, variable]` values that are measured against each other."""
    # Parents from a feature's own layer would recover the shift, and so give it links to them all.
    apart = np.ones(len(series.layer), dtype=bool)
    for own in (series.layer == layer for layer in series.layers):
        apart[own] = ~allowed[0, own].any(axis=0)[own]
    return np.asfortranarray(series.detected & series.relative & apart)


def less_sample_shifts(
    steady: Series, shifted: Series, left: Floats, marked: Bools, persistent: Bools
) -> tuple[Series, Floats]:
    """Measure relative abundances against what their parents leave, which is `left` of `shifted`.

    A taxon that raises several genes raises their reference too, and so seems to lower the rest.
    Also returns what is left of the new values.
    """
    values, left = shifted.values.copy(order="F"), left.copy(order="F")
    for layer in steady.layers:
        if marked[:, (own := np.flatnonzero(steady.layer == layer))].any():
            counted = persistent[own]  # noise need not share the shift
            counted |= counted.sum() < FEWEST_FEATURES
            precision = np.zeros(len(steady.layer))
            precision[own] = _precision(left, own, steady.has(layer), counted)
            _shift(steady.values.T, values.T, left.T, marked.T, own, precision)
    return replace(steady, values=values), left


def _precision(residuals: Floats, own: Ints, sampled: Bools, counted: Bools) -> Floats:
    """Add the usual variance to each, so that no one feature becomes the reference."""
    parts = (residuals.T[some].compress(sampled, axis=1) for some in few_at_a_time(own))
    spread = np.concatenate([part.var(axis=1) for part in parts]) * counted
    return np.asarray(counted / (spread + (np.median(spread[spread > 0]) if spread.any() else 1.0)))


def _shift(
    original: Floats, values: Floats, left: Floats, marked: Bools, own: Ints, precision: Floats
) -> None:
    """Renew one layer's `values` and `left`, which are `[variable, visit]`.

    Each feature is left out of its own reference, or a parent chosen by chance would look the
    stronger for it. A visit that lacks the layer stays NaN.
    """
    total, weight, count = np.zeros((3, original.shape[1]))
    for some in few_at_a_time(own, 32):
        left[some] = whole = left[some] + original[some] - values[some]
        weights = marked[some] * precision[some, None]
        total += (weights * whole).sum(axis=0)
        weight += weights.sum(axis=0)
        count += (weights > 0).sum(axis=0)
    for some in few_at_a_time(own, 32):
        whole, weights = left[some], marked[some] * precision[some, None]
        usable = marked[some] & (count >= FEWEST_FEATURES)
        shifts = (total - weights * whole) / np.where(usable, weight - weights, np.inf)
        values[some], left[some] = original[some] - shifts, whole - shifts
