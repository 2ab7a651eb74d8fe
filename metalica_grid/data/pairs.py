"""Which earlier visit a lagged link starts from."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints


def earlier_visits(subject: Ints, time: Floats, offered: Bools, lag: float) -> Ints:
    """For each visit, find the subject's offered visit that is nearest to `lag` earlier, or -1.

    It is never later than the visit, and is the visit itself only if `lag` is 0.
    """
    if not len(rows := np.flatnonzero(offered)):
        return np.full(len(time), -1)
    # Subjects are laid end to end on one clock.
    clock = time + subject * (np.ptp(time) + lag + 1)
    last = np.searchsorted(rows, np.arange(len(time)), side="left" if lag else "right") - 1
    after = np.searchsorted(clock[rows], clock - lag)
    either = np.append(rows, -1)[np.minimum([after - 1, after], last)]
    usable = (either >= 0) & (subject[either] == subject)
    miss = np.where(usable, np.abs(clock - clock[either] - lag), np.inf).round(9)
    return np.where(usable.any(axis=0), np.where(miss[0] < miss[1], *either), -1)


def pair_weights(gap: Floats, age: Floats) -> Floats:
    """How much of an earlier value's effect is left, against that of a pair one step apart.

    The target's `gap` and the source's `age` at its start are in steps. Past one step, an effect
    fades as in two compartments in a row. A source keeps half of its value for each step.
    """
    late = np.maximum(gap, 1)
    return np.asarray(late * np.exp(1 - late) * 0.5**age)
