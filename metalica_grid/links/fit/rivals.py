"""The sources that could stand in for a variable's parents."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, joined
from metalica_grid.links.fit.kernels.algebra import COLLINEAR
from metalica_grid.links.fit.kernels.controls import target_columns
from metalica_grid.links.fit.matrix import ModelMatrix, orthonormal
from metalica_grid.links.fit.search import offered_to

_LEAST_RIVALRY = 0.5  # the correlation from which one source is taken for another's rival
_PARENTS_AT_ONCE = 64


def rivals(
    matrix: ModelMatrix, leads: Ints, targets: Ints, parents: Ints, allowed: Bools
) -> Arrays:
    """Pair the links from some parents with those from the sources like them, given the others.

    Each pair has the rival's log-likelihood as a share of the parent's.
    """
    variables, visits = matrix.variables, len(matrix.visits)
    none = np.empty(0, dtype=int)
    found = [{"rival_of": none, "rival": none, "rival_fit": 0.0 * none}]
    if not len(leads):
        return found[0]
    (sources, offered), levels = offered_to(targets, allowed), matrix.weights(targets)
    table, controls = matrix.table[sources], target_columns(targets, leads, parents)
    sizes = np.vecdot(table[:, :visits], table[:, :visits]) + levels**2 @ table[:, visits:].T ** 2
    weights = np.hstack([np.ones((len(leads), visits)), levels])
    for first in range(0, len(leads), _PARENTS_AT_ONCE):
        some = range(first, min(first + _PARENTS_AT_ONCE, len(leads)))
        probes = [
            _directions(matrix.table, controls[at], [leads[at], targets[at]], weights[at])
            for at in some
        ]
        # One product serves them all, since reading the sources is what takes the time.
        products = np.vstack([own * weights[at] for at, own in zip(some, probes, strict=True)])
        cuts = np.cumsum([len(own) for own in probes])[:-1]
        for at, own, along in zip(some, probes, np.split(products @ table.T, cuts), strict=True):
            left = sizes[at] - (along[:-2] ** 2).sum(axis=0)
            alike, fit = along[-2:] / np.sqrt(np.where(left > COLLINEAR * sizes[at], left, np.inf))
            if leads_fit := _likelihood(own[-2] @ own[-1]):
                kept = offered[at] & (np.abs(alike) > _LEAST_RIVALRY) & (sources != leads[at])
                found.append(
                    {
                        "rival_of": np.full(kept.sum(), leads[at] * variables + targets[at]),
                        "rival": sources[kept] * variables + targets[at],
                        "rival_fit": _likelihood(fit[kept]) / leads_fit,
                    }
                )
    return joined(found)


def _directions(table: Floats, controls: Ints, ends: list[int], weights: Floats) -> Floats:
    """Span the controls, and add what they leave of each end, at length 1."""
    known, whole = orthonormal(table[controls[controls >= 0]] * weights), table[ends] * weights
    apart = whole - (whole @ known.T) @ known
    left = np.vecdot(apart, apart)
    norms = np.sqrt(np.where(left > COLLINEAR * np.vecdot(whole, whole), left, np.inf))
    return np.vstack([known, apart / norms[:, None]])


def _likelihood(correlation: Floats) -> Floats:
    return np.asarray(-np.log1p(-(correlation**2).clip(0, 1 - 1e-12)))
