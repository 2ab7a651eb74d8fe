"""From subjects' scores to an effect, its interval and a p-value."""

import numpy as np
from scipy.special import ndtr, stdtrit

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.methods.links.kernels.flips import flip_deviates, flip_exactly

_MOST_ENUMERATED = 14  # subjects, for which every change of sign is tried


def flip_p(scores: Floats) -> Floats:
    """The two-sided p-value of each row's sum, if each subject's sign were a coin's."""
    if not scores.shape[1]:
        return np.ones(len(scores))
    if scores.shape[1] <= _MOST_ENUMERATED:
        return flip_exactly(scores)
    norms = np.linalg.norm(scores, axis=1, keepdims=True)
    units = scores / np.where(norms > 0, norms, np.inf)
    sizes = np.abs(units)
    # The extreme sum has no saddlepoint, so stop half a step short of it.
    furthest = sizes.sum(axis=1) - sizes.min(axis=1, where=sizes > 1e-6, initial=1.0)
    totals = np.minimum(np.abs(units.sum(axis=1)), furthest).clip(0)
    return np.asarray(2 * ndtr(-flip_deviates(sizes, totals)))


def link_p(scores: Floats, shuffled: Floats, n_subjects: Ints) -> Floats:
    """Take the larger p-value of two references.

    Changing signs allows for any dependence within a subject, but is fooled by two rare features,
    whose spikes miss each other in every subject. Shuffling visits is not.
    """
    deviate = np.abs(scores.sum(axis=1)) / np.sqrt(np.where(shuffled > 0, shuffled, np.inf))
    least = 2.0 ** (1 - np.clip(n_subjects, 1, 1000))
    return np.max([flip_p(scores), 2 * ndtr(-deviate), least], axis=0)


def leave_one_out(scores: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Return each effect, and by subject how much lower it would be without them."""
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = slopes.sum(axis=1, keepdims=True)
        effect = scores.sum(axis=1, keepdims=True) / slope
        return effect[:, 0], (scores - effect * slopes) / (slope - slopes)


def effects(scores: Floats, slopes: Floats, n_subjects: Ints) -> tuple[Floats, Floats]:
    """Return each effect, and half the width of the jackknife's 95% interval."""
    effect, changes = leave_one_out(scores, slopes)
    n = np.maximum(n_subjects, 2)
    error = np.sqrt((changes**2).sum(axis=1) * (n - 1) / n)
    return effect, stdtrit(n - 1, 0.975) * error
