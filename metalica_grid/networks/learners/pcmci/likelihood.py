"""A Gaussian process's marginal likelihood and its gradient, laid out for vector instructions.

The matrices are too small for LAPACK to pay off. Each is kept as its lower triangle, cut into
strips of STRIP columns: entry (i, j) is at `[j // STRIP, i, j % STRIP]`. One more row holds y.
"""

import math
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.core.lanes import STRIP, aligned, load_strip, smaller, store, times_two_to

_FAR = 1e300  # the squared distance of the entries that only pad a strip
_NEGLIGIBLE = 80.0  # exp(-80 / 2) is lost when added to 1
_PIVOTS = 4  # that are swept in one pass over the matrix
_TERMS = tuple(1 / math.factorial(term) for term in range(12, -1, -1))
_ROUNDING = 1.5 * 2**52  # adding it leaves a whole number, in the last bits


@kernel
def squared_distances(columns: Floats, z: Ints) -> Floats:
    """Return the squared distances between rows in the columns z, as strips."""
    rows = columns.shape[1]
    strips = (rows + STRIP - 1) // STRIP
    squared = aligned(strips * (rows + 1), STRIP, np.float64).reshape(strips, rows + 1, STRIP)
    given = np.zeros((len(z), strips * STRIP))
    for at, column in enumerate(z):
        for row in range(rows):
            given[at, row] = columns[column, row]
    for strip in range(strips):
        for row in range(strip * STRIP, rows):
            total = load_strip(given, 0) * 0.0
            for at in range(len(z)):
                apart = load_strip(given, at * strips + strip) + -given[at, row]
                total += apart * apart
            store(squared, strip * (rows + 1) + row, total)
            for lane in range(row - strip * STRIP, STRIP):
                squared[strip, row, lane] = _FAR
        for lane in range(STRIP):
            squared[strip, rows, lane] = _FAR
    return squared


@kernel
def room_for(squared: Floats) -> tuple[Floats, Floats, Floats]:
    """Give what `misfit` works in: two matrices, and the columns of some pivots, twice."""
    strips, height = squared.shape[:2]
    work = aligned(2 * strips * height, STRIP, np.float64).reshape(2, strips, height, STRIP)
    panel = aligned(2 * _PIVOTS, (strips + 1) * STRIP, np.float64)
    panel[:] = 0.0
    return work[0], work[1], panel


