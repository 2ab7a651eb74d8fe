"""A subject's smoothed series of one layer."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import splev, splrep

from metalica_grid.core.arrays import Floats

SMOOTHING = 0.001  # the most that a spline's squared errors may sum to


@dataclass(frozen=True)
class Curves:
    times: Floats  # of the visits
    splines: list[Any]  # one for each feature

    @classmethod
    def fit(cls, times: Floats, values: Floats, fallback: Floats) -> "Curves":
        """Fit cubic smoothing splines. `fallback` stands in for a feature never measured."""
        splines = []
        for column, default in zip(values.T, fallback, strict=True):
            seen = np.isfinite(column)
            filled = (
                np.interp(times, times[seen], column[seen]) if seen.any() else default + 0 * times
            )
            with warnings.catch_warnings(action="ignore"):  # FITPACK's, on a tolerance nearly met
                splines.append(splrep(times, filled, s=SMOOTHING) if np.ptp(filled) else filled[0])
        return cls(times, splines)

    def at(self, times: Floats) -> Floats:
        """Return `[time, feature]`. A spline can dip below zero, and an abundance cannot."""
        columns = [splev(times, s) if isinstance(s, tuple) else s + 0 * times for s in self.splines]
        return np.asarray(np.column_stack(columns).clip(0))
