"""Least squares for many targets at once, with errors that allow for any dependence in a cluster.

They are Bell and McCaffrey's (2002) bias-reduced errors, "CR2", with their degrees of freedom.
Pustejovsky and Tipton (2018) show that these hold beside fixed effects.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, patterns

_ROUNDING = 1e-7


class Regression(NamedTuple):
    terms: Floats  # (row, term), which may repeat each other
    stratum: Ints  # each has a level of its own
    cluster: Ints
    weight: Floats

    def of_rows(self, rows: Bools) -> "Regression":
        return Regression._make(one[rows] for one in self)

    def centred(self, table: Floats) -> Floats:
        """Remove the strata's levels, and weigh the rows."""
        _, stratum = np.unique(self.stratum, return_inverse=True)
        adding = _adding(stratum, self.weight)
        left = table - (adding @ table / adding.sum(axis=1)[:, None])[stratum]
        left[:, np.abs(left).max(axis=0) <= 1e-12 * np.abs(table).max(axis=0)] = 0
        left *= np.sqrt(self.weight)[:, None]
        return np.asarray(left)

    def shared_levels(self) -> Floats:
        """Give a basis of the strata that span clusters. Only those add to a cluster's leverage."""
        strata, clusters = np.unique(
            np.unique([self.stratum, self.cluster], axis=1)[0], return_counts=True
        )
        levels = (self.stratum[:, None] == strata[clusters > 1]) * np.sqrt(self.weight)[:, None]
        return np.asarray(levels / np.linalg.norm(levels, axis=0))

    def solved(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Give a basis of the terms, and each contrast in it: NaN, if the data cannot tell it."""
        terms = self.centred(self.terms)
        size = np.where(terms.any(axis=0), np.linalg.norm(terms, axis=0), 1)
        basis, singular, turn = np.linalg.svd(terms / size, full_matrices=False)
        kept, wanted = singular > _ROUNDING, contrasts / size
        turned = wanted @ turn[kept].T
        lost = np.linalg.norm(wanted - turned @ turn[kept], axis=1)
        turned[lost >= 1e-6 * np.linalg.norm(wanted, axis=1)] = np.nan
        return basis[:, kept], turned / singular[kept]

    def can_tell(self, contrasts: Floats) -> bool:
        turned = self.solved(contrasts)[1]
        return bool(turned.size and np.isfinite(turned).all())


def least_squares(regression: Regression, contrasts: Floats, values: Floats) -> Arrays:
    """Estimate `[contrast, target]` arrays. Each target uses the rows at which it is known.

    An effect that the rows cannot tell is NaN. So is the error of one that rests on one cluster.
    """
    found = np.full((3, len(contrasts), values.shape[1]), np.nan)
    for rows, targets in patterns(np.isfinite(values)):
        own = values if rows.all() and len(targets) == values.shape[1] else values[rows][:, targets]
        found[:, :, targets] = _fitted(regression.of_rows(rows), contrasts, own)
    return dict(zip(("effect", "se", "df"), found, strict=True))


def _fitted(regression: Regression, contrasts: Floats, values: Floats) -> Floats:
    basis, turned = regression.solved(contrasts)
    if not basis.size:
        return np.full((3, len(contrasts), values.shape[1]), np.nan)
    residuals = regression.centred(values)
    effect = turned @ (fitted := basis.T @ residuals)
    residuals -= basis @ fitted
    whole = np.hstack([basis, regression.shared_levels()])
    weights = _stretched(whole, regression.cluster, basis @ turned.T)
    variance, freedom = np.empty(effect.shape), np.empty((len(effect), 1))
    for at, own in enumerate(weights.T):
        adding = _adding(regression.cluster, own)
        variance[at] = ((adding @ residuals) ** 2).sum(axis=0)
        freedom[at] = _freedom((adding @ own)[None], (adding @ whole)[None])
    return np.array([effect, np.sqrt(variance), np.where(variance >= 0, freedom, np.nan)])


def _adding(group: Ints, weight: Floats) -> csr_array:
    """Give the matrix that sums each group's weighted rows."""
    return csr_array((weight, (np.unique(group, return_inverse=True)[1], np.arange(len(group)))))


def _stretched(basis: Floats, cluster: Ints, weights: Floats) -> Floats:
    """A fit follows a cluster's own noise by its leverage. Make some rows' weights up for that.

    A column that rests on what one cluster alone decides becomes NaN.
    """
    order = np.argsort(cluster, kind="stable")
    _, starts, sizes = np.unique(cluster[order], return_index=True, return_counts=True)
    stretched, alone = np.empty(weights.shape), np.zeros(weights.shape[1])
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        left, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
        share, spare = left.swapaxes(1, 2) @ weights[rows], 1 - singular**2
        stretch = 1 / np.sqrt(np.where(spare > _ROUNDING, spare, np.inf))
        stretched[rows] = weights[rows] + left @ ((stretch - 1)[..., None] * share)
        alone += (share[spare <= _ROUNDING] ** 2).sum(axis=0)
    return np.where(alone > _ROUNDING * (weights**2).sum(axis=0), np.nan, stretched)


def added_slopes(regression: Regression, sources: Floats, target: Floats) -> Arrays:
    """Estimate the target's slope on each source, when that one alone is added to the regression.

    Each also gets its `partial` correlation. A source's own leverage is taken cluster by cluster,
    which is exact for clusters of one row.
    """
    found = np.full((4, sources.shape[1]), np.nan)
    for rows, own in patterns(np.isfinite(sources) & np.isfinite(target)[:, None]):
        part = regression.of_rows(rows)
        basis = part.solved(np.empty((0, part.terms.shape[1])))[0]
        centred = part.centred(np.column_stack([sources[rows][:, own], target[rows]]))
        left = centred - basis @ (basis.T @ centred)
        size = np.linalg.norm(left, axis=0)
        size[size <= _ROUNDING * np.linalg.norm(centred, axis=0)] = np.nan
        x, y = np.split(left / size, [-1], axis=1)
        partial, adding = (x * y).sum(axis=0), _adding(part.cluster, np.ones(len(x)))
        whole = np.hstack([basis, part.shared_levels()])
        weights = _stretched(whole, part.cluster, x)
        spare = adding.T @ (1 - adding @ weights**2)
        weights /= np.sqrt(np.where(spare > _ROUNDING, spare, np.nan))
        se = np.linalg.norm(adding @ (weights * (y - x * partial)), axis=0)
        pairs = zip(weights.T, x.T, strict=True)
        overlaps = np.array([adding @ (k[:, None] * np.c_[whole, j]) for k, j in pairs])
        freedom = _freedom((adding @ weights**2).T, overlaps)
        found[:, own] = *(np.array([partial, se]) * size[-1] / size[:-1]), freedom, partial
    return dict(zip(("effect", "se", "df", "partial"), found, strict=True))


def simple_slopes(sources: Floats, targets: Floats) -> Arrays:
    """Estimate every target's slope on every source alone, as `[source, target]` arrays.

    It is `least_squares` with each row as a cluster. A source's gaps are filled with its mean.
    """
    found = np.full((3, sources.shape[1], targets.shape[1]), np.nan)
    for rows, own in patterns(np.isfinite(targets)):
        x = np.ma.masked_invalid(sources[rows])
        x, y = (x - x.mean(axis=0)).filled(0), targets[np.ix_(rows, own)]
        y, size = y - y.mean(axis=0), np.linalg.norm(x, axis=0)
        x /= np.where(size > _ROUNDING, size, np.nan)
        spare = 1 - 1 / len(x) - x**2
        weights = x / np.sqrt(np.where(spare > _ROUNDING, spare, np.nan))
        slope, squares = x.T @ y, weights**2
        variance = squares.T @ y**2 - 2 * slope * ((squares * x).T @ y)
        variance += slope**2 * (squares * x**2).sum(axis=0)[:, None]
        variance[~(variance > _ROUNDING**2)] = np.nan
        overlaps = np.stack([weights.T / np.sqrt(len(x)), (weights * x).T], axis=2)
        freedom = np.broadcast_to(_freedom(squares.T, overlaps)[:, None], slope.shape)
        found[:, :, own] = slope / size[:, None], np.sqrt(variance) / size[:, None], freedom
    return dict(zip(("effect", "se", "df"), found, strict=True))


def _freedom(sizes: Floats, overlaps: Floats) -> Floats:
    """Satterthwaite's, were all rows equally noisy. The arrays are `[contrast, cluster, ...]`."""
    own = (overlaps**2).sum(axis=2)
    crossed = ((overlaps.swapaxes(1, 2) @ overlaps) ** 2).sum(axis=(1, 2))
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = (sizes**2 - 2 * sizes * own).sum(axis=1) + crossed
        return np.asarray((sizes - own).sum(axis=1) ** 2 / squares)
