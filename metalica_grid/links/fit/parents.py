"""Each variable's likely parents."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints, few_at_a_time
from metalica_grid.data.series import Series
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS, target_columns
from metalica_grid.links.fit.matrix import Factors, model_matrix
from metalica_grid.links.fit.search import Offer, chosen_parents


class Fit(NamedTuple):
    """Every variable given its parents. Residuals are NaN where a layer was not sampled."""

    parents: Ints  # (variable, parent), as columns of a matrix, padded with -1
    within: Floats  # (visit, variable)
    between: Floats  # (subject, variable)


def drivers_of(variable: int, parents: Ints) -> list[int]:
    """List a variable's parents, and those of its ancestors at the same visit."""
    found = [variable]
    for known in found:
        found += [one for one in parents[known] if 0 <= one < len(parents) and one not in found]
    return [one % len(parents) for known in found for one in parents[known] if one >= 0]


def fit_parents(
    series: Series, factors: Factors, offers: Mapping[str, Offer], least: float = 0.0
) -> Fit:
    """Choose parents given the hidden factors, but leave those in the residuals."""
    variables = len(series.layer)
    parents = np.full((variables, MOST_PARENTS), -1)
    within = np.full((variables, len(series.subject)), np.nan)
    between = np.full((variables, len(series.subjects)), np.nan)
    for layer, offer in offers.items():
        if (plain := model_matrix(series, layer)) is None:
            continue
        matrix = plain.given(factors, series, layer)
        targets, visits = offer.targets, len(matrix.visits)
        parents[targets] = chosen_parents(matrix, offer, least)
        for own, columns in controls_of(targets, parents):
            # Slopes can differ between subjects, and the misfit of one for both would be a factor.
            for part, left, rows in (
                (slice(visits), within, matrix.visits),
                (slice(visits, None), between, matrix.subjects),
            ):
                slopes = least_squares(matrix.table[:, part], columns, own)
                fitted = slopes[:, None] @ plain.table[columns, part]
                for target, rest in zip(own, plain.table[own, part] - fitted[:, 0], strict=True):
                    left[target][rows] = rest
    return Fit(parents, within.T, between.T)


def controls_of(targets: Ints, parents: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Give some targets at a time that have equally many controls, and `[target, control]`."""
    columns = target_columns(targets, np.full(len(targets), -1), parents)
    counts = (columns >= 0).sum(axis=1)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for own in few_at_a_time(alike):
            yield targets[own], columns[own, :count]


def least_squares(table: Floats, controls: Ints, targets: Ints) -> Floats:
    """Give each target's slopes on its own `controls`."""
    given = table[controls]
    inverse = np.linalg.pinv(given @ given.mT, rtol=1e-12, hermitian=True)
    return np.asarray(inverse @ (given @ table[targets, :, None]))[..., 0]
