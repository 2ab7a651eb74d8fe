"""From the two ends of one link to its slope, with errors from the units of evidence."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel

# `error` is the jackknife's over units, and allows for any dependence within them. `model_error`
# takes the rows as independent. It is far steadier, and guards against rare features, whose spikes
# can meet once or miss each other in every subject. `unit` is the slope of a correlation of 1.
FIGURES = (
    *("slope", "error", "model_error", "n_effective", "unit", "units", "subjects"),
    *("within_slope", "within_error", "between_slope", "between_error"),
)


class Units(NamedTuple):
    """The order of a design's rows, in which all units are summed at once.

    Units run from the longest to the shortest. First comes the first visit of each, then the second
    of those that have one, and so on. Last is a level for each,
    which is 0 but in a subject's first.
    """

    counts: Ints  # the units that have a first visit, a second, and so on
    sizes: Floats
    subject: Ints
    subjects: int
    inflation: Floats  # of variances within and between subjects, for the freedom that is used up


@summing_kernel
def unit_sums(probe: Floats, source: Floats, target: Floats, counts: Ints, sums: Floats) -> None:
    """Fill `[product, unit]`: probe × target, probe × source, probe², target², the first's square
    and source². The `probe` is the source's instrument."""
    zy, zx, zz, yy, squares, xx = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    sums[:] = 0.0
    start = 0
    for count in counts:
        z, x, y = probe[start:], source[start:], target[start:]
        for unit in range(count):
            zy[unit] += z[unit] * y[unit]
            squares[unit] += (z[unit] * y[unit]) ** 2
            yy[unit] += y[unit] ** 2
        for unit in range(count):
            zx[unit] += z[unit] * x[unit]
            zz[unit] += z[unit] ** 2
            xx[unit] += x[unit] ** 2
        start += count


@summing_kernel
def estimate(sums: Floats, levels: Floats, units: Units, out: Floats) -> None:
    """Fill in the FIGURES from `unit_sums`, and the weighted `levels` of the same three ends."""
    z, x, y, noise = levels[0], levels[1], levels[2], levels[3]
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
