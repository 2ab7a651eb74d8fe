"""The partly directed graph that stands for an equivalence class, and the moves that change it."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.jit import kernel, lean_kernel


class Pattern(NamedTuple):
    arc: Bools  # x → y sets [x, y]; an undirected edge sets [y, x] too
    near: Ints  # each node's neighbours, ascending, in the first `degree` places of its row
    degree: Ints


def pattern_of(arc: Bools) -> Pattern:
    adjacent = arc | arc.T
    return Pattern(arc.copy(), np.argsort(~adjacent, axis=1, kind="stable"), adjacent.sum(axis=1))


@kernel
def twin(node: int, nodes: int) -> int:
    """Return the same variable in the other slice."""
    return (node + nodes // 2) % nodes


@kernel
def same_slice(x: int, y: int, nodes: int) -> bool:
    return (x < nodes // 2) == (y < nodes // 2)


@lean_kernel
def insert(pattern: Pattern, x: int, y: int, clique: Bools) -> None:
    """Add x → y, and direct into y those of its undirected `clique` that do not touch x."""
    arc, near, degree = pattern
    for other in near[y, : degree[y]]:
        if clique[other] and arc[other, y] and not (arc[other, x] or arc[x, other]):
            arc[y, other] = False
    arc[x, y] = True
    for node, other in ((x, y), (y, x)):
        place = degree[node]
        while place and near[node, place - 1] > other:
            near[node, place] = near[node, place - 1]
            place -= 1
        near[node, place] = other
        degree[node] += 1


@lean_kernel
def delete(pattern: Pattern, x: int, y: int, heads: Bools) -> None:
    """Remove x – y, and direct their undirected edges with the `heads` away from them."""
    arc, near, degree = pattern
    for node, other in ((x, y), (y, x)):
        arc[node, other] = False
        degree[node] -= 1
        for place in range(degree[node]):
            if near[node, place] >= other:
                near[node, place] = near[node, place + 1]
        for head in near[node, : degree[node]]:
            if heads[head] and arc[node, head]:
                arc[head, node] = False


@kernel
def reorient(pattern: Pattern, reversible: Bools) -> None:
    """Keep the directions of unshielded colliders and of knowledge, and add those they imply."""
    arc, near, degree = pattern
    loose = np.empty((degree.sum(), 2), dtype=np.int64)
    count = 0
    for y in range(len(arc)):
        for x in near[y, : degree[y]]:
            if not (reversible[x, y] and arc[x, y]):
                continue
            collides = False
            if not arc[y, x]:
                for other in near[y, : degree[y]]:
                    if other != x and not (arc[y, other] or arc[x, other] or arc[other, x]):
                        collides = True
                        break
            if not collides:
                loose[count, 0], loose[count, 1] = min(x, y), max(x, y)
                count += 1
    for edge in range(count):
        x, y = loose[edge, 0], loose[edge, 1]
        arc[x, y] = arc[y, x] = True

    changed = count > 0
    while changed:
        changed = False
        # Twins are not checked, so the rules can conflict. A fixed order settles who wins.
        for y in range(len(arc)):
            around = near[y, : degree[y]]
            for x in around:
                if arc[x, y] and arc[y, x] and _is_implied(arc, near[x, : degree[x]], x, y):
                    arc[y, x] = False
                    changed = True


@lean_kernel
def _is_implied(arc: Bools, around_x: Ints, x: int, y: int) -> bool:
    """Say whether one of Meek's rules 1 to 3 directs the edge x – y towards y."""
    for other in around_x:
        into_x = not arc[x, other]
        into_y = arc[other, y] and not arc[y, other]
        if into_x and not (arc[other, y] or arc[y, other]):
            return True
        if into_y and not arc[other, x]:
            return True
        if into_y and not into_x:
            for second in around_x:
                alike = arc[x, second] and arc[second, x] and arc[second, y] and not arc[y, second]
                if alike and second != other and not (arc[second, other] or arc[other, second]):
                    return True
    return False


@kernel
def reachable(pattern: Pattern, start: int, barred: Bools) -> Bools:
    """Mark the nodes of its own slice that semi-directed paths reach from `start`."""
    arc, near, degree = pattern
    reached = np.zeros(len(arc), dtype=np.bool_)
    stack = np.empty(len(arc), dtype=np.int64)
    reached[start], stack[0], size = True, start, 1
    while size:
        size -= 1
        node = stack[size]
        for other in near[node, : degree[node]]:
            unseen = not (reached[other] or barred[other])
            if unseen and arc[node, other] and same_slice(node, other, len(arc)):
                reached[other], stack[size] = True, other
                size += 1
    return reached


@kernel
def parents_and_undirected(pattern: Pattern, y: int) -> tuple[Ints, int, Ints]:
    """Return y's parents with room to spare, their number, and its undirected neighbours."""
    arc, near, degree = pattern
    given = np.empty(degree[y], dtype=np.int64)
    undirected = np.empty(degree[y], dtype=np.int64)
    parents = others = 0
    for node in near[y, : degree[y]]:
        if not arc[y, node]:
            given[parents] = node
            parents += 1
        elif arc[node, y]:
            undirected[others] = node
            others += 1
    return given, parents, undirected[:others]


@lean_kernel
def next_clique(arc: Bools, pool: Ints, members: Ints, size: int) -> int:
    """Step depth first to the next clique of `pool`. Return its size, or -1 after the last.

    Only the last of the new clique's `members` was not in the previous one.
    """
    after = members[size - 1] if size else -1
    while size >= 0:
        started = after < 0
        for node in pool:
            joins = started
            for member in members[:size]:
                joins = joins and (arc[node, member] or arc[member, node])
            if joins:
                members[size] = node
                return size + 1
            started = started or node == after
        size -= 1
        if size >= 0:
            after = members[size]
    return -1
