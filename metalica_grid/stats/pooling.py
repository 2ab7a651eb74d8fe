"""Pooling one effect over independent studies."""

import numpy as np
from scipy.special import chdtrc

from metalica_grid.core.arrays import Arrays, Floats
from metalica_grid.stats.estimates import with_test


def pooled(effect: Floats, se: Floats, df: Floats) -> Arrays:
    """Pool `[row, study]` arrays by DerSimonian and Laird's (1986) random effects.

    Each row needs two studies that are not NaN. The studies' errors are estimates themselves, so
    their degrees of freedom are combined as Satterthwaite (1946) does.
    """
    weight, others = se**-2.0, np.isfinite(se).sum(axis=1) - 1
    total = np.nansum(weight, axis=1)
    common = np.nansum(weight * effect, axis=1) / total
    cochran = np.nansum(weight * (effect - common[:, None]) ** 2, axis=1)
    excess = (cochran - others).clip(0)
    between = excess / (total - np.nansum(weight**2, axis=1) / total)
    weight = 1 / (se**2 + between[:, None])
    total = np.nansum(weight, axis=1)
    mean, error = np.nansum(weight * effect, axis=1) / total, total**-0.5
    freedom = total**2 / np.nansum(weight**2 / df, axis=1)
    return with_test(mean, error, freedom) | {
        "studies": others + 1,
        "tau": np.sqrt(between),
        "i2": excess / np.maximum(cochran, others),
        "heterogeneity_p": chdtrc(others, cochran),
    }
