"""GPDC: the distance correlation of ranked Gaussian-process residuals."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.typed import Dict

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel
from metalica_grid.core.lanes import LANES, distance, load, store
from metalica_grid.networks.learners.pcmci import shuffles
from metalica_grid.networks.learners.pcmci.gaussian_process import residuals
from metalica_grid.networks.learners.pcmci.likelihood import squared_distances

_MOST_REMEMBERED_RANKS = 40_000_000  # at most 80 MB; a forgotten fit is made again
_KEY, _PLACE = types.uint64, types.int64


class Gpdc(NamedTuple):
    columns: Floats  # (column, row), standardised
    null: Floats  # sorted statistics of independent samples without ties
    # The ranks of a column's residuals, which tests with the same conditions share, and their rows.
    ranks: Ints
    fits: Any


def prepare(standardised: Floats) -> Gpdc:
    rows = standardised.shape[1]
    ranks = np.empty((_MOST_REMEMBERED_RANKS // rows, rows), np.uint16)
    return Gpdc(standardised, np.empty(0), ranks, _no_fits())


def for_alpha(test: Gpdc, alpha: float, seed: int) -> Gpdc:
    # Every test shares this sample and its error, so it puts 20 draws beyond alpha, not one.
    draws = max(10_000, math.ceil(20 / alpha))
    return test._replace(null=sorted_null(test.columns.shape[1], draws, seed))


@kernel
def _no_fits() -> Any:
    return Dict.empty(_KEY, _PLACE)


@lru_cache(maxsize=128)
def sorted_null(rows: int, draws: int, seed: int) -> Floats:
    key = np.random.SeedSequence([seed, rows]).generate_state(1, np.uint64)[0]
    return np.sort(_null(rows, draws, key))


@kernel
def _null(rows: int, draws: int, key: Any) -> Floats:
    ranks = np.arange(1.0, rows + 1)
    centred = _centred_distances(ranks)
    scale, null = _covariance(centred, ranks), np.empty(draws + LANES)
    for first in range(0, draws, LANES):
        batch = _shuffled_correlations(centred, ranks, scale, shuffles.batch_keys(key, first))
        for lane in range(LANES):
            null[first + lane] = batch[lane]
    return null[:draws]


@kernel
def evaluate(
    test: Gpdc, x: int, y: int, z: Ints, key: Any, alpha: float, known: shuffles.PValue
) -> shuffles.PValue:
    """Ranks without ties share one null, and keep `drawn` at 0. Others are permuted themselves."""
    if known.drawn == 0:
        return _against_null(known.statistic, test.null)
    if shuffles.is_settled(known, alpha):
        return known
    of_x, of_y = _residual_ranks(test, x, z), _residual_ranks(test, y, z)
    centred = _centred_distances(of_x)
    scale = math.sqrt(_covariance(centred, of_x) * _covariance(_centred_distances(of_y), of_y))
    statistic = _correlation(_covariance(centred, of_y), scale)
    rows = len(of_x)
    if of_x.sum() + of_y.sum() == rows * (rows + 1):  # a tie raises the sum of the ranks
        return _against_null(statistic, test.null)

    known = shuffles.PValue(statistic, 1.0, max(known.drawn, 0), known.exceeded)
    while not shuffles.is_settled(known, alpha):
        batch = _shuffled_correlations(centred, of_y, scale, shuffles.batch_keys(key, known.drawn))
        known = shuffles.counted(known, batch, alpha)
    return known


@kernel
def _residual_ranks(test: Gpdc, column: int, z: Ints) -> Floats:
    key = shuffles.scramble(np.uint64(0), column)
    for condition in z:
        key = shuffles.scramble(key, condition)
    place = test.fits.get(key, len(test.fits)) + 0  # which tells numba that it is not None
    if place < len(test.fits):
        return test.ranks[place] * 1.0
    values = test.columns[column]
    ranks = _ranks(residuals(squared_distances(test.columns, z), values) if len(z) else values)
    if place < len(test.ranks):
        test.fits[key] = place
        for row, rank in enumerate(ranks):
            test.ranks[place, row] = rank
    return ranks


@kernel
def _against_null(statistic: float, null: Floats) -> shuffles.PValue:
    exceeded = len(null) - np.searchsorted(null, statistic - shuffles.TIE)
    return shuffles.PValue(statistic, (1 + exceeded) / (1 + len(null)), 0, 0)


@kernel
def _shuffled_correlations(
    centred: Floats, values: Floats, scale: float, keys: shuffles.Words
) -> Floats:
    shuffled, sums = shuffles.permuted(values, keys), np.zeros((1, LANES))
    total = load(sums, 0)
    for row in range(len(values)):
        own = load(shuffled, row)
        for other in range(row):
            total += distance(load(shuffled, other), own) * centred[row, other]
    store(sums, 0, total)
    for lane in range(LANES):
        sums[0, lane] = _correlation(2 * sums[0, lane], scale)
    return sums[0]


@kernel
def _ranks(values: Floats) -> Floats:
    """Rank from 1. Tied values all take their highest rank."""
    ranks = np.empty(len(values))
    for row in range(len(values)):
        own, at_most = values[row], 0
        for other in range(len(values)):
            at_most += values[other] <= own
        ranks[row] = at_most
    return ranks


@summing_kernel
def _centred_distances(values: Floats) -> Floats:
    rows = len(values)
    distances, means = np.empty((rows, rows)), np.empty(rows)
    for row in range(rows):
        own, total = values[row], 0.0
        for other in range(rows):
            distances[row, other] = abs(values[other] - own)
            total += distances[row, other]
        means[row] = total / rows
    overall = means.sum() / rows
    for row in range(rows):
        own = means[row] - overall
        for other in range(rows):
            distances[row, other] -= means[other] + own
    return distances


@summing_kernel
def _covariance(centred: Floats, values: Floats) -> float:
    """The squared distance covariance, unscaled. Centring one side is enough."""
    total = 0.0
    for row in range(len(values)):
        own = values[row]
        for other in range(len(values)):
            total += centred[row, other] * abs(values[other] - own)
    return total


@kernel
def _correlation(covariance: float, scale: float) -> float:
    return math.sqrt(max(covariance, 0.0) / scale) if scale > 0 else 0.0
