"""Linear algebra on a handful of columns, some of which may be empty or repeat others."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.jit import kernel, summing_kernel

COLLINEAR = 1e-8  # of a column's own variation


@summing_kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@kernel
def add(values: Floats, times: float, other: Floats) -> None:
    for row in range(len(values)):
        values[row] += times * other[row]


@kernel
def remainder(moments: Floats, mixture: Floats, given: Bools) -> Floats:
    """Change the `given` weights of a mixture until it has no product with those columns."""
    weights = mixture.copy()
    rest = moments.copy()
    basis = np.eye(len(moments))
    for at in range(len(moments)):
        pivot = dot(rest[at], basis[at])
        if not given[at] or abs(pivot) <= COLLINEAR * abs(moments[at, at]):
            continue
        add(weights, -dot(rest[at], weights) / pivot, basis[at])
        for later in range(at + 1, len(moments)):
            add(basis[later], -dot(rest[at], basis[later]) / pivot, basis[at])
    return weights
