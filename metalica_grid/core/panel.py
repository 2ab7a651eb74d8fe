"""The learners' view of a series."""

from dataclasses import dataclass

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.pairs import previous_visits
from metalica_grid.core.series import Series
from metalica_grid.core.trends import detrended, less_level


@dataclass(frozen=True)
class Panel:
    """A cohort's complete visits as plain arrays, sorted by subject and then by time."""

    values: Floats  # (visit, variable), finite
    subject: Ints  # (visit,), counted from 0
    follows: Bools  # (visit,): one step after the row above, in the same subject

    @property
    def subjects(self) -> int:
        return int(self.subject[-1]) + 1

    def take(self, variables: Ints) -> "Panel":
        return Panel(np.ascontiguousarray(self.values[:, variables]), self.subject, self.follows)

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
    """Ready series are learned as they are. Others lose their trend and their subjects' levels."""
    if series.ready:
        return series.values
    changes = less_level(detrended(series).values, series.subject)
    return np.where(series.sampled, changes, np.nan)


def panel_of(complete: Series) -> Panel:
    """Pair each visit of a series without gaps with the one before it."""
    earlier = previous_visits(complete.subject, complete.time / complete.step, consecutive=True)
    return Panel(complete.values, complete.subject, earlier >= 0)
