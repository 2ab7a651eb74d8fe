"""Each variable's likely parents, and the sources that could stand in for them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.layers import EVENTS
from metalica_grid.core.series import Series
from metalica_grid.methods.links.design import Design, Factors, design_for, less_fit
from metalica_grid.methods.links.kernels.algebra import COLLINEAR

MOST_PARENTS = 8
# A parent that explains this share of the variance is no mere leak of a reference or a factor.
STRONG = 0.05
_FALSE_PARENTS = 0.5  # expected for each variable
_LEAST_RIVALRY = 0.3  # the correlation from which one source is taken for another's rival


class Fit(NamedTuple):
    """Every variable given its parents. Residuals are NaN where a layer was not sampled."""

    parents: Ints  # (variable, parent), as columns of a design, padded with -1
    within: Floats  # (visit, variable)
    between: Floats  # (subject, variable)


def offered_to(target: int, allowed: Bools) -> Ints:
    columns = np.flatnonzero(allowed[:, :, target])
    return columns[columns != allowed.shape[1] + target]


def controls_for(target: int, parents: Iterable[int], variables: int) -> list[int]:
    """The target's own past, and its parents, each with its own past if it acts at once."""
    pasts = (variables + parent % variables for parent in parents)
    return list(dict.fromkeys([variables + target, *parents, *pasts]))


def drivers_of(variable: int, parents: list[list[int]]) -> set[int]:
    """List a variable's parents, and those of its ancestors at the same visit."""
    found = [variable]
    for known in found:
        found += [one for one in parents[known] if one < len(parents) and one not in found]
    return {one % len(parents) for known in found for one in parents[known]}


def fit_parents(
    series: Series, allowed: Bools, factors: Factors | None = None, least: float = 0.0
) -> Fit:
    """Choose parents given the hidden factors, but leave those in the residuals."""
    variables = len(series.layer)
    parents, within = np.full((variables, MOST_PARENTS), -1), np.full(series.values.shape, np.nan)
    between = np.full((len(series.subjects), variables), np.nan)
    for layer in series.layers:
        if layer == EVENTS or (plain := design_for(series, layer)) is None:
            continue
        design = plain if factors is None else plain.given(factors, series, layer)
        for target in np.flatnonzero(series.layer == layer).tolist():
            chosen = _choose(design, target, offered_to(target, allowed), least)
            columns = [*controls_for(target, chosen, variables), target]
            parents[target, : len(chosen)] = chosen
            # Slopes can differ between subjects, and the misfit of one for both would be a factor.
            tables = (
                np.split(one.table[columns], [len(design.visits)], axis=1)
                for one in (design, plain)
            )
            places = (within, design.visits), (between, design.subjects)
            for cleaned, whole, (left, rows) in zip(*tables, places, strict=True):
                moments = cleaned[:-1] @ cleaned.T
                slopes = np.linalg.lstsq(moments[:, :-1], moments[:, -1], rcond=1e-12)[0]
                left[rows, target] = whole[-1] - slopes @ whole[:-1]
    return Fit(parents, within, between)


def _choose(design: Design, target: int, offered: Ints, least: float) -> list[int]:
    """Add the best predictor on which subjects agree, while there is one.

    It must also explain the share `least` of what is left.
    """
    units, weights = max(len(design.starts), 2), design.row_weights(target)
    level = min(_FALSE_PARENTS / max(len(offered), 1), 0.05)
    bar = units * betaincinv(0.5, (units - 1) / 2, 1 - level)  # a t test of their scores
    # Products with the sources come from their moments, so that their rows are seldom read.
    levels, worth = design.table[:, len(design.visits) :], weights[len(design.visits) :] ** 2
    among = levels[offered]

    def moments(column: int) -> Floats:
        return np.asarray(design.within[column, offered] + among @ (worth * levels[column]))

    residual, fits = design.table[target] * weights, moments(target)
    sizes = design.within[offered, offered] + among**2 @ worth
    left, total, chosen = sizes.copy(), residual @ residual, list[int]()
    basis, along = np.empty((0, len(weights))), np.empty((0, len(offered)))
    while len(chosen) < MOST_PARENTS:
        for column in controls_for(target, chosen[-1:], design.variables):
            whole = design.table[column] * weights
            new = whole - (known := basis @ whole) @ basis
            if (size := new @ new) > COLLINEAR * (whole @ whole):
                basis = np.vstack([basis, new / np.sqrt(size)])
                along = np.vstack([along, (moments(column) - known @ along) / np.sqrt(size)])
                explained = residual @ basis[-1]
                residual, fits = residual - explained * basis[-1], fits - explained * along[-1]
                left -= along[-1] ** 2
        gain = fits**2 / np.where(left > COLLINEAR * sizes, left, np.inf)
        # Below half of the bar in plain least squares, subjects will hardly agree.
        floor = max(least, bar / 2 / len(weights)) * (residual @ residual) + COLLINEAR * total
        # Of two equal columns the first wins, whatever the rounding.
        best = np.argsort(-(gain / (total or 1.0)).round(12), kind="stable")[: (gain > floor).sum()]
        apart = design.table[offered[best]] * weights - along[:, best].T @ basis
        scores = np.add(*design.by_unit(apart * residual))
        if not (agreed := scores.sum(axis=1) ** 2 > bar * (scores**2).sum(axis=1)).any():
            break
        chosen.append(int(offered[best[agreed.argmax()]]))
    return chosen


def rivals_of(
    design: Design, target: int, parent: int, parents: list[int], offered: Ints
) -> Iterator[tuple[int, float, float]]:
    """Give the sources that resemble a parent, given the others: their column, their correlation
    with it, and their log-likelihood in its place as a share of its own."""
    others, weights = [one for one in parents if one != parent], design.row_weights(target)
    known = design.table[controls_for(target, others, design.variables)] * weights
    whole = design.table[[*offered, parent, target]] * weights
    apart = less_fit(whole, known)
    norms = np.linalg.norm(apart, axis=1)
    units = apart / np.where(norms**2 > COLLINEAR * (whole**2).sum(axis=1), norms, np.inf)[:, None]
    alike, fits = (
        np.abs(units @ units[-2]),
        -np.log1p(-((units @ units[-1]) ** 2).clip(0, 1 - 1e-12)),
    )
    for at in (
        np.flatnonzero((alike[:-2] > _LEAST_RIVALRY) & (offered != parent)) if fits[-2] else ()
    ):
        yield int(offered[at]), alike[at], fits[at] / fits[-2]
