"""Error rates over many tests."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import false_discovery_control

from metalica_grid.core.arrays import Floats

LEVEL = 0.1  # the q at which a finding is reported


def q_values(p: Floats) -> Floats:
    return false_discovery_control(p) if len(p) else p


def local_risks(p: Floats) -> Floats:
    """Estimate the chance that each link is false, from how densely p-values lie around its own.

    This is Grenander's estimate, with the share of false links set to 1 to be safe.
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


def mean_risks(risks: Floats) -> Floats:
    """For each risk, the mean of those that are no larger: the false share of that list."""
    distinct, which, counts = np.unique(risks, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(distinct * counts) / np.cumsum(counts))[which])
