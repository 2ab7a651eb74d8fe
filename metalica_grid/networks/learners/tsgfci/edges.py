"""From the marks of a two-slice graph to the weighted edges that a learner returns."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.networks.learners.protocol import Edges
from metalica_grid.networks.learners.tsgfci.correlation import partial_correlation
from metalica_grid.networks.learners.tsgfci.orientation import ARROW, CIRCLE, TAIL

_AT_SOURCE = {"-": TAIL, "o": CIRCLE, "<": ARROW}
_AT_TARGET = {"-": TAIL, "o": CIRCLE, ">": ARROW}


def edges_into_present(ends: Ints, correlation: Floats, marks: tuple[str, ...]) -> Edges:
    """List the present slice's edges and the lagged ones, each as it reads in `marks`."""
    variables = len(ends) // 2
    index = np.full((4, 4), -1)
    for number, mark in enumerate(marks):
        index[_AT_SOURCE[mark[0]], _AT_TARGET[mark[-1]]] = number
    position = np.flatnonzero(ends[:, :variables])
    source, target = np.divmod(position, variables)
    read = index[ends[target, source], ends[source, target]]
    listed = read >= 0
    parents = np.ascontiguousarray((ends.T == ARROW) & (ends != ARROW))
    weight = _weigh(correlation, parents, source[listed], target[listed])
    return Edges(position[listed], weight, read[listed])


@kernel
def _weigh(correlation: Floats, parents: Bools, source: Ints, target: Ints) -> Floats:
    """Correlate each edge's ends given the target's other parents, or both ends' if undirected."""
    nodes = len(parents)
    weight = np.empty(len(source))
    given = np.empty(nodes, dtype=np.int64)
    factor = np.empty((nodes, nodes + 2))
    for edge in range(len(source)):
        x, y = source[edge], target[edge]
        symmetric = not parents[y, x]
        size = 0
        for node in range(nodes):
            if node != x and (parents[y, node] or (symmetric and parents[x, node])):
                given[size] = node
                size += 1
        r = partial_correlation(correlation, x, y, given[:size], factor, 0)
        weight[edge] = 0.0 if np.isnan(r) else r
    return weight
