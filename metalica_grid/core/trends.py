"""Removing what is no dynamics: subjects' levels, their shared course, and covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.series import Series


def less_level(values: Floats, subject: Ints) -> Floats:
    """Subtract each subject's mean. Unknown values, and what is only rounding, become 0."""
    level = _levels(values, subject)
    return np.where(np.abs(values - level) > 1e-12 * np.abs(values), values - level, 0.0)


def detrended(series: Series) -> Series:
    """Remove the shared trend and the covariates, and keep the subjects' levels.

    A value that a sample lacks is set to its subject's level.
    """
    values = np.full_like(series.values, np.nan)
    for layer in series.layers:
        if (rows := series.has(layer)).any():
            cells = np.ix_(rows, series.layer == layer)
            values[cells] = _less_terms(series.values[cells], *_terms(series, rows))
    return replace(series, values=values)


def _levels(values: Floats, subject: Ints) -> Floats:
    return np.asarray(pd.DataFrame(values).groupby(subject).transform("mean"))


def _terms(series: Series, rows: Bools) -> tuple[Floats, Ints]:
    # Subjects can share the calendar, the course of a treatment, or both.
    clocks = [series.time[rows], series.elapsed[rows]]
    units = [(one - one.mean()) / (np.ptp(one) or 1.0) for one in clocks]
    powers = [unit**power for unit in units for power in range(1, series.trend_degree + 1)]
    terms, subject = np.column_stack([*powers, series.covariates[rows]]), series.subject[rows]
    scale = less_level(terms, subject).std(axis=0)
    varying = scale > 1e-9 * np.abs(terms).max(axis=0)
    return (terms - terms.mean(axis=0))[:, varying] / scale[varying], subject


def _less_terms(values: Floats, terms: Floats, subject: Ints) -> Floats:
    # A feature that is absent or flat in a subject has no trend there. Taking one out would give
    # all such features the same shape, and so edges.
    by_subject = pd.DataFrame(values).groupby(subject)
    moves = (by_subject.transform("max") > by_subject.transform("min")).to_numpy()
    # Fitted within subjects, so that differences between them cannot pose as a trend.
    changes, wanted = less_level(terms, subject), less_level(values, subject)
    adjusted = values.copy()
    for feature, rows in enumerate((moves & np.isfinite(values)).T):
        effects = np.linalg.lstsq(changes[rows], wanted[rows, feature], rcond=1e-9)[0]
        adjusted[rows, feature] -= terms[rows] @ effects
    levels = _levels(adjusted, subject)
    levels = np.where(np.isnan(levels), np.nanmean(adjusted, axis=0), levels)
    # What the terms explain in full must be constant, and not rounding noise.
    differs = np.abs(adjusted - levels) >= 1e-9 * np.nanmax(np.abs(values), axis=0)
    return np.where(differs, adjusted, levels)
