"""Taking each link's own controls out of its two ends."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.methods.links.kernels.algebra import COLLINEAR, add, dot, remainder


@kernel
def residuals(
    table: Floats, instruments: Floats, within: Floats, weight: Floats, links: Ints
) -> tuple[Floats, Floats]:
    """Take each row of `links`: its controls' columns, padded with -1, its source's and target's.

    The tables end in a row for each subject, which counts by its `weight`, and `within` has their
    cross-products over the other rows. Returns `[end, link, row]` for the source's instrument, the
    source and the target. Also returns `[link, control]`, how much of the plain slope each control
    accounts for (Gelbach 2016).
    """
    visits = table.shape[1] - len(weight)
    ends, shares = np.zeros((3, len(links), table.shape[1])), np.zeros(links.shape)
    for link in range(len(links)):
        columns = links[link][links[link] >= 0]
        size = len(columns)
        levels, moments = np.empty((size, len(weight))), np.empty((size, size))
        for one in range(size):
            for subject in range(len(weight)):
                levels[one, subject] = table[columns[one], visits + subject] * weight[subject]
        for one in range(size):
            for other in range(size):
                between = dot(levels[one], levels[other])
                moments[one, other] = within[columns[one], columns[other]] + between
        controls, unit = np.arange(size) < size - 2, np.eye(size)
        mixtures = (
            remainder(moments.T.copy(), unit[-2], controls),
            remainder(moments, unit[-2], controls),
            remainder(moments, unit[-1], controls),
        )
        left = dot(moments[-2], mixtures[1]), dot(moments[-1], mixtures[2])
        if left[0] <= COLLINEAR * abs(moments[-2, -2]) or abs(left[1]) <= COLLINEAR * abs(
            moments[-1, -1]
        ):
            continue
        for end, mixture in enumerate(mixtures):
            source = table if end else instruments
            for one in range(size):
                add(ends[end, link, :visits], mixture[one], source[columns[one], :visits])
                add(ends[end, link, visits:], mixture[one], levels[one])
        for one in range(size - 2):
            shares[link, one] = -mixtures[2][one] * moments[-2, one] / moments[-2, -2]
    return ends, shares
