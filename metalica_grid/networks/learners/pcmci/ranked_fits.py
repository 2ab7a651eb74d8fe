"""The ranks of GPDC's residuals. Fits wait until one of them is needed, and are made together."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.core.lanes import STRIP
from metalica_grid.networks.learners.pcmci.gaussian_process import residuals
from metalica_grid.networks.learners.pcmci.likelihood import Processes, processes
from metalica_grid.networks.learners.pcmci.shuffles import Words, below, scramble

_MOST_REMEMBERED_RANKS = 40_000_000  # 80 MB
_MOST_WAITING = 256


class RankedFits(NamedTuple):
    """Tests with the same conditions share them. One that has lost its slot is made again."""

    columns: Floats  # (column, row), standardised and padded
    keys: Words  # (slot,)
    ranks: Ints  # (slot, row), from 1; the first is 0 while the fit waits
    waiting: Ints  # as `residuals` takes them
    slots: Ints  # of those that wait, and last their number
    processes: Processes


def no_fits(standardised: Floats, slots: int) -> RankedFits:
    count, rows = standardised.shape
    slots = min(slots, _MOST_REMEMBERED_RANKS // rows)
    return RankedFits(
        np.pad(standardised, ((0, 0), (0, -rows % STRIP))),
        np.zeros(slots, np.uint64),
        np.empty((slots, rows), np.int16),
        np.empty((_MOST_WAITING, count + 1), np.int64),
        np.zeros(_MOST_WAITING + 1, np.int64),
        processes(rows),
    )


@lean_kernel
def slot_of(fits: RankedFits, column: int, z: Ints) -> int:
    """Find a column's fit on the columns z, or let it wait."""
    key = scramble(np.uint64(0), column)
    for condition in z:
        key = scramble(key, condition)
    slot = np.int64(below(key, len(fits.keys)))
    if fits.keys[slot] != key:
        if fits.slots[-1] == _MOST_WAITING:
            _make_waiting(fits)
        wanted = fits.waiting[fits.slots[-1]]
        wanted[0], wanted[len(z) + 1] = column, -1
        for at in range(len(z)):
            wanted[at + 1] = z[at]
        fits.keys[slot], fits.ranks[slot, 0], fits.slots[fits.slots[-1]] = key, 0, slot
        fits.slots[-1] += 1
    return int(slot)


@lean_kernel
def residual_ranks(fits: RankedFits, column: int, z: Ints, out: Ints) -> None:
    if not len(z):
        _rank(fits.columns[column], out)
        return
    slot = slot_of(fits, column, z)
    if not fits.ranks[slot, 0]:
        _make_waiting(fits)
    for row in range(len(out)):
        out[row] = fits.ranks[slot, row]


@kernel
def _make_waiting(fits: RankedFits) -> None:
    found = residuals(fits.columns, fits.waiting[: fits.slots[-1]], fits.processes)
    for at in range(len(found)):  # in order, so that a slot's latest fit has the last word
        _rank(found[at], fits.ranks[fits.slots[at]])
    fits.slots[-1] = 0


@lean_kernel
def _rank(values: Floats, ranks: Ints) -> None:
    """Rank from 1. Tied values all take their highest rank."""
    for row in range(len(ranks)):
        own, at_most = values[row], 0
        for other in range(len(ranks)):
            at_most += values[other] <= own
        ranks[row] = at_most
