"""The columns that a fit is given. `parents[variable, parent]` is padded with -1."""

import numpy as np

from metalica_grid.core.arrays import Ints
from metalica_grid.core.jit import lean_kernel

MOST_PARENTS = 8
MOST_COLUMNS = 3 * MOST_PARENTS + 4  # of one link


def target_columns(targets: Ints, without: Ints, parents: Ints) -> Ints:
    """Give each target's own past, and its parents, each with its own past if it acts at once.

    One parent of each may be left out. Rows are padded with -1.
    """
    columns = np.full((len(targets), 2 * MOST_PARENTS + 1), -1)
    _fill_rows(targets, without, parents, columns)
    return columns


def source_columns(sources: Ints, parents: Ints) -> Ints:
    """List the controls that any of these sources brings to its links."""
    at_once = sources[sources < len(parents)]
    return np.append(len(parents) + at_once, parents[at_once][parents[at_once] >= 0])


@lean_kernel
def link_columns(source: int, target: int, parents: Ints, out: Ints) -> int:
    """List the controls of both ends, and then the source and the target. Return their number."""
    variables, size = len(parents), 0
    for at in range(_of_target(target, source, parents, out)):
        out[size] = out[at]
        size += out[at] != source  # a lagged source can be the past of another parent
    # A lagged source's parents would take most of its variation, and lagged effects are faint.
    if source < variables:
        size = _append(out, size, variables + source)
        for parent in parents[source]:
            if parent >= 0 and parent != target:
                size = _append(out, size, parent)
    out[size], out[size + 1] = source, target
    return size + 2


@lean_kernel
def _fill_rows(targets: Ints, without: Ints, parents: Ints, columns: Ints) -> None:
    for row in range(len(targets)):
        _of_target(targets[row], without[row], parents, columns[row])


@lean_kernel
def _of_target(target: int, without: int, parents: Ints, out: Ints) -> int:
    variables = len(parents)
    out[0], size = variables + target, len(out[:1])  # a plain 1 would compile `_append` twice
    for pasts in range(2):
        for parent in parents[target]:
            if parent >= 0 and parent != without:
                size = _append(out, size, parent + variables * pasts * (parent < variables))
    return size


@lean_kernel
def _append(columns: Ints, size: int, column: int) -> int:
    for at in range(size):
        if columns[at] == column:
            return size
    columns[size] = column
    return size + 1
