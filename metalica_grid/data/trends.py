"""Removing what is no dynamics: subjects' levels, their shared course, and covariates."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from metalica_grid.core.arrays import Floats, Ints, few_at_a_time, patterns
from metalica_grid.data.course import knots_for, time_basis
from metalica_grid.data.design import event_terms, remove_own_responses
from metalica_grid.data.series import Series

_RANK = 1e-7  # terms that add less than this repeat the others


def subject_means(values: Floats, subject: Ints) -> Floats:
    """Average rows that are sorted by subject. It is NaN where a subject has no value."""
    means = np.full((subject.max(initial=-1) + 1, *values.shape[1:]), np.nan)
    if len(starts := np.flatnonzero(np.diff(subject, prepend=-1))):
        known, rows = np.isfinite(values), np.arange(len(subject))
        # A sparse product sums long columns several times faster than reduceat does.
        adding = csr_array((np.ones(len(rows)), rows, np.append(starts, len(rows))))
        with np.errstate(invalid="ignore"):
            means[subject[starts]] = adding @ np.where(known, values, 0) / (adding @ known)
    return means


def without(values: Floats, levels: Floats) -> Floats:
    """Subtract levels. Unknown values, and what is only rounding, become 0."""
    left = values - levels
    return np.where(np.abs(left) > 1e-12 * np.abs(values), left, 0.0)


def less_level(values: Floats, subject: Ints) -> Floats:
    return without(values, subject_means(values, subject)[subject])


def detrended(series: Series) -> Series:
    """Remove the course that subjects share, covariates and events. The subjects' levels stay.

    A value that a sample lacks is set to its subject's level.
    """
    values, spent = np.full_like(series.values, np.nan), {}
    for layer in series.layers:
        if (rows := series.has(layer)).any():
            own, subject = np.flatnonzero(series.layer == layer), series.subject[rows]
            adjusted = series.values.T[own].compress(rows, axis=1).T
            terms = _terms(series, layer, adjusted)
            _remove_terms(adjusted, terms, subject)
            used = remove_own_responses(adjusted, series.phases(layer), subject)
            for variable, column in zip(own, adjusted.T, strict=True):
                values[rows, variable] = column
            within, between = _leverage(terms, subject)
            spent[layer] = within + used / max(len(subject) - len(set(subject)), 1), between
    return replace(series, values=values, spent=spent)


def _terms(series: Series, layer: str, values: Floats) -> Floats:
    rows = series.has(layer)
    covariates, subject = series.design.covariates[rows], series.subject[rows]
    if len(np.unique(cluster := series.design.cluster[rows])) == 2 < len(np.unique(subject)):
        covariates = np.column_stack([covariates, cluster])  # too few to be the units of evidence
    terms = [covariates, *map(event_terms, series.phases(layer).T)]
    if series.trend_degree:
        time, elapsed = series.time[rows], series.elapsed[rows]
        for clock in (time, elapsed):
            unit = (clock[:, None] - clock.mean()) / (np.ptp(clock) or 1.0)
            terms.append(unit ** np.arange(1, series.trend_degree + 1))
        # A group of subjects, such as one arm of a trial, can have a course of its own.
        fixed = covariates.T[~less_level(covariates, subject).any(axis=0)]
        groups = [own == own.max() for own in fixed if len(set(own)) == 2]
        # Subjects can share the calendar, the course of a treatment, or both. The second clock
        # adds nothing if all began together.
        staggered = min(np.std(time - elapsed) / series.step_of(layer), 1)
        for group in (np.ones(len(time), dtype=bool), *groups):
            own = values if group.all() else values[group]
            for clock, share in ((time, 1), (elapsed, staggered)):
                knots = share and share * knots_for(own, clock[group], subject[group])
                basis = time_basis(clock[group], int(np.ceil(knots)))
                terms.append(np.zeros((len(time), basis.shape[1])))
                terms[-1][group] = basis
    table = np.hstack(terms)
    varying = table.std(axis=0) > 1e-9 * np.abs(table).max(axis=0, initial=0)
    return np.asarray((table - table.mean(axis=0))[:, varying] / table.std(axis=0)[varying])


def _leverage(terms: Floats, subject: Ints) -> tuple[float, float]:
    if not terms.size:
        return 0.0, 0.0
    directions, sizes, _ = np.linalg.svd(_stacked(terms, subject), full_matrices=False)
    leverage = (directions[:, sizes > _RANK * sizes[0]] ** 2).sum(axis=1)
    within, between = np.split(leverage, [len(subject)])
    freedom = max(len(within) - len(between), 1), max(len(between) - 1, 1)
    return within.sum() / freedom[0], between.sum() / freedom[1]


def _remove_terms(values: Floats, terms: Floats, subject: Ints) -> None:
    for rows, alike in patterns(np.isfinite(values)):
        inverse = np.linalg.pinv(_stacked(terms[rows], subject[rows]), rtol=_RANK)
        for some in few_at_a_time(alike):
            own = np.ascontiguousarray(values[:, some])
            adjusted = own - terms @ (inverse @ _stacked(own[rows], subject[rows]))
            # What the terms explain in full must be constant, and not rounding noise.
            noise = 1e-9 * np.fmax.reduce(np.abs(own))
            overall, levels = adjusted[rows].mean(axis=0), subject_means(adjusted, subject)
            levels = np.where(np.abs(levels - overall) >= noise, levels, overall)[subject]
            values[:, some] = np.where(np.abs(adjusted - levels) >= noise, adjusted, levels)


def _stacked(table: Floats, subject: Ints) -> Floats:
    """A subject's level counts as one visit only, so that levels can hardly pose as a trend."""
    levels = (means := subject_means(table, subject))[np.unique(subject)]
    return np.vstack([without(table, means[subject]), levels - levels.mean(axis=0)])
