"""Cutting many links into tiles, each of which needs few columns of a matrix."""

import numpy as np

from metalica_grid.core.arrays import Ints, renumbered

_SIDE = 256
_BAND = 16  # sources, which stay in the processor's cache while the targets pass


def tiles(sources: Ints, targets: Ints) -> list[Ints]:
    """Give the rows of the links in each tile, in a good order to fit them."""
    across, down = (renumbered(end)[1] for end in (sources, targets))
    # NumPy sorts 16 bits by radix, which takes no time.
    order = np.lexsort([key.astype(np.uint16) for key in (down, across // _BAND, down // _SIDE)])
    changes = np.diff(across[order] // _SIDE) | np.diff(down[order] // _SIDE)
    return np.split(order, np.flatnonzero(changes) + 1)
