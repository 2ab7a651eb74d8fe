"""The forward search for one variable's parents."""

from typing import NamedTuple, Self

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import lean_kernel, lean_summing_kernel
from metalica_grid.links.fit.kernels.algebra import COLLINEAR, add, dot, scale
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS


class SearchRoom(NamedTuple):
    """What one target's search works in."""

    basis: Floats  # (direction, row): orthonormal, and spanning what is given
    along: Floats  # (direction, source): their products
    residual: Floats  # (row,)
    apart: Floats  # (row,): a candidate, less the basis
    fits: Floats  # (source,): products with the residual
    left: Floats  # (source,): squares, less the basis
    gain: Floats
    candidates: Ints

    @classmethod
    def of(cls, rows: int, sources: int) -> Self:
        most = 2 * MOST_PARENTS + 1
        return cls(
            basis=np.empty((most, rows)),
            along=np.empty((most, sources)),
            residual=np.empty(rows),
            apart=np.empty(rows),
            fits=np.empty(sources),
            left=np.empty(sources),
            gain=np.empty(sources),
            candidates=np.empty(sources, dtype=int),
        )


class Search(NamedTuple):
    """What the targets of one layer share."""

    table: Floats  # a model matrix's
    bounds: Ints  # of its units' rows
    first_units: Ints
    sources: Ints  # the columns that are offered to any target
    within: Floats  # (column, source): products over the visits
    place: Ints  # of each column in `within`, or -1
    levels: Floats  # (source, subject)
    room: SearchRoom


@lean_summing_kernel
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
    known, last = 0, variables + target
    # Products with the sources come from their moments, so that their rows are seldom read.
    basis, along, residual, apart, fits, left, gain, candidates = search.room
    for at in range(len(sources)):
        fits[at], left[at] = of_levels[at], sizes[at]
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
        unexplained, count = dot(residual, residual), 0
        for at in range(len(sources)):
            floor = max(least, bars[at] / 2 / rows) * unexplained + COLLINEAR * total
            own = fits[at] ** 2 / left[at]
            promising = offered[at] & (left[at] > COLLINEAR * sizes[at]) & (own > floor)
            # Of two equal columns the first wins, whatever the rounding.
            gain[at] = np.rint(1e12 * own / total) if promising else 0.0
            candidates[count] = at
            count += gain[at] > 0
        for _ in range(count):
            best = candidates[0]
            for other in candidates[:count]:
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


@lean_kernel
def _rows(search: Search, column: int, weight: Floats, out: Floats) -> None:
    for row, value in enumerate(search.table[column]):
        out[row] = value
    for subject, worth in enumerate(weight):
        out[search.bounds[-1] + subject] *= worth


@lean_kernel
def _moments(search: Search, column: int, weight: Floats, out: Floats) -> None:
    for at, product in enumerate(search.within[search.place[column]]):
        out[at] = product
    if column < len(search.table) // 2:  # a past has no level
        level = search.room.apart[: len(weight)]
        for subject, worth in enumerate(weight):
            level[subject] = search.table[column, search.bounds[-1] + subject] * worth * worth
        for at in range(len(out)):
            out[at] += dot(search.levels[at], level)


@lean_kernel
def _agreed(source: Floats, target: Floats, bounds: Ints, first_units: Ints, bar: float) -> bool:
    total = squares = 0.0
    subject = 0
    for unit in range(len(bounds) - 1):
        score = dot(
            source[bounds[unit] : bounds[unit + 1]], target[bounds[unit] : bounds[unit + 1]]
        )
        if subject < len(first_units) and first_units[subject] == unit:
            score += source[bounds[-1] + subject] * target[bounds[-1] + subject]
            subject += 1
        total, squares = total + score, squares + score * score
    return total * total > bar * squares
