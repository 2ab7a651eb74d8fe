"""The best insertion and the best deletion at one target of the equivalence search.

A move is a source and a clique of the target's undirected neighbours. It is scored by the partial
correlation of source and target, given that clique and the target's other parents.
"""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.networks.learners.tsgfci.correlation import (
    COLLINEAR,
    each_given_the_rest,
    fisher_z,
    is_singular,
)
from metalica_grid.networks.learners.tsgfci.pattern import (
    Pattern,
    next_clique,
    parents_and_undirected,
    reachable,
    same_slice,
)

# A move must beat another by this factor, which gives a tie to the first and not to rounding.
MARGIN = 1.0 + 1e-9


class Score(NamedTuple):
    correlation: Floats
    rows: int
    bic: bool
    critical: float  # what Fisher's z must exceed; unused by BIC


@kernel
def _gain(r: float, given: int, rows: int, bic: bool, critical: float) -> float:
    if bic:
        return float(-rows * np.log1p(-r * r) - np.log(rows))
    return fisher_z(r, rows, given) - critical


@kernel
def best_insertion(
    pattern: Pattern, score: Score, y: int, sources: Bools, clique: Bools
) -> tuple[float, int, float]:
    """Return the gain and the source of the best insertion, and write its `clique`.

    The gain is 0 if there is none. The last value bounds the gains that a cycle ruled out.
    """
    arc = pattern.arc
    correlation, rows, bic, critical = score
    nodes = len(arc)
    given, parents, undirected = parents_and_undirected(pattern, y)
    members = given[parents:]
    # Per given column: its Cholesky row, and what is left of every column before it is used.
    factor = np.empty((len(given), nodes))
    variance = np.empty((len(given) + 1, nodes))
    covariance = np.empty((len(given) + 1, nodes))
    for x in range(nodes):
        variance[0, x], covariance[0, x] = correlation[x, x], correlation[y, x]
    inside = np.zeros(nodes, dtype=np.bool_)
    reached = inside

    best, source, forgone = 0.0, -1, 0.0
    size = done = 0
    while size >= 0:
        depth = parents + size
        for step in range(done, depth):
            _regress_out(correlation, given[step], y, step, factor, variance, covariance)
        for member in members[:size]:
            inside[member] = True
        top, explored = 0.0, False
        for x in range(nodes):
            if not sources[x]:
                continue
            of_x, of_y, shared = variance[depth, x], variance[depth, y], covariance[depth, x]
            if shared * shared <= top * of_x * of_y or is_singular(of_x, of_y, shared):
                continue
            covered = True
            for other in undirected:
                covered = covered and (inside[other] or not (arc[other, x] or arc[x, other]))
            if not covered:
                continue
            fit = shared * shared / (of_x * of_y)
            gain = _gain(np.sqrt(fit), depth, rows, bic, critical)
            if gain > best * MARGIN:
                if same_slice(x, y, nodes):
                    if not explored:
                        reached, explored = reachable(pattern, y, inside), True
                    if reached[x]:
                        forgone = max(forgone, gain)
                        continue
                best, source = gain, x
                for other in undirected:
                    clique[other] = inside[other]
            top = fit
        for member in members[:size]:
            inside[member] = False
        size = next_clique(arc, undirected, members, size)
        done = parents + size - 1
    return best, source, forgone


@lean_kernel
def _regress_out(
    correlation: Floats,
    column: int,
    y: int,
    step: int,
    factor: Floats,
    variance: Floats,
    covariance: Floats,
) -> None:
    row = factor[step]
    for x in range(len(row)):
        row[x] = correlation[column, x]
    for earlier in range(step):
        shared = factor[earlier, column]
        for x in range(len(row)):
            row[x] -= shared * factor[earlier, x]
    left = variance[step, column]
    scale = 1.0 / np.sqrt(left) if left > COLLINEAR else 0.0
    loading = row[y] * scale
    for x in range(len(row)):
        row[x] *= scale
    for x in range(len(row)):
        variance[step + 1, x] = variance[step, x] - row[x] * row[x]
    for x in range(len(row)):
        covariance[step + 1, x] = covariance[step, x] - row[x] * loading


@kernel
def best_deletion(
    pattern: Pattern, score: Score, y: int, sources: Bools, heads: Bools
) -> tuple[float, int]:
    """Return the gain (0 if there is none) and the source of the best deletion.

    The common neighbours that it turns into colliders are written to `heads`.
    """
    arc = pattern.arc
    correlation, rows, bic, critical = score
    given, parents, undirected = parents_and_undirected(pattern, y)
    members = given[parents:]

    best, source = 0.0, -1
    size = 0
    # An undirected source is in the clique here, so every source is one of the given columns.
    while size >= 0:
        depth = parents + size
        fit = each_given_the_rest(correlation, y, given[:depth])
        for place in range(depth):
            x = given[place]
            valid = sources[x]
            for member in members[:size]:
                valid = valid and (member == x or arc[member, x] or arc[x, member])
            gain = -_gain(fit[place], depth - 1, rows, bic, critical) if valid else 0.0
            if gain > best * MARGIN:
                best, source = gain, x
                for other in undirected:
                    heads[other] = arc[other, x] or arc[x, other]
                for member in members[:size]:
                    heads[member] = False
        size = next_clique(arc, undirected, members, size)
    return best, source


@kernel
def gain_as_parent(pattern: Pattern, score: Score, x: int, y: int) -> float:
    """Score x as one more parent of y, whether or not that is a valid move."""
    correlation, rows, bic, critical = score
    given, parents, _ = parents_and_undirected(pattern, y)
    columns = np.empty(parents + 1, dtype=np.int64)
    for place in range(parents + 1):
        columns[place] = given[place] if place < parents else x
    return _gain(each_given_the_rest(correlation, y, columns)[-1], parents, rows, bic, critical)
