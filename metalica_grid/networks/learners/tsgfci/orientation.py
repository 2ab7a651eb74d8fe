"""Edge marks: knowledge, colliders, and rules R1 to R4 of FCI.

`ends[x, y]` is the mark at y on the edge between x and y. Only a circle is ever replaced, so the
arrowheads that stand for the mask and for time are final.
"""

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.networks.learners.tsgfci.pattern import same_slice, twin
from metalica_grid.networks.learners.tsgfci.separation import Separator

ABSENT, CIRCLE, ARROW, TAIL = range(4)


def knowledge_marks(adjacent: Bools, permitted: Bools, required: Bools) -> Ints:
    """Start from circles, with an arrowhead at each end that may not be the cause."""
    ends = np.full(adjacent.shape, ARROW, dtype=np.int8)
    ends[permitted.T] = CIRCLE
    ends[required.T] = TAIL
    ends *= adjacent
    return ends


def mark_colliders(ends: Ints, pattern: Bools, separate: Separator) -> None:
    """Mark the colliders of the search's pattern, and those that pruning uncovered."""
    adjacent = ends != ABSENT
    into = pattern & ~pattern.T & adjacent
    heads = into & (into.sum(axis=0) > 1)
    pruned = np.triu((pattern | pattern.T) & ~adjacent)
    for a, c in np.argwhere(pruned).tolist():
        middles = adjacent[a] & adjacent[c]
        if middles.any() and (given := separate(a, c)) is not None:
            middles[given] = False
            heads[a] |= middles
            heads[c] |= middles
    for x, y in np.argwhere(heads & (ends == CIRCLE)).tolist():
        _mark(ends, x, y, ARROW)


def apply_rules(ends: Ints, separate: Separator) -> None:
    """Apply R1 to R4 until none changes a mark."""
    while True:
        _apply_local_rules(ends)
        for d, a, b, c in _discriminating_paths(ends):
            given = separate(d, c)
            if given is None:
                continue
            if b in given:
                _mark(ends, c, b, TAIL)
            elif ends[a, b] == TAIL:
                continue
            else:
                _mark(ends, a, b, ARROW)
                _mark(ends, c, b, ARROW)
            _mark(ends, b, c, ARROW)
            break
        else:
            return


@lean_kernel
def _mark(ends: Ints, x: int, y: int, mark: int) -> None:
    """Replace a circle at y, on the edge from x and on its twin."""
    nodes = len(ends)
    if ends[x, y] == CIRCLE:
        ends[x, y] = mark
    if same_slice(x, y, nodes) and ends[twin(x, nodes), twin(y, nodes)] == CIRCLE:
        ends[twin(x, nodes), twin(y, nodes)] = mark


@lean_kernel
def _apply_local_rules(ends: Ints) -> None:
    changed = True
    while changed:
        changed = False
        for x in range(len(ends)):
            for y in range(len(ends)):
                if ends[x, y] != CIRCLE:
                    continue
                if _leads_away_from_collider(ends, y, x):
                    _mark(ends, x, y, TAIL)
                    _mark(ends, y, x, ARROW)
                    changed = True
                elif _would_close_cycle(ends, x, y) or _lies_between_colliders(ends, x, y):
                    _mark(ends, x, y, ARROW)
                    changed = True


@lean_kernel
def _leads_away_from_collider(ends: Ints, b: int, c: int) -> bool:
    """R1: some A *→ B o–* C has A and C apart."""
    for a in range(len(ends)):  # noqa: SIM110 (numba has no generator expressions)
        if ends[a, b] == ARROW and ends[a, c] == ABSENT and a != c:
            return True
    return False


@lean_kernel
def _would_close_cycle(ends: Ints, a: int, c: int) -> bool:
    """R2: beside A *–o C there is some A → B *→ C or A *→ B → C."""
    for b in range(len(ends)):
        onward = ends[a, b] == ARROW and ends[b, c] == ARROW
        if onward and (ends[b, a] == TAIL or ends[c, b] == TAIL):
            return True
    return False


@lean_kernel
def _lies_between_colliders(ends: Ints, d: int, b: int) -> bool:
    """R3: beside D *–o B there are some A *→ B ←* C and A *–o D o–* C, with A and C apart."""
    for a in range(len(ends)):
        if ends[a, b] == ARROW and ends[a, d] == CIRCLE:
            for c in range(a):
                if ends[c, b] == ARROW and ends[c, d] == CIRCLE and ends[a, c] == ABSENT:
                    return True
    return False


@kernel
def _discriminating_paths(ends: Ints) -> list[tuple[int, int, int, int]]:
    """R4: list (D, A, B, C) for paths D *→ … A ←* B o–* C, with D and C apart.

    Every node between D and B is a collider on the path and a parent of C.
    """
    nodes = len(ends)
    paths = []
    queue = np.empty(nodes, dtype=np.int64)
    seen = np.empty(nodes, dtype=np.bool_)
    for c in range(nodes):
        for b in range(nodes):
            if ends[c, b] != CIRCLE:
                continue
            for a in range(nodes):
                if not (ends[b, a] == ARROW and ends[a, c] == ARROW and ends[c, a] == TAIL):
                    continue
                seen[:] = False
                seen[a] = seen[b] = seen[c] = True
                queue[0], first, last = a, 0, 1
                while first < last:
                    collider = queue[first]
                    first += 1
                    for d in range(nodes):
                        if seen[d] or ends[d, collider] != ARROW:
                            continue
                        parent = ends[d, c] == ARROW and ends[c, d] == TAIL
                        if ends[d, c] == ABSENT:
                            seen[d] = True
                            paths.append((d, a, b, c))
                        elif parent and ends[collider, d] == ARROW:
                            seen[d], queue[last] = True, d
                            last += 1
    return paths
