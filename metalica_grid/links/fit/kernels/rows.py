"""Passes over the rows of one link, whose columns are in the order of their `Units`."""

from typing import NamedTuple

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import lean_kernel
from metalica_grid.core.lanes import FEW_LANES, LANES, load, load_few, store, summed


class Tile(NamedTuple):
    """A model matrix, and the products over its visits of the columns that some links need."""

    table: Floats
    instruments: Floats  # none for same-time links
    visits: int  # the rows that come before the levels, counted in FEW_LANES
    within: Floats  # [instrument, column], by their places; NaN until it is first needed
    place: Ints  # of each column


@lean_kernel
def fill_moments(tile: Tile, columns: Ints, weight: Floats, moments: Floats) -> None:
    """Give the columns' products. Each unit's level counts by its `weight`, if there is any."""
    table, instruments, visits, within, place = tile
    lagged, length = len(instruments) > 0, table.shape[1] // FEW_LANES
    probes, zero = instruments if lagged else table, load_few(table, 0) * 0.0
    for one in range(len(columns)):
        for other in range(len(columns) if lagged else one + 1):
            first, second, total = columns[one], columns[other], zero
            left, right = first * length, second * length
            product = within[place[first], place[second]]
            if product != product:
                for row in range(visits):
                    total += load_few(probes, left + row) * load_few(table, right + row)
                product, total = summed(total), zero
                within[place[first], place[second]] = product
            if not lagged and 2 * first < len(table) and 2 * second < len(table):  # no past
                for row in range(len(weight) // FEW_LANES):
                    worth, at = load_few(weight, row), visits + row
                    total += (
                        load_few(table, left + at) * worth * (load_few(table, right + at) * worth)
                    )
                product += summed(total)
            moments[one, other] = product
            if not lagged:
                moments[other, one] = product


@lean_kernel
def mix(table: Floats, columns: Ints, first: Floats, second: Floats, out: Floats) -> None:
    """Add up the columns by two rows of weights, into the two rows of `out`.

    The last two columns are a source and a target, each of which is only in its own row.
    """
    length, source = table.shape[1] // LANES, len(columns) - 2
    for at in range(length):
        x = load(table, columns[source] * length + at) * first[source]
        y = load(table, columns[source + 1] * length + at) * second[source + 1]
        for control in range(source):
            values = load(table, columns[control] * length + at)
            x, y = x + values * first[control], y + values * second[control]
        store(out, at, x)
        store(out, length + at, y)


@lean_kernel
def unit_sums(probe: Floats, source: Floats, target: Floats, bounds: Ints, sums: Floats) -> None:
    """Sum products within each unit, for `estimate`. The source stands in for an empty `probe`."""
    blocks, lagged, zero = len(bounds) - 1, len(probe) > 0, load_few(source, 0) * 0.0
    for block in range(blocks):
        zy = zx = zz = yy = squares = xx = zero
        for row in range(bounds[block], bounds[block + 1]):
            x, y = load_few(source, row), load_few(target, row)
            if lagged:
                z = load_few(probe, row)
                zx, zz, product = zx + z * x, zz + z * z, z * y
            else:
                product = x * y
            zy, squares, xx, yy = zy + product, squares + product * product, xx + x * x, yy + y * y
        level = bounds[blocks] + block
        store(sums, block, zy)
        store(sums, blocks + block, zx if lagged else xx)
        store(sums, 2 * blocks + block, zz if lagged else xx)
        store(sums, 3 * blocks + block, yy)
        store(sums, 4 * blocks + block, squares)
        store(sums, 5 * blocks + block, xx)
        store(sums, 6 * blocks + block, load_few(probe if lagged else source, level))
        store(sums, 7 * blocks + block, load_few(source, level))
        store(sums, 8 * blocks + block, load_few(target, level))
