"""Scoring links subject by subject, given their controls."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.methods.links.kernels.algebra import (
    COLLINEAR,
    add,
    columns_of,
    combine,
    dot,
    products,
    remainder,
)

_ROWS_FOR_EACH_COLUMN = 10  # complete ones, to predict a missing control from


@kernel
def _only(size: int, at: int) -> Floats:
    weights = np.zeros(size)
    weights[at] = 1.0
    return weights


@kernel
def _predictors(blocks: Ints, pattern: int) -> Bools:
    """Mark the columns that rows of this pattern have, but for the last, which is the target."""
    seen = np.zeros(len(blocks), dtype=np.bool_)
    for at in range(len(blocks) - 1):
        seen[at] = not blocks[at] & pattern
    return seen


@kernel
def _patterns(blocks: Ints, gaps: Ints) -> tuple[Ints, list[int]]:
    """Say which of these columns' blocks each row lacks, and list the patterns to fill in."""
    bits, complete = 0, 0
    for block in blocks:
        bits |= block
    lacks, patterns = gaps.copy(), [0]
    for row in range(len(gaps)):
        lacks[row] &= bits
        complete += lacks[row] == 0
        if lacks[row] not in patterns:
            patterns.append(lacks[row])
    return lacks, patterns[
        1 : len(patterns) if complete >= _ROWS_FOR_EACH_COLUMN * len(blocks) else 1
    ]


@kernel
def _rows(table: Floats, lacks: Ints, pattern: int) -> Floats:
    """Copy the table, with 0 in all rows but those of one pattern."""
    kept = table.copy()
    for at in range(len(table)):
        for row in range(len(lacks)):
            kept[at, row] *= lacks[row] == pattern
    return kept


@kernel
def _score(
    table: Floats, instruments: Floats, blocks: Ints, gaps: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Take the controls out of the last two columns, which are the source and the target.

    Returns by row the source's instrument, the source, the target, and the row's influence on the
    product of the first and the third through the predictions of missing controls.
    """
    size = len(table)
    lacks, patterns = _patterns(blocks, gaps)
    complete = _rows(table, lacks, 0)
    moments = products(complete, complete)
    # The source is among the predictors, or it would take the credit for a missing control.
    for pattern in patterns:
        seen, rows = _predictors(blocks, pattern), _rows(table, lacks, pattern)
        for at in range(size - 2):
            if not seen[at]:
                unexplained = combine(rows, remainder(moments, _only(size, at), seen))
                add(table[at], -1.0, unexplained)
                add(instruments[at], -1.0, unexplained)

    controls, crossed = np.arange(size) < size - 2, products(instruments, table)
    fitted = remainder(crossed, _only(size, size - 1), controls)
    apart = remainder(crossed.T.copy(), _only(size, size - 2), controls)
    probe, influence = combine(instruments, apart), np.zeros(len(gaps))
    for pattern in patterns:
        seen, rows = _predictors(blocks, pattern), _rows(table, lacks, pattern)
        lacking, exposure = np.zeros(size), np.zeros((size + 1, size + 1))
        for at in range(size):
            lacking[at] = fitted[at] if at < size - 2 and not seen[at] else 0.0
            exposure[at, size] = dot(rows[at], probe)
            add(exposure[at, :size], 1.0, moments[at])
        errors = combine(complete, remainder(moments, lacking, seen))
        leverage = combine(
            complete, remainder(exposure, _only(size + 1, size), np.append(seen, False))
        )
        for row in range(len(gaps)):
            influence[row] -= leverage[row] * errors[row]
    return probe, combine(table, apart), combine(table, fitted), influence


@kernel
def subject_scores(
    regressors: Floats, instruments: Floats, starts: Ints, blocks: Ints, gaps: Ints, links: Ints
) -> tuple[Floats, Floats, Floats, Ints]:
    """Score each row of `links`: its controls' columns, padded with -1, its source's and target's.

    Returns `[link, subject]` scores and slopes, whose totals' ratio is the effect; the variance of
    the total score if visits were shuffled within subjects; and how many subjects have a say.
    """
    count, subjects = len(links), len(starts) - 1
    scores, slopes = np.zeros((count, subjects)), np.zeros((count, subjects))
    shuffled, n_subjects = np.zeros(count), np.zeros(count, dtype=np.int64)
    for link in range(count):
        columns = links[link][links[link] >= 0]
        probe, cause, result, influence = _score(
            columns_of(regressors, columns), columns_of(instruments, columns), blocks[columns], gaps
        )
        source, target = instruments[columns[-2]], regressors[columns[-1]]
        if dot(probe, probe) <= COLLINEAR * dot(source, source):
            continue
        if dot(result, result) <= COLLINEAR * dot(target, target):
            continue
        for k in range(subjects):
            a, b = starts[k], starts[k + 1]
            scores[link, k] = dot(probe[a:b], result[a:b]) + influence[a:b].sum()
            slopes[link, k] = dot(probe[a:b], cause[a:b])
            sizes = dot(probe[a:b], probe[a:b]) * dot(result[a:b], result[a:b])
            shuffled[link] += sizes / max(b - a - 1, 1)
            n_subjects[link] += dot(source[a:b], source[a:b]) * dot(target[a:b], target[a:b]) > 0
    return scores, slopes, shuffled, n_subjects
