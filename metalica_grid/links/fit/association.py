"""Whether two variables move together, or one predicts the other, directly or not."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Ints
from metalica_grid.links.fit.bands import fit_links
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS
from metalica_grid.links.fit.matrix import ModelMatrix
from metalica_grid.stats.clustered import FIGURES


def together(matrix: ModelMatrix, sources: Ints, targets: Ints) -> Arrays:
    """Fit each link's target on its source alone, with a random level for each subject."""
    return fit_links(matrix, sources, targets, None)


def predicts(matrix: ModelMatrix, sources: Ints, targets: Ints) -> Arrays:
    """Fit each target on its source's past beyond its own (Granger 1969), within subjects.

    It is the direct fit with no parents, so that subjects' levels cannot pass for an order in time.
    """
    fits = fit_links(matrix, sources, targets, np.full((matrix.variables, MOST_PARENTS), -1))
    return {name: fits[name] for name in FIGURES}
