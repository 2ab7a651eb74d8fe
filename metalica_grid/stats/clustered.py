"""Errors that allow for any dependence within a unit of evidence, such as a subject.

They are the jackknife's: each unit is left out in turn, and the estimate's shifts are summed up.
Units of one cluster, such as a cage, are left out together.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import lean_summing_kernel

# `error` is the jackknife's over units, and allows for any dependence within them. `model_error`
# takes the rows as independent. It is far steadier, and guards against rare features, whose spikes
# can meet once or miss each other in every subject. `scale` is the slope of a correlation of 1,
# and `spread` the source's variance within units.
FIGURES = (
    *("slope", "error", "model_error", "n_effective", "scale", "units", "subjects"),
    *("within_slope", "within_error", "between_slope", "between_error", "spread"),
)
SUMS = 11  # the rows that `estimate` takes


class Units(NamedTuple):
    """The order of a model matrix's rows, in which FEW_LANES units are summed at once.

    Units run from the longest to the shortest, in blocks of that many. A block has the first visit
    of each, then the second, and so on, with 0 where there is none. After all blocks comes a level
    for each unit, which is 0 but in a subject's first.
    """

    bounds: Ints  # of the blocks, counted in FEW_LANES rows
    sizes: Floats
    subject: Ints
    subjects: int
    cluster: Ints  # of each unit's subject, counted from 0
    head: Ints  # the first unit with which each is left out; empty if each is alone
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
    return noise**2 / squared_noise


@lean_summing_kernel
def estimate(sums: Floats, weight: Floats, units: Units, out: Floats) -> None:
    """Fill in a slope's FIGURES. Each unit's level counts by its `weight`.

    With z the source x or its instrument, and y the target, `sums[row, unit]` has z·y, z·x, z², y²,
    (z·y)² and x² summed over visits; then the levels of z, x and y; and two rows to work in.
    """
    z, x, y, noise = sums[6], sums[7], sums[8], sums[9, : len(units.sizes)]
    for unit in range(len(noise)):
        z[unit], x[unit] = z[unit] * weight[unit], x[unit] * weight[unit]
        y[unit] *= weight[unit]
    zy = zx = level_zy = level_zx = level_zz = level_yy = xx = yy = 0.0
    shuffled = total = of_levels = squared = carrying = spread = freedom = 0.0
    for unit in range(len(noise)):
        share = 1 / max(units.sizes[unit] - 1, 1.0)
        zy, zx = zy + sums[0, unit], zx + sums[1, unit]
        level_zy, level_zx = level_zy + z[unit] * y[unit], level_zx + z[unit] * x[unit]
        level_zz, level_yy = level_zz + z[unit] ** 2, level_yy + y[unit] ** 2
        xx, yy = xx + sums[5, unit] + x[unit] ** 2, yy + sums[3, unit]
        shuffled += sums[2, unit] * sums[3, unit] * share
        own = sums[4, unit] * units.sizes[unit] * share + (z[unit] * y[unit]) ** 2
        total, of_levels = total + own, of_levels + (z[unit] * y[unit]) ** 2
        spread, freedom = spread + sums[5, unit], freedom + max(units.sizes[unit] - 1, 0.0)
        noise[unit], y[unit], x[unit] = own, z[unit] * y[unit], z[unit] * x[unit]
    subjects = _subjects(noise, units, sums[10])
    for unit in range(len(units.head)):
        head = units.head[unit]
        for row in (0, 1, 7, 8, 9):
            if head != unit:
                sums[row, head], sums[row, unit] = sums[row, head] + sums[row, unit], 0.0
    shuffled += level_zz * level_yy / max(units.subjects - 1, 1)
    slope = (zy + level_zy) / (zx + level_zx) if zx + level_zx > 0 else np.nan
    within, between = zy / zx if zx > 0 else np.nan, level_zy / level_zx if level_zx > 0 else np.nan

    moved = moved_within = moved_between = 0.0  # by leaving out each unit
    for unit in range(len(noise)):
        score, weight = y[unit], x[unit]
        squared, carrying = squared + noise[unit] ** 2, carrying + (noise[unit] != 0)
        moved += shift(sums[0, unit] + score, sums[1, unit] + weight, slope, zx + level_zx) ** 2
        moved_within += shift(sums[0, unit], sums[1, unit], within, zx) ** 2
        moved_between += shift(score, weight, between, level_zx) ** 2

    share = of_levels / total if total else 0.0
    overall = (1 - share) * units.inflation[0] + share * units.inflation[1]
    out[0], out[1] = slope, jackknife_error(overall * moved, carrying)
    out[2] = np.sqrt(max(total, shuffled) * overall) / (zx + level_zx)
    out[3] = effective_units(total, squared) / (1 - share + share * units.inflation[1])
    out[4], out[5] = np.sqrt((yy + level_yy) / xx), carrying
    out[6], out[11] = subjects, spread / freedom
    out[7], out[8] = within, jackknife_error(units.inflation[0] * moved_within, carrying)
    out[9], out[10] = between, jackknife_error(units.inflation[1] * moved_between, carrying)


@lean_summing_kernel
def _subjects(noise: Floats, units: Units, counted: Floats) -> int:
    """Count those that carry any evidence. Mostly each is one unit."""
    total = 0
    if units.subjects < len(noise):
        for subject in range(units.subjects):
            counted[subject] = 0.0
        for unit in range(len(noise)):
            counted[units.subject[unit]] += noise[unit]
        noise = counted
    for subject in range(units.subjects):
        total += noise[subject] != 0
    return total
