"""The learners' view of a series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints, few_at_a_time, patterns
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import all_stretches
from metalica_grid.data.swaps import Swap
from metalica_grid.data.trends import detrended, less_level, subject_means, without


@dataclass(frozen=True)
class Panel:
    """A cohort's complete visits as plain arrays, sorted by subject and then by time."""

    values: Floats  # (visit, variable), finite
    subject: Ints  # (visit,), counted from 0
    follows: Bools  # (visit,): one step after the row above, in the same subject
    stretch: Ints  # (visit,): what a bootstrap draws; the subject, unless those are too few

    @property
    def subjects(self) -> int:
        return int(self.subject[-1]) + 1

    def take(self, variables: Ints) -> "Panel":
        return replace(self, values=np.ascontiguousarray(self.values[:, variables]))

    def windows(self, lags: int) -> Ints:
        """Return the visits that end an unbroken run of `lags` steps."""
        ends = np.flatnonzero(self.follows)
        for back in range(1, lags):
            ends = ends[self.follows[ends - back]]
        return ends

    def table(self, ends: Ints, lags: int) -> Floats:
        """Put each visit beside its past: column `lag * variables + variable`."""
        return np.hstack([self.values[ends - lag] for lag in range(lags + 1)])


def learned_values(series: Series) -> Floats:
    """Ready series are learned as they are. Others lose their trend and their subjects' levels.

    A subject's mean holds its future, so subtracting it invents lagged edges (Nickell 1981). The
    mean of half of its visits does not: moments then equal those of the half-panel jackknife
    (Dhaene and Jochmans 2015). Subjects take turns at each half, which cancels what the ends add.
    """
    if series.ready:
        return series.values
    values, subject, complete = np.empty_like(series.values), series.subject, series.whole
    parts = few_at_a_time(np.arange(len(series.layer)))
    for some in parts:
        # A feature that is flat in a subject stays so. Less a trend, all such would have one shape.
        own = series.values[:, some]
        flat = subject_means(np.abs(less_level(own, subject)), subject) == 0
        values[:, some] = np.where(flat[subject], np.nan, own)
    values = detrended(replace(series, values=values)).values
    for some in parts:
        levels = subject_means(own := np.ascontiguousarray(values[:, some]), subject)
        for rows, alike in patterns(np.isfinite(own) & complete[:, None]):  # outcomes have gaps
            cells = np.ix_(np.unique(subject[rows]), alike)
            levels[cells] = _half_levels(own[rows][:, alike], subject[rows])
        values[:, some] = np.where(series.sampled[:, some], without(own, levels[subject]), np.nan)
    return values


def _half_levels(values: Floats, subject: Ints) -> Floats:
    people, starts, sizes = np.unique(subject, return_index=True, return_counts=True)
    place, first = np.repeat(np.arange(len(people)), sizes), sizes // 2
    is_first = np.arange(len(subject)) < (starts + first)[place]
    contrast = np.where(is_first, 1 / first.clip(1)[place], -1 / (sizes - first)[place])
    size = (-1.0) ** people * np.sqrt(first * (sizes - first))
    # A mean of the values with these weights.
    return subject_means(values * (1 + size[place] * contrast)[:, None], place)


def panel_of(complete: Series, stretch: Ints | None = None) -> Panel:
    """Pair each visit of a series without gaps with the one before, if 0.5 to 1.5 steps apart."""
    steps = np.diff(complete.time, prepend=np.nan) / complete.step
    # Rounded, so that a gap of exactly half a step is not lost.
    follows = (np.diff(complete.subject, prepend=-1) == 0) & (np.abs(steps - 1).round(9) <= 0.5)
    stretch = all_stretches(complete) if stretch is None else stretch
    return Panel(complete.values, complete.subject, follows, stretch)


class View(NamedTuple):
    """Names a cohort that is made from a study's series."""

    alignment: str
    swap: int = 0  # counted from 1, if the layers are swapped between subjects
    complete: bool = True  # only the visits with every layer, as the learners' panel


@dataclass(frozen=True)
class Panels:
    """The cohorts that the learners can be given, each made when it is first asked for."""

    views: Sequence[View]
    skipped: Mapping[str, str]  # why an alignment has none
    variables: Ints  # that they hold, as positions in the series
    complete: Mapping[str, Series]  # by alignment
    stretches: Mapping[str, Ints]
    real: Swap
    _made: dict[View, Panel] = field(default_factory=dict, init=False)

    def __getitem__(self, view: View) -> Panel:
        if view not in self._made:
            panel = self.like(view, complete := self.complete[view.alignment])
            if view.swap and not complete.ready:
                # All layers must use the same half, as they really do, or noise would look weaker.
                levels = _half_levels(panel.values, panel.subject)[panel.subject]
                panel = replace(panel, values=without(panel.values, levels))
            self._made[view] = panel
        return self._made[view]

    def like(self, view: View, complete: Series) -> Panel:
        """Make a view's panel of other values at the same visits."""
        units = self.stretches[view.alignment]
        return panel_of(self.real._replace(number=view.swap).of(complete, units), units)
