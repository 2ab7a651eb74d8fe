"""Whether a source acts on a target given all else that could explain it."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Ints, renumbered
from metalica_grid.links.fit.kernels.controls import source_columns, target_columns
from metalica_grid.links.fit.kernels.fits import direct_fits
from metalica_grid.links.fit.matrix import ModelMatrix, named
from metalica_grid.links.fit.tiles import tiles

_BY_GROUP = ("slope", "error", "model_error", "n_effective", "units", "scale")


def direct(
    matrix: ModelMatrix, sources: Ints, targets: Ints, parents: Ints, group: Ints, groups: int
) -> tuple[Arrays, Arrays]:
    """Fit each link given the parents of both ends (Belloni, Chernozhukov and Hansen 2014).

    Each of the `groups` also gets a fit of its own, within subjects alone.
    """
    links, room = matrix.links(sources, targets), matrix.room()
    by_group, accounts = np.empty((groups, *links.fits.shape)), np.empty((3, len(sources)))
    of_subjects = group[matrix.visits[matrix.starts[matrix.first_units]]].astype(int)
    for rows in tiles(sources, targets):
        starts, ends = (renumbered(own[rows])[0] for own in (sources, targets))
        controls = target_columns(ends, np.full(len(ends), -1), parents)
        left = np.append(starts, source_columns(starts, parents))
        tile = matrix.tile(left, np.append(ends, controls[controls >= 0]))
        direct_fits(
            tile, links, rows, parents, of_subjects, room, by_group if groups else None, accounts
        )
    chosen = np.any([own[targets] == sources for own in parents.T], axis=0)
    culprits = accounts[1:].astype(np.int32) % matrix.variables
    fits = named(links.fits) | {"chosen": chosen, "explained": accounts[0]}
    fits |= {"raised_by": culprits[0], "lowered_by": culprits[1]}
    within_groups = named(by_group.transpose(1, 2, 0))
    return fits, {name: within_groups[name].copy() for name in _BY_GROUP if groups}
