"""The rows and columns on which a link is tested, with subjects' levels taken out."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.constraints import Rule
from metalica_grid.core.series import Series
from metalica_grid.core.trends import less_level

# Shares of an effect that last one more step. Their mixtures cover variables that keep up to 0.7
# of their value. Each slower one would take much of a short series' power.
_FADING = (0.0, 0.6, 0.75)
# Feedback through two slow variables peaks late. The little bias that it leaves shows only in
# large cohorts, and their long series have the power to spare for one more rate.
_SLOWEST, _LARGE_COHORT_PAIRS, _LONG_SERIES_PAIRS = 0.85, 2_000, 10


class Design(NamedTuple):
    """Tables `[lag * variables + variable, row]`, as the kernels take them."""

    regressors: Floats
    instruments: Floats
    starts: Ints  # each subject's first row, and then the number of rows
    blocks: Ints  # (column,): one bit for each lag and layer
    gaps: Ints  # (row,): the bits of the blocks that it lacks, and that are to be predicted


def design_for(series: Series, rule: Rule) -> Design:
    return (lagged if rule.lag else same_time)(series, rows_for(series, rule))


def rows_for(series: Series, rule: Rule) -> Bools:
    """Mark the visits at which such a link can show. A lagged one needs the target's past too."""
    if not rule.lag:
        return series.has(rule.source) & series.has(rule.target)
    paired = (series.previous[rule.source] >= 0) & (series.previous[rule.target] >= 0)
    return paired & series.has(rule.target)


def same_time(series: Series, rows: Bools) -> Design:
    subject = series.subject[rows]
    values = series.with_past(series.values)[rows]
    table = np.ascontiguousarray(less_level(values, subject).T)
    layer = np.unique(series.layer, return_inverse=True)[1]
    blocks = 1 << np.concatenate([2 * layer, 2 * layer + 1])
    gaps = np.bitwise_or.reduce(np.isnan(values) * blocks, axis=1)
    return Design(table, table, _starts(subject), blocks, gaps)


def lagged(series: Series, rows: Bools) -> Design:
    """Give each column an instrument that the target's effect on its future cannot bias.

    A subject's mean holds later visits. Subtracting it lets a target that drives the source look
    like the source's later effect, and the more surely the more subjects there are.
    """
    regressors, _, starts, blocks, gaps = same_time(series, rows)
    instruments, visits = np.zeros_like(regressors), np.flatnonzero(rows)
    for layer, previous in series.previous.items():
        columns, measured = np.flatnonzero(series.layer == layer), series.has(layer)
        for first, last in pairwise(starts):
            own = visits[first:last]
            sources = np.flatnonzero(measured & (series.subject == series.subject[own[0]]))
            if not len(sources):
                continue
            lead = series.time[sources] / series.step - series.time[own, None] / series.step
            ample = len(visits) >= _LARGE_COHORT_PAIRS and len(own) >= _LONG_SERIES_PAIRS
            rates = (*_FADING, _SLOWEST) if ample else _FADING
            # Less the first, so that a flat variable gives exactly 0.
            values = series.values[np.ix_(sources, columns)] - series.values[sources[0], columns]
            for lag, wanted in enumerate((own, previous[own])):
                weights = _blind_to_feedback(wanted[:, None] == sources, lead + lag, rates)
                instruments[lag * len(series.layer) + columns, first:last] = (weights @ values).T
    return Design(regressors, instruments, starts, blocks, np.zeros_like(gaps))


def _blind_to_feedback(wanted: Bools, lead: Floats, rates: tuple[float, ...]) -> Floats:
    """Weigh `[target's visit, source's visit]` as nearly as possible like `wanted`.

    The weights sum to 0 by row and by column, which removes levels. They also cancel feedback of
    any strength that fades with `lead`, the steps past the wanted visit, at a mixture of rates.
    """
    steps = np.rint(lead)
    courses = [
        _centred(np.where(steps > 0, rate ** (steps - 1).clip(0), 0)).ravel() for rate in rates
    ]
    basis, weights = np.transpose(courses).round(12), _centred(wanted).ravel()
    weights -= basis @ np.linalg.lstsq(basis, weights, rcond=1e-9)[0]
    return weights.reshape(wanted.shape).round(9)


def _centred(table: Any) -> Floats:
    return np.asarray(table - table.mean(axis=0) - table.mean(axis=1)[:, None] + table.mean())


def _starts(subject: Ints) -> Ints:
    return np.append(np.flatnonzero(np.diff(subject, prepend=-1)), len(subject))
