"""Steadying the errors of many estimates by each other."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

from metalica_grid.core.arrays import Arrays, Floats, Ints
from metalica_grid.data.stretches import FEWEST_SUBJECTS
from metalica_grid.stats.estimates import p_value

# Imperfect controls leave a bias that no number of subjects removes. A direct
# slope's error allows for this much of it, as a partial correlation.
IMPRECISION = 0.02


def moderated(error: Floats, model_error: Floats, units: int) -> tuple[Floats, float]:
    """Steady links' errors by each other. Also give the freedom gained.

    What is shrunk is the design effect, the ratio of the two variances, and it is at least 1.
    """
    ratio, freedom = (error / model_error) ** 2, units - 1
    usual, prior = usual_variance(ratio, freedom)
    return model_error * np.sqrt(shrunk(ratio, freedom, usual, prior).clip(1)), prior


def usual_variance(variance: Floats, freedom: float, most: float = np.inf) -> tuple[float, float]:
    """Give the variance that these scatter around, and the freedom that it is worth, up to `most`.

    This is limma's prior (Smyth 2004).
    """
    logs = np.log(variance.clip(1e-12)) - digamma(freedom / 2) + np.log(freedom / 2)
    spread = logs.var() - polygamma(1, freedom / 2)
    prior = min(most, len(variance) - 1)
    if prior and spread > polygamma(1, prior / 2):
        prior = 2 * brentq(lambda half: polygamma(1, half) - spread, 1e-6, prior / 2)
    return np.exp(logs.mean() + digamma(prior / 2) - np.log(prior / 2)) if prior else 1.0, prior


def shrunk(variance: Floats, freedom: Floats | float, usual: float, prior: float) -> Floats:
    return np.asarray((prior * usual + freedom * variance) / (prior + freedom))


def tested_slopes(fits: Arrays, families: list[Ints], imprecision: float) -> Arrays:
    """Test the slopes against 0. Each rule is a family, with its own share of real links."""
    se, df, p = (np.full(len(fits["slope"]), np.nan) for _ in range(3))
    valid = (fits["units"] >= FEWEST_SUBJECTS) & (fits["model_error"] > 0)
    valid &= np.isfinite(fits["error"])
    families = [own[valid[own]] for own in families if valid[own].any()]
    for own in families:
        units = fits["units"][own].max()
        error, gained = moderated(fits["error"][own], fits["model_error"][own], units)
        se[own] = np.hypot(error, imprecision * fits["scale"][own])
        freedom = (fits["n_effective"][own] - 1).clip(0) + gained
        df[own] = np.where(freedom > 0, freedom, np.nan)
        p[own] = p_value(fits["slope"][own], se[own], df[own])
    return {"se": se, "df": df, "p": p}
