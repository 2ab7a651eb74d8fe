"""What the mask, the order of time and degenerate columns say about the two-slice graph."""

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.networks.learners.tsgfci.correlation import COLLINEAR


def permitted_arcs(allowed: Bools, correlation: Floats) -> Bools:
    """Say which column may be a parent of which. The same-time rules hold in both slices."""
    variables = allowed.shape[-1]
    permitted = np.zeros(correlation.shape, dtype=bool)
    permitted[:variables, :variables] = permitted[variables:, variables:] = allowed[0]
    permitted[variables:, :variables] = allowed[1]
    copies = correlation**2 >= 1 - COLLINEAR
    permitted &= ~copies

    # A clock, or a trait that never changes, is one column seen twice. Keep the present one,
    # unless the mask has a use only for the past one.
    repeated = copies.diagonal(variables)
    in_use = (permitted | permitted.T)[:variables].any(axis=1)
    dropped = np.concatenate([repeated & ~in_use, repeated & in_use])
    dropped |= correlation.diagonal() == 0
    permitted[dropped] = False
    permitted[:, dropped] = False
    return permitted


def own_lags(permitted: Bools) -> Bools:
    """Return the permitted arcs from each variable's past to its present."""
    return permitted & np.eye(len(permitted), k=-(len(permitted) // 2), dtype=bool)
