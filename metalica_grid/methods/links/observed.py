"""Every visit of a cohort, on real time, as the link tests need it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Bools, Floats, Ints

_TREND_DEGREE = 3
_FEWEST_CHANGES = 30
# Successive changes of a noisy series are negatively correlated, and those of a random walk are
# uncorrelated. Only interpolation makes them this alike.
_SMOOTHED = 0.3


@dataclass(frozen=True)
class Observed:
    """Visits sorted by subject and time. A visit has a layer whole, or else NaN for all of it."""

    values: Floats  # (visit, variable), with subjects' levels and without shared trends
    referenced: Bools  # (visit, variable): measured against its sample's reference
    subject: Ints  # (visit,)
    time: Floats  # (visit,), in steps
    layer: Ints  # (variable,)

    def take(self, variables: Ints) -> "Observed":
        return replace(
            self,
            values=self.values[:, variables],
            referenced=self.referenced[:, variables],
            layer=self.layer[variables],
        )

    def has(self, layer: int) -> Bools:
        """Mark the visits at which a layer was measured."""
        return np.asarray(np.isfinite(self.values[:, np.argmax(self.layer == layer)]))

    @cached_property
    def previous(self) -> dict[int, Ints]:
        """For each layer, the visit with it that is nearest to one step earlier, or else -1."""
        # Subjects are laid end to end on one clock, too far apart to pair.
        clock = self.time + self.subject * (np.ptp(self.time) + 3)
        found = {}
        for layer in np.unique(self.layer).tolist():
            rows = np.flatnonzero(self.has(layer))
            after = np.searchsorted(clock[rows], clock - 1)
            either = np.append(rows, -1)[[np.maximum(after - 1, 0), after]]
            miss = np.where(either < 0, np.inf, np.abs(clock - clock[either] - 1)).round(9)
            nearest = np.where(miss[0] < miss[1], either[0], either[1])
            found[layer] = np.where(miss.min(axis=0) <= 0.5, nearest, -1)
        return found

    def with_past(self, values: Floats) -> Floats:
        """Put each visit's values beside their past: column `lag * variables + variable`."""
        past = np.full_like(values, np.nan)
        for layer, earlier in self.previous.items():
            rows, columns = np.flatnonzero(earlier >= 0), np.flatnonzero(self.layer == layer)
            past[np.ix_(rows, columns)] = values[np.ix_(earlier[rows], columns)]
        return np.hstack([values, past])

    def looks_smoothed(self) -> bool:
        """Whether the typical variable of some layer looks interpolated."""
        for layer in np.unique(self.layer):
            rows = self.has(layer)
            frame = pd.DataFrame(self.values[np.ix_(rows, self.layer == layer)])
            changes = frame.groupby(self.subject[rows]).diff()
            earlier = changes.groupby(self.subject[rows]).shift()
            both = earlier.notna()
            norms = np.sqrt((changes[both] ** 2).sum() * (earlier**2).sum())
            alike = ((changes * earlier).sum() / norms).dropna()
            if (
                both.iloc[:, 0].sum() >= _FEWEST_CHANGES
                and len(alike)
                and alike.median() > _SMOOTHED
            ):
                return True
        return False


def observed_in(series: xr.Dataset) -> Observed:
    """Take the unaligned series. Warped time is a fit, and no ground for a test."""
    real = series.sel(alignment="unaligned")
    visited = real["time"].notnull().values
    subject, time = np.nonzero(visited)[0], real["time"].values[visited]
    layer = np.unique(series["layer"].values, return_inverse=True)[1]
    prepared = "uncentred" in real
    values = real["uncentred" if prepared else "value"].values[visited]
    for code in np.unique(layer):
        whole = np.isfinite(values[:, layer == code]).all(axis=1)
        values[np.ix_(~whole, layer == code)] = np.nan
        if whole.any() and not prepared:
            own = np.ix_(whole, layer == code)
            values[own] = _less_trend(values[own], subject[whole], time[whole])
    referenced = real["referenced"].values[visited] if prepared else np.zeros(values.shape, bool)
    return Observed(values, referenced, subject, time / float(real["step"]), layer)


def _less_trend(values: Floats, subject: Ints, time: Floats) -> Floats:
    """Remove the course that subjects share, on the given clock and since their first visit."""
    own = time - pd.Series(time).groupby(subject).transform("min").to_numpy()
    clocks = [(one - one.mean()) / (np.ptp(one) or 1.0) for one in (time, own)]
    terms = np.column_stack([one**k for one in clocks for k in range(1, _TREND_DEGREE + 1)])
    terms, changes = less_level(terms, subject), less_level(values, subject)
    moves = pd.DataFrame(changes != 0).groupby(subject).transform("any").to_numpy()
    for column, rows in enumerate(moves.T):  # a flat stretch has no trend to give
        fit = np.linalg.lstsq(terms[rows], changes[rows, column], rcond=1e-9)[0]
        changes[rows, column] -= terms[rows] @ fit
    return np.where(np.abs(changes) < 1e-9 * np.abs(values).max(axis=0), 0.0, changes)


def less_level(values: Floats, subject: Ints) -> Floats:
    """Subtract each subject's mean. Unknown values, and what is only rounding, become 0."""
    level = pd.DataFrame(values).groupby(subject).transform("mean").to_numpy()
    return np.where(np.abs(values - level) > 1e-12 * np.abs(values), values - level, 0.0)
