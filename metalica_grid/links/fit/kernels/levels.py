"""Taking the units' levels out of thousands of columns."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import lean_kernel


@lean_kernel
def centre(
    table: Floats,
    columns: Ints,
    rows: Ints,
    weight: Floats,
    starts: Ints,
    out: Floats,
    means: Floats,
) -> None:
    """Weigh some `rows` of some `columns`, and write them to `out` less each unit's mean.

    A row of -1 is unknown. It takes no part in the mean and becomes 0, as does mere rounding.
    """
    for column in columns:
        values, own = table[column], out[column]
        for at, row in enumerate(rows):
            own[at] = values[row] * weight[at] if row >= 0 else np.nan
        for unit in range(len(starts)):
            stop = starts[unit + 1] if unit + 1 < len(starts) else len(rows)
            total = known = 0.0
            for at in range(starts[unit], stop):
                if np.isfinite(own[at]):
                    total, known = total + own[at], known + 1
            means[column, unit] = mean = total / known
            for at in range(starts[unit], stop):
                left = own[at] - mean
                own[at] = left if abs(left) > 1e-12 * abs(own[at]) else 0.0
