"""Linear algebra on a handful of columns, some of which may be empty or repeat others."""

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import inner_summing_kernel

COLLINEAR = 1e-8  # of a column's own variation


@inner_summing_kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@inner_summing_kernel
def add(values: Floats, times: float, other: Floats) -> None:
    for row in range(len(values)):
        values[row] += times * other[row]
