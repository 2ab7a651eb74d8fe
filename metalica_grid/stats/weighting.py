"""How much of the error budget each link gets, learned from how well its kind of link fares.

This is independent hypothesis weighting with cross-weighting (Ignatiadis and Huber 2021). A link's
weight is its class's odds of being real (Hu et al. 2010), learned from other targets' links alone.
The false links' weights average 1, so q holds however wrong the knowledge is.
"""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.data.facts import Prior

_FOLDS = 5
_PROMISING = 0.05  # the p-value up to which a link counts as a sign that its class holds real ones
_PRIOR_LINKS = 20  # at the family's own rate, which each class starts from
_LEAST_WEIGHT = 0.25  # so that knowledge can never hide a clear link


def prior_weights(
    p: Floats, prior: Ints, other: Ints, target: Ints, families: list[Ints]
) -> Floats:
    """Weigh links by the `prior` of their sign. Under the null the `other` sign was as likely."""
    weights = np.ones(len(p))
    for family in families:
        own = family[np.isfinite(p[family])]
        fold = np.unique(target[own], return_inverse=True)[1] % _FOLDS
        for one in np.unique(fold):
            held, rest = own[fold == one], own[fold != one]
            if len(rest):
                real = _shares_real(p[rest], prior[rest], other[rest])
                odds, usual = real / (1 - real), np.mean(real[[prior[held], other[held]]])
                scaled = odds[prior[held]] / (usual / (1 - usual))
                weights[held] = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * scaled
    return weights


def _shares_real(p: Floats, prior: Ints, other: Ints) -> Floats:
    """Estimate the share of real links in each class."""
    classes = len(Prior)
    chances = (np.bincount(prior, minlength=classes) + np.bincount(other, minlength=classes)) / 2
    excess = (np.bincount(prior, p <= _PROMISING, classes) - _PROMISING * chances).clip(0)
    usual = (excess.sum() + 1) / chances.sum()
    return np.asarray((excess + _PRIOR_LINKS * usual) / (chances + _PRIOR_LINKS)).clip(max=0.9)
