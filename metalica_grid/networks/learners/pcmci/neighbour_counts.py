"""The estimate of conditional mutual information, for a shuffle of Y in each lane.

Distances are differences of ranks, in the maximum norm. A row is its own nearest neighbour.
"""

from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.core.lanes import LANES, aligned, distance, larger, load, smaller, store

NEIGHBOUR_SHARE = 0.2


@kernel
def estimates(in_xz: Ints, in_z: Ints, y: Ints, psi: Floats) -> Floats:
    """Return the statistic for each lane of Y."""
    rows = len(y)
    k = max(1, int(NEIGHBOUR_SHARE * rows))
    in_xyz, counts = aligned(rows, LANES, y.dtype), aligned(3, LANES, y.dtype)
    totals, zero = np.zeros(LANES), load(y, 0) * 0
    for row in range(rows):
        own = load(y, row)
        for other in range(rows):
            store(in_xyz, other, larger(distance(load(y, other), own), in_xz[row, other]))
        # The widest ball that stops short of the k-th neighbour.
        radius = _by_sorting(in_xyz, k) if k < 8 else _by_bisection(in_xyz, k)
        near_xz = near_yz = near_z = (radius + 1) * rows
        for other in range(rows):
            apart_in_z = zero + in_z[row, other]
            near_xz -= _clipped(zero + in_xz[row, other], radius)
            near_yz -= _clipped(larger(distance(load(y, other), own), apart_in_z), radius)
            near_z -= _clipped(apart_in_z, radius)
        store(counts, 0, near_xz)
        store(counts, 1, near_yz)
        store(counts, 2, near_z)
        for lane in range(LANES):
            xz, yz = np.uint16(counts[0, lane]), np.uint16(counts[1, lane])
            totals[lane] += psi[xz] + psi[yz] - psi[np.uint16(counts[2, lane])]
    for lane in range(LANES):
        totals[lane] = psi[k] - totals[lane] / rows
    return totals


@lean_kernel
def _by_sorting(distances: Ints, k: int) -> Any:
    """Keep the eight nearest in order. They fit in the processor's registers."""
    a = b = c = d = e = f = g = h = load(distances, 0) * 0 + len(distances)
    for other in range(len(distances)):
        new = load(distances, other)
        h, g = smaller(h, larger(g, new)), smaller(g, larger(f, new))
        f, e = smaller(f, larger(e, new)), smaller(e, larger(d, new))
        d, c = smaller(d, larger(c, new)), smaller(c, larger(b, new))
        b, a = smaller(b, larger(a, new)), smaller(a, new)
    return (a, b, c, d, e, f, g, h)[k] - 1


@lean_kernel
def _by_bisection(distances: Ints, k: int) -> Any:
    rows = len(distances)
    radius, step = load(distances, 0) * 0, 1 << int(np.log2(rows - 1))
    while step:
        wider = smaller(radius + step, rows - 1)
        within = (wider + 1) * rows
        for other in range(rows):
            within -= _clipped(load(distances, other), wider)
        radius += (within <= k) * step
        step //= 2
    return radius


@lean_kernel
def _clipped(apart: Any, radius: Any) -> Any:
    """Give the radius, or one more beyond it. Sums of these count faster than comparisons do.

    They overflow, but only by whole turns.
    """
    return smaller(larger(apart, radius), radius + 1)
