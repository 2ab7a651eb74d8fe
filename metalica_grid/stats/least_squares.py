"""Least squares for many targets at once, with errors that allow for any dependence in a cluster.

They are Bell and McCaffrey's (2002) bias-reduced errors, "CR2", with their degrees of freedom.
Pustejovsky and Tipton (2018) show that these hold beside fixed effects.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints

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
        adding = csr_array((self.weight, (stratum, np.arange(len(stratum)))))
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


def patterns(known: Bools) -> Iterator[tuple[Bools, Ints]]:
    """Group the columns that are known in the same rows."""
    alike: dict[bytes, list[int]] = {}
    for column, own in enumerate(np.packbits(known, axis=0).T):
        alike.setdefault(own.tobytes(), []).append(column)
    return ((known[:, own[0]], np.array(own)) for own in alike.values() if known[:, own[0]].any())


def _fitted(regression: Regression, contrasts: Floats, values: Floats) -> Floats:
    basis, turned = regression.solved(contrasts)
    if not basis.size:
        return np.full((3, len(contrasts), values.shape[1]), np.nan)
    residuals = regression.centred(values)
    effect = turned @ (fitted := basis.T @ residuals)
    residuals -= basis @ fitted
    basis = np.hstack([basis, levels := regression.shared_levels()])
    turned = np.pad(turned, [(0, 0), (0, levels.shape[1])])
    order = np.argsort(regression.cluster, kind="stable")
    clusters = np.split(order, np.flatnonzero(np.diff(regression.cluster[order])) + 1)
    variance, alone = np.zeros(effect.shape), np.zeros(len(turned))
    sizes, overlaps = [], []
    for rows in clusters:
        left, singular, turn = np.linalg.svd(basis[rows], full_matrices=False)
        share, spare = turn @ turned.T, 1 - singular**2
        # The fit follows a cluster's own noise by its leverage, which this makes up for.
        stretch = singular / np.sqrt(np.where(spare > _ROUNDING, spare, np.inf))
        weights = left @ (stretch[:, None] * share)
        variance += (weights.T @ residuals[rows]) ** 2
        alone += (share[spare <= _ROUNDING] ** 2).sum(axis=0)
        sizes.append((weights**2).sum(axis=0))
        overlaps.append(weights.T @ basis[rows])
    variance[alone > _ROUNDING * (turned**2).sum(axis=1)] = np.nan
    freedom = _freedom(np.transpose(sizes), np.stack(overlaps, axis=1))
    freedom = np.where(variance >= 0, freedom[:, None], np.nan)
    return np.array([effect, np.sqrt(variance), freedom])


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
