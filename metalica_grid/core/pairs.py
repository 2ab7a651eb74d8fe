"""Which earlier visit a lagged link starts from."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints


def previous_visits(
    subject: Ints, time: Floats, offered: Bools | None = None, *, consecutive: bool = False
) -> Ints:
    """For each visit, find the offered one that is nearest to one step earlier, or else -1.

    `time` is in steps, and a pair is 0.5 to 1.5 steps apart. Learners follow unbroken runs of
    visits, so for them a pair must also be `consecutive`.
    """
    rows = np.arange(len(time)) if offered is None else np.flatnonzero(offered)
    if not len(rows):
        return np.full(len(time), -1)
    # Subjects are laid end to end on one clock, too far apart to pair.
    clock = time + subject * (np.ptp(time) + 3)
    after = np.searchsorted(clock[rows], clock if consecutive else clock - 1)
    either = np.append(rows, -1)[[after - 1, after]]
    # Rounded, so that a gap of exactly half a step is not lost.
    miss = np.where(either < 0, np.inf, np.abs(clock - clock[either] - 1)).round(9)
    nearest = np.where(miss[0] < miss[1], either[0], either[1])
    return np.where(miss.min(axis=0) <= 0.5, nearest, -1)
