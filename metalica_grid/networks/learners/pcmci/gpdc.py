"""GPDC: the distance correlation of ranked Gaussian-process residuals."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel, lean_summing_kernel
from metalica_grid.core.lanes import LANES, aligned, distance, load, store
from metalica_grid.networks.learners.pcmci import shuffles
from metalica_grid.networks.learners.pcmci.ranked_fits import (
    RankedFits,
    no_fits,
    residual_ranks,
    slot_of,
)


class Gpdc(NamedTuple):
    fits: RankedFits
    null: Floats  # sorted statistics of independent samples without ties
    ranks: Ints  # of one test's x and y


def prepare(standardised: Floats, slots: int) -> Gpdc:
    ranks = np.empty((2, standardised.shape[1]), np.int16)
    return Gpdc(no_fits(standardised, slots), np.empty(0), ranks)


def for_alpha(test: Gpdc, alpha: float, seed: int) -> Gpdc:
    # Every test shares this sample and its error, so it puts 20 draws beyond alpha, not one.
    draws = max(10_000, math.ceil(20 / alpha))
    return test._replace(null=sorted_null(test.ranks.shape[1], draws, seed))


@lru_cache(maxsize=128)
def sorted_null(rows: int, draws: int, seed: int) -> Floats:
    key = np.random.SeedSequence([seed, rows]).generate_state(1, np.uint64)[0]
    return np.sort(_null(np.arange(1, rows + 1, dtype=np.int16), draws, key))


@kernel
def _null(ranks: Ints, draws: int, key: Any) -> Floats:
    centred, scale = _centred_distances(ranks), _covariances(ranks, ranks)[1]
    null = np.empty(draws + LANES)
    for first in range(0, draws, LANES):
        batch = _shuffled_correlations(centred, ranks, scale, shuffles.batch_keys(key, first))
        for lane in range(LANES):
            null[first + lane] = batch[lane]
    return null[:draws]


@lean_kernel
def foresee(test: Gpdc, x: int, y: int, z: Ints) -> None:
    if len(z):
        slot_of(test.fits, x, z)
        slot_of(test.fits, y, z)


@lean_kernel
def evaluate(
    test: Gpdc, x: int, y: int, z: Ints, key: Any, alpha: float, known: shuffles.PValue
) -> shuffles.PValue:
    """Ranks without ties share one null, and keep `drawn` at 0. Others are permuted themselves."""
    if known.drawn == 0:
        return _against_null(known.statistic, test.null)
    if shuffles.is_settled(known, alpha):
        return known
    of_x, of_y = test.ranks[0], test.ranks[1]
    foresee(test, x, y, z)
    residual_ranks(test.fits, x, z, of_x)
    residual_ranks(test.fits, y, z, of_y)
    covariance, scale = _covariances(of_x, of_y)
    statistic, ties = _correlation(covariance, scale), 0
    for row in range(len(of_x)):  # a tie raises the sum of the ranks
        ties += of_x[row] + of_y[row] - 2 * (row + 1)
    if not ties:
        return _against_null(statistic, test.null)
    so_far = shuffles.PValue(statistic, 1.0, max(known.drawn, 0), known.exceeded)
    return _against_shuffles(of_x, of_y, scale, key, alpha, so_far)


@lean_kernel
def _against_null(statistic: float, null: Floats) -> shuffles.PValue:
    exceeded = len(null) - np.searchsorted(null, statistic - shuffles.TIE)
    return shuffles.PValue(statistic, (1 + exceeded) / (1 + len(null)), 0, 0)


@kernel
def _against_shuffles(
    x: Ints, y: Ints, scale: float, key: Any, alpha: float, known: shuffles.PValue
) -> shuffles.PValue:
    centred = _centred_distances(x)
    while not shuffles.is_settled(known, alpha):
        batch = _shuffled_correlations(centred, y, scale, shuffles.batch_keys(key, known.drawn))
        known = shuffles.counted(known, batch, alpha)
    return known


@kernel
def _shuffled_correlations(
    centred: Floats, ranks: Ints, scale: float, keys: shuffles.Words
) -> Floats:
    order, shuffled = shuffles.permuted(ranks, keys), aligned(len(ranks), LANES, np.float64)
    sums = np.zeros(LANES)
    total = load(sums, 0)
    for row in range(len(ranks)):
        for lane in range(LANES):
            shuffled[row, lane] = order[row, lane]
        own = load(shuffled, row)
        for other in range(row):
            total += distance(load(shuffled, other), own) * centred[row, other]
    store(sums, 0, total)
    for lane in range(LANES):
        sums[lane] = _correlation(2 * sums[lane], scale)
    return sums


@kernel
def _centred_distances(ranks: Ints) -> Floats:
    rows = len(ranks)
    distances, means = np.empty((rows, rows)), np.zeros(rows)
    for row, other in np.ndindex(rows, rows):
        distances[row, other] = abs(ranks[other] - ranks[row])
        means[row] += distances[row, other] / rows
    overall = means.mean()
    for row, other in np.ndindex(rows, rows):
        distances[row, other] -= means[row] + means[other] - overall
    return distances


@lean_summing_kernel
def _covariances(x: Ints, y: Ints) -> tuple[float, float]:
    """Give the squared distance covariance, and the most that it could be, both times rows².

    Up to 500 rows the sums are exact, so that rounding cannot decide between equal statistics.
    """
    rows = len(x)
    xy = xx = yy = of_xy = of_xx = of_yy = all_x = all_y = 0.0
    for row in range(rows):
        own_x = own_y = 0.0
        for other in range(rows):
            a, b = abs(float(x[other]) - float(x[row])), abs(float(y[other]) - float(y[row]))
            xy, xx, yy, own_x, own_y = xy + a * b, xx + a * a, yy + b * b, own_x + a, own_y + b
        of_xy, of_xx, of_yy = of_xy + own_x * own_y, of_xx + own_x**2, of_yy + own_y**2
        all_x, all_y = all_x + own_x, all_y + own_y
    xy = (xy * rows - 2 * of_xy) * rows + all_x * all_y
    xx = (xx * rows - 2 * of_xx) * rows + all_x * all_x
    yy = (yy * rows - 2 * of_yy) * rows + all_y * all_y
    return xy / rows**2, math.sqrt(xx * yy) / rows**2


@lean_kernel
def _correlation(covariance: float, scale: float) -> float:
    return math.sqrt(max(covariance, 0.0) / scale) if scale > 0 else 0.0
