"""The columns that a fit is given. `parents[variable, parent]` is padded with -1."""

import numpy as np

from metalica_grid.core.arrays import Ints
from metalica_grid.core.jit import kernel

MOST_PARENTS = 8


@kernel
def target_columns(targets: Ints, without: Ints, parents: Ints) -> Ints:
    """Give each target's own past, and its parents, each with its own past if it acts at once.

    One parent of each may be left out. Rows are padded with -1, and have room for a link's others.
    """
    variables, columns = len(parents), np.full((len(targets), 3 * MOST_PARENTS + 5), -1, np.int32)
    for row, target in enumerate(targets):
        columns[row, 0] = variables + target
        for pasts in range(2):
            for parent in parents[target]:
                if parent >= 0 and parent != without[row]:
                    column = variables + parent % variables if pasts else parent
                    _append(columns[row], column, -1, -1)
    return columns


@kernel
def link_columns(sources: Ints, targets: Ints, parents: Ints) -> Ints:
    """Give each link the controls of both its ends, and then its source and its target."""
    variables, columns = len(parents), target_columns(targets, sources, parents)
    for row, own in enumerate(columns):
        source, target = sources[row], targets[row]
        # A lagged source's parents would take most of its variation, and lagged effects are faint.
        if source < variables:
            _append(own, variables + source, source, target)
            for parent in parents[source]:
                _append(own, parent, source, target)
        size = 0
        for column in own:  # a lagged source can be the past of another parent
            own[size] = column
            size += column >= 0 and column != source
        own[size], own[size + 1] = source, target
    return columns


@kernel
def _append(columns: Ints, column: int, source: int, target: int) -> None:
    size = 0
    while columns[size] >= 0 and columns[size] != column:
        size += 1
    if column != source and column != target:
        columns[size] = column
