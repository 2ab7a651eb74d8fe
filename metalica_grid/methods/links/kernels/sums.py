"""The sums of products from which slopes and their errors follow."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import summing_kernel


@summing_kernel
def unit_sums(probe: Floats, source: Floats, target: Floats, bounds: Ints, first: Ints) -> Floats:
    """Sum `[link, row]` tables in one pass, as `[product, within or between, link, unit]`.

    The products are probe × target, probe × source, probe², target², (probe × target)² and source².
    Rows past the units' `bounds` are subjects' levels, and go to each subject's `first` unit. One
    row of `target` may serve all links.
    """
    units = len(bounds) - 1
    sums = np.zeros((6, 2, len(probe), units))
    for link in range(len(probe)):
        z, x, y = probe[link], source[link], target[link % len(target)]
        for span in range(units + len(first)):
            part, unit = (0, span) if span < units else (1, first[span - units])
            start = bounds[span] if span < units else bounds[-1] + span - units
            zy = zx = zz = yy = squares = xx = 0.0
            for row in range(start, bounds[span + 1] if span < units else start + 1):
                zy += z[row] * y[row]
                zx += z[row] * x[row]
                zz += z[row] ** 2
                yy += y[row] ** 2
                squares += (z[row] * y[row]) ** 2
                xx += x[row] ** 2
            for product, total in enumerate((zy, zx, zz, yy, squares, xx)):
                sums[product, part, link, unit] = total
    return sums
