"""Whether a chain's direct effect shrinks once its intermediaries are given."""

import numpy as np
from scipy.special import stdtr

from metalica_grid.core.arrays import Arrays, Floats, Ints, renumbered
from metalica_grid.data.layers import EVENTS
from metalica_grid.data.series import Series
from metalica_grid.links.fit.kernels.fits import scores
from metalica_grid.links.fit.rows import Design, Factors, design_for

_CHAINS_AT_ONCE = 500


def mediation(series: Series, factors: Factors, nodes: Ints, lags: Ints, sign: Floats) -> Arrays:
    """Fit source to target with and without the intermediaries, within subjects.

    `lags` has a column for each link. A chain from an event, or one that spans more than one step,
    gets NaN.
    """
    found, variables = np.full((3, len(nodes)), np.nan), len(series.layer)
    before = np.cumsum(lags[:, ::-1], axis=1)[:, ::-1]  # steps from each node to the target
    shapes = np.hstack([np.unique(series.layer, return_inverse=True)[1][nodes], before])
    fitted = (before[:, 0] <= 1) & (series.layer[nodes[:, 0]] != EVENTS)
    for shape in np.unique(shapes[fitted], axis=0):
        layers, steps = np.split(shape, [nodes.shape[1]])
        crossed, end = np.array(series.layers)[layers[:-1]], series.layers[layers[-1]]
        if (plain := design_for(series, end, crossed[steps == 0], [*crossed[steps == 1]])) is None:
            continue
        design, chains = (
            plain.given(factors, series, end),
            np.flatnonzero((shapes == shape).all(axis=1)),
        )
        for own in np.split(chains, range(_CHAINS_AT_ONCE, len(chains), _CHAINS_AT_ONCE)):
            causes, target = steps * variables + nodes[own, :-1], nodes[own, -1]
            (alone, first), (given, second) = (
                _fit(design, np.column_stack([variables + target, via, causes[:, 0], target]))
                for via in (causes[:, :0], causes[:, 1:])
            )
            units = first.shape[1]
            with np.errstate(divide="ignore", invalid="ignore"):
                error = np.sqrt(((first - second) ** 2).sum(axis=1) * (units - 1) / units)
                found[:, own] = (
                    alone,
                    given,
                    stdtr(units - 1, sign[own] * (given - alone) / error),
                )
    return dict(zip(("direct_effect", "direct_given_via", "shrink_p"), found, strict=True))


def _fit(design: Design, columns: Ints) -> tuple[Floats, Floats]:
    """Return each slope, and by unit how much lower it would be without them."""
    used, columns = renumbered(columns)
    sums, weights = scores(*design.tile(used), columns, design.units).swapaxes(0, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = weights.sum(axis=1, keepdims=True)
        slope = sums.sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)
        return slope[:, 0], (sums - slope * weights) / (total - weights)
