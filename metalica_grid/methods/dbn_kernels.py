"""The DBN's search and fit, on a correlation matrix of present and then past columns."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel

# A column with a smaller share of its variance left is a copy of the parents, up to rounding.
COLLINEAR = 1e-10


@kernel
def choose_parents(correlation: Floats, rows: int, candidates: Bools, limit: int) -> Ints:
    """Return each target's parent columns in the order of their choice, padded with -1."""
    targets, columns = candidates.shape
    parents = np.full((targets, limit), -1, dtype=np.int64)
    chosen = np.zeros(targets, dtype=np.int64)
    open_edges = candidates.copy()
    # Per target: Cholesky rows of its parents, and what they leave of every column.
    factor = np.empty((targets, limit, columns))
    variance = np.ones((targets, columns))
    covariance = correlation[:targets].copy()
    best = np.full(targets, -1, dtype=np.int64)
    best_fit = np.zeros(targets)
    # The gain -(n/2) ln(1 - r²) rises with r², so r² is compared with what BIC asks of it.
    needed = -np.expm1(-np.log(rows) / rows)

    for target in range(targets):
        if correlation[target, target] == 0.0:
            continue
        past = targets + target
        if open_edges[target, past] and correlation[past, past] > 0.0:
            _regress_out(correlation, past, target, 0, factor, variance, covariance)
            parents[target, 0] = past
            chosen[target] = 1
        if chosen[target] < limit:
            _find_best(target, open_edges, variance, covariance, best, best_fit)

    while True:
        target = int(np.argmax(best_fit))
        if best_fit[target] <= needed:
            return parents
        column = best[target]
        open_edges[target, column] = False
        if column >= targets or not _descends(column, target, parents):
            _regress_out(correlation, column, target, chosen[target], factor, variance, covariance)
            parents[target, chosen[target]] = column
            chosen[target] += 1
        best_fit[target] = 0.0
        if chosen[target] < limit:
            _find_best(target, open_edges, variance, covariance, best, best_fit)


@kernel
def _regress_out(
    correlation: Floats,
    parent: int,
    target: int,
    step: int,
    factor: Floats,
    variance: Floats,
    covariance: Floats,
) -> None:
    row = factor[target, step]
    for column in range(len(row)):
        row[column] = correlation[parent, column]
    for earlier in range(step):
        shared = factor[target, earlier, parent]
        for column in range(len(row)):
            row[column] -= shared * factor[target, earlier, column]
    scale = 1.0 / np.sqrt(variance[target, parent])
    loading = row[target] * scale
    for column in range(len(row)):
        row[column] *= scale
        variance[target, column] -= row[column] ** 2
        covariance[target, column] -= row[column] * loading


@kernel
def _find_best(
    target: int,
    open_edges: Bools,
    variance: Floats,
    covariance: Floats,
    best: Ints,
    best_fit: Floats,
) -> None:
    if variance[target, target] <= COLLINEAR:
        return
    top = 0.0
    for column in range(open_edges.shape[1]):
        if open_edges[target, column] and variance[target, column] > COLLINEAR:
            explained = covariance[target, column] ** 2 / variance[target, column]
            # The margin gives a tie between collinear columns to the first, not to rounding.
            if explained > top * (1.0 + 1e-9):
                top = explained
                best[target] = column
    best_fit[target] = top / variance[target, target]


@kernel
def _descends(node: int, ancestor: int, parents: Ints) -> bool:
    """Say whether same-time edges lead from `ancestor` to `node`."""
    targets = len(parents)
    seen = np.zeros(targets, dtype=np.bool_)
    stack = [node]
    while stack:
        for parent in parents[stack.pop()]:
            if parent == ancestor:
                return True
            if 0 <= parent < targets and not seen[parent]:
                seen[parent] = True
                stack.append(parent)
    return False


@kernel
def fit_edges(
    correlation: Floats, spread: Floats, parents: Ints, limit: int
) -> tuple[Ints, Floats]:
    """Regress each target on its first `limit` parents: edge positions and coefficients."""
    targets = len(parents)
    position = np.empty(targets * limit, dtype=np.int64)
    weight = np.empty(targets * limit)
    system = np.empty((limit, limit + 1))
    edges = 0
    for target in range(targets):
        own = parents[target]
        size = 0
        while size < limit and own[size] >= 0:
            size += 1
        for row in range(size):
            for column in range(size):
                system[row, column] = correlation[own[row], own[column]]
            system[row, size] = correlation[own[row], target]
        # Elimination in the order of choice meets only pivots that the search accepted.
        for pivot in range(size):
            for row in range(size):
                if row != pivot:
                    ratio = system[row, pivot] / system[pivot, pivot]
                    for column in range(pivot, size + 1):
                        system[row, column] -= ratio * system[pivot, column]
        for row in range(size):
            position[edges] = own[row] * targets + target
            weight[edges] = system[row, size] / system[row, row] * spread[target] / spread[own[row]]
            edges += 1
    return position[:edges], weight[:edges]
