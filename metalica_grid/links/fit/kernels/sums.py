"""Summing the products of one link's two ends within each unit of evidence."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.core.lanes import FEW_LANES, aligned, load_few, store
from metalica_grid.stats.clustered import Units


@kernel
def unit_sums(
    table: Floats, instruments: Floats, columns: Ints, weights: Floats, bounds: Ints, sums: Floats
) -> None:
    """Mix the `columns` into a link's probe, source and target, and sum them within each unit.

    The probe is the source's instrument, or without `instruments` the source. `sums` is laid out
    as `estimate` takes it.
    """
    length, blocks, zero = table.shape[1] // FEW_LANES, len(bounds) - 1, load_few(table, 0) * 0.0
    for block in range(blocks):
        zy = zx = zz = yy = squares = xx = z = x = y = zero
        for step in range(bounds[block], bounds[block + 1] + 1):
            zy, zx, zz, xx = zy + z * y, zx + z * x, zz + z * z, xx + x * x
            yy, squares = yy + y * y, squares + z * y * (z * y)
            row, x, y = step if step < bounds[block + 1] else bounds[-1] + block, zero, zero
            for at in range(len(columns)):
                values = load_few(table, columns[at] * length + row)
                x, y = x + values * weights[1, at], y + values * weights[2, at]
            z = zero if len(instruments) else x
            for at in range(len(columns) if len(instruments) else 0):
                z = z + load_few(instruments, columns[at] * length + row) * weights[0, at]
        for product, total in enumerate((zy, zx, zz, yy, squares, xx, z, x, y)):
            store(sums, product * blocks + block, total)


@kernel
def room_for_sums(units: Units) -> Floats:
    return aligned(10, FEW_LANES * (len(units.bounds) - 1), np.float64)
