"""Who responds: whether subjects differ in their change, and which baselines predict it.

Changes differ without any treatment too, and a high baseline tends to fall. So the changes of the
treated are always set against changes without it: the controls', or else their own earlier ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.effects.comparisons import CONTROLS, Comparison
from metalica_grid.effects.conditions import Visits, patterns_of
from metalica_grid.stats.least_squares import Regression, least_squares

_FEWEST = 8  # clusters. Fewer can lie equally far from their median by luck, and so show no error.


class Change(NamedTuple):
    """One subject's visits, as positions."""

    baseline: Ints
    later: Ints
    earlier: Ints  # as many again, from as long before the baseline; none if there are controls
    treated: bool = True


class Changes(NamedTuple):
    visits: Visits
    each: list[Change]
    cell: Ints  # of subjects to whom all else was done alike

    @property
    def treated(self) -> Bools:
        return np.array([one.treated for one in self.each])

    @property
    def controlled(self) -> bool:
        return not self.treated.all()

    @property
    def cluster(self) -> Ints:
        return np.asarray(self.visits.cluster[[one.later[0] for one in self.each]])

    def of(self, values: Floats, start: str, end: str) -> pd.DataFrame:
        """Give each subject's change from one part of its visits to another."""

        def means(part: str) -> pd.DataFrame:
            rows = [getattr(one, part) for one in self.each]
            whose = np.repeat(np.arange(len(rows)), list(map(len, rows)))
            return pd.DataFrame(values[np.concatenate(rows)]).groupby(whose).mean()

        return means(end) - means(start)


def changes_under(comparison: Comparison) -> Changes | None:
    """There are none unless enough subjects were seen before they were treated."""
    visits, cause = comparison.visits, comparison.cause
    if not comparison.main or not comparison.within or comparison.obstacle:
        return None
    if comparison.condition is cause.trend:  # doses differ, so responses would too
        return None
    others = [
        one.on
        for one in visits.conditions
        if one not in comparison.tested and one.cause != cause.name
    ]
    state = patterns_of(others, len(visits.time))
    treated = list(_first_windows(visits, comparison.condition.on, cause.spared))
    controls = list(_controls(comparison, treated)) if comparison.basis == CONTROLS else []
    each = [*treated, *controls]
    if not _are_enough(visits, controls):
        each = treated = list(filter(None, (_with_own_past(visits, one, state) for one in treated)))
    if not _are_enough(visits, treated):
        return None
    period = visits.period(comparison.condition)
    ends = [(one.treated, one.baseline[-1], one.later[-1]) for one in each]
    marks = [(arm, state[first], state[last], period[last]) for arm, first, last in ends]
    return Changes(visits, each, np.unique(marks, axis=0, return_inverse=True)[1])


def _are_enough(visits: Visits, found: list[Change]) -> bool:
    return len({visits.cluster[one.later[0]] for one in found}) >= _FEWEST


def _by_subject(visits: Visits) -> list[Ints]:
    return np.split(np.arange(len(visits.time)), np.flatnonzero(np.diff(visits.subject)) + 1)


def _first_windows(visits: Visits, on: Bools, spared: Bools) -> Iterator[Change]:
    for own in (own for own in _by_subject(visits) if on[own].any()):
        before, rest = np.split(own, [np.argmax(on[own])])
        if len(baseline := before[spared[before]]):
            yield Change(baseline, rest[np.logical_and.accumulate(on[rest])], own[:0])


def _controls(comparison: Comparison, treated: list[Change]) -> Iterator[Change]:
    """Those who had no window of their own borrow the times of a treated subject's, in turn."""
    visits, versus, cause = comparison.visits, comparison.versus, comparison.cause
    never = ~visits.ever(comparison.condition.on if versus else ~cause.spared & ~cause.unknown)
    on = versus.on if versus else np.zeros(len(never), dtype=bool)
    for turn, own in enumerate(_by_subject(visits) if treated and not versus else ()):
        lent = treated[turn % len(treated)]
        last, first, end = visits.elapsed[[lent.baseline[-1], lent.later[0], lent.later[-1]]]
        time = visits.elapsed[own]
        on[own] = (time > (last + first) / 2) & (time <= end + visits.step / 2) & cause.spared[own]
    for one in _first_windows(visits, on & never, cause.spared):
        yield one._replace(treated=False)


def _with_own_past(visits: Visits, change: Change, state: Ints) -> Change | None:
    """Take equally many visits at three times, with no longer a gap after the middle one."""
    time, before = visits.time, change.baseline
    before = before[np.logical_and.accumulate(state[before[::-1]] == state[before[-1]])[::-1]]
    if not (count := min(len(before) // 2, len(change.later))):
        return None
    near = np.count_nonzero(time[change.later] <= 2 * time[before[-1]] - time[before[count - 1]])
    later = change.later[: max(near, count)][-count:]
    # The earlier visits mirror the later ones, so that regression to the mean cancels.
    start = np.abs(time[before] - (2 * time[before[-count]] - time[later[0]])).argmin()
    start = min(start, len(before) - 2 * count)
    return Change(before[-count:], later, before[start : start + count])


def differing(changes: Changes, values: Floats) -> Arrays:
    """Compare how far changes lie from their median, as Brown and Forsythe (1974) do."""
    treated, cell, cluster = changes.treated, changes.cell, changes.cluster
    moved, stratum = changes.of(values, "baseline", "later"), np.zeros(len(cell), dtype=np.int64)
    if not changes.controlled:
        moved = pd.concat([moved, changes.of(values, "earlier", "baseline")], ignore_index=True)
        treated, cell = np.append(treated, ~treated), np.append(cell, cell + len(cell))
        cluster, stratum = np.tile(cluster, 2), np.tile(np.arange(len(stratum)), 2)
    apart = moved - moved.groupby(cell).transform("median")
    regression = Regression(treated[:, None].astype(float), stratum, cluster, np.ones(len(cell)))
    found = least_squares(regression, np.ones((1, 1)), apart.abs().to_numpy())
    spread = np.sqrt((apart[treated].var() - apart[~treated].var()).clip(0)).to_numpy()
    return {key: own[0] for key, own in found.items()} | {"spread": spread}
