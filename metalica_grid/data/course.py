"""The course in time that subjects share, as terms of a regression."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import orth
from scipy.special import betainc

from metalica_grid.core.arrays import Floats, Ints, few_at_a_time
from metalica_grid.data.grades import LEVEL

_AMPLE = 8  # visits for each knot of a fine course, if as many subjects are seen at once


def time_basis(time: Floats, knots: int) -> Floats:
    """A linear spline, which has one effect for each time if there are no more than `knots`."""
    places = np.unique(time)
    if len(places) > knots:
        places = np.unique(np.quantile(time, np.linspace(0, 1, max(knots, 2))))
    return hats(time, places)


def hats(time: Floats, knots: Sequence[float] | Floats) -> Floats:
    return np.column_stack([np.interp(time, knots, one) for one in np.eye(len(knots))])


def knots_for(values: Floats, clock: Floats, subject: Ints) -> int:
    """Choose how finely to follow the course, beyond a polynomial.

    An effect for each time costs four subjects a quarter of their data. It is paid only if they
    move in step, as on a feeding schedule, which would otherwise link whatever it moves.
    """
    _, starts, sizes = np.unique(subject, return_index=True, return_counts=True)
    begun, ended = (np.sort(end.reduceat(clock, starts)) for end in (np.minimum, np.maximum))
    at_once = np.median(np.searchsorted(begun, clock, "right") - np.searchsorted(ended, clock))
    knots = int(min(sizes.max(), len(clock) // min(at_once, _AMPLE)))
    return knots if at_once > 1 < knots and _move_in_step(values, clock, subject, knots) else 0


def _move_in_step(values: Floats, clock: Floats, subject: Ints, knots: int) -> bool:
    """Test whether time explains any feature's changes between visits (Simes 1986)."""
    later = np.flatnonzero(np.diff(subject) == 0) + 1
    if len(later) <= knots:
        return True
    directions = orth(time_basis(clock[later], knots))
    rank, (whole, explained) = directions.shape[1], np.empty((2, values.shape[1]))
    for some in few_at_a_time(np.arange(values.shape[1])):
        changes = np.diff(values.T[some]).take(later - 1, axis=1)
        changes[np.isnan(changes)] = 0
        changes -= changes.mean(axis=1, keepdims=True)
        whole[some], along = np.vecdot(changes, changes), changes @ directions
        explained[some] = np.vecdot(along, along)
    left = (whole - explained).clip(0)
    shares = (left[whole > 0] / whole[whole > 0]).clip(max=1)
    p = betainc((len(later) - rank) / 2, (rank - 1) / 2, shares)
    return bool((np.sort(p) * len(p) <= LEVEL * np.arange(1, len(p) + 1)).any())
