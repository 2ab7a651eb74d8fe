"""The shift that all relative values of a sample share."""

from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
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
    values, left = shifted.values.copy(order="K"), left.copy(order="K")
    for layer in steady.layers:
        # Whole columns are far quicker to copy. A visit that lacks the layer stays NaN.
        own, sampled = steady.layer == layer, steady.has(layer)
        if (usable := marked[:, own]).any():
            before, original = left[:, own], steady.values[:, own]
            whole = before + original - values[:, own]
            counted = persistent[own]  # noise need not share the shift
            counted |= counted.sum() < FEWEST_FEATURES
            shifts = _mean_of_others(whole, usable, _precision(before, sampled, counted))
            values[:, own], left[:, own] = original - shifts, whole - shifts
    return replace(steady, values=values), left


def _precision(residuals: Floats, sampled: Bools, counted: Bools) -> Floats:
    """Add the usual variance to each, so that no one feature becomes the reference."""
    spread = residuals.var(axis=0, where=sampled[:, None]) * counted
    return np.asarray(counted / (spread + (np.median(spread[spread > 0]) if spread.any() else 1.0)))


def _mean_of_others(values: Floats, marked: Bools, precision: Floats) -> Floats:
    """Leave each feature out, or a parent chosen by chance would look the stronger for it."""
    weights = marked * precision
    usable = marked & ((weights > 0).sum(axis=1, keepdims=True) >= FEWEST_FEATURES)
    total, weight = (one.sum(axis=1, keepdims=True) - one for one in (weights * values, weights))
    return np.asarray(total / np.where(usable, weight, np.inf))
