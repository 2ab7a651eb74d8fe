"""L-BFGS-B for two parameters in a box, one evaluation at a time, so that many can run abreast.

A Gaussian process's likelihood has several optima, and which one is found depends on the path.
This is therefore the same method as the reference's, with the same constants, and not merely a
good one. With two parameters the Hessian estimate is simply formed in full.
"""

import math
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import lean_kernel
from metalica_grid.networks.learners.pcmci.line_search import (
    LineSearch,
    Trial,
    advance,
    begin_search,
)

MEMORY = 10
_BOUND = math.log(1e5)  # on both parameters, which start at 0
_EPSILON = 2.0**-52
_FLAT, _STALLED = 1e-5, 1e7 * _EPSILON
_MOST_ITERATIONS, _MOST_TRIALS = 200, 20

Pair = tuple[float, float]
Curve = tuple[Pair, Pair]


class Point(NamedTuple):
    at: Pair
    value: float
    gradient: Pair


class Descent(NamedTuple):
    best: Point
    move: Pair  # along which it searches
    longest: float
    search: LineSearch
    trials: int  # in this search so far
    iteration: int  # -1 before the first evaluation, and _MOST_ITERATIONS after the last
    pairs: int  # that its history has been given


@lean_kernel
def at_start() -> Descent:
    return _without_search(Point((0.0, 0.0), np.nan, (0.0, 0.0)), -1)


@lean_kernel
def has_ended(descent: Descent) -> bool:
    return descent.iteration == _MOST_ITERATIONS


@lean_kernel
def to_try(descent: Descent) -> Pair:
    return _along(descent.best.at, descent.search.step, descent.move)


@lean_kernel
def after(descent: Descent, tried: Point, history: Floats) -> tuple[Descent, bool]:
    """Take in what was found at `to_try`, and say whether that is now the best point.

    A row of `history` is a move and the gradient's change.
    """
    best, move, longest, search, trials, iteration, pairs = descent
    if iteration < 0:
        return _aimed(tried, 0, 0, history), True
    start = Trial(0.0, best.value, _dot(best.gradient, move))
    trial = Trial(search.step, tried.value, _dot(tried.gradient, move))
    onward = advance(search, start, trial, longest)
    if not math.isnan(onward.step):
        if trials + 1 < _MOST_TRIALS:
            return Descent(best, move, longest, onward, trials + 1, iteration, pairs), False
        # Forget the curvature, if there is any, and try again down the gradient.
        return _aimed(best, iteration + 1 if pairs else _MOST_ITERATIONS, 0, history), False
    if trial.slope - start.slope > -_EPSILON * start.slope:
        for axis in range(2):
            history[pairs % MEMORY, axis] = tried.at[axis] - best.at[axis]
            history[pairs % MEMORY, 2 + axis] = tried.gradient[axis] - best.gradient[axis]
        pairs += 1
    size = max(max(abs(best.value), abs(tried.value)), 1.0)
    stalled = best.value - tried.value <= _STALLED * size
    return _aimed(tried, _MOST_ITERATIONS if stalled else iteration + 1, pairs, history), True


@lean_kernel
def _aimed(best: Point, iteration: int, pairs: int, history: Floats) -> Descent:
    """Begin the next line search, or end."""
    slope = _within_box(best.at, best.at, -1.0, best.gradient)
    while iteration < _MOST_ITERATIONS and max(abs(slope[0]), abs(slope[1])) > _FLAT:
        move = _propose(best.at, best.gradient, _hessian(history, pairs))
        longest = min(_room(best.at, move)[0], 1e10) if iteration else 1.0
        start = Trial(0.0, best.value, _dot(best.gradient, move))
        if start.slope < 0.0:
            return Descent(best, move, longest, begin_search(start, longest), 0, iteration, pairs)
        iteration, pairs = iteration + 1 if pairs else _MOST_ITERATIONS, 0
    return _without_search(best, _MOST_ITERATIONS)


