"""Error rates over many tests."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri
from scipy.stats import false_discovery_control

from metalica_grid.core.arrays import Floats

LEVEL = 0.1  # the q at which a finding is reported
# With 7 subjects no p-value is below 1 in 64, and a sixth of all links would have to reach that.
FEWEST_SUBJECTS = 8
_FEWEST_FOR_A_BULK = 100


def genomic_control(p: Floats) -> Floats:
    """Widen the null to the spread of most links, which a faint common bias may have raised.

    This is genomic control (Devlin and Roeder 1999).
    """
    if len(p) < _FEWEST_FOR_A_BULK:
        return p
    deviates = -ndtri(p / 2)
    return np.asarray(2 * ndtr(-deviates / max(1.0, np.median(deviates) / ndtri(0.75))))


def q_values(p: Floats) -> Floats:
    """Adjust p-values as Benjamini and Hochberg (1995) do."""
    return false_discovery_control(p) if len(p) else p


def local_fdr(p: Floats) -> Floats:
    """Estimate the chance that each link is false, from how densely p-values lie around its own.

    This is the local false discovery rate (Efron et al. 2001) from Grenander's density (Strimmer
    2008), with the share of false links set to 1 to be safe.
    """
    if not len(p):
        return p
    distinct, counts = np.unique(p, return_counts=True)
    expected = len(p) * np.diff(distinct, prepend=0.0)
    fit = isotonic_regression(expected / counts, weights=counts)
    # Joining the steps' middles keeps the order of the p-values within each step.
    middles = np.add.reduceat(distinct * counts, fit.blocks[:-1]) / fit.weights
    heights = fit.x[fit.blocks[:-1]]
    return np.asarray(np.interp(p, middles, heights).clip(0, 1))


def tail_fdr(local: Floats) -> Floats:
    """For each local rate, the mean of those that are no larger: the false share of that list."""
    distinct, which, counts = np.unique(local, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(distinct * counts) / np.cumsum(counts))[which])
