"""The forward search for one variable's parents."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel
from metalica_grid.links.fit.kernels.algebra import COLLINEAR, add, dot, scale
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS


class Search(NamedTuple):
    """What the targets of one layer share."""

    table: Floats  # a model matrix's
    bounds: Ints  # of its units' rows
    first_units: Ints
    sources: Ints  # the columns that are offered to any target
    within: Floats  # (column, source): products over the visits
    place: Ints  # of each column in `within`, or -1
    levels: Floats  # (source, subject)


@summing_kernel
def choose(
    search: Search,
    target: int,
    offered: Bools,
    weight: Floats,
    sizes: Floats,
    of_levels: Floats,
    bars: Floats,
    least: float,
    chosen: Ints,
) -> bool:
    """Add to the `chosen` the best predictor on which the units agree, while there is one.

    Their scores must pass its bar, and it must explain the share `least` of what is left. `sizes`
    are the sources' weighted squares, and `of_levels` their levels' products with the target's.
    Returns False if the search must wait for the last parent's products.
    """
    sources, variables, rows = search.sources, len(search.table) // 2, search.table.shape[1]
    most, known, last = 2 * MOST_PARENTS + 1, 0, variables + target
    # Products with the sources come from their moments, so that their rows are seldom read.
    basis, along = np.empty((most, rows)), np.empty((most, len(sources)))
    residual, fits, apart = np.empty(rows), of_levels.copy(), np.empty(rows)
    left, gain = sizes.copy(), np.empty(len(sources))
    _rows(search, target, weight, residual)
    add(fits, 1.0, search.within[search.place[target]])
    total = dot(residual, residual)
    for step in range(MOST_PARENTS):
        if search.place[last] < 0:
            return False
        for column in range(last, 2 * variables, variables):  # and its past, if it acts at once
            new, products = basis[known], along[known]
            _rows(search, column, weight, new)
            _moments(search, column, weight, products)
            whole = dot(new, new)
            for earlier in range(known):
                shared = dot(basis[earlier], new)
                add(new, -shared, basis[earlier])
                add(products, -shared, along[earlier])
            size = dot(new, new)
            if size > COLLINEAR * whole:
                scale(new, size**-0.5)
                scale(products, size**-0.5)
                explained, known = dot(residual, new), known + 1
                add(residual, -explained, new)
                for at, product in enumerate(products):
                    fits[at], left[at] = fits[at] - explained * product, left[at] - product**2
        if chosen[step] >= 0:
            last = int(chosen[step])
            continue
        # Below half of the bar in plain least squares, subjects will hardly agree.
        unexplained = dot(residual, residual)
        for at in range(len(sources)):
            floor = max(least, bars[at] / 2 / rows) * unexplained + COLLINEAR * total
            own = fits[at] ** 2 / left[at]
            promising = offered[at] & (left[at] > COLLINEAR * sizes[at]) & (own > floor)
            # Of two equal columns the first wins, whatever the rounding.
            gain[at] = np.rint(1e12 * own / total) if promising else 0.0
        candidates = np.flatnonzero(gain)
        for _ in candidates:
            best = candidates[0]
            for other in candidates:
                best = other if gain[other] > gain[best] else best
            gain[best] = 0
            _rows(search, sources[best], weight, apart)
            for earlier in range(known):
                add(apart, -along[earlier, best], basis[earlier])
            if _agreed(apart, residual, search.bounds, search.first_units, bars[best]):
                chosen[step] = last = int(sources[best])
                break
        if chosen[step] < 0:
            break
    return True


@kernel
def _rows(search: Search, column: int, weight: Floats, out: Floats) -> None:
    for row, value in enumerate(search.table[column]):
        out[row] = value
    for subject, worth in enumerate(weight):
        out[search.bounds[-1] + subject] *= worth


@kernel
def _moments(search: Search, column: int, weight: Floats, out: Floats) -> None:
    for at, product in enumerate(search.within[search.place[column]]):
        out[at] = product
    if column < len(search.table) // 2:  # a past has no level
        level = search.table[column, search.bounds[-1] :] * weight * weight
        for at in range(len(out)):
            out[at] += dot(search.levels[at], level)


@kernel
def _agreed(source: Floats, target: Floats, bounds: Ints, first_units: Ints, bar: float) -> bool:
    scores = np.zeros(len(bounds) - 1)
    for unit in range(len(scores)):
        for row in range(bounds[unit], bounds[unit + 1]):
            scores[unit] += source[row] * target[row]
    for subject, unit in enumerate(first_units):
        scores[unit] += source[bounds[-1] + subject] * target[bounds[-1] + subject]
    return bool(scores.sum() ** 2 > bar * dot(scores, scores))
