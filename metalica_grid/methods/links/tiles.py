"""Cutting many links into tiles, each of which needs few columns of a design."""

import numpy as np

from metalica_grid.core.arrays import Ints

_SIDE = 256


def tiles(sources: Ints, targets: Ints) -> list[Ints]:
    """Give the rows of the links in each tile."""
    across, down = (renumbered(end)[1] // _SIDE for end in (sources, targets))
    tile = (across * (down.max() + 1) + down).astype(np.uint16)
    order = np.argsort(tile, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)


def renumbered(columns: Ints) -> tuple[Ints, Ints]:
    """List the distinct columns, and give each entry's place among them. -1 stays as it is."""
    seen = np.zeros(columns.max() + 2, dtype=bool)
    seen[columns] = True
    place = np.cumsum(seen) - 1
    place[-1] = -1
    return np.flatnonzero(seen[:-1]), place[columns]
