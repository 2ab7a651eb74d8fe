"""The inner loops of the analysis. Matrices are `[source, target]`."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel


@kernel
def extend(rows: Ints, steps: Bools, layer: Ints, onward: Bools, most: int) -> Ints:
    """Insert, before each row's target, every variable of a layer that fits there.

    `steps[node, place]` says that a node leads to `layer[place]`, and `onward[place, target]`
    that this leads on to the target. There are no more than `most` results.
    """
    places, counts = np.empty(steps.shape, np.uint32), np.zeros(len(steps), np.int64)
    for node in range(len(steps)):
        for place in range(len(layer)):
            places[node, counts[node]] = place
            counts[node] += steps[node, place]
    width = rows.shape[1]
    parent, inserted, filled = np.empty(most + 1, np.uint32), np.empty(most + 1, np.int32), 0
    for row in range(len(rows)):
        last, target = np.uint32(rows[row, width - 2]), np.uint32(rows[row, width - 1])
        for step in range(counts[last]):
            # Always writing, and moving on only after a fit, spares an unpredictable branch.
            parent[filled], inserted[filled] = row, layer[places[last, step]]
            filled += onward[places[last, step], target]
    longer = np.empty((filled, width + 1), np.int32)
    for row in range(filled):
        for column in range(width - 1):
            longer[row, column] = rows[parent[row], column]
        longer[row, width - 1], longer[row, width] = inserted[row], rows[parent[row], width - 1]
    return longer


@kernel
def replaced(base: Bools, richer: Bools, ways: Floats, own_lags: bool) -> tuple[Ints, int]:
    """List the base edges that are gone and have a replacement, and count those in all."""
    ends, filled, count = np.empty((ways.size + 1, 2), np.int32), 0, 0.0
    for source in range(len(base)):
        for target in range(len(base)):
            if base[source, target]:
                gone = own_lags if source == target else not richer[source, target]
                ends[filled, 0], ends[filled, 1] = source, target
                filled += gone & (ways[source, target] > 0)
                count += gone * ways[source, target]
    return ends[:filled], int(count)


@kernel
def lengthen(paths: Floats, step: Floats, longer: Floats) -> None:
    """Add a step to paths, given as their number, total score and best score between two nodes."""
    for source in range(paths.shape[1]):
        for last in range(paths.shape[2]):
            count, total, best = (
                paths[0, source, last],
                paths[1, source, last],
                paths[2, source, last],
            )
            for target in range(step.shape[1] if count else 0):
                support = step[last, target]
                longer[0, source, target] += count if support > 0 else 0.0
                longer[1, source, target] += total * support
                longer[2, source, target] = max(longer[2, source, target], best * support)


@kernel
def look_up(
    support: Floats, codes: Ints, nodes: Ints, tail: int, head: int, supports: Floats, out: Ints
) -> None:
    """Read the support and a code of the edge from column `tail` to column `head` of each row."""
    for row in range(len(nodes)):
        source, target = np.uint32(nodes[row, tail]), np.uint32(nodes[row, head])
        supports[row], out[row] = support[source, target], codes[source, target]


@kernel
def holds(present: Bools, members: Bools, chains: Ints, out: Bools) -> None:
    """Say whether a network has each chain, once the intermediaries that it lacks are skipped."""
    for row in range(len(chains)):
        last, whole = np.uint32(chains[row, 0]), True
        for column in range(1, chains.shape[1] - 1):
            step = np.uint32(chains[row, column])
            if members[step]:
                whole &= present[last, step]
                last = step
        out[row] = whole & present[last, np.uint32(chains[row, -1])]
