"""How far a sum of subjects' scores lies among all changes of their signs."""

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import kernel


@kernel
def flip_exactly(scores: Floats) -> Floats:
    """For each row, the share of all changes of sign whose sum is at least as far from 0."""
    shares, sums = np.empty(len(scores)), np.empty(1 << (scores.shape[1] - 1))
    for link, row in enumerate(scores):
        sums[0] = row[0]
        for k in range(1, len(row)):
            for at in range(1 << (k - 1)):
                sums[at + (1 << (k - 1))] = sums[at] - row[k]
                sums[at] += row[k]
        bar, reached = abs(sums[0]) * (1 - 1e-9), 0
        for one in sums:
            reached += abs(one) >= bar
        shares[link] = reached / len(sums)
    return shares


@kernel
def flip_deviates(units: Floats, totals: Floats) -> Floats:
    """The normal deviate of that share by the saddlepoint approximation, for rows of length 1."""
    deviates = totals.copy()
    for link, total in enumerate(totals):
        if total < 0.1:  # the formula is 0/0 at the centre, where the normal curve will do
            continue
        tilt, curvature, log_cosh = 0.0, 1.0, 0.0
        for _ in range(200):  # the mean is concave in the tilt, so Newton's steps never overshoot
            mean, curvature = 0.0, 0.0
            for unit in units[link]:
                lean = np.tanh(tilt * unit)
                mean, curvature = mean + unit * lean, curvature + unit**2 * (1 - lean**2)
            step = (total - mean) / curvature
            tilt += step
            if step <= 1e-9 * tilt:
                break
        for unit in units[link]:
            log_cosh += np.logaddexp(tilt * unit, -tilt * unit) - np.log(2)
        root = np.sqrt(2 * (tilt * total - log_cosh))
        deviates[link] = max(root + np.log(tilt * np.sqrt(curvature) / root) / root, 0.0)
    return deviates
