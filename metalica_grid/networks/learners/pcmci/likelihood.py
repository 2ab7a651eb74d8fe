"""A Gaussian process's marginal likelihood and its gradient, laid out for vector instructions.

The matrices are too small for LAPACK to pay off. Each is kept as its lower triangle, cut into
strips of LANES columns: entry (i, j) is at `[j // LANES, i, j % LANES]`. One more row holds y.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel

LANES = 8
_FAR = 1e300  # the squared distance of the entries that only pad a strip
_NEGLIGIBLE = 80.0  # exp(-80 / 2) is lost when added to 1


@kernel
def squared_distances(columns: Floats, z: Ints) -> Floats:
    """Return the squared distances between rows in the columns z, as strips."""
    rows = columns.shape[1]
    squared = np.full(((rows + LANES - 1) // LANES, rows + 1, LANES), _FAR)
    for row in range(rows):
        for other in range(row):
            total = 0.0
            for column in z:
                total += (columns[column, row] - columns[column, other]) ** 2
            squared[other // LANES, row, other % LANES] = total
    return squared


@summing_kernel
def misfit(
    squared: Floats, y: Floats, logs: Floats, gradient: Floats, weights: Floats, work: Floats
) -> float:
    """Return the negative log likelihood at the logs of the length scale and the noise.

    Also fill in its gradient, and `weights` with a multiple of K⁻¹y, which is one of the residuals.
    `weights` has room for every lane and one more; `work` for two matrices.
    """
    rows = len(y)
    noise = math.exp(logs[1])
    scale = 1.0 / (1.0 + noise)  # gives K a unit diagonal, which `_sweep` needs
    matrix, by_length = work[0], work[1]
    _fill(squared, math.exp(-2 * logs[0]), scale, matrix, by_length)
    for row in range(rows):
        matrix[row // LANES, row, row % LANES] = 1.0
        matrix[row // LANES, rows, row % LANES] = y[row]
    log_determinant = _sweep(matrix, weights) - rows * math.log(scale)

    fit = 0.0
    for row in range(rows):
        weights[row] = matrix[row // LANES, rows, row % LANES]
        fit += scale * weights[row] * y[row]
    # Both derivatives are traces against K⁻¹ - (K⁻¹y)(K⁻¹y)', and this leaves its negative.
    weights[rows] = 0.0
    _subtract_outer(matrix, weights, -scale)
    along_length = along_noise = 0.0
    for row in range(rows):
        along_noise += matrix[row // LANES, row, row % LANES]
    for strip in range(len(matrix)):
        left, right = _lower(matrix, strip), _lower(by_length, strip)
        for entry in range(len(left)):
            along_length += left[entry] * right[entry]
    gradient[0], gradient[1] = -along_length, -noise * scale * along_noise / 2
    return (fit + log_determinant + rows * math.log(2 * math.pi)) / 2


@kernel
def _lower(matrix: Floats, strip: int) -> Floats:
    return matrix[strip, strip * LANES :].reshape(-1)


@summing_kernel
def _fill(squared: Floats, rate: float, scale: float, matrix: Floats, by_length: Floats) -> None:
    for strip in range(len(squared)):
        distances, values = _lower(squared, strip), _lower(matrix, strip)
        slopes = _lower(by_length, strip)
        for entry in range(len(distances)):
            scaled = min(distances[entry] * rate, _NEGLIGIBLE)
            values[entry] = scale * _exp(-scaled / 2) if scaled < _NEGLIGIBLE else 0.0
            slopes[entry] = values[entry] * scaled


@kernel
def _exp(x: float) -> float:
    """exp(x) for x from -40 to 0, within 2e-16. The library's would stop a loop vectorising."""
    small = x / 256
    less_one = 0.0
    for term in range(11, 0, -1):
        less_one = (1.0 + less_one) * (small * (1.0 / term))
    for _ in range(8):
        less_one *= 2.0 + less_one
    return 1.0 + less_one


@kernel
def _sweep(matrix: Floats, column: Floats) -> float:
    """Turn K into -K⁻¹ and the last row into K⁻¹y, by the sweep operator. Return log det K."""
    rows = matrix.shape[1] - 1
    log_determinant = 0.0
    for pivot in range(rows):
        strip, lane = pivot // LANES, pivot % LANES
        for row in range(pivot):
            column[row] = matrix[row // LANES, pivot, row % LANES]
        for row in range(pivot, rows + 1):
            column[row] = matrix[strip, row, lane]
        diagonal = column[pivot]
        log_determinant += math.log(diagonal)
        # With 1 taken off here, the same update also rescales the pivot's own row and column.
        column[pivot] -= 1.0
        _subtract_outer(matrix, column, 1.0 / diagonal)
        matrix[strip, pivot, lane] = -1.0 / diagonal
    return log_determinant


@kernel
def _subtract_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    height = matrix.shape[1]
    for strip in range(len(matrix)):
        for row in range(strip * LANES, height):
            times = factor * vector[np.uint64(row)]
            _subtract_lanes(matrix, (strip * height + row) * LANES, times, vector, strip * LANES)


@intrinsic
def _subtract_lanes(_: Any, target: Any, at: Any, times: Any, source: Any, start: Any) -> Any:
    """`target.flat[at:][:LANES] -= times * source[start:][:LANES]`, as one vector operation."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = ir.VectorType(ir.DoubleType(), LANES)

        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [values[array + 1]]), lanes.as_pointer())

        factors = ir.Constant(lanes, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, values[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(address(3), align=8), flags=["contract"])
        left = builder.fsub(builder.load(address(0), align=8), product, flags=["contract"])
        builder.store(left, address(0), align=8)
        return context.get_dummy_value()

    return types.none(target, types.intp, types.float64, source, types.intp), generate
