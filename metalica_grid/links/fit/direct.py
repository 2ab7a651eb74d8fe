"""Whether a source acts on a target given all else that could explain it."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Ints, renumbered
from metalica_grid.links.fit.kernels.controls import link_columns
from metalica_grid.links.fit.kernels.fits import direct_fits
from metalica_grid.links.fit.matrix import ModelMatrix, named
from metalica_grid.links.fit.tiles import tiles
from metalica_grid.stats.clustered import FIGURES

_BY_GROUP = ("slope", "error", "model_error", "n_effective", "units", "scale")


def direct(
    matrix: ModelMatrix, sources: Ints, targets: Ints, parents: Ints, group: Ints, groups: int
) -> tuple[Arrays, Arrays]:
    """Fit each link given the parents of both ends (Belloni, Chernozhukov and Hansen 2014).

    Each of the `groups` also gets a fit of its own, within subjects alone.
    """
    variables, count = matrix.variables, len(sources)
    fits, by_group = np.empty((count, len(FIGURES))), np.empty((count, groups, len(FIGURES)))
    explained, culprits = np.empty(count), np.empty((2, count), dtype=np.int32)
    of_subjects = group[matrix.visits[matrix.starts[matrix.first_units]]]
    for rows in tiles(sources, targets):
        used, columns = renumbered(link_columns(sources[rows], targets[rows], parents))
        weights = matrix.unit_weights(used, np.searchsorted(used, targets[rows]))
        with_levels = int((used < variables).sum()) * (matrix.instruments is matrix.table)
        fits[rows], by_group[rows], accounts = direct_fits(
            *matrix.tile(used), columns, with_levels, weights, matrix.units, of_subjects, groups
        )
        explained[rows] = accounts[:, 0]
        culprits[:, rows] = used[accounts[:, 1:].T.astype(int)] % variables
    within_groups = {name: own for name, own in named(by_group).items() if name in _BY_GROUP}
    return (
        named(fits)
        | {"chosen": (parents[targets] == sources[:, None]).any(axis=1), "explained": explained}
        | {"raised_by": culprits[0], "lowered_by": culprits[1]}
    ), (within_groups if groups else {})
