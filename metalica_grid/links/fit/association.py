"""Whether two variables move together, or one predicts the other, directly or not."""

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Floats, Ints, renumbered
from metalica_grid.data.course import time_basis
from metalica_grid.data.series import Past, Series
from metalica_grid.links.fit.kernels.algebra import COLLINEAR
from metalica_grid.links.fit.kernels.fits import plain_fits
from metalica_grid.links.fit.matrix import ModelMatrix, centred, named, orthonormal
from metalica_grid.links.fit.tiles import tiles
from metalica_grid.stats.clustered import FIGURES

_KNOTS = 8


def together(matrix: ModelMatrix, sources: Ints, targets: Ints) -> Arrays:
    """Fit each link's target on its source alone, with a random level for each subject."""
    fits = np.empty((len(sources), len(FIGURES)))
    for rows in tiles(sources, targets):
        used, ends = renumbered(np.column_stack([sources[rows], targets[rows]]))
        table = matrix.interleaved(matrix.table[used])
        weights = matrix.unit_weights(used, ends[:, 1])
        fits[rows] = plain_fits(table, ends, weights, matrix.units)
    return named(fits)


def predicts(
    series: Series, matrix: ModelMatrix, past: tuple[Past, Past], sources: Ints, targets: Ints
) -> Arrays:
    """Fit each target on its source's past, beyond its own (Granger 1969), over all subjects.

    No level is removed, so the shortest series will do. What was absent has a course of its own.
    """
    visits, fits = matrix.visits, np.empty((len(sources), len(FIGURES)))

    def earlier(variables: Ints, samples: Past) -> Floats:
        values = series.values[np.ix_(samples.visit[visits], variables)]
        return np.asarray((values - values.mean(axis=0)).T * samples.weight[visits])

    def split(table: Floats) -> Floats:
        _, levels = centred(table, matrix.starts[matrix.first_units])
        within, _ = centred(table, matrix.starts)
        return matrix.interleaved(np.hstack([within, levels * np.sqrt(matrix.subject_sizes)]))

    course = time_basis(series.time[visits], min(_KNOTS, len(visits) // _KNOTS)).T
    used, column = renumbered(sources)
    whole = np.vstack([earlier(used, past[0]), np.zeros(len(visits))])  # the last is the target's
    parts, sizes = split(whole), np.vecdot(whole, whole)
    left, even = split(whole), np.ones((len(whole), len(matrix.starts)))
    for target, rows in pd.Series(targets).groupby(targets).indices.items():
        now, present = series.values[visits, target], series.detected[past[1].visit[visits], target]
        own = np.vstack([course, earlier(np.array([target]), past[1])])
        basis = orthonormal(np.vstack([own * kind for kind in (present, ~present) if kind.any()]))
        whole[-1] = now - now.mean()
        sizes[-1], parts[-1] = whole[-1] @ whole[-1], split(whole[-1:])[0]
        along = whole @ basis.T
        np.subtract(parts, np.matmul(along, split(basis), out=left), out=left)
        left[sizes - np.vecdot(along, along) <= COLLINEAR * sizes] = 0
        ends = np.column_stack([column[rows], np.full(len(rows), len(used))])
        fits[rows] = plain_fits(left, ends, even, matrix.units)
    return named(fits)
