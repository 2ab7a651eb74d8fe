"""The slopes that take a link's own controls out of its two ends, for FEW_LANES links at once."""

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import inner_kernel
from metalica_grid.core.lanes import distance, load_few, store, where
from metalica_grid.links.fit.kernels.algebra import COLLINEAR
from metalica_grid.links.fit.kernels.controls import MOST_SLOTS

_DIAGONAL = MOST_SLOTS + 1


@inner_kernel
def sweep_controls(
    moments: Floats, columns: Floats, size: int, source: int, slopes: Floats, accounts: Floats
) -> None:
    """Sweep every slot but the two ends out of `moments[instrument, column]` (Goodnight 1979).

    `slopes[slot]` gets those of the source, the target and the source's instrument. In the target's
    own slot, it gets 1, or 0 if nothing is left of an end. `accounts` gets how much of the plain
    slope the controls account for (Gelbach 2016), and the columns that raise and lower it most.
    """
    whole = load_few(moments, source * _DIAGONAL)
    zero = whole * 0.0
    for slot in range(size):  # until they have their slopes
        store(slopes, 3 * slot, distance(load_few(moments, slot * _DIAGONAL), zero) * COLLINEAR)
        store(slopes, 3 * slot + 1, load_few(moments, source * MOST_SLOTS + slot) / whole)
    for slot in range(1, size):
        if slot == source:
            continue
        # One that repeats an end or earlier controls gets no slope.
        pivot, column = load_few(moments, slot * _DIAGONAL), load_few(columns, slot)
        counts = (column != load_few(columns, 0)) * (column != load_few(columns, source))
        counts = counts * (distance(pivot, zero) > load_few(slopes, 3 * slot))
        inverse = where(counts, counts / pivot, zero)
        for row in range(size):
            times = load_few(moments, row * MOST_SLOTS + slot) * inverse
            for other in range(size if row != slot else 0):
                at = row * MOST_SLOTS + other
                less = load_few(moments, at) - times * load_few(moments, slot * MOST_SLOTS + other)
                store(moments, at, times if other == slot else less)
        for other in range(slot * MOST_SLOTS, slot * MOST_SLOTS + size):
            store(moments, other, load_few(moments, other) * inverse)
    kept = load_few(moments, source * _DIAGONAL) > load_few(slopes, 3 * source)
    kept = kept * (distance(load_few(moments, 0), zero) > load_few(slopes, 0))
    store(slopes, 0, kept)
    total = highest = lowest = zero
    raising = lowering = load_few(columns, 1)
    for slot in range(1, size):
        of_target = load_few(moments, slot * MOST_SLOTS)
        # A lagged association is given the target's own past too, which then accounts for nothing.
        if slot != source and (slot > 1 or size - source > 1):
            share = where(kept, load_few(slopes, 3 * slot + 1) * of_target, zero)
            is_higher, is_lower = share > highest, lowest > share
            total, column = total + share, load_few(columns, slot)
            highest, raising = where(is_higher, share, highest), where(is_higher, column, raising)
            lowest, lowering = where(is_lower, share, lowest), where(is_lower, column, lowering)
        store(slopes, 3 * slot, load_few(moments, slot * MOST_SLOTS + source))
        store(slopes, 3 * slot + 1, of_target)
        store(slopes, 3 * slot + 2, load_few(moments, source * MOST_SLOTS + slot))
    store(accounts, 0, total)
    store(accounts, 1, raising)
    store(accounts, 2, lowering)
