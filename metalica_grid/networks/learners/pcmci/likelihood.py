"""The marginal likelihoods of STRIP Gaussian processes at once, and their gradients.

The matrices are too small for LAPACK to pay off, so each process has one lane of every vector. A
symmetric matrix is kept as `[entry, lane]`: its lower triangle, row after row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import lean_kernel
from metalica_grid.core.lanes import STRIP, aligned, load_strip, smaller, store, times_two_to

_NEGLIGIBLE = 80.0  # exp(-80 / 2) is lost when added to 1
_PIVOTS, _CACHED_ROWS = 4, 350
_TERMS = tuple((-0.5) ** term / math.factorial(term) for term in range(12, -1, -1))
_ROUNDING = 1.5 * 2**52  # adding it leaves a whole number, in the last bits
# The rows of `Processes.figures`. Each has a number for every lane.
LENGTH, NOISE, MISFIT, BY_LENGTH, BY_NOISE, _RATE, _SCALE, _PRODUCT = range(8)


class Processes(NamedTuple):
    """The last axis of each array is the lane."""

    squared: Floats  # distances between the rows' inputs
    y: Floats
    figures: Floats  # LENGTH and NOISE are logarithms, and so are the slopes BY them
    weights: Floats  # a multiple of K⁻¹y, which is one of the residuals
    matrix: Floats  # K, and y as one more row
    by_length: Floats
    panels: Floats  # each has the columns of some pivots, and then those times their factors


def processes(rows: int) -> Processes:
    entries = (rows + 1) * (rows + 2) // 2
    sizes = entries, rows, _PRODUCT + 1, rows, entries, entries
    # A matrix that outgrows the cache is updated less often, by several panels at once.
    count = 1 if rows < _CACHED_ROWS else 6
    panels = aligned(count * 2 * _PIVOTS * (rows + 1), STRIP, np.float64).reshape(count, -1, STRIP)
    found = Processes._make([*(aligned(size, STRIP, np.float64) for size in sizes), panels])
    for array in found:
        array.fill(0)
    return found


@lean_kernel
def entry(row: int, column: int) -> int:
    return (row * (row + 1) >> 1) + column


@lean_kernel
def misfit(each: Processes) -> None:
    """Fill in the negative log likelihood at LENGTH and NOISE, its slopes, and the `weights`."""
    squared, y, figures, weights, matrix, by_length, _ = each
    rows = len(y)
    for lane in range(STRIP):
        figures[_RATE, lane] = math.exp(-2 * figures[LENGTH, lane])
        figures[BY_NOISE, lane] = math.exp(figures[NOISE, lane])
        # This gives K a unit diagonal, which `_sweep` needs.
        figures[_SCALE, lane] = 1.0 / (1.0 + figures[BY_NOISE, lane])
        figures[MISFIT, lane] = rows * math.log(2 * math.pi / figures[_SCALE, lane])
    rate, scale = load_strip(figures, _RATE), load_strip(figures, _SCALE)
    zero = scale * 0.0
    for at in range(entry(rows, 0)):
        scaled = smaller(load_strip(squared, at) * rate, _NEGLIGIBLE)
        values = _fading(scaled) * scale
        store(matrix, at, values)
        store(by_length, at, values * scaled)
    for row in range(rows):
        store(matrix, entry(row, row), zero + 1.0)
        store(matrix, entry(rows, row), load_strip(y, row))
    store(matrix, entry(rows, rows), zero)
    _sweep(each)

    # Both derivatives are traces against K⁻¹ - (K⁻¹y)(K⁻¹y)', and these are its negative.
    fit = trace = squares = along = zero
    for row in range(rows):
        weight = load_strip(matrix, entry(rows, row))
        store(weights, row, weight)
        fit, squares = fit + weight * load_strip(y, row), squares + weight * weight
        trace += load_strip(matrix, entry(row, row)) - 2.0
        across, own = weight * scale, zero
        for column in range(row):
            at = entry(row, column)
            entries = load_strip(matrix, at) + across * load_strip(weights, column)
            own += entries * load_strip(by_length, at)
        along += own
    store(figures, BY_LENGTH, along * -1.0)
    store(
        figures, BY_NOISE, load_strip(figures, BY_NOISE) * scale * (trace + scale * squares) * -0.5
    )
    store(figures, MISFIT, (load_strip(figures, MISFIT) + scale * fit) * 0.5)


@lean_kernel
def _fading(x: Any) -> Any:
    """exp(-x / 2) in each lane, for x from 0 to 80, within 4e-15."""
    halvings = x * (-0.5 / math.log(2)) + _ROUNDING
    rest = x + (halvings - _ROUNDING) * (2 * math.log(2))
    # The even and the odd terms do not wait for each other.
    square = rest * rest
    even, odd = square * _TERMS[0] + _TERMS[2], square * _TERMS[1] + _TERMS[3]
    for term in range(4, 12, 2):
        even, odd = even * square + _TERMS[term], odd * square + _TERMS[term + 1]
    total = even * square + _TERMS[12] + odd * rest
    return times_two_to(total, halvings)


@lean_kernel
def _sweep(each: Processes) -> None:
    """Turn K into 2 - K⁻¹ and the last row into K⁻¹y, by the sweep operator. Add log det K."""
    matrix, panels, figures, rows = each.matrix, each.panels, each.figures, len(each.y)
    zero = load_strip(figures, _SCALE) * 0.0
    product, pending = zero + 1.0, 0
    for first in range(0, rows, _PIVOTS):
        panel = panels[pending]
        for at in range(_PIVOTS):
            pivot = min(first + at, rows - 1)  # a last one that repeats has a factor of 0
            for row in range(pivot):
                store(panel, row * _PIVOTS + at, load_strip(matrix, entry(pivot, row)))
            for row in range(pivot, rows + 1):
                store(panel, row * _PIVOTS + at, load_strip(matrix, entry(row, pivot)))
            for earlier in range(pending):
                a, b, c, d = _four(panels[earlier], (rows + 1 + pivot) * _PIVOTS)
                for row in range(rows + 1):
                    p, q, r, s = _four(panels[earlier], row * _PIVOTS)
                    own = load_strip(panel, row * _PIVOTS + at)
                    store(panel, row * _PIVOTS + at, own + p * a + q * b + r * c + s * d)
        product = product * _eliminate(panel, first, rows)
        pending += 1
        if pending == len(panels) or first + _PIVOTS >= rows:
            for row in range(rows, -1, -2):
                for earlier in range(pending):
                    _update(matrix, panels[earlier], rows, row)
            pending = 0
        # No pivot is below the noise's share, 1e-5, so 40 of them cannot underflow.
        if first % 40 == 36 or first + _PIVOTS >= rows:
            store(figures, _PRODUCT, product)
            product = zero + 1.0
            for lane in range(STRIP):
                figures[MISFIT, lane] += math.log(figures[_PRODUCT, lane])


@lean_kernel
def _eliminate(panel: Floats, first: int, rows: int) -> Any:
    """Sweep the panel's columns by each other, and add them times their factors.

    Returns the product of the pivots.
    """
    k00 = load_strip(panel, first * _PIVOTS)
    k10, k11, _, _ = _four(panel, (first + 1) * _PIVOTS)
    k20, k21, k22, _ = _four(panel, (first + 2) * _PIVOTS)
    k30, k31, k32, k33 = _four(panel, (first + 3) * _PIVOTS)
    zero = k00 * 0.0
    one, left = zero + 1.0, rows - first
    f0 = one * -1.0 / k00
    k11, k21, k31 = k11 + k10 * f0 * k10, k21 + k20 * f0 * k10, k31 + k30 * f0 * k10
    f1 = one * -1.0 / k11 if left > 1 else zero
    k22 = k22 + k20 * f0 * k20 + k21 * f1 * k21
    k32 = k32 + k30 * f0 * k20 + k31 * f1 * k21
    f2 = one * -1.0 / k22 if left > 2 else zero
    k33 = k33 + k30 * f0 * k30 + k31 * f1 * k31 + k32 * f2 * k32
    f3 = one * -1.0 / k33 if left > 3 else zero
    # With 1 taken off, the same update also rescales the pivot's own row and column.
    for at in range(min(_PIVOTS, left)):
        store(
            panel,
            (first + at) * _PIVOTS + at,
            load_strip(panel, (first + at) * _PIVOTS + at) - 1.0,
        )
    for row in range(rows + 1):
        at, scaled = row * _PIVOTS, (rows + 1 + row) * _PIVOTS
        a, b, c, d = _four(panel, at)
        b = b + a * f0 * k10
        c = c + a * f0 * k20 + b * f1 * k21
        d = d + a * f0 * k30 + b * f1 * k31 + c * f2 * k32
        _store_four(panel, at, a, b, c, d)
        _store_four(panel, scaled, a * f0, b * f1, c * f2, d * f3)
    return (
        k00 * (k11 if left > 1 else one) * (k22 if left > 2 else one) * (k33 if left > 3 else one)
    )


@lean_kernel
def _update(matrix: Floats, panel: Floats, rows: int, row: int) -> None:
    """Add a panel's products to a row and the one above, which share what they load."""
    upper = max(row - 1, 0)
    a, b, c, d = _four(panel, (rows + 1 + row) * _PIVOTS)
    e, f, g, h = _four(panel, (rows + 1 + upper) * _PIVOTS)
    for column in range(row):
        p, q, r, s = _four(panel, column * _PIVOTS)
        at, above = entry(row, column), entry(upper, column)
        store(matrix, at, load_strip(matrix, at) + p * a + q * b + r * c + s * d)
        store(matrix, above, load_strip(matrix, above) + p * e + q * f + r * g + s * h)
    p, q, r, s = _four(panel, row * _PIVOTS)
    at = entry(row, row)
    store(matrix, at, load_strip(matrix, at) + p * a + q * b + r * c + s * d)


@lean_kernel
def _four(panel: Floats, at: int) -> Any:
    a, b = load_strip(panel, at), load_strip(panel, at + 1)
    return a, b, load_strip(panel, at + 2), load_strip(panel, at + 3)


@lean_kernel
def _store_four(panel: Floats, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(panel, at, a)
    store(panel, at + 1, b)
    store(panel, at + 2, c)
    store(panel, at + 3, d)
