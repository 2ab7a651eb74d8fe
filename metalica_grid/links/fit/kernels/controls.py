"""The columns that a fit is given. `parents[variable, parent]` is padded with -1, as these are."""

import numpy as np

from metalica_grid.core.arrays import Ints

MOST_PARENTS = 8
MOST_SLOTS = 3 * MOST_PARENTS + 4  # the columns of one link, with its two ends


def target_columns(targets: Ints, without: Ints, parents: Ints) -> Ints:
    """Give each target's own past, and its parents, each with its own past if it acts at once.

    One parent of each may be left out.
    """
    own, variables = (
        np.where(parents[targets] == without[:, None], -1, parents[targets]),
        len(parents),
    )
    pasts = np.where((own >= 0) & (own < variables), variables + own, -1)
    return _each_once(np.column_stack([variables + targets, own, pasts]))


def source_columns(sources: Ints, parents: Ints) -> Ints:
    """Give each source's own past and its parents.

    A lagged source gets none. They would take most of its variation, and lagged effects are faint.
    """
    columns = np.column_stack([len(parents) + sources, parents[sources % len(parents)]])
    return _each_once(np.where(sources[:, None] < len(parents), columns, -1))


def _each_once(columns: Ints) -> Ints:
    left_out = np.tril(columns[:, :, None] == columns[:, None], -1).any(axis=2) | (columns < 0)
    order = np.argsort(left_out, axis=1, kind="stable")
    return np.take_along_axis(np.where(left_out, -1, columns), order, axis=1)
