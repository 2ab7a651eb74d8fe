"""The rows and columns on which a link is tested, with subjects' levels taken out."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.arrays import Bools, Floats, Ints
from metalica_grid.evidence.observed import Observed, less_level

_PERSISTENCE = 0.7  # the share of an effect that is allowed for as lasting one more step


class Design(NamedTuple):
    """Tables `[lag * variables + variable, row]`, as the kernels take them."""

    regressors: Floats
    instruments: Floats
    starts: Ints  # each subject's first row, and then the number of rows
    blocks: Ints  # (column,): one bit for each lag and layer
    gaps: Ints  # (row,): the bits of the blocks that it lacks, and that are to be predicted


def design_for(cohort: Observed, source_layer: int, lag: int, target_layer: int) -> Design:
    return (lagged if lag else same_time)(cohort, rows_for(cohort, source_layer, lag, target_layer))


def rows_for(cohort: Observed, source_layer: int, lag: int, target_layer: int) -> Bools:
    """Mark the visits at which such a link can show. A lagged one needs the target's past too."""
    if not lag:
        return cohort.has(source_layer) & cohort.has(target_layer)
    paired = (cohort.previous[source_layer] >= 0) & (cohort.previous[target_layer] >= 0)
    return paired & cohort.has(target_layer)


def same_time(cohort: Observed, rows: Bools) -> Design:
    subject = cohort.subject[rows]
    values = cohort.with_past(cohort.values)[rows]
    table = np.ascontiguousarray(less_level(values, subject).T)
    blocks = 1 << np.concatenate([2 * cohort.layer, 2 * cohort.layer + 1])
    gaps = np.bitwise_or.reduce(np.isnan(values) * blocks, axis=1)
    return Design(table, table, _starts(subject), blocks, gaps)


def lagged(cohort: Observed, rows: Bools) -> Design:
    """Give each column an instrument that the target's effect on its future cannot bias.

    A subject's mean holds later visits. Subtracting it lets a target that drives the source look
    like the source's later effect, and the more surely the more subjects there are.
    """
    regressors, _, starts, blocks, gaps = same_time(cohort, rows)
    instruments, visits = np.zeros_like(regressors), np.flatnonzero(rows)
    # Far enough that the bias left shrinks with more subjects as fast as the standard error does.
    reach = int(np.ceil(np.log(len(starts)) / (-2 * np.log(_PERSISTENCE))))
    for layer, previous in cohort.previous.items():
        columns, measured = np.flatnonzero(cohort.layer == layer), cohort.has(layer)
        for first, last in pairwise(starts):
            own = visits[first:last]
            sources = np.flatnonzero(measured & (cohort.subject == cohort.subject[own[0]]))
            if not len(sources):
                continue
            lead = cohort.time[sources] - cohort.time[own, None]
            # Less the first, so that a flat variable gives exactly 0.
            values = cohort.values[np.ix_(sources, columns)] - cohort.values[sources[0], columns]
            for lag, wanted in enumerate((own, previous[own])):
                weights = _blind_to_feedback(wanted[:, None] == sources, lead + lag, reach)
                instruments[lag * len(cohort.layer) + columns, first:last] = (weights @ values).T
    return Design(regressors, instruments, starts, blocks, np.zeros_like(gaps))


def _blind_to_feedback(wanted: Bools, lead: Floats, reach: int) -> Floats:
    """Weigh `[target's visit, source's visit]` as nearly as possible like `wanted`.

    `lead` counts steps past the wanted visit. The weights sum to 0 by row and by column, which
    removes levels; and at each lead up to `reach`, which removes feedback of any strength. From
    there on, feedback is taken to fade.
    """
    band = np.rint(lead).clip(0, reach).astype(int)
    strength = (band > 0) * _PERSISTENCE ** (np.rint(lead) - reach).clip(0)
    by_row, by_column = (
        np.array([(strength * (band == k)).sum(axis=axis) for k in range(reach + 1)])
        for axis in (1, 0)
    )

    def by_band(table: Floats) -> Floats:
        return np.bincount(band.ravel(), (strength * table).ravel(), reach + 1).astype(float)

    # The products of the bands' centred tables with one another, without making those tables.
    sizes = by_row.sum(axis=1)
    overlaps = np.diag(by_band(strength)) + np.outer(sizes, sizes) / wanted.size
    overlaps -= by_row @ by_row.T / wanted.shape[1] + by_column @ by_column.T / wanted.shape[0]
    amounts = np.linalg.lstsq(overlaps.round(12), by_band(_centred(wanted)), rcond=1e-9)[0]
    return np.asarray(_centred(wanted - amounts[band] * strength).round(9))


def _centred(table: Any) -> Floats:
    return np.asarray(table - table.mean(axis=0) - table.mean(axis=1)[:, None] + table.mean())


def _starts(subject: Ints) -> Ints:
    return np.append(np.flatnonzero(np.diff(subject, prepend=-1)), len(subject))