@lean_kernel
def _without_search(best: Point, iteration: int) -> Descent:
    return Descent(best, (0.0, 0.0), 0.0, begin_search(Trial(0.0, 0.0, 0.0), 0.0), 0, iteration, 0)


@lean_kernel
def _hessian(history: Floats, pairs: int) -> Curve:
    """Replay the latest BFGS updates."""
    a, b, c = 1.0, 0.0, 1.0
    if pairs:
        row = history[(pairs - 1) % MEMORY]
        a = c = (row[2] * row[2] + row[3] * row[3]) / (row[0] * row[2] + row[1] * row[3])
    for pair in range(max(0, pairs - MEMORY), pairs):
        row = history[pair % MEMORY]
        s0, s1, y0, y1 = row[0], row[1], row[2], row[3]
        h0, h1 = a * s0 + b * s1, b * s0 + c * s1
        seen, expected = s0 * y0 + s1 * y1, s0 * h0 + s1 * h1
        a += y0 * y0 / seen - h0 * h0 / expected
        b += y0 * y1 / seen - h0 * h1 / expected
        c += y1 * y1 / seen - h1 * h1 / expected
    return (a, b), (b, c)


@lean_kernel
def _propose(point: Pair, gradient: Pair, curve: Curve) -> Pair:
    """Return the move to the quadratic model's minimum on the face that steepest descent finds."""
    move, descent, free = (0.0, 0.0), (-gradient[0], -gradient[1]), (True, True)
    while descent[0] != 0.0 or descent[1] != 0.0:
        slope = _dot(descent, _slope_after(gradient, curve, move))
        best = max(-slope / _dot(descent, _slope_after((0.0, 0.0), curve, descent)), 0.0)
        reach, wall = _room(_along(point, 1.0, move), descent)
        move = _along(move, min(best, reach), descent)
        if not best >= reach:
            break
        free = free[0] and wall != 0, free[1] and wall != 1
        descent = descent[0] * free[0], descent[1] * free[1]

    (a, b), (_, c) = curve
    reached, (r0, r1) = _along(point, 1.0, move), _slope_after(gradient, curve, move)
    if free[0] and free[1]:
        newton = (b * r1 - c * r0) / (a * c - b * b), (b * r0 - a * r1) / (a * c - b * b)
    else:
        newton = -r0 / a * free[0], -r1 / c * free[1]
    clipped = _within_box(point, reached, 1.0, newton)
    if _dot(clipped, gradient) <= 0.0:
        return clipped
    return _along(move, min(1.0, _room(reached, newton)[0]), newton)


@lean_kernel
def _room(point: Pair, direction: Pair) -> tuple[float, int]:
    """Return how far the box lets a point go along a direction, and the axis that stops it."""
    shortest, stopping = np.inf, -1
    for axis in range(2):
        if direction[axis] != 0.0:
            reach = (math.copysign(_BOUND, direction[axis]) - point[axis]) / direction[axis]
            if reach < shortest:
                shortest, stopping = max(reach, 0.0), axis
    return shortest, stopping


@lean_kernel
def _within_box(origin: Pair, start: Pair, step: float, direction: Pair) -> Pair:
    """Take a step, stop each parameter at its bound, and give the move from the `origin`."""
    first, second = _along(start, step, direction)
    first, second = min(max(first, -_BOUND), _BOUND), min(max(second, -_BOUND), _BOUND)
    return first - origin[0], second - origin[1]


@lean_kernel
def _slope_after(gradient: Pair, curve: Curve, move: Pair) -> Pair:
    return _along(_along(gradient, move[0], curve[0]), move[1], curve[1])


@lean_kernel
def _along(start: Pair, step: float, direction: Pair) -> Pair:
    return start[0] + step * direction[0], start[1] + step * direction[1]


@lean_kernel
def _dot(first: Pair, second: Pair) -> float:
    return first[0] * second[0] + first[1] * second[1]
