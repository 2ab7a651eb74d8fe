"""Each variable's likely parents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.series import Series
from metalica_grid.links.fit.kernels.choice import Search, SearchRoom, choose
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS, target_columns
from metalica_grid.links.fit.matrix import Factors, ModelMatrix, model_matrix

_FALSE_PARENTS = 0.5  # expected for each variable
_TARGETS_AT_ONCE = 64


class Fit(NamedTuple):
    """Every variable given its parents. Residuals are NaN where a layer was not sampled."""

    parents: Ints  # (variable, parent), as columns of a matrix, padded with -1
    within: Floats  # (visit, variable)
    between: Floats  # (subject, variable)


def offered_to(targets: Ints, allowed: Bools) -> tuple[Ints, Bools]:
    """List the columns that may be a parent of any of the targets, and mark `[target, column]`."""
    offered = allowed.reshape(-1, allowed.shape[1]).take(targets, axis=1)
    offered[allowed.shape[1] + targets, np.arange(len(targets))] = False  # an own past is given
    columns = np.flatnonzero(offered.any(axis=1))
    return columns, offered[columns].T.copy()


def drivers_of(variable: int, parents: Ints) -> list[int]:
    """List a variable's parents, and those of its ancestors at the same visit."""
    found = [variable]
    for known in found:
        found += [one for one in parents[known] if 0 <= one < len(parents) and one not in found]
    return [one % len(parents) for known in found for one in parents[known] if one >= 0]


def fit_parents(
    series: Series, factors: Factors, allowed: Bools, persistent: Bools, least: float = 0.0
) -> Fit:
    """Choose parents given the hidden factors, but leave those in the residuals."""
    variables = len(series.layer)
    parents = np.full((variables, MOST_PARENTS), -1)
    within = np.full((variables, len(series.subject)), np.nan)
    between = np.full((variables, len(series.subjects)), np.nan)
    for layer in series.layers:
        if (plain := model_matrix(series, layer)) is None:
            continue
        matrix = plain.given(factors, series, layer)
        targets, visits = np.flatnonzero(series.layer == layer), len(matrix.visits)
        parents[targets] = _chosen(matrix, targets, allowed, persistent, least)
        for own, columns in controls_of(targets, parents):
            # Slopes can differ between subjects, and the misfit of one for both would be a factor.
            for part, left, rows in (
                (slice(visits), within, matrix.visits),
                (slice(visits, None), between, matrix.subjects),
            ):
                slopes = least_squares(matrix.table[:, part], columns, own)
                fitted = slopes[:, None] @ plain.table[columns, part]
                left[np.ix_(own, rows)] = plain.table[own, part] - fitted[:, 0]
    return Fit(parents, within.T, between.T)


def controls_of(targets: Ints, parents: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Give some targets at a time that have equally many controls, and `[target, control]`."""
    columns = target_columns(targets, np.full(len(targets), -1), parents)
    counts = (columns >= 0).sum(axis=1)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for own in np.split(alike, range(_TARGETS_AT_ONCE, len(alike), _TARGETS_AT_ONCE)):
            yield targets[own], columns[own, :count]


def least_squares(table: Floats, controls: Ints, targets: Ints) -> Floats:
    """Give each target's slopes on its own `controls`."""
    given = table[controls]
    inverse = np.linalg.pinv(given @ given.mT, rtol=1e-12, hermitian=True)
    return np.asarray(inverse @ (given @ table[targets, :, None]))[..., 0]


def _chosen(
    matrix: ModelMatrix, targets: Ints, allowed: Bools, persistent: Bools, least: float
) -> Ints:
    sources, offered = offered_to(targets, allowed)
    chosen, units = np.full((len(targets), MOST_PARENTS), -1), max(len(matrix.starts), 2)
    changes, levels = np.hsplit(matrix.table[sources], [len(matrix.visits)])
    levels, weights = levels.copy(), matrix.weights(targets)
    sizes = np.vecdot(changes, changes) + weights**2 @ levels.T**2
    of_levels = matrix.table[targets, len(matrix.visits) :] * weights**2 @ levels.T
    # Features that may be noise have a budget apart, so that they change no other's parents.
    lasting = persistent[sources % matrix.variables]
    tests = np.column_stack([offered.sum(axis=1), (offered & lasting).sum(axis=1)])
    tests[persistent[targets], 0] *= len(targets)
    alphas = np.minimum(_FALSE_PARENTS / tests.clip(1), LEVEL)
    bars = units * betaincinv(0.5, (units - 1) / 2, 1 - alphas)  # a t test of the units' scores
    # Few sources become parents, so only those get their products with the others, in rounds.
    needed, waiting, filled = targets, np.flatnonzero(offered.any(axis=1)).tolist(), 0
    place = np.full(len(matrix.table), -1)
    within = np.empty((min(2 * (len(targets) + len(sources)), len(place)), len(sources)))
    room = SearchRoom.of(matrix.table.shape[1], len(sources))
    search = Search(
        matrix.table, matrix.bounds, matrix.first_units, sources, within, place, levels, room
    )

    def is_settled(at: int) -> bool:
        own = targets[at], offered[at], weights[at], sizes[at], of_levels[at]
        return choose(search, *own, bars[at, 1 * lasting], least, chosen[at])

    while waiting:
        needed = np.union1d(needed, matrix.variables + needed % matrix.variables)
        needed = needed[place[needed] < 0]
        place[needed], filled = filled + np.arange(len(needed)), filled + len(needed)
        within[place[needed]] = matrix.table[needed, : len(matrix.visits)] @ changes.T
        waiting = [at for at in waiting if not is_settled(at)]
        needed = chosen[waiting][chosen[waiting] >= 0]
    return chosen
