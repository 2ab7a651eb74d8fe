"""Errors that allow for any dependence within a unit of evidence, such as a subject.

They are the jackknife's: each unit is left out in turn, and the estimate's shifts are summed up.
Units of one cluster, such as a cage, are left out together.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import inner_kernel
from metalica_grid.core.lanes import larger, load_few, repeated, store, where

# `error` is the jackknife's over units, and allows for any dependence within them. `model_error`
# takes the rows as independent. It is far steadier, and guards against rare features, whose spikes
# can meet once or miss each other in every subject. `scale` is the slope of a correlation of 1,
# and `spread` the source's variance within units.
FIGURES = (
    *("slope", "error", "model_error", "n_effective", "scale", "units", "subjects"),
    *("within_slope", "within_error", "between_slope", "between_error", "spread"),
)
# With z the source x or its instrument, and y the target, a unit has sums over its visits of z·y,
# z·x, z², y², (z·y)² and x². Then come the levels of x and y, if it is its subject's first unit.
SUMS = 8
POOLED = 5  # the sums that are needed to leave units out together


class Units(NamedTuple):
    """They go by subject."""

    sizes: Floats
    subject: Ints
    subjects: int
    head: Ints  # the first unit with which each is left out
    inflation: Floats  # of variances within and between subjects, for the freedom that is used up


@register_jitable
def shift(score: Any, weight: Any, slope: Any, weights: Any) -> Any:
    """How much lower a slope, which is a sum of scores over one of `weights`, is without a unit."""
    return (score - slope * weight) / (weights - weight)


@register_jitable
def jackknife_error(squared_shifts: Any, units: Any) -> Any:
    return np.sqrt(squared_shifts * (units - 1) / units)


@register_jitable
def effective_units(noise: Any, squared_noise: Any) -> Any:
    """Satterthwaite's (1946) count of the units that carry the evidence, from sums over them."""
    return noise * noise / squared_noise


@inner_kernel
def estimate(sums: Floats, units: Units, pooled: Floats, out: Floats) -> None:
    """Fill in the FIGURES of FEW_LANES slopes, from `[unit, SUMS, lane]`."""
    count, inflation = len(units.sizes), units.inflation
    zero = repeated(inflation, 0) * 0.0
    zy = zx = level_zy = level_zx = level_yy = xx = yy = zero
    shuffled = total = of_levels = subjects = of_subject = zero
    freedom = 0.0
    for unit in range(count):
        at, size = unit * SUMS, units.sizes[unit]
        own_zy, own_zx, own_yy = load_few(sums, at), load_few(sums, at + 1), load_few(sums, at + 3)
        x, y, share = load_few(sums, at + 6), load_few(sums, at + 7), 1 / max(size - 1, 1.0)
        score, weight = x * y, x * x
        zy, zx, yy, xx = zy + own_zy, zx + own_zx, yy + own_yy, xx + load_few(sums, at + 5)
        level_zy, level_zx, level_yy = level_zy + score, level_zx + weight, level_yy + y * y
        shuffled += load_few(sums, at + 2) * own_yy * share
        noise = load_few(sums, at + 4) * (size * share) + score * score
        total, of_levels, of_subject = total + noise, of_levels + score * score, of_subject + noise
        freedom += max(size - 1, 0.0)
        if unit + 1 == count or units.subject[unit + 1] != units.subject[unit]:
            subjects, of_subject = subjects + (of_subject != 0.0), zero
        head = units.head[unit] * POOLED
        for row, own in enumerate((own_zy, own_zx, score, weight, noise)):
            is_first = head == unit * POOLED
            store(pooled, head + row, own if is_first else own + load_few(pooled, head + row))
    shuffled += level_zx * level_yy / max(units.subjects - 1, 1)
    weights, unknown = zx + level_zx, zero / zero
    slope = where(weights > 0.0, (zy + level_zy) / weights, unknown)
    within = where(zx > 0.0, zy / zx, unknown)
    between = where(level_zx > 0.0, level_zy / level_zx, unknown)

    moved = moved_within = moved_between = squared = carrying = zero  # by leaving out each unit
    for unit in range(count):
        if units.head[unit] == unit:
            at = unit * POOLED
            own_zy, own_zx = load_few(pooled, at), load_few(pooled, at + 1)
            score, weight = load_few(pooled, at + 2), load_few(pooled, at + 3)
            noise = load_few(pooled, at + 4)
            squared, carrying = squared + noise * noise, carrying + (noise != 0.0)
            step = shift(own_zy + score, own_zx + weight, slope, weights)
            moved += step * step
            step = shift(own_zy, own_zx, within, zx)
            moved_within += step * step
            step = shift(score, weight, between, level_zx)
            moved_between += step * step

    of_means = where(total, of_levels / total, zero)
    of_changes = zero + 1.0 - of_means
    overall = of_changes * inflation[0] + of_means * inflation[1]
    figures = (
        slope,
        jackknife_error(overall * moved, carrying),
        np.sqrt(larger(total, shuffled) * overall) / weights,
        effective_units(total, squared) / (of_changes + of_means * inflation[1]),
        np.sqrt((yy + level_yy) / (xx + level_zx)),
        carrying,
        subjects,
        within,
        jackknife_error(moved_within * inflation[0], carrying),
        between,
        jackknife_error(moved_between * inflation[1], carrying),
        xx / freedom,
    )
    for row, figure in enumerate(figures):
        store(out, row, figure)
