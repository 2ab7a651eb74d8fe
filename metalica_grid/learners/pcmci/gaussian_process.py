"""Residuals of a Gaussian process with kernel exp(-d² / 2 length²) + noise."""

import math

import numpy as np

from metalica_grid.arrays import Floats
from metalica_grid.learners.jit import kernel, summing_kernel
from metalica_grid.learners.pcmci import optimiser
from metalica_grid.learners.pcmci.optimiser import Trial

_BOUND = math.log(1e5)  # on the logs of the length scale and the noise, which both start at 1
_EPSILON = 2.0**-52
_FLAT, _STALLED = 1e-5, 1e7 * _EPSILON
_MOST_ITERATIONS, _MOST_TRIALS = 200, 20


@kernel
def residuals(squared_distances: Floats, y: Floats) -> Floats:
    """Fit `y` on inputs that lie at these distances. The residuals' scale is arbitrary."""
    rows = len(y)
    work, weights = np.empty((2, rows, rows)), np.empty(rows)
    point, gradient = np.zeros(2), np.empty(2)
    tried, tried_gradient = np.empty(2), np.empty(2)
    history, pairs = np.empty((optimiser.MEMORY, 4)), 0
    value = _misfit(squared_distances, y, point, gradient, weights, work)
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
            misfit = _misfit(squared_distances, y, tried, tried_gradient, weights, work)
            slope = tried_gradient[0] * move[0] + tried_gradient[1] * move[1]
            trial = Trial(search.step, misfit, slope)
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
    return _tie_repeats(fitted, squared_distances, y)  # the residuals are noise * K⁻¹y


@kernel
def _tie_repeats(fitted: Floats, squared_distances: Floats, y: Floats) -> Floats:
    """Give identical rows identical residuals, or rounding would decide their ranks."""
    for row in range(len(y)):
        for earlier in range(row):
            if squared_distances[row, earlier] == 0.0 and y[row] == y[earlier]:
                fitted[row] = fitted[earlier]
                break
    return fitted


@summing_kernel
def _misfit(
    squared: Floats, y: Floats, logs: Floats, gradient: Floats, weights: Floats, work: Floats
) -> float:
    """Return the negative log marginal likelihood. Fill in its gradient, and K⁻¹y as `weights`."""
    rows = len(y)
    rate, noise = math.exp(-2 * logs[0]), math.exp(logs[1])
    inverse, by_length = work[0], work[1]
    for row in range(rows):
        for other in range(row):
            scaled = squared[row, other] * rate
            similarity = math.exp(-scaled / 2) if scaled < 80.0 else 0.0
            inverse[row, other] = inverse[other, row] = similarity
            by_length[row, other] = by_length[other, row] = similarity * scaled
        inverse[row, row], by_length[row, row] = 1.0 + noise, 0.0
    log_determinant = _invert(inverse, weights)

    fit = along_length = along_noise = 0.0
    for row in range(rows):
        weight = 0.0
        for other in range(rows):
            weight += inverse[row, other] * y[other]
        weights[row] = weight
        fit += weight * y[row]
        along_noise += inverse[row, row] - weight * weight
    for row in range(rows):
        weight = weights[row]
        for other in range(rows):
            along_length += (inverse[row, other] - weight * weights[other]) * by_length[row, other]
    gradient[0], gradient[1] = along_length / 2, noise * along_noise / 2
    return (fit + log_determinant + rows * math.log(2 * math.pi)) / 2


@summing_kernel
def _invert(matrix: Floats, pivot_row: Floats) -> float:
    """Invert a positive definite matrix in place (Gauss-Jordan). Return its log determinant."""
    rows = len(matrix)
    log_determinant = 0.0
    for pivot in range(rows):
        log_determinant += math.log(matrix[pivot, pivot])
        scale = 1.0 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(rows):
            pivot_row[column] = matrix[pivot, column] * scale
        for row in range(rows):
            ratio, matrix[row, pivot] = matrix[row, pivot], 0.0
            for column in range(rows):
                matrix[row, column] -= ratio * pivot_row[column]
        for column in range(rows):
            matrix[pivot, column] = pivot_row[column]
    return log_determinant
