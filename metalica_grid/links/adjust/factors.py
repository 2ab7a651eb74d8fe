"""Hidden factors, such as a stool's water or a batch, that move features of several layers.

They are principal components of what the parents leave unexplained, as in surrogate variable
analysis (Leek and Storey 2007). Parents and factors are estimated in turn.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.series import Series
from metalica_grid.links.fit.matrix import Factors
from metalica_grid.links.fit.parents import STRONG, fit_parents

_ROUNDS, _STEPS, _SHIFTS, _MOST_FACTORS = 3, 10, 8, 10
_LEAST_UNIQUE = 0.02
_FEWEST_VARIABLES = 5  # that a factor moves in effect; fewer are like sources, and no factor
_LEAST_COMPANION = 1 / 6  # of the strongest shared component
_ONE_LINK = 0.5  # the correlation that a single overlooked link could make
_PAST_THE_EDGE = 1.1  # of the eigenvalues that noise gives (Marchenko and Pastur 1967)
_LEAST_CORRELATION = 0.012  # that a factor makes between layers, averaged over all pairs


def hidden_factors(series: Series, allowed: Bools, guess: Factors | None = None) -> Arrays:
    """Return the factors' scores and loadings, within and between subjects, and the parents."""
    # An outcome takes no part, so that naming one changes no other link's factors.
    used = np.flatnonzero(series.variables.learned)
    layer = np.unique(series.layer[used], return_inverse=True)[1]
    fit = fit_parents(series, allowed, guess, 0.0 if guess else STRONG)
    for turn in range(_ROUNDS if guess else 1, _ROUNDS + 1):
        # False parents hide a factor's part in their layer until it has once been taken out.
        shared = turn == _ROUNDS
        within = _components(fit.within[:, used], layer, len(series.subjects), shared=shared)
        between = _components(fit.between[:, used], layer, 1, shared=True)
        factors = Factors(within[0], between[0])
        fit = fit_parents(series, allowed, factors)
        if not factors.within.size + factors.between.size:
            break
    loadings = np.zeros((within[1].shape[1] + between[1].shape[1], len(series.layer)))
    loadings[:, used] = np.vstack([within[1].T, between[1].T])
    return {**factors._asdict(), "loadings": loadings, "parents": fit.parents}


def _components(left: Floats, layer: Ints, levels: int, *, shared: bool) -> tuple[Floats, Floats]:
    """Find the components that stand out of noise, if one is `shared` by layers or need not be."""
    known, values = np.isfinite(left), np.nan_to_num(left)
    counts, norms = known.sum(axis=0).clip(1), np.linalg.norm(values, axis=0)
    units = values / np.where(norms > 1e-9 * norms.max(), norms, np.inf)
    sizes, directions = _largest_components(units)
    freedom = max(counts.min() - levels, np.median(counts) / 4, 1)
    kept = sizes > _PAST_THE_EDGE * (1 + np.sqrt(len(layer) / freedom)) ** 2
    kept &= (directions**4).sum(axis=0) < 1 / _FEWEST_VARIABLES
    if shared and kept.any():
        across = kept & _is_shared(units, layer, directions)
        # One cause, such as a flare, can take several components, and only the first looks shared.
        kept &= across | (across.any() & (sizes > _LEAST_COMPANION * sizes[across].max(initial=0)))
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
    unique = (1 - (loadings**2).sum(axis=1)).clip(_LEAST_UNIQUE)
    for _ in range(_STEPS if loadings.size else 0):
        weights = loadings / unique[:, None]
        spread = np.linalg.inv(np.eye(loadings.shape[1]) + weights.T @ loadings)
        moments = units.T @ (units @ weights) @ spread
        loadings = moments @ np.linalg.inv(spread + spread @ weights.T @ moments)
        unique = (1 - (loadings * moments).sum(axis=1)).clip(_LEAST_UNIQUE)
    return loadings, 1 / unique


def _is_shared(units: Floats, layer: Ints, directions: Floats) -> Bools:
    """Set what each correlates across layers against layers that are out of step (Horn 1965)."""
    parts = [units[:, layer == one] for one in range(layer.max() + 1)]
    scores = np.array([own @ directions[layer == at] for at, own in enumerate(parts)])
    made = (scores * (scores.sum(axis=0) - scores)).sum(axis=(0, 1))
    shared = made > max(_LEAST_CORRELATION * len(layer), _ONE_LINK)
    # As many columns as rows can stand for a layer, and have the same products between visits.
    parts = [np.transpose(np.linalg.qr(own.T, mode="r")) for own in parts] if shared.any() else []
    for turn in np.linspace(0.3, 1, _SHIFTS) * len(units) / (layer.max() + 1) if parts else ():
        apart = [np.roll(own, int(at * turn), axis=0) for at, own in enumerate(parts)]
        shared &= made > _largest_across(apart)
    return np.asarray(shared)


def _largest_across(parts: list[Floats]) -> float:
    """Give the largest eigenvalue of the products between the columns of different parts."""
    ends = np.cumsum([own.shape[1] for own in parts])

    def times(weights: Floats) -> Floats:
        scores = [own @ one for own, one in zip(parts, np.split(weights, ends[:-1]), strict=True)]
        total = sum(scores)
        return np.concatenate([(total - one) @ own for own, one in zip(parts, scores, strict=True)])

    across = LinearOperator((ends[-1], ends[-1]), times, dtype=float)
    return float(eigsh(across, 1, which="LA", v0=np.ones(ends[-1]), tol=1e-4)[0][0])
