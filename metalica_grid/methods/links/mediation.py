"""Whether a chain's direct effect shrinks once its intermediaries are given."""

import numpy as np
from scipy.special import stdtr

from metalica_grid.core.arrays import Arrays, Floats, Ints
from metalica_grid.core.constraints import Rule
from metalica_grid.core.series import Series
from metalica_grid.methods.links import design
from metalica_grid.methods.links.inference import leave_one_out
from metalica_grid.methods.links.kernels.scores import subject_scores


def mediation(series: Series, nodes: Ints, lags: Ints, sign: Floats, fewest: int) -> Arrays:
    """Fit source to target with and without the intermediaries, on the same visits.

    `lags` has a column for each link. A chain gets NaN if it spans more than one step, or shows in
    under the `fewest` subjects.
    """
    found, variables = np.full((3, len(nodes)), np.nan), len(series.layer)
    before = np.cumsum(lags[:, ::-1], axis=1)[:, ::-1]  # steps from each node to the target
    shapes = np.hstack([np.unique(series.layer, return_inverse=True)[1][nodes], before])
    for shape in np.unique(shapes[before[:, 0] <= 1], axis=0):
        own = (shapes == shape).all(axis=1)
        layers, steps = np.split(shape, [nodes.shape[1]])
        *sources, end = (series.layers[code] for code in layers)
        rules = [Rule(source, end, lag) for source, lag in zip(sources, steps, strict=True)]
        rows = np.all([design.rows_for(series, rule) for rule in rules], axis=0)
        tables = (design.lagged if steps[0] else design.same_time)(series, rows)
        causes, target = steps * variables + nodes[own, :-1], nodes[own, -1]
        fits = [
            _fit(tables, np.column_stack([variables + target, via, causes[:, 0], target]))
            for via in (causes[:, :0], causes[:, 1:])
        ]
        (alone, first), (given, second) = fits
        if (subjects := first.shape[1]) >= fewest:
            error = np.sqrt(((first - second) ** 2).sum(axis=1) * (subjects - 1) / subjects)
            with np.errstate(divide="ignore", invalid="ignore"):
                p = stdtr(subjects - 1, sign[own] * (given - alone) / error)
            found[:, own] = alone, given, p
    return dict(zip(("direct_effect", "direct_given_via", "shrink_p"), found, strict=True))


def _fit(tables: design.Design, columns: Ints) -> tuple[Floats, Floats]:
    return leave_one_out(*subject_scores(*tables, columns.astype(np.int32))[:2])
