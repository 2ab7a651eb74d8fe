"""Partial correlations that stay defined on constant and collinear columns."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel

# A column with a smaller share of its variance left is a copy of others, up to rounding.
COLLINEAR = 1e-10


@lean_kernel
def partial_correlation(
    correlation: Floats, x: int, y: int, given: Ints, factor: Floats, unchanged: int
) -> float:
    """Correlate x and y given some columns. NaN if either is then constant or a copy of the other.

    `factor` is scratch space of at least (len(given), len(given) + 2). Its first `unchanged` rows
    are reused from the last call, which had the same x, y and first `unchanged` given columns.
    """
    for row in range(unchanged, len(given)):
        column = given[row]
        left = correlation[column, column]
        on_x = correlation[column, x]
        on_y = correlation[column, y]
        for earlier in range(row):
            shared = correlation[column, given[earlier]]
            for step in range(earlier):
                shared -= factor[row, step] * factor[earlier, step]
            shared *= factor[earlier, earlier]
            factor[row, earlier] = shared
            left -= shared * shared
            on_x -= shared * factor[earlier, -2]
            on_y -= shared * factor[earlier, -1]
        # The diagonal holds inverse pivots, so that a zero makes a redundant column inert.
        scale = 1.0 / np.sqrt(left) if left > COLLINEAR else 0.0
        factor[row, row] = scale
        factor[row, -2] = on_x * scale
        factor[row, -1] = on_y * scale

    of_x, of_y, covariance = correlation[x, x], correlation[y, y], correlation[x, y]
    for row in range(len(given)):
        of_x -= factor[row, -2] ** 2
        of_y -= factor[row, -1] ** 2
        covariance -= factor[row, -2] * factor[row, -1]
    if is_singular(of_x, of_y, covariance):
        return np.nan
    return float(covariance / np.sqrt(of_x * of_y))


@kernel
def each_given_the_rest(correlation: Floats, y: int, columns: Ints) -> Floats:
    """Return the size of y's correlation with each column given the others; 0 where singular."""
    size = len(columns)
    table = np.empty((size + 1, size + 1))
    for row in range(size + 1):
        one = columns[row] if row < size else y
        for place in range(size):
            table[row, place] = correlation[one, columns[place]]
        table[row, size] = correlation[one, y]
    # Gauss-Jordan in place leaves the columns' inverse, y's coefficients and y's residual.
    sizes = np.zeros(size)
    for pivot in range(size):
        if table[pivot, pivot] <= COLLINEAR:
            continue
        sizes[pivot] = scale = 1.0 / table[pivot, pivot]
        table[pivot, pivot] = 1.0
        for place in range(size + 1):
            table[pivot, place] *= scale
        for row in range(size + 1):
            if row != pivot:
                ratio, table[row, pivot] = table[row, pivot], 0.0
                for place in range(size + 1):
                    table[row, place] -= ratio * table[pivot, place]
    residual = table[size, size]
    for place in range(size):
        if sizes[place] > 0.0 and residual > COLLINEAR:
            explained = table[place, size] ** 2 / table[place, place]
            sizes[place] = np.sqrt(explained / (explained + residual))
        else:
            sizes[place] = 0.0
    return sizes


@kernel
def is_singular(of_x: float, of_y: float, covariance: float) -> bool:
    """Say whether either of two columns has no variance left once the other is known."""
    return min(of_x, of_y) <= COLLINEAR or (
        of_x * of_y - covariance * covariance <= COLLINEAR * max(of_x, of_y)
    )


@kernel
def fisher_z(r: float, rows: int, given: int) -> float:
    """Return the size of r in standard errors, which is 0 if there are too few rows."""
    return float(np.sqrt(max(rows - 3 - given, 0)) * np.arctanh(abs(r)))
