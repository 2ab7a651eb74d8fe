"""Cutting many links into tiles, each of which needs few columns of a design."""

import numpy as np

from metalica_grid.core.arrays import Ints, renumbered

_SIDE = 256


def tiles(sources: Ints, targets: Ints) -> list[Ints]:
    """Give the rows of the links in each tile."""
    across, down = (renumbered(end)[1] // _SIDE for end in (sources, targets))
    tile = (across * (down.max() + 1) + down).astype(np.uint16)
    order = np.argsort(tile, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)
