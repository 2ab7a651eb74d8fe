"""From the two ends of one link to its slope, with errors from the units of evidence."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel
from metalica_grid.core.lanes import FEW_LANES, aligned, load_few, store

# `error` is the jackknife's over units, and allows for any dependence within them. `model_error`
# takes the rows as independent. It is far steadier, and guards against rare features, whose spikes
# can meet once or miss each other in every subject. `unit` is the slope of a correlation of 1.
FIGURES = (
    *("slope", "error", "model_error", "n_effective", "unit", "units", "subjects"),
    *("within_slope", "within_error", "between_slope", "between_error"),
)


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
    inflation: Floats  # of variances within and between subjects, for the freedom that is used up


@kernel
def unit_sums(
    table: Floats, instruments: Floats, columns: Ints, weights: Floats, bounds: Ints, sums: Floats
) -> None:
    """Mix the `columns` into a link's probe, source and target, and sum them within each unit.

    The probe is the source's instrument, or without `instruments` the source. `sums` gets rows for
    probe × target, probe × source, probe², target², the first's square, source², and the levels.
    """
    length, blocks, zero = table.shape[1] // FEW_LANES, len(bounds) - 1, load_few(table, 0) * 0.0
    for block in range(blocks):
        zy = zx = zz = yy = squares = xx = z = x = y = zero
        for step in range(bounds[block], bounds[block + 1] + 1):
            zy, zx, zz, xx = zy + z * y, zx + z * x, zz + z * z, xx + x * x
            yy, squares = yy + y * y, squares + z * y * (z * y)
            row, x, y = step if step < bounds[block + 1] else bounds[-1] + block, zero, zero
            for at in range(len(columns)):
                values = load_few(table, columns[at] * length + row)
                x, y = x + values * weights[1, at], y + values * weights[2, at]
            z = zero if len(instruments) else x
            for at in range(len(columns) if len(instruments) else 0):
                z = z + load_few(instruments, columns[at] * length + row) * weights[0, at]
        for product, total in enumerate((zy, zx, zz, yy, squares, xx, z, x, y)):
            store(sums, product * blocks + block, total)


@kernel
def room_for_sums(units: Units) -> Floats:
    """The last row is for `estimate` to work in."""
    return aligned(10, FEW_LANES * (len(units.bounds) - 1), np.float64)


@summing_kernel
def estimate(sums: Floats, weight: Floats, units: Units, out: Floats) -> None:
    """Fill in the FIGURES from `unit_sums`. Each unit's level counts by its `weight`."""
    z, x, y, noise = sums[6], sums[7], sums[8], sums[9, : len(weight)]
    for level in (z, x, y):
        for unit in range(len(weight)):
            level[unit] *= weight[unit]
    zy = zx = level_zy = level_zx = level_zz = level_yy = xx = yy = 0.0
    shuffled = total = of_levels = squared = carrying = 0.0
    for unit in range(len(noise)):
        share = 1 / max(units.sizes[unit] - 1, 1.0)
        zy, zx = zy + sums[0, unit], zx + sums[1, unit]
        level_zy, level_zx = level_zy + z[unit] * y[unit], level_zx + z[unit] * x[unit]
        level_zz, level_yy = level_zz + z[unit] ** 2, level_yy + y[unit] ** 2
        xx, yy = xx + sums[5, unit] + x[unit] ** 2, yy + sums[3, unit]
        shuffled += sums[2, unit] * sums[3, unit] * share
        own = sums[4, unit] * units.sizes[unit] * share + (z[unit] * y[unit]) ** 2
        total, of_levels = total + own, of_levels + (z[unit] * y[unit]) ** 2
        squared, carrying, noise[unit] = squared + own**2, carrying + (own != 0), own
    shuffled += level_zz * level_yy / max(units.subjects - 1, 1)
    slope = (zy + level_zy) / (zx + level_zx) if zx + level_zx > 0 else np.nan
    within, between = zy / zx if zx > 0 else np.nan, level_zy / level_zx if level_zx > 0 else np.nan

    moved = moved_within = moved_between = 0.0  # by leaving out each unit
    for unit in range(len(noise)):
        score, weight = sums[0, unit] + z[unit] * y[unit], sums[1, unit] + z[unit] * x[unit]
        moved += ((score - slope * weight) / (zx + level_zx - weight)) ** 2
        moved_within += ((sums[0, unit] - within * sums[1, unit]) / (zx - sums[1, unit])) ** 2
        weight = z[unit] * x[unit]
        moved_between += ((z[unit] * y[unit] - between * weight) / (level_zx - weight)) ** 2

    share, jackknife = of_levels / total if total else 0.0, (carrying - 1) / carrying
    overall = (1 - share) * units.inflation[0] + share * units.inflation[1]
    out[0], out[1] = slope, np.sqrt(overall * moved * jackknife)
    out[2] = np.sqrt(max(total, shuffled) * overall) / (zx + level_zx)
    # Satterthwaite's (1946) count of the units that carry the evidence.
    out[3] = total**2 / squared / (1 - share + share * units.inflation[1])
    out[4], out[5] = np.sqrt((yy + level_yy) / xx), carrying
    out[6] = carrying if units.subjects == len(noise) else _subjects(noise, units)
    out[7], out[8] = within, np.sqrt(units.inflation[0] * moved_within * jackknife)
    out[9], out[10] = between, np.sqrt(units.inflation[1] * moved_between * jackknife)


@kernel
def _subjects(noise: Floats, units: Units) -> float:
    counted = np.zeros(units.subjects)
    for unit, subject in enumerate(units.subject):
        if noise[unit]:
            counted[subject] = 1
    return float(counted.sum())