@kernel
def misfit(
    squared: Floats,
    y: Floats,
    logs: Floats,
    gradient: Floats,
    weights: Floats,
    room: tuple[Floats, Floats, Floats],
) -> float:
    """Return the negative log likelihood at the logs of the length scale and the noise.

    Also fill in its gradient, and `weights` with a multiple of K⁻¹y, which is one of the residuals.
    `weights` has room for every lane.
    """
    (strips, height), rows = squared.shape[:2], len(y)
    noise, rate = math.exp(logs[1]), math.exp(-2 * logs[0])
    scale = 1.0 / (1.0 + noise)  # gives K a unit diagonal, which `_sweep` needs
    matrix, by_length, panel = room
    for strip in range(strips):
        for at in range(strip * (height + STRIP), (strip + 1) * height):
            scaled = smaller(load_strip(squared, at) * rate, _NEGLIGIBLE)
            is_near = smaller((scaled * -1.0 + _NEGLIGIBLE) * _FAR, 1.0)
            values = _exp(scaled * -0.5) * (is_near * scale)
            store(matrix, at, values)
            store(by_length, at, values * scaled)
    for row in range(np.uint64(rows)):
        matrix[row // STRIP, row, row % STRIP] = 1.0
        matrix[row // STRIP, rows, row % STRIP] = y[row]
    log_determinant = _sweep(matrix, panel) - rows * math.log(scale)

    fit = trace = squares = 0.0
    for row in range(np.uint64(rows)):
        weights[row] = weight = matrix[row // STRIP, rows, row % STRIP]
        fit, squares = fit + weight * y[row], squares + weight * weight
        trace += matrix[row // STRIP, row, row % STRIP] - 2.0
    # Both derivatives are traces against K⁻¹ - (K⁻¹y)(K⁻¹y)', and these are its negative.
    total = load_strip(panel, 0) * 0.0
    for strip in range(strips):
        across, own = load_strip(weights, strip) * scale, load_strip(weights, strip) * 0.0
        for row in range(strip * STRIP, rows):
            at = strip * height + row
            entries = load_strip(matrix, at) + across * weights[np.uint64(row)]
            own += entries * load_strip(by_length, at)
        total += own
    store(panel, 0, total)
    gradient[0] = 0.0
    for lane in range(STRIP):
        gradient[0] -= panel[0, lane]
    gradient[1] = -noise * scale * (trace + scale * squares) / 2
    return (scale * fit + log_determinant + rows * math.log(2 * math.pi)) / 2


@kernel
def _exp(x: Any) -> Any:
    """exp(x) in each lane, for x from -40 to 0, within 4e-16."""
    halvings = x * (1 / math.log(2)) + _ROUNDING
    rest = x + (halvings + -_ROUNDING) * -math.log(2)
    total = rest * _TERMS[0] + _TERMS[1]
    for term in _TERMS[2:]:
        total = total * rest + term
    return times_two_to(total, halvings)


@kernel
def _sweep(matrix: Floats, panel: Floats) -> float:
    """Turn K into 2 - K⁻¹ and the last row into K⁻¹y, by the sweep operator. Return log det K."""
    (strips, height), width = matrix.shape[:2], panel.shape[1] // STRIP
    rows, log_determinant, product = height - 1, 0.0, 1.0
    entries = matrix.reshape(-1)
    for first in range(0, rows, _PIVOTS):
        count, strip, lane = min(_PIVOTS, rows - first), first // STRIP, first % STRIP
        for at in range(count):
            store(panel, at * width + rows // STRIP, load_strip(matrix, 0) * 0.0)
            for earlier in range(strip + 1):
                store(
                    panel, at * width + earlier, load_strip(matrix, earlier * height + first + at)
                )
        for row in range(first + _PIVOTS - 1, height):
            down, across = np.uint64(row), (strip * height + row) * STRIP + lane
            for at in range(_PIVOTS):
                panel[at, down] = entries[np.uint64(across + at)]
        for row in range(first, min(first + _PIVOTS - 1, height)):
            for at in range(row - first + 1):
                panel[at, np.uint64(row)] = entries[
                    np.uint64((strip * height + row) * STRIP + lane + at)
                ]
        for at in range(_PIVOTS):
            pivot, factor = np.uint64(first + at), 0.0
            if at < count:
                product, factor = product * panel[at, pivot], -1.0 / panel[at, pivot]
                # With 1 taken off, the same update also rescales the pivot's own row and column.
                panel[at, pivot] -= 1.0
            for part in range(rows // STRIP + 1):
                column = load_strip(panel, at * width + part) * factor
                store(panel, (_PIVOTS + at) * width + part, column)
                for later in range(at + 1, count):
                    own = load_strip(panel, later * width + part)
                    store(
                        panel,
                        later * width + part,
                        own + column * panel[at, np.uint64(first + later)],
                    )
        if product < 1e-200:
            log_determinant, product = log_determinant + math.log(product), 1.0
        for strip in range(strips):
            a, b = load_strip(panel, strip), load_strip(panel, width + strip)
            c, d = load_strip(panel, 2 * width + strip), load_strip(panel, 3 * width + strip)
            for row in range(strip * STRIP, height):
                at, down = strip * height + row, np.uint64(row)
                own = load_strip(matrix, at) + a * panel[4, down] + b * panel[5, down]
                store(matrix, at, own + c * panel[6, down] + d * panel[7, down])
    return log_determinant + math.log(product)
