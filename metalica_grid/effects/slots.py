"""Which visits count as being at the same time."""

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints

_MOST_TIMES = 100
_AT_ONE_TIME = 4  # visits, on average, for each time to have an effect of its own


def time_slots(
    time: Floats, subject: Ints, apart: list[Bools], together: float = _AT_ONE_TIME
) -> Ints:
    """Number times in their order. Irregular ones are binned, within what is to stay `apart`."""
    slot = _as_scheduled(time, subject)
    if slot.max() >= min(len(time) / together, _MOST_TIMES):
        bins = max(min(len(time) // (2 * _AT_ONE_TIME), _MOST_TIMES), 1)
        slot = np.searchsorted(np.quantile(time, np.arange(1, bins) / bins), time)
    return np.asarray(np.unique(np.sum([slot, *apart], axis=0), return_inverse=True)[1])


def _as_scheduled(time: Floats, subject: Ints) -> Ints:
    """Join the days on which subjects came for the same visit, the closest first.

    Those lie within less than a subject's usual gap, and nobody came on two of them.
    """
    distinct, day = np.unique(time.round(9), return_inverse=True)
    gaps = np.abs(np.diff(time)[np.diff(subject) == 0])
    usual = np.median(gaps) if len(gaps) else 0.0
    came = [set(own) for _, own in pd.Series(subject).groupby(day)]
    other_end, opens = list(range(len(distinct))), np.ones(len(distinct), dtype=bool)
    for at in np.argsort(np.diff(distinct), kind="stable").tolist():
        first, last = other_end[at], other_end[at + 1]
        if distinct[last] - distinct[first] < usual and came[first].isdisjoint(came[at + 1]):
            came[first] |= came[at + 1]
            other_end[first], other_end[last], opens[at + 1] = last, first, False
    return np.asarray((np.cumsum(opens) - 1)[day])


def shown_times(time: Floats, subject: Ints, apart: list[Bools]) -> Ints:
    """Number times for a figure, in which even two subjects that come together make a point."""
    return time_slots(time, subject, apart, min(_AT_ONE_TIME, (len(set(subject)) + 1) / 2))
