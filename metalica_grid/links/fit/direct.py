"""Whether a source acts on a target given all else that could explain it."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Ints
from metalica_grid.links.fit.bands import fit_links, named
from metalica_grid.links.fit.kernels.fits import Groups
from metalica_grid.links.fit.matrix import ModelMatrix
from metalica_grid.stats.clustered import FIGURES

_BY_GROUP = ("slope", "error", "model_error", "n_effective", "units", "scale")


def direct(
    matrix: ModelMatrix, sources: Ints, targets: Ints, parents: Ints, group: Ints, groups: int
) -> tuple[Arrays, Arrays]:
    """Fit each link given the parents of both ends (Belloni, Chernozhukov and Hansen 2014).

    Each of the `groups` also gets a fit of its own, within subjects alone.
    """
    compared = _groups(matrix, group, groups, len(sources)) if groups else None
    fits = fit_links(matrix, sources, targets, parents, compared)
    fits["chosen"] = np.any([own[targets] == sources for own in parents.T], axis=0)
    for name in ("raised_by", "lowered_by"):
        fits[name] = fits[name].astype(np.int32) % matrix.variables
    if compared is None:
        return fits, {}
    within_groups = named(compared.fits.transpose(1, 2, 0))
    return fits, {name: within_groups[name].copy() for name in _BY_GROUP}


def _groups(matrix: ModelMatrix, group: Ints, groups: int, links: int) -> Groups:
    subject = matrix.units.subject
    own = group[matrix.visits[matrix.starts[matrix.first_units]]].astype(int)[subject]
    cluster, clusters = matrix.cluster[subject], np.arange(matrix.cluster.max() + 1)
    of_groups = [np.bincount(cluster, matrix.sizes * (own == one)) for one in range(groups)]
    sizes = np.array(of_groups, dtype=float)
    return Groups(own, cluster, sizes, clusters, np.empty((groups, len(FIGURES), links)))
