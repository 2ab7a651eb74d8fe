"""Whether a chain's direct effect shrinks once its intermediaries are given."""

import numpy as np
from scipy.special import stdtr

from metalica_grid.core.arrays import Arrays, Floats, Ints, few_at_a_time
from metalica_grid.links.adjust.adjusted import Adjusted
from metalica_grid.links.fit.kernels.algebra import COLLINEAR
from metalica_grid.links.fit.matrix import ModelMatrix, model_matrix
from metalica_grid.stats.clustered import jackknife_error, shift


def shrinking(adjusted: Adjusted, nodes: Ints, lags: Ints, sign: Floats) -> Arrays:
    """Fit source to target with and without the intermediaries, within subjects.

    `lags` has a column for each link. A chain from an event, or one that spans more than one step,
    gets NaN.
    """
    series, factors = adjusted[:2]
    found, variables = np.full((3, len(nodes)), np.nan), len(series.layer)
    before = np.cumsum(lags[:, ::-1], axis=1)[:, ::-1]  # steps from each node to the target
    names, codes = np.unique(series.ends.layer, return_inverse=True)
    shapes = np.hstack([codes[nodes], before])
    fitted = (before[:, 0] <= 1) & series.ends.learned[nodes[:, 0]]
    for shape in np.unique(shapes[fitted], axis=0):
        layers, steps = np.split(shape, [nodes.shape[1]])
        crossed, end = names[layers[:-1]], names[layers[-1]]
        plain = model_matrix(series, end, crossed[steps == 0], [*crossed[steps == 1]])
        if plain is None:
            continue
        matrix = plain.given(factors, series, end)
        chains = np.flatnonzero((shapes == shape).all(axis=1))
        for own in few_at_a_time(chains, 16):
            causes, target = steps * variables + nodes[own, :-1], nodes[own, -1]
            (alone, first), (given, second) = (
                _fit(matrix, np.column_stack([variables + target, via, causes[:, 0], target]))
                for via in (causes[:, :0], causes[:, 1:])
            )
            units = first.shape[1]
            with np.errstate(divide="ignore", invalid="ignore"):
                error = jackknife_error(((first - second) ** 2).sum(axis=1), units)
                p = stdtr(units - 1, sign[own] * (given - alone) / error)
                found[:, own] = alone, given, p
    return dict(zip(("direct_effect", "direct_given_via", "shrink_p"), found, strict=True))


def _fit(matrix: ModelMatrix, columns: Ints) -> tuple[Floats, Floats]:
    """Fit the last of each row of columns on the one before, given the others.

    Return each slope, and by unit how much lower it would be without them.
    """
    table = matrix.table[columns, : len(matrix.visits)]
    probes = matrix.instruments[columns, : len(matrix.visits)] if matrix.is_lagged else table
    moments = probes @ table.mT
    whole = np.abs(moments.diagonal(axis1=1, axis2=2))
    norms = np.sqrt(np.where(whole, whole, np.inf))[:, :-2]
    scale = norms[:, :, None] * norms[:, None]
    inverse = np.linalg.pinv(moments[:, :-2, :-2] / scale, rtol=COLLINEAR) / scale
    onto = inverse @ moments[:, :-2, -2:]
    left = (moments[:, -2:, -2:] - moments[:, -2:, :-2] @ onto).diagonal(axis1=1, axis2=2)
    kept = (left[:, 0] > COLLINEAR * whole[:, -2]) & (np.abs(left[:, 1]) > COLLINEAR * whole[:, -1])
    instrument = probes[:, -2:-1] - moments[:, -2:-1, :-2] @ inverse @ probes[:, :-2]
    products = (table[:, -2:] - onto.mT @ table[:, :-2]) * instrument * kept[:, None, None]
    head = matrix.units.head
    pooled = np.add.reduceat(products, matrix.starts, axis=2) @ (head[:, None] == np.unique(head))
    weights, sums = pooled.transpose(1, 0, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = weights.sum(axis=1, keepdims=True)
        slope = sums.sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)
        return slope[:, 0], shift(sums, weights, slope, total)
