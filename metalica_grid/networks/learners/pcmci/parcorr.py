"""ParCorr: Student's t test of a linear partial correlation."""

import math
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel
from metalica_grid.networks.learners.pcmci.shuffles import PValue

# With less variance left than this, the correlation matrix has lost too many digits.
_ILL_CONDITIONED = 1e-4
# With less than this, a column is a combination of the conditions, up to rounding.
_NOTHING_LEFT = 1e-24


class ParCorr(NamedTuple):
    columns: Floats  # (column, row), centred and of length 1
    correlation: Floats


def prepare(standardised: Floats) -> ParCorr:
    columns = standardised / np.sqrt(standardised.shape[1])
    return ParCorr(columns, columns @ columns.T)


@kernel
def evaluate(
    test: ParCorr, x: int, y: int, z: Ints, key: Any, alpha: float, known: PValue
) -> PValue:
    if known.drawn >= 0:
        return known
    r = test.correlation[x, y] if len(z) == 0 else _from_correlations(test.correlation, x, y, z)
    if not abs(r) < 1.0 - _ILL_CONDITIONED:
        r = _from_columns(test.columns, x, y, z)
    return PValue(r, two_sided_p(r, test.columns.shape[1] - 2 - len(z)), 0, 0)


@kernel
def _from_correlations(correlation: Floats, x: int, y: int, z: Ints) -> float:
    """Eliminate the conditions from their correlation matrix, or return NaN if that is unsafe."""
    given = len(z)
    left = np.empty((given + 2, given + 2))
    for row in range(given + 2):
        own = correlation[z[row] if row < given else x if row == given else y]
        for column in range(min(row + 1, given)):
            left[row, column] = own[z[column]]
        left[row, row] = 1.0
    left[given + 1, given] = correlation[x, y]
    for pivot in range(given):
        if left[pivot, pivot] < _ILL_CONDITIONED:
            return np.nan
        for row in range(pivot + 1, given + 2):
            ratio = left[row, pivot] / left[pivot, pivot]
            for column in range(pivot + 1, row + 1):
                left[row, column] -= ratio * left[column, pivot]
    of_x, of_y = left[given, given], left[given + 1, given + 1]
    if min(of_x, of_y) < _ILL_CONDITIONED:
        return np.nan
    return left[given + 1, given] / math.sqrt(of_x * of_y)


@summing_kernel
def _from_columns(columns: Floats, x: int, y: int, z: Ints) -> float:
    """Regress on the rows themselves, by modified Gram-Schmidt."""
    given, rows = len(z), columns.shape[1]
    left = np.empty((given + 2, rows))
    for column in range(given + 2):
        own = columns[z[column] if column < given else x if column == given else y]
        for row in range(rows):
            left[column, row] = own[row]
    for pivot in range(given):
        length = _dot(left, pivot, pivot)
        if length > _NOTHING_LEFT:
            for column in range(pivot + 1, given + 2):
                ratio = _dot(left, pivot, column) / length
                for row in range(rows):
                    left[column, row] -= ratio * left[pivot, row]
    of_x, of_y = _dot(left, given, given), _dot(left, given + 1, given + 1)
    if min(of_x, of_y) <= _NOTHING_LEFT:
        return 0.0
    return max(-1.0, min(1.0, _dot(left, given, given + 1) / math.sqrt(of_x * of_y)))


@summing_kernel
def _dot(vectors: Floats, first: int, second: int) -> float:
    total = 0.0
    for row in range(vectors.shape[1]):
        total += vectors[first, row] * vectors[second, row]
    return total


@kernel
def two_sided_p(r: float, freedom: int) -> float:
    """The t test's p, which is the incomplete beta function I(1 - r²; freedom / 2, 1 / 2)."""
    if freedom < 1:
        return np.nan
    explained, left = r * r, (1.0 - r) * (1.0 + r)
    if explained == 0.0 or left <= 0.0:
        return 1.0 if explained == 0.0 else 0.0
    half = freedom / 2
    log_beta = math.lgamma(half) + math.lgamma(0.5) - math.lgamma(half + 0.5)
    front = abs(r) * math.exp(half * math.log(left) - log_beta)
    if left < (half + 1) / (half + 2.5):
        return front * _beta_fraction(half, 0.5, left) / half
    return 1.0 - 2.0 * front * _beta_fraction(0.5, half, explained)


@kernel
def _beta_fraction(a: float, b: float, x: float) -> float:
    """Evaluate 1 / (1 + d1 / (1 + d2 / ...)), the incomplete beta function's continued fraction."""
    top_before, bottom_before, value = 0.0, 1.0, 1.0
    for m in range(10_000):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        top, bottom = value + odd * top_before, 1.0 + odd * bottom_before
        scale = 1.0 / (bottom + even)
        before, value = value, (top + even * value) * scale
        top_before, bottom_before = top * scale, bottom * scale
        if abs(value - before) <= 1e-15 * abs(value):
            break
    return value
