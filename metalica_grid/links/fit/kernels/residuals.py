"""The weights that take one link's own controls out of its two ends."""

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import lean_summing_kernel
from metalica_grid.links.fit.kernels.algebra import COLLINEAR


@lean_summing_kernel
def mixtures(moments: Floats, size: int, weights: Floats, shares: Floats) -> None:
    """Weigh some columns so that the last two lose the others. If nothing is left, all are 0.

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
    no_source = moments[source, source] <= weights[0, source]
    if no_source or abs(moments[target, target]) <= weights[0, target]:
        for at in range(size):
            weights[0, at] = weights[1, at] = weights[2, at] = shares[at] = 0.0
        return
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
