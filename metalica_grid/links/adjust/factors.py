"""Hidden factors, such as a stool's water or a batch, that move features of several layers.

They are principal components of what the parents leave unexplained, as in surrogate variable
analysis (Leek and Storey 2007).
"""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import ndtri

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.layers import FEWEST_FEATURES
from metalica_grid.data.series import Series
from metalica_grid.links.fit.matrix import Factors
from metalica_grid.links.fit.parents import Fit

ROUNDS = 4  # of each estimate that is made in turns
_MOST_FACTORS = 10
_PAST_THE_EDGE = 1.1  # of the eigenvalues that noise gives (Marchenko and Pastur 1967)
_LEAST_CORRELATION = 0.015  # that a factor makes between layers, averaged over all pairs


def hidden_factors(series: Series, fit: Fit, *, shared: bool) -> tuple[Factors, Floats]:
    """Give the factors' scores, and `[factor, variable]` loadings, those within subjects first.

    At first they need not be `shared` by layers, since sources may stand in for them as parents.
    """
    # An outcome takes no part, so that naming one changes no other link's factors.
    used = np.flatnonzero(series.variables.learned)
    layer = np.unique(series.layer[used], return_inverse=True)[1]
    visits, subjects = (np.isfinite(own[:, used]).sum(axis=0) for own in fit[1:])
    spent = np.array([series.spent.get(one, (0, 0)) for one in series.layer[used]]).T
    freedom = (np.array([visits - subjects, subjects - 1]) * (1 - spent)).clip(1)
    within = _components(fit.within[:, used], layer, freedom[0], shared=shared)
    between = _components(fit.between[:, used], layer, freedom[1], shared=True)
    loadings = np.zeros((within[1].shape[1] + between[1].shape[1], len(series.layer)))
    loadings[:, used] = np.vstack([within[1].T, between[1].T])
    return Factors(within[0], between[0]), loadings


def _components(
    left: Floats, layer: Ints, freedom: Floats, *, shared: bool
) -> tuple[Floats, Floats]:
    """Find the components that stand out of noise, if one is `shared` by layers or need not be."""
    known, values = np.isfinite(left), np.nan_to_num(left)
    counts, norms = known.sum(axis=0).clip(1), np.linalg.norm(values, axis=0)
    units = values / np.where(norms > 1e-9 * norms.max(), norms, np.inf)
    sizes, directions = _largest_components(units)
    kept = sizes > _PAST_THE_EDGE * (1 + np.sqrt((1 / freedom).sum())) ** 2
    if shared:  # one cause, such as a flare, can take several components, of which one looks shared
        wide = _moves_many(directions * np.sqrt(np.outer(freedom, sizes.clip(0))), layer)
        kept &= _is_any_shared(units, layer, directions[:, kept & wide])
    loadings, precision = _refined(units, directions[:, kept] * np.sqrt(sizes[kept] - 1))
    scores = np.zeros((layer.max() + 2, len(left), kept.sum()))
    of_layers = known[:, np.unique(layer, return_index=True)[1]]
    patterns, pattern_of = np.unique(of_layers, axis=0, return_inverse=True)
    for omitted, own in enumerate(scores if kept.any() else ()):
        for at, sampled in enumerate(patterns):
            seen = sampled[layer] & (layer != omitted)
            rows, weights = pattern_of == at, loadings * (seen * precision)[:, None]
            spread = np.linalg.inv(np.eye(kept.sum()) + weights.T @ loadings)
            own[rows] = units[rows] @ (weights * np.sqrt(counts)[:, None]) @ spread
    return scores, loadings


def _largest_components(units: Floats) -> tuple[Floats, Floats]:
    """Give their variances and directions, from the products of whichever side is shorter."""
    wide = units.shape[1] > len(units)
    products = units @ units.T if wide else units.T @ units
    largest = max(len(products) - _MOST_FACTORS, 0), len(products) - 1
    sizes, directions = eigh(products, subset_by_index=largest)
    if wide:
        directions = units.T @ directions / np.sqrt(sizes.clip(1e-12))
    return sizes[::-1], directions[:, ::-1]


def _refined(units: Floats, loadings: Floats) -> tuple[Floats, Floats]:
    """Fit a factor analysis from the components (Rubin and Thayer 1982), with its precisions.

    Components underrate the variables that a factor moves most, which would then stand in for it.
    """
    unique = 1 - (loadings**2).sum(axis=1)
    for _ in range(ROUNDS if loadings.size else 0):
        weights = loadings / unique[:, None]
        spread = np.linalg.inv(np.eye(loadings.shape[1]) + weights.T @ loadings)
        moments = units.T @ (units @ weights) @ spread
        loadings = moments @ np.linalg.inv(spread + spread @ weights.T @ moments)
        unique = (1 - (loadings * moments).sum(axis=1)).clip(1e-9)
    return loadings, 1 / unique


def _moves_many(deviates: Floats, layer: Ints) -> Bools:
    """Mark the components that move several features in each of two layers.

    What moves only a few cannot be told from their links.
    """
    moved = np.abs(deviates) > -ndtri(LEVEL / 2 / len(layer))
    counts = np.array([moved[layer == one].sum(axis=0) for one in range(layer.max() + 1)])
    return np.asarray((counts >= FEWEST_FEATURES).sum(axis=0) > 1)


def _is_any_shared(units: Floats, layer: Ints, directions: Floats) -> bool:
    """Set what they correlate across layers against layers that are out of step.

    This is parallel analysis by permutation (Buja and Eyuboglu 1992), at the usual error rate.
    """
    parts = [units[:, layer == one] for one in range(layer.max() + 1)]
    scores = np.array([own @ directions[layer == at] for at, own in enumerate(parts)])
    made = (scores * (scores.sum(axis=0) - scores)).sum(axis=(0, 1)).max(initial=0)
    if made <= _LEAST_CORRELATION * len(layer):
        return False
    # As many columns as rows can stand for a layer, and have the same products between visits.
    parts = [np.transpose(np.linalg.qr(own.T, mode="r")) for own in parts]
    turns = np.arange(LEVEL, 1, LEVEL) * len(units) / layer.max()
    apart = ([np.roll(own, int(at * k), axis=0) for at, own in enumerate(parts)] for k in turns)
    return all(made > _largest_across(one) for one in apart)


def _largest_across(parts: list[Floats]) -> float:
    """Give the largest eigenvalue of the products between the columns of different parts."""
    ends = np.cumsum([own.shape[1] for own in parts])

    def times(weights: Floats) -> Floats:
        scores = [own @ one for own, one in zip(parts, np.split(weights, ends[:-1]), strict=True)]
        total = sum(scores)
        return np.concatenate([(total - one) @ own for own, one in zip(parts, scores, strict=True)])

    across = LinearOperator((ends[-1], ends[-1]), times, dtype=float)
    return float(eigsh(across, 1, which="LA", v0=np.ones(ends[-1]), tol=1e-4)[0][0])
