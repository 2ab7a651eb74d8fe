"""Residuals of a Gaussian process with kernel exp(-d² / 2 length²) + noise."""

import math

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import kernel
from metalica_grid.core.lanes import STRIP
from metalica_grid.networks.learners.pcmci import optimiser
from metalica_grid.networks.learners.pcmci.likelihood import misfit, room_for
from metalica_grid.networks.learners.pcmci.optimiser import Trial

_BOUND = math.log(1e5)  # on the logs of the length scale and the noise, which both start at 1
_EPSILON = 2.0**-52
_FLAT, _STALLED = 1e-5, 1e7 * _EPSILON
_MOST_ITERATIONS, _MOST_TRIALS = 200, 20


@kernel
def residuals(squared_distances: Floats, y: Floats) -> Floats:
    """Fit `y` on inputs that lie at these distances. The residuals' scale is arbitrary."""
    work, weights = room_for(squared_distances), np.zeros(len(squared_distances) * STRIP)
    point, gradient = np.zeros(2), np.empty(2)
    tried, tried_gradient = np.empty(2), np.empty(2)
    history, pairs = np.empty((optimiser.MEMORY, 4)), 0
    value = misfit(squared_distances, y, point, gradient, weights, work)
    fitted = weights.copy()

    for iteration in range(_MOST_ITERATIONS):
        if optimiser.projected_slope(point, gradient, _BOUND) <= _FLAT:
            break
        move = optimiser.propose(point, gradient, optimiser.hessian(history, pairs), _BOUND)
        longest = min(optimiser.room(point, move, _BOUND)[0], 1e10) if iteration else 1.0
        start = trial = Trial(0.0, value, gradient[0] * move[0] + gradient[1] * move[1])
        search = optimiser.begin_search(start, longest)
        for _ in range(_MOST_TRIALS if start.slope < 0.0 else 0):
            for axis in range(2):
                tried[axis] = point[axis] + search.step * move[axis]
            reached = misfit(squared_distances, y, tried, tried_gradient, weights, work)
            slope = tried_gradient[0] * move[0] + tried_gradient[1] * move[1]
            trial = Trial(search.step, reached, slope)
            search = optimiser.advance(search, start, trial, longest)
            if math.isnan(search.step):
                break
        if not math.isnan(search.step):  # no step was accepted
            if pairs == 0:
                break
            pairs = 0  # forget the curvature, and try again down the gradient
            continue

        if trial.slope - start.slope > -_EPSILON * start.slope:
            for axis in range(2):
                history[pairs % optimiser.MEMORY, axis] = tried[axis] - point[axis]
                history[pairs % optimiser.MEMORY, 2 + axis] = tried_gradient[axis] - gradient[axis]
            pairs += 1
        point, tried = tried, point
        gradient, tried_gradient = tried_gradient, gradient
        fitted, weights = weights, fitted
        value = trial.value
        if start.value - value <= _STALLED * max(max(abs(start.value), abs(value)), 1.0):
            break
    return _tie_repeats(fitted[: len(y)], squared_distances, y)


@kernel
def _tie_repeats(fitted: Floats, squared_distances: Floats, y: Floats) -> Floats:
    """Give identical rows identical residuals, or rounding would decide their ranks."""
    for row in range(len(y)):
        for earlier in range(row):
            distance = squared_distances[earlier // STRIP, row, earlier % STRIP]
            if y[row] == y[earlier] and distance == 0:
                fitted[row] = fitted[earlier]
                break
    return fitted
