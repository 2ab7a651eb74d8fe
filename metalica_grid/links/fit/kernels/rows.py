"""Passes over the rows of the links from a band of sources to one target.

Each end of a link has *slots*: its own column, and then those of its controls. A link has its
target's slots, and then its source's.
"""

from typing import NamedTuple

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import inner_kernel
from metalica_grid.core.lanes import load_few, repeated, store
from metalica_grid.links.fit.kernels.controls import MOST_SLOTS
from metalica_grid.stats.clustered import SUMS


class Band(NamedTuple):
    """FEW_LANES sources side by side. One with fewer slots than the others repeats itself."""

    columns: Floats  # [slot, lane], as real numbers
    table: Floats  # [slot, row, lane]
    instruments: Floats  # likewise; none for same-time links
    among: Floats  # [slot, slot, lane]: products over the visits, of instrument and column
    # [place, slot, lane]: those of its instruments with the targets' columns, and the reverse
    onward: Floats
    back: Floats
    has_level: Bools  # [slot], in any lane; a past has none
    links: Ints  # [target, lane]: each link's row among the answers, or -1
    targets: Ints  # that have any


class Ends(NamedTuple):
    """The targets, which every band passes."""

    table: Floats  # a model matrix's
    instruments: Floats
    columns: Ints  # [target, slot]
    places: Ints  # likewise, in a band's products
    slots: Ints  # [target]
    among: Floats  # [target, slot, slot], as a band has them
    weights: Floats  # [target, subject]: what a level is worth


@inner_kernel
def weighted_levels(band: Band, ends: Ends, target: int, slots: Ints, levels: Floats) -> int:
    """List the `slots` that have levels, and fill in `[slot, subject]`."""
    (columns, rows), subjects, shared = ends.table.shape, ends.weights.shape[1], ends.slots[target]
    count = 0
    for slot in range(shared + len(band.columns)):
        if slot < shared and 2 * ends.columns[target, slot] >= columns:
            continue
        if slot > shared and not band.has_level[slot - shared]:
            continue
        for subject in range(subjects):
            row = rows - subjects + subject
            if slot < shared:
                level = repeated(ends.table, ends.columns[target, slot] * rows + row)
            else:
                level = load_few(band.table, (slot - shared) * rows + row)
            store(levels, slot * subjects + subject, level * ends.weights[target, subject])
        slots[count], count = slot, count + 1
    return count


@inner_kernel
def fill_moments(
    band: Band, ends: Ends, target: int, slots: Ints, levels: Floats, moments: Floats
) -> None:
    """Give `[slot, slot]` the products of instruments and columns, with the levels of `slots`."""
    shared, own, subjects = ends.slots[target], len(band.columns), ends.weights.shape[1]
    for one in range(shared):
        for other in range(shared):
            product = repeated(ends.among[target, one], other)
            store(moments, one * MOST_SLOTS + other, product)
        for other in range(own):
            place = ends.places[target, one] * own + other
            store(moments, one * MOST_SLOTS + shared + other, load_few(band.back, place))
            store(moments, (shared + other) * MOST_SLOTS + one, load_few(band.onward, place))
    for one in range(own):
        for other in range(own):
            product = load_few(band.among, one * own + other)
            store(moments, (shared + one) * MOST_SLOTS + shared + other, product)
    for at in range(0 if len(band.instruments) else len(slots)):
        for earlier in range(at + 1):
            one, other = slots[at], slots[earlier]
            product = load_few(moments, one * MOST_SLOTS + other)
            for subject in range(subjects):
                level = load_few(levels, one * subjects + subject)
                product += level * load_few(levels, other * subjects + subject)
            store(moments, one * MOST_SLOTS + other, product)
            store(moments, other * MOST_SLOTS + one, product)


@inner_kernel
def unit_sums(
    band: Band, ends: Ends, target: int, slopes: Floats, bounds: Ints, sums: Floats
) -> None:
    """Take the controls out of both ends, and sum what is left within each unit."""
    columns, rows = ends.columns[target, : ends.slots[target]], ends.table.shape[1]
    shared, own, lagged = len(columns), len(band.columns), len(band.instruments) > 0
    kept = load_few(slopes, 0)
    zero = kept * 0.0
    for unit in range(len(bounds) - 1):
        zy = zx = zz = yy = squares = xx = zero
        # Two rows at once halve the cost of the short loops. An odd one is taken twice, once as 0.
        for row in range(bounds[unit], bounds[unit + 1], 2):
            step = int(row + 1 < bounds[unit + 1])
            x, next_x = load_few(band.table, row), load_few(band.table, row + step)
            at = columns[0] * rows + row
            y, next_y = repeated(ends.table, at), repeated(ends.table, at + step)
            for slot in range(1, shared):
                at = columns[slot] * rows + row
                now, then = repeated(ends.table, at), repeated(ends.table, at + step)
                of_x, of_y = load_few(slopes, 3 * slot), load_few(slopes, 3 * slot + 1)
                x, next_x = x - now * of_x, next_x - then * of_x
                y, next_y = y - now * of_y, next_y - then * of_y
            for slot in range(shared + 1, shared + own):
                at = (slot - shared) * rows + row
                now, then = load_few(band.table, at), load_few(band.table, at + step)
                of_x, of_y = load_few(slopes, 3 * slot), load_few(slopes, 3 * slot + 1)
                x, next_x = x - now * of_x, next_x - then * of_x
                y, next_y = y - now * of_y, next_y - then * of_y
            z, next_z = x, next_x
            if lagged:  # and so the source has no controls
                z, next_z = load_few(band.instruments, row), load_few(band.instruments, row + step)
                for slot in range(1, shared):
                    at, of_z = columns[slot] * rows + row, load_few(slopes, 3 * slot + 2)
                    z -= repeated(ends.instruments, at) * of_z
                    next_z -= repeated(ends.instruments, at + step) * of_z
            if not step:
                next_x = next_y = next_z = zero
            if lagged:
                zx, zz = zx + z * x + next_z * next_x, zz + z * z + next_z * next_z
            first, second = z * y, next_z * next_y
            zy, squares = zy + (first + second), squares + first * first + second * second
            xx, yy = xx + x * x + next_x * next_x, yy + y * y + next_y * next_y
        found = zy, zx if lagged else xx, zz if lagged else xx, yy, squares, xx
        for row, total in enumerate(found):
            store(sums, unit * SUMS + row, total * kept)


@inner_kernel
def unit_levels(
    levels: Floats, slots: Ints, source: int, slopes: Floats, first_units: Ints, sums: Floats
) -> None:
    """Take the controls out of both ends' levels too."""
    subjects, kept = len(first_units), load_few(slopes, 0)
    for subject in range(subjects):
        x, y = load_few(levels, source * subjects + subject), load_few(levels, subject)
        for slot in slots[1:]:
            if slot != source:
                control = load_few(levels, slot * subjects + subject)
                x -= control * load_few(slopes, 3 * slot)
                y -= control * load_few(slopes, 3 * slot + 1)
        store(sums, first_units[subject] * SUMS + 6, x * kept)
        store(sums, first_units[subject] * SUMS + 7, y * kept)
