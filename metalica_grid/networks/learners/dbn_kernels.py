"""The DBN's search and fit, for targets that share their candidate sources."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import inner_kernel, kernel

# A column with a smaller share of its variance left is a copy of the parents, up to rounding.
COLLINEAR = 1e-10


class Siblings(NamedTuple):
    """Some targets, and the columns of the table of lagged pairs that they need: sources first."""

    columns: Ints
    now: Ints  # each target's place among the columns
    past: Ints  # likewise, or -1 if it may not be a parent
    candidates: Bools  # (target, source)


@kernel
def choose_parents(
    siblings: Siblings, correlation: Floats, memory: Floats, rows: int, limit: int
) -> Ints:
    """Return the places of each target's parents in the order of their choice, padded with -1.

    `correlation` is `[column, source]`. `memory` is each target's with its own past, or NaN if
    either is constant.
    """
    targets, sources = siblings.candidates.shape
    parents = np.full((targets, limit), -1, dtype=np.int64)
    chosen, target_at = np.zeros(targets, dtype=np.int64), np.full(len(siblings.columns), -1)
    open_edges = siblings.candidates.copy()
    # Per target: Cholesky rows of its parents, and what they leave of it and of every source.
    factor = np.empty((targets, limit, sources))
    variance, left = np.ones((targets, sources)), np.ones(targets)
    covariance = correlation[siblings.now]
    best, best_fit = np.full(targets, -1, dtype=np.int64), np.zeros(targets)
    # The gain -(n/2) ln(1 - r²) rises with r², so r² is compared with what BIC asks of it.
    needed = -np.expm1(-np.log(rows) / rows)

    for target, past in enumerate(siblings.past):
        target_at[siblings.now[target]] = target
        if past >= 0 and np.isfinite(memory[target]):
            own = factor[target, :1], variance[target], covariance[target]
            left[target] -= _regress_out(correlation, past, 1.0, memory[target], *own)
            parents[target, 0], chosen[target] = past, 1
        if chosen[target] < limit:
            _find_best(target, open_edges, variance, covariance, left, best, best_fit)

    while True:
        target = int(np.argmax(best_fit))
        if best_fit[target] <= needed:
            return parents
        source, step = best[target], chosen[target]
        open_edges[target, source] = False
        if target_at[source] < 0 or not _descends(target_at[source], target, parents, target_at):
            own = factor[target, : step + 1], variance[target], covariance[target]
            moments = variance[target, source], covariance[target, source]
            left[target] -= _regress_out(correlation, source, moments[0], moments[1], *own)
            parents[target, step], chosen[target] = source, step + 1
        best_fit[target] = 0.0
        if chosen[target] < limit:
            _find_best(target, open_edges, variance, covariance, left, best, best_fit)


@inner_kernel
def _regress_out(
    correlation: Floats,
    parent: int,
    size: float,
    shared: float,
    factor: Floats,
    variance: Floats,
    covariance: Floats,
) -> float:
    """Fill in the last row of `factor`. Return how much of the target the parent explains."""
    row, whole, scale = factor[-1], correlation[parent], 1.0 / np.sqrt(size)
    for source in range(len(row)):
        row[source] = whole[source]
    for earlier in factor[:-1]:
        times = earlier[parent]
        for source in range(len(row)):
            row[source] -= times * earlier[source]
    loading = shared * scale
    for source in range(len(row)):
        row[source] *= scale
        variance[source] -= row[source] ** 2
        covariance[source] -= row[source] * loading
    return float(loading**2)


@inner_kernel
def _find_best(
    target: int,
    open_edges: Bools,
    variance: Floats,
    covariance: Floats,
    left: Floats,
    best: Ints,
    best_fit: Floats,
) -> None:
    if left[target] <= COLLINEAR:
        return
    top = 0.0
    for source in range(open_edges.shape[1]):
        size, square = variance[target, source], covariance[target, source] ** 2
        # The margin gives a tie between collinear columns to the first, not to rounding.
        if square > top * (1.0 + 1e-9) * size and size > COLLINEAR and open_edges[target, source]:
            top, best[target] = square / size, source
    best_fit[target] = top / left[target]


@kernel
def _descends(node: int, ancestor: int, parents: Ints, target_at: Ints) -> bool:
    """Say whether same-time edges lead from one target, the `ancestor`, to another."""
    seen = np.zeros(len(parents), dtype=np.bool_)
    stack = [node]
    while stack:
        for place in parents[stack.pop()]:
            parent = target_at[place] if place >= 0 else -1
            if parent == ancestor:
                return True
            if parent >= 0 and not seen[parent]:
                seen[parent] = True
                stack.append(parent)
    return False


@kernel
def fit_edges(
    siblings: Siblings,
    correlation: Floats,
    memory: Floats,
    spread: Floats,
    parents: Ints,
    limit: int,
    variables: int,
) -> tuple[Ints, Floats]:
    """Regress each target on its first `limit` parents: edge positions and coefficients."""
    position = np.empty(len(parents) * limit, dtype=np.int64)
    weight = np.empty(len(parents) * limit)
    system = np.empty((limit, limit + 1))
    edges = 0
    for target, now in enumerate(siblings.now):
        own = parents[target]
        size = 0
        while size < limit and own[size] >= 0:
            size += 1
        for row in range(size):
            for column in range(size + 1):
                other = own[column] if column < size else now
                first, second = max(own[row], other), min(own[row], other)
                if second < correlation.shape[1]:
                    system[row, column] = correlation[first, second]
                else:
                    system[row, column] = 1.0 if first == second else memory[target]
        # Elimination in the order of choice meets only pivots that the search accepted.
        for pivot in range(size):
            for row in range(size):
                if row != pivot:
                    ratio = system[row, pivot] / system[pivot, pivot]
                    for column in range(pivot, size + 1):
                        system[row, column] -= ratio * system[pivot, column]
        for row in range(size):
            position[edges] = siblings.columns[own[row]] * variables + siblings.columns[now]
            weight[edges] = system[row, size] / system[row, row] * spread[now] / spread[own[row]]
            edges += 1
    return position[:edges], weight[:edges]
