"""Separating sets, and the pruning of the search's triangles."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.networks.learners.tsgfci.correlation import partial_correlation

Separator = Callable[[int, int], Ints | None]


class Sample(NamedTuple):
    """A replicate's rows: each row of `table` as often as `repeats` says."""

    table: Floats
    repeats: Ints


def separator(
    adjacent: Bools,
    correlation: Floats,
    rows: int,
    critical: float,
    most_subsets: int,
    positive_in: Sample | None = None,
) -> Separator:
    """Make a function that finds a smallest set of one end's neighbours that separates two nodes.

    It returns None if there is none. The test is Fisher's z, or PositiveCorr if a sample is given.
    """
    whole = correlation[None], np.array([rows])

    @cache
    def find(x: int, y: int) -> Ints | None:
        if positive_in is None:
            given, found = _first_separating(*whole, adjacent, x, y, critical, most_subsets)
            return given if found else None
        involved = adjacent[x] | adjacent[y]
        involved[[x, y]] = True
        columns = np.flatnonzero(involved)
        local = np.ix_(columns, columns)
        positive = (_where_positive(positive_in, end, columns) for end in (x, y))
        matrices, sizes = zip((correlation[local], rows), *positive, strict=True)
        x, y = np.searchsorted(columns, [x, y])
        given, found = _first_separating(
            np.array(matrices), np.array(sizes), adjacent[local], x, y, critical, most_subsets
        )
        return columns[given] if found else None

    return lambda x, y: find(min(x, y), max(x, y))


def prune(adjacent: Bools, separate: Separator) -> Bools:
    """Remove every edge of a triangle whose ends can be separated, and its twin."""
    variables = len(adjacent) // 2
    first, second = np.nonzero(np.triu(adjacent))
    in_triangle = (adjacent[first] & adjacent[second]).any(axis=1)
    kept = adjacent.copy()
    for x, y in zip(first[in_triangle].tolist(), second[in_triangle].tolist(), strict=True):
        if kept[x, y] and separate(x, y) is not None:
            kept[x, y] = kept[y, x] = False
            if (x < variables) == (y < variables):
                kept[x - variables, y - variables] = kept[y - variables, x - variables] = False
    return kept


def _where_positive(sample: Sample, column: int, columns: Ints) -> tuple[Floats, int]:
    """Correlate `columns` over the rows in which one column is positive, and count those rows."""
    chosen = (sample.table[:, column] > 0) & (sample.repeats > 0)
    if not chosen.any():
        return np.zeros((len(columns), len(columns))), 0
    values, repeats = sample.table[np.ix_(chosen, columns)], sample.repeats[chosen]
    values -= values[0]  # makes a constant column exactly zero
    values -= repeats @ values / repeats.sum()
    values *= np.sqrt(repeats)[:, None]
    norm = np.linalg.norm(values, axis=0)
    values /= np.where(norm > 0, norm, 1.0)
    return values.T @ values, int(repeats.sum())


@kernel
def _first_separating(
    correlations: Floats,
    rows: Ints,
    adjacent: Bools,
    x: int,
    y: int,
    critical: float,
    most_subsets: int,
) -> tuple[Ints, bool]:
    """Try subsets of x's other neighbours and of y's, by increasing size.

    One correlation matrix means Fisher's z. PositiveCorr adds those of the rows with x > 0 and
    with y > 0. An end stops before the size that would take it past `most_subsets`.
    """
    pools = np.empty((2, len(adjacent)), dtype=np.int64)
    pooled = np.zeros(2, dtype=np.int64)
    for side, end in enumerate((x, y)):
        for node in range(len(adjacent)):
            if adjacent[end, node] and node != x and node != y:
                pools[side, pooled[side]] = node
                pooled[side] += 1
    largest = max(pooled[0], pooled[1])
    places = np.empty(largest, dtype=np.int64)
    chosen = np.empty(largest, dtype=np.int64)
    factors = np.empty((len(rows), largest, largest + 2))
    correlation, factor = correlations[0], factors[0]
    of_this_size, so_far = np.ones(2), np.zeros(2)

    for size in range(min(largest + 1, rows[0] - 3)):
        given = chosen[:size]
        limit = np.tanh(critical / np.sqrt(rows[0] - 3 - size))
        for side in range(2):
            so_far[side] += of_this_size[side]
            of_this_size[side] *= (pooled[side] - size) / (size + 1)
            if size > pooled[side] or so_far[side] > most_subsets:
                continue
            places[:size] = -1
            moved = 0
            while moved >= 0:
                for place in range(moved, size):
                    places[place] = places[place if place == moved else place - 1] + 1
                    given[place] = pools[side, places[place]]
                r = partial_correlation(correlation, x, y, given, factor, moved)
                if len(rows) == 1:
                    # NaN fails this: a singular test is no evidence of independence.
                    if abs(r) < limit:
                        return given, True
                elif not _zeros_matter(
                    r, correlations, rows, x, y, given, factors, moved, critical
                ):
                    return given, True
                moved = size - 1
                while moved >= 0 and places[moved] == pooled[side] - size + moved:
                    moved -= 1
    return chosen[:0], False


@lean_kernel
def _zeros_matter(
    r: float,
    correlations: Floats,
    rows: Ints,
    x: int,
    y: int,
    given: Ints,
    factors: Floats,
    unchanged: int,
    critical: float,
) -> bool:
    """PositiveCorr: say whether r changes when only an end's positive rows are used."""
    matter = False
    # No early return: the next call reuses the factors of both parts.
    for part in range(1, len(rows)):
        if rows[part] > 3:
            there = partial_correlation(correlations[part], x, y, given, factors[part], unchanged)
            error = np.sqrt(1 / (rows[0] - 3) + 1 / (rows[part] - 3))
            matter |= abs(np.arctanh(r) - np.arctanh(there)) > critical * error
    return matter
