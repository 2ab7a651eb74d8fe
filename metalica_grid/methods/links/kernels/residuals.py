"""Taking one link's own controls out of its two ends."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel
from metalica_grid.methods.links.kernels.algebra import COLLINEAR


@summing_kernel
def mixtures(moments: Floats, size: int, weights: Floats, shares: Floats) -> bool:
    """Weigh some columns so that the last two lose the others, and say whether anything is left.

    `moments[instrument, column]` is used up. `weights` gets rows for the source's instrument, the
    source and the target. `shares` gets how much of the plain slope each control accounts for
    (Gelbach 2016).
    """
    source, target = size - 2, size - 1
    for one in range(size):
        weights[0, one] = COLLINEAR * abs(moments[one, one])
        shares[one] = moments[source, one] / moments[source, source]
    for at in range(source):
        if abs(moments[at, at]) <= weights[0, at]:
            moments[at, at] = np.inf  # it repeats earlier controls, and gets no weight
        for row in range(at + 1, size):
            times = moments[row, at] / moments[at, at]
            for column in range(at + 1, size):
                moments[row, column] -= times * moments[at, column]
    if moments[source, source] <= weights[0, source] or (
        abs(moments[target, target]) <= weights[0, target]
    ):
        return False
    for at in range(source - 1, -1, -1):
        z, x, y = moments[source, at], moments[at, source], moments[at, target]
        for later in range(at + 1, source):
            z += moments[later, at] * weights[0, later]
            x += moments[at, later] * weights[1, later]
            y += moments[at, later] * weights[2, later]
        scale = -1 / moments[at, at]
        weights[0, at], weights[1, at], weights[2, at] = z * scale, x * scale, y * scale
        shares[at] *= -weights[2, at]
    for end in range(3):
        weights[end, source], weights[end, target] = end < 2, end == 2
    return True


@summing_kernel
def mix(table: Floats, columns: Ints, weights: Floats, out: Floats) -> None:
    """Add up weighted columns. Four at a time, since writing is what takes the time."""
    last = len(columns) - 1
    out[:] = 0.0
    for at in range(0, last + 1, 4):
        b, c, d = min(at + 1, last), min(at + 2, last), min(at + 3, last)
        wa, wb, wc, wd = (
            weights[at],
            weights[b] * (at < b),
            weights[c] * (b < c),
            weights[d] * (c < d),
        )
        ca, cb, cc, cd = table[columns[at]], table[columns[b]], table[columns[c]], table[columns[d]]
        for row in range(len(out)):
            out[row] += wa * ca[row] + wb * cb[row] + wc * cc[row] + wd * cd[row]


@kernel
def residuals(table: Floats, instruments: Floats, within: Floats, links: Ints) -> Floats:
    """Give `[end, link, row]` for rows of controls, source and target, fitted within subjects."""
    ends, size = np.zeros((3, len(links), table.shape[1])), links.shape[1]
    moments, weights, shares = np.empty((size, size)), np.empty((3, size)), np.empty(size)
    for link, columns in enumerate(links):
        look_up(within, columns, moments)
        if mixtures(moments, size, weights, shares):
            for end in range(3):
                mix(table if end else instruments, columns, weights[end], ends[end, link])
    return ends


@kernel
def look_up(within: Floats, columns: Ints, moments: Floats) -> None:
    for one, first in enumerate(columns):
        for other, second in enumerate(columns):
            moments[one, other] = within[first, second]
