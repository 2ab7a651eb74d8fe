"""Error rates over many tests."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.data.facts import Prior
from metalica_grid.data.grades import LEVEL

_LEAST_WEIGHT = 0.25  # so that knowledge can never hide a clear link


def q_values(p: Floats) -> Floats:
    """Adjust p-values as Benjamini and Hochberg (1995) do."""
    if np.isnan((ordered := np.sort(p))[-1:]).any():
        raise ValueError("a p-value is NaN, which would make every q so")
    rates = np.minimum.accumulate((ordered * (len(p) / np.arange(1, len(p) + 1)))[::-1])[::-1]
    # The steps are few, so finding each p among them is faster than keeping track of the order.
    ends = np.flatnonzero(np.diff(rates, append=np.inf))
    return np.asarray(rates[ends][np.searchsorted(ordered[ends], p)])


def null_share(p: Floats, weights: Floats) -> float:
    """Estimate the true nulls' share of the weight from the p-values above a half (Storey 2002)."""
    return min(2 * float(weights[p > 0.5].sum() + weights.max()) / len(p), 1.0)


def gates(q: Floats, families: Sequence[Ints]) -> Floats:
    """Give each family the least q that it may claim: that of its best, by Holm's (1979) test.

    Each has its own q, so a hopeless one costs the others next to nothing. Without this gate, every
    family would add its own chance of a finding in pure noise.
    """
    best = np.array([q[own].min() for own in families])
    order, floors = np.argsort(best, kind="stable"), np.empty(len(best))
    floors[order] = np.maximum.accumulate(best[order] * np.arange(len(best), 0, -1)).clip(max=1)
    return floors


def gated_q(
    p: Floats,
    kinds: Sequence[Sequence[Ints]],
    weights: Floats | float = 1.0,
    *,
    adaptive: bool = False,
) -> Floats:
    """Give q within each family, behind the gate that the families of its kind share.

    Where most of a family may be real, `adaptive` allows for that. `weights` share out the error
    budget (Genovese et al. 2006). NaN is no test.
    """
    q, weights = np.full(len(p), np.nan), np.broadcast_to(weights, p.shape)
    for kind in kinds:
        families = [own for family in kind if len(own := family[np.isfinite(p[family])])]
        for own in families:
            q[own] = q_values(np.minimum(p[own] / weights[own], 1))
        for own, least in zip(families, gates(q, families), strict=True):
            q[own] = (q[own] * (null_share(p[own], weights[own]) if adaptive else 1)).clip(least)
    return q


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


def prior_weights(
    p: Floats, prior: Ints, other: Ints, target: Ints, families: list[Ints]
) -> Floats:
    """Share out the error budget by how well each link's class fares among other targets' links.

    This is independent hypothesis weighting with cross-weighting (Ignatiadis and Huber 2021), by
    each class's share of real links. A link's class is the `prior` of its sign.
    Under the null the `other` sign was as likely, so the false links' weights should average 1.
    """
    weights, classes = np.ones(len(p)), len(Prior)
    for family in families:
        if not len(own := family[np.isfinite(p[family])]):
            continue
        at = np.unique(target[own], return_inverse=True)[1]
        cells = at * classes + np.array([prior[own], other[own]])
        chances = _among_other_targets(cells.ravel(), np.full(cells.size, 1 / 2))
        promising = _among_other_targets(cells[0], (p[own] <= LEVEL).astype(float))
        excess = (promising - LEVEL * chances).clip(0)
        # Each class starts with one real link, among as many as the family needs for one.
        usual = (chances.sum(axis=1) + 1) / (excess.sum(axis=1) + 1)
        real = ((excess + 1) / (chances + usual[:, None])).ravel()[cells]
        weights[own] = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * real[0] / real.mean()
    return weights


def _among_other_targets(cells: Ints, counted: Floats) -> Floats:
    """Add up by `[target, class]`, over all targets but that one."""
    size = (cells.max() // len(Prior) + 1) * len(Prior)
    sums = np.bincount(cells, counted, size).reshape(-1, len(Prior))
    return np.asarray(sums.sum(axis=0) - sums)
