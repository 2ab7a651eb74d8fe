"""Whether two variables move together, or one predicts the other, directly or not."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Ints
from metalica_grid.links.fit.direct import direct
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS
from metalica_grid.links.fit.kernels.fits import plain_fits
from metalica_grid.links.fit.matrix import ModelMatrix, named
from metalica_grid.links.fit.tiles import tiles
from metalica_grid.stats.clustered import FIGURES


def together(matrix: ModelMatrix, sources: Ints, targets: Ints) -> Arrays:
    """Fit each link's target on its source alone, with a random level for each subject."""
    links, order = matrix.links(sources, targets), np.concatenate(tiles(sources, targets))
    plain_fits(matrix.interleaved[0], links, order, matrix.room().sums)
    return named(links.fits)


def predicts(matrix: ModelMatrix, sources: Ints, targets: Ints) -> Arrays:
    """Fit each target on its source's past beyond its own (Granger 1969), within subjects.

    It is the direct fit with no parents, so that subjects' levels cannot pass for an order in time.
    """
    none = np.full((matrix.variables, MOST_PARENTS), -1)
    fits, _ = direct(matrix, sources, targets, none, np.zeros(matrix.visits[-1] + 1, dtype=int), 0)
    return {name: fits[name] for name in FIGURES}
