"""Greedy equivalence search with knowledge and repeating structure."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.networks.learners.tsgfci.moves import (
    MARGIN,
    Score,
    best_deletion,
    best_insertion,
    gain_as_parent,
)
from metalica_grid.networks.learners.tsgfci.pattern import (
    Pattern,
    delete,
    insert,
    pattern_of,
    reachable,
    reorient,
    same_slice,
    twin,
)


def search(score: Score, permitted: Bools, required: Bools) -> Bools:
    """Return the arcs of the pattern found; an undirected edge is an arc each way.

    Fisher's z has no total that each move raises, so the moves are capped: there are two passes,
    and a pass changes a pair at most twice, by one insertion and then one deletion.
    """
    pattern = pattern_of(required)
    reversible = permitted & permitted.T
    # The kernels read the sources of one target from one row.
    insertable = np.ascontiguousarray(permitted.T)
    deletable = np.ascontiguousarray(~required.T)

    correlated = insertable & (score.correlation**2 > _least_fit(score))
    _grow(pattern, score, permitted, reversible, correlated, np.zeros_like(permitted), False)
    grown = pattern.arc | pattern.arc.T
    _shrink(pattern, score, reversible, deletable)
    _grow(pattern, score, permitted, reversible, insertable, grown, True)
    _shrink(pattern, score, reversible, deletable)
    return pattern.arc


def _least_fit(score: Score) -> float:
    """Return the squared correlation above which a first parent gains."""
    if score.rows <= 3:
        return 1.0
    if score.bic:
        return float(-np.expm1(-np.log(score.rows) / score.rows))
    return float(np.tanh(score.critical / np.sqrt(score.rows - 3)) ** 2)


@kernel
def _grow(
    pattern: Pattern,
    score: Score,
    permitted: Bools,
    reversible: Bools,
    candidates: Bools,
    postponed: Bools,
    two_steps: bool,
) -> None:
    """Insert until nothing gains. A `postponed` source waits for a change at its target."""
    arc, near, degree = pattern
    nodes = len(arc)
    # Each target's best move is kept until something that it depends on changes.
    gain, forgone = np.zeros(nodes), np.zeros(nodes)
    source = np.zeros(nodes, dtype=np.int64)
    clique = np.zeros((nodes, nodes), dtype=np.bool_)
    sources = np.zeros((nodes, nodes), dtype=np.bool_)
    stale = np.ones(nodes, dtype=np.bool_)
    nearby = np.zeros(nodes, dtype=np.bool_)  # its sources two steps away may have changed
    touched = np.zeros(nodes, dtype=np.bool_)
    can_turn = reversible.any()

    while True:
        for y in range(nodes):
            if not (stale[y] or nearby[y]):
                continue
            offered = _two_steps_from(pattern, y) if two_steps else candidates[y].copy()
            for x in near[y, : degree[y]]:
                offered[x] = False
            changed = stale[y]
            for x in range(nodes):
                now = offered[x] & candidates[y, x] & (touched[y] | (not postponed[y, x]))
                changed |= now != sources[y, x]
                sources[y, x] = now
            if changed:
                clique[y] = False
                best = best_insertion(pattern, score, y, sources[y], clique[y])
                gain[y], source[y], forgone[y] = best
            stale[y] = nearby[y] = False

        y = _leader(gain)
        if y < 0:
            return
        x = source[y]
        same_time = same_slice(x, y, nodes)
        # Moves far from y may have closed or opened a path since it was scored.
        if x < 0 or (same_time and reachable(pattern, y, clique[y])[x]):
            stale[y] = True
            continue
        has_twin = same_time and permitted[twin(x, nodes), twin(y, nodes)]
        if has_twin and gain[x] * MARGIN >= gain[y]:
            if source[x] < 0:
                stale[x] = True
                continue
            reverse_is_valid = source[x] == y and not reachable(pattern, x, clique[x])[y]
            if reverse_is_valid and _twin_prefers(pattern, score, y, x):
                x, y = y, x

        before = arc.copy() if can_turn else arc
        insert(pattern, x, y, clique[y])
        stale[x] = stale[y] = True
        if has_twin:
            insert(pattern, twin(x, nodes), twin(y, nodes), _in_other_slice(clique[y]))
            stale[twin(x, nodes)] = stale[twin(y, nodes)] = True
        lost_arc = can_turn and _settle(pattern, reversible, before, stale)
        for node in range(nodes):
            touched[node] |= stale[node]
            if two_steps and stale[node]:
                for other in near[node, : degree[node]]:
                    nearby[other] = True
            if lost_arc and forgone[node] > gain[node]:
                gain[node], source[node] = forgone[node], -1  # a bound, checked if it ever leads
        if can_turn:
            _spread(pattern, stale)


@kernel
def _two_steps_from(pattern: Pattern, y: int) -> Bools:
    """Mark the nodes that share with y a neighbour which is no collider between them."""
    arc, near, degree = pattern
    found = np.zeros(len(arc), dtype=np.bool_)
    for middle in near[y, : degree[y]]:
        for x in near[middle, : degree[middle]]:
            found[x] |= arc[middle, y] | arc[middle, x]
    return found


@kernel
def _twin_prefers(pattern: Pattern, score: Score, x: int, y: int) -> bool:
    """Say whether the other slice scores x → y above y → x.

    Both directions of an edge often tie in the past slice, while its twin, beside the own lags,
    is fixed at once as a collider. The order of the columns should not decide that.
    """
    x, y = twin(x, len(pattern.arc)), twin(y, len(pattern.arc))
    return gain_as_parent(pattern, score, x, y) > gain_as_parent(pattern, score, y, x) + 1e-9


@kernel
def _shrink(pattern: Pattern, score: Score, reversible: Bools, deletable: Bools) -> None:
    """Delete until nothing gains."""
    arc = pattern.arc
    nodes = len(arc)
    gain = np.zeros(nodes)
    source = np.zeros(nodes, dtype=np.int64)
    heads = np.zeros((nodes, nodes), dtype=np.bool_)
    stale = np.ones(nodes, dtype=np.bool_)
    can_turn = reversible.any()

    while True:
        for y in range(nodes):
            if stale[y]:
                stale[y] = False
                heads[y] = False
                gain[y], source[y] = best_deletion(pattern, score, y, deletable[y], heads[y])

        y = _leader(gain)
        if y < 0:
            return
        x = source[y]
        before = arc.copy() if can_turn else arc
        delete(pattern, x, y, heads[y])
        stale[x] = stale[y] = True
        twin_x, twin_y = twin(x, nodes), twin(y, nodes)
        if same_slice(x, y, nodes) and (arc[twin_x, twin_y] or arc[twin_y, twin_x]):
            delete(pattern, twin_x, twin_y, _in_other_slice(heads[y]))
            stale[twin_x] = stale[twin_y] = True
        if can_turn:
            _settle(pattern, reversible, before, stale)
            _spread(pattern, stale)


@lean_kernel
def _leader(gain: Floats) -> int:
    leader, top = -1, 0.0
    for node in range(len(gain)):
        if gain[node] > top * MARGIN:
            leader, top = node, gain[node]
    return leader


@kernel
def _in_other_slice(members: Bools) -> Bools:
    twins = np.empty_like(members)
    for node in range(len(members)):
        twins[twin(node, len(members))] = members[node]
    return twins


@kernel
def _settle(pattern: Pattern, reversible: Bools, before: Bools, stale: Bools) -> bool:
    """Reorient after a move, mark the ends of what changed, and say whether an arc was lost."""
    reorient(pattern, reversible)
    arc, near, degree = pattern
    lost_arc = False
    for x in range(len(arc)):
        for y in near[x, : degree[x]]:
            if arc[x, y] != before[x, y]:
                stale[x] = stale[y] = True
                lost_arc |= before[x, y]
    return lost_arc


@kernel
def _spread(pattern: Pattern, stale: Bools) -> None:
    """Mark the undirected neighbours of stale nodes, whose cliques may have changed."""
    arc, near, degree = pattern
    changed = stale.copy()
    for node in range(len(arc)):
        if changed[node]:
            for other in near[node, : degree[node]]:
                stale[other] |= arc[node, other] and arc[other, node]
