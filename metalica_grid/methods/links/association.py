"""Whether two variables move together, or one predicts the other, directly or not."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Floats, Ints
from metalica_grid.core.course import time_basis
from metalica_grid.core.series import Past, Series
from metalica_grid.core.trends import less_level, subject_means
from metalica_grid.methods.links.design import Design, less_fit
from metalica_grid.methods.links.inference import slopes
from metalica_grid.methods.links.kernels.algebra import COLLINEAR

_KNOTS = 8


def together(design: Design, sources: Ints, target: int) -> Arrays:
    """Fit the target on each source alone, with a random level for each subject."""
    weights = design.row_weights(target)
    table = design.table[sources] * weights
    return slopes(design, table, table, design.table[[target]] * weights)


def predicts(
    series: Series, design: Design, past: tuple[Past, Past], sources: Ints, target: int
) -> Arrays:
    """Fit the target on each source's past, beyond its own (Granger 1969), over all subjects.

    No level is removed, so the shortest series will do. What was absent has a course of its own.
    """
    visits, subject = design.visits, series.subject[design.visits]

    def earlier(variables: Ints, samples: Past) -> Floats:
        values = series.values[np.ix_(samples.visit[visits], variables)]
        return np.asarray((values - values.mean(axis=0)).T * samples.weight[visits])

    present = series.detected[past[1].visit[visits], target]
    course = time_basis(series.time[visits], min(_KNOTS, len(visits) // _KNOTS)).T
    own = np.vstack([course, earlier(np.array([target]), past[1])])
    now = series.values[visits, target]
    whole = np.vstack([earlier(sources, past[0]), now - now.mean()])
    left = less_fit(whole, np.vstack([np.where(present, own, 0), np.where(present, 0, own)]))
    left[(left**2).sum(axis=1) <= COLLINEAR * (whole**2).sum(axis=1)] = 0
    levels = subject_means(left.T, subject)[design.subjects].T * np.sqrt(design.subject_sizes)
    table = np.hstack([less_level(left.T, design.unit).T, levels])
    return slopes(design, table[:-1], table[:-1], table[-1:])
