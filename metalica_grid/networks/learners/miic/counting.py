"""Information and its complexity penalty, for columns of whole-number labels.

Information is extensive: in nats, times the number of rows.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel

_EXACT_UP_TO = 1000


class Costs(NamedTuple):
    """Functions of a cell's number of rows, tabulated with each row's weight allowed for."""

    h: Floats  # n ln n
    log_c: Floats  # [levels, n]: the log of the multinomial's normaliser
    weight: float
    bic: bool


class Partition(NamedTuple):
    """A partition of the rows. Some labels may be unused."""

    labels: Ints
    size: int  # above every label
    levels: float  # the product of its columns' levels


def costs_for(rows: int, levels: int, weight: float, *, bic: bool) -> Costs:
    weighted = np.arange(rows + 1) * weight
    whole = np.floor(weighted + 0.5)
    ratio = _binomial_normaliser(whole)
    log_c = np.zeros((max(levels, 2) + 1, rows + 1))
    for r in range(2, len(log_c)):
        log_c[r] = log_c[r - 1] + np.log(ratio)
        ratio = 1 + whole / ((r - 1) * ratio)  # C(n, r + 1) / C(n, r), which cannot overflow
    return Costs(xlogy(weighted, weighted), log_c, float(weight), bic)


def _binomial_normaliser(n: Floats) -> Floats:
    large = np.pi * np.maximum(n, 1)
    correction = np.exp(np.sqrt(8 / (9 * large)) + (3 * np.pi - 16) / (36 * large))
    approximate = np.sqrt(large / 2) * correction
    exact = _exact_normalisers()[np.minimum(n, _EXACT_UP_TO).astype(int)]
    return np.where(n > _EXACT_UP_TO, approximate, exact)


@cache
def _exact_normalisers() -> Floats:
    n = np.arange(_EXACT_UP_TO + 1)
    terms = np.exp(xlogy(n, n) - n - gammaln(n + 1))  # n^n / (n! e^n)
    return np.convolve(terms, terms)[: len(n)] / terms


@kernel
def one_cell(rows: int) -> Partition:
    return Partition(np.zeros(rows, dtype=np.int32), 1, 1.0)


@kernel
def crossed(first: Partition, second: Partition) -> Partition:
    """Partition by both."""
    if first.size == 1:
        return second
    rows, size = len(first.labels), first.size * second.size
    labels = np.empty(rows, dtype=np.int32)
    for row in range(rows):
        labels[row] = first.labels[row] * second.size + second.labels[row]
    if 2 * size > rows:  # mostly empty, so number the occupied cells only
        number = np.zeros(size, dtype=np.int32)
        size = 0
        for row in range(rows):
            cell = np.uint32(labels[row])
            if number[cell] == 0:
                size += 1
                number[cell] = size
            labels[row] = number[cell] - 1
    return Partition(labels, size, first.levels * second.levels)


@kernel
def counts_of(cells: Partition) -> Ints:
    counts = np.zeros(cells.size, dtype=np.int32)
    for label in cells.labels:
        counts[np.uint32(label)] += 1  # unsigned indices spare numba a check
    return counts


@kernel
def total(table: Floats, counts: Ints) -> float:
    result = 0.0
    for count in counts:
        result += table[np.uint32(count)]
    return result


@kernel
def fit(target: Partition, given: Partition, costs: Costs) -> tuple[float, float]:
    """Return the log likelihood of a column within another's cells, and its penalty."""
    counts = counts_of(given)
    likelihood = total(costs.h, counts_of(crossed(given, target))) - total(costs.h, counts)
    return likelihood, _penalty(target, given, counts, costs)


@kernel
def _penalty(target: Partition, given: Partition, counts: Ints, costs: Costs) -> float:
    if costs.bic:
        return 0.5 * (target.size - 1) * given.levels * np.log(len(given.labels) * costs.weight)
    return total(costs.log_c[target.size], counts)


@kernel
def discrete_information(x: Partition, y: Partition, given: Partition, costs: Costs) -> float:
    """Return I(X;Y|U) less its complexity. It may be negative."""
    with_x, with_y = crossed(given, x), crossed(given, y)
    n_u, n_xu, n_yu = counts_of(given), counts_of(with_x), counts_of(with_y)
    information = total(costs.h, counts_of(crossed(with_x, y))) + total(costs.h, n_u)
    information -= total(costs.h, n_xu) + total(costs.h, n_yu)
    of_x = _penalty(x, with_y, n_yu, costs) - _penalty(x, given, n_u, costs)
    of_y = _penalty(y, with_x, n_xu, costs) - _penalty(y, given, n_u, costs)
    return information - (of_x + of_y) / 2
