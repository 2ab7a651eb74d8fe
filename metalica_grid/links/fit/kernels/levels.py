"""Taking the units' levels out of thousands of columns."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import inner_kernel, lean_kernel


@lean_kernel
def centre(table: Floats, rows: Ints, bounds: Ints, out: Floats, means: Floats) -> None:
    """Write some `rows` of each column to `out`, less the mean of their unit."""
    for column in range(len(table)):
        values, own = table[column], out[column]
        for at in range(len(rows)):
            own[at] = values[np.uint64(rows[at])]
        _less_means(own, bounds, means[column])


@lean_kernel
def centre_pasts(
    table: Floats,
    columns: Ints,
    subjects: Ints,
    rows: Ints,
    weight: Floats,
    bounds: Ints,
    out: Floats,
    room: Floats,
) -> None:
    """Do so for the changes within `subjects`, which are weighted. A row of -1 is unknown."""
    changes, means = room[0], room[1]
    for column in columns:
        values, own = table[column], out[column]
        for row in range(len(values)):
            changes[row] = values[row]
        _less_means(changes, subjects, means)
        for at in range(len(rows)):
            own[at] = changes[np.uint64(rows[at])] * weight[at] if rows[at] >= 0 else np.nan
        _less_means(own, bounds, means)


@inner_kernel
def _less_means(values: Floats, bounds: Ints, means: Floats) -> None:
    """What is unknown takes no part in the mean and becomes 0, as does mere rounding."""
    for unit in range(len(bounds) - 1):
        own = values[bounds[unit] : bounds[unit + 1]]
        total = known = 0.0
        for at in range(len(own)):
            is_known = abs(own[at]) < np.inf
            total, known = total + (own[at] if is_known else 0.0), known + is_known
        means[unit] = total / known
    for unit in range(len(bounds) - 1):
        own, mean = values[bounds[unit] : bounds[unit + 1]], means[unit]
        for at in range(len(own)):
            left = own[at] - mean
            own[at] = left if abs(left) > 1e-12 * abs(own[at]) else 0.0
