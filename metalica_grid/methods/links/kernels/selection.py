"""Choosing a variable's parents, one at a time."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.methods.links.kernels.algebra import COLLINEAR, add, columns_of, dot


@kernel
def _take_out(pivot: Floats, others: Floats, target: Floats) -> None:
    norm = dot(pivot, pivot)
    if norm > 0:
        for at in range(len(others)):
            add(others[at], -dot(others[at], pivot) / norm, pivot)
        add(target, -dot(target, pivot) / norm, pivot)


@kernel
def choose_parents(
    table: Floats,
    starts: Ints,
    target: int,
    own_lag: int,
    offered: Ints,
    bar: float,
    least: float,
    most: int,
) -> tuple[Ints, Floats]:
    """Add the best predictor on which subjects agree, while there is one. Also give the residual.

    They agree if the square of their scores' sum is over `bar` times the sum of the squares. It
    must also explain the share `least` of what is left.
    """
    rest, residual = columns_of(table, offered), table[target].copy()
    sizes = [dot(table[one], table[one]) for one in offered]
    _take_out(table[own_lag], rest, residual)
    chosen = np.zeros(most, dtype=np.int64)
    for count in range(most):
        best, best_gain = (
            -1,
            max(least * dot(residual, residual), COLLINEAR * dot(table[target], table[target])),
        )
        for at in range(len(rest)):
            total, squares = 0.0, 0.0
            for k in range(len(starts) - 1):
                a, b = starts[k], starts[k + 1]
                score = dot(rest[at, a:b], residual[a:b])
                total, squares = total + score, squares + score**2
            if total**2 > bar * squares:
                norm = dot(rest[at], rest[at])
                # Of two equal columns the first wins, whatever the rounding.
                if norm > COLLINEAR * sizes[at] and total**2 / norm > best_gain * (1 + 1e-9):
                    best, best_gain = at, total**2 / norm
        if best < 0:
            return chosen[:count], residual
        chosen[count] = offered[best]
        _take_out(rest[best].copy(), rest, residual)
    return chosen, residual
