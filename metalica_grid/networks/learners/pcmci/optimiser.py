"""The steps of L-BFGS-B for two parameters in a box.

A Gaussian process's likelihood has several optima, and which one is found depends on the path.
This is therefore the same method as the reference's, with the same constants, and not merely a
good one. With two parameters the Hessian estimate is simply formed in full.
"""

import math
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import kernel

MEMORY = 10
_DECREASE, _CURVATURE, _NARROW = 1e-3, 0.9, 0.1


@kernel
def projected_slope(point: Floats, gradient: Floats, bound: float) -> float:
    steepest = 0.0
    for axis in range(2):
        moved = min(max(point[axis] - gradient[axis], -bound), bound)
        steepest = max(steepest, abs(moved - point[axis]))
    return steepest


@kernel
def hessian(history: Floats, pairs: int) -> Floats:
    """Replay the latest BFGS updates. A row of `history` is a move and the gradient's change."""
    a, b, c = 1.0, 0.0, 1.0
    if pairs:
        s0, s1, y0, y1 = _row(history, pairs - 1)
        a = c = (y0 * y0 + y1 * y1) / (s0 * y0 + s1 * y1)
    for pair in range(max(0, pairs - MEMORY), pairs):
        s0, s1, y0, y1 = _row(history, pair)
        h0, h1 = a * s0 + b * s1, b * s0 + c * s1
        seen, expected = s0 * y0 + s1 * y1, s0 * h0 + s1 * h1
        a += y0 * y0 / seen - h0 * h0 / expected
        b += y0 * y1 / seen - h0 * h1 / expected
        c += y1 * y1 / seen - h1 * h1 / expected
    return np.array([[a, b], [b, c]])


@kernel
def _row(history: Floats, pair: int) -> tuple[float, float, float, float]:
    row = history[pair % MEMORY]
    return row[0], row[1], row[2], row[3]


@kernel
def _slope_after(gradient: Floats, curve: Floats, move: Floats, axis: int) -> float:
    return gradient[axis] + curve[axis, 0] * move[0] + curve[axis, 1] * move[1]


@kernel
def room(point: Floats, direction: Floats, bound: float) -> tuple[float, int]:
    """Return how far the box lets a point go along a direction, and the axis that stops it."""
    shortest, stopping = np.inf, -1
    for axis in range(2):
        if direction[axis] != 0.0:
            reach = (math.copysign(bound, direction[axis]) - point[axis]) / direction[axis]
            if reach < shortest:
                shortest, stopping = max(reach, 0.0), axis
    return shortest, stopping


@kernel
def propose(point: Floats, gradient: Floats, curve: Floats, bound: float) -> Floats:
    """Return the move to the quadratic model's minimum on the face that steepest descent finds."""
    move, descent, reached = np.zeros(2), -gradient, point.copy()
    free = np.ones(2, np.bool_)
    while descent[0] != 0.0 or descent[1] != 0.0:
        slope = bend = 0.0
        for axis in range(2):
            slope += descent[axis] * _slope_after(gradient, curve, move, axis)
            bend += descent[axis] * (curve[axis, 0] * descent[0] + curve[axis, 1] * descent[1])
        best = max(-slope / bend, 0.0)
        reach, wall = room(reached, descent, bound)
        for axis in range(2):
            move[axis] += min(best, reach) * descent[axis]
            reached[axis] = point[axis] + move[axis]
        if not best >= reach:
            break
        descent[wall], free[wall] = 0.0, False

    newton = np.zeros(2)
    r0, r1 = _slope_after(gradient, curve, move, 0), _slope_after(gradient, curve, move, 1)
    if free[0] and free[1]:
        determinant = curve[0, 0] * curve[1, 1] - curve[0, 1] ** 2
        newton[0] = (curve[0, 1] * r1 - curve[1, 1] * r0) / determinant
        newton[1] = (curve[0, 1] * r0 - curve[0, 0] * r1) / determinant
    else:
        newton[0], newton[1] = -r0 / curve[0, 0] * free[0], -r1 / curve[1, 1] * free[1]
    clipped = np.empty(2)
    for axis in range(2):
        clipped[axis] = min(max(reached[axis] + newton[axis], -bound), bound) - point[axis]
    if clipped[0] * gradient[0] + clipped[1] * gradient[1] <= 0.0:
        return clipped
    share = min(1.0, room(reached, newton, bound)[0])
    for axis in range(2):
        move[axis] += share * newton[axis]
    return move


class Trial(NamedTuple):
    step: float
    value: float
    slope: float


class LineSearch(NamedTuple):
    """The state of Moré and Thuente's search for a step that meets the strong Wolfe conditions."""

    step: float  # to try next; NaN once the latest trial is accepted
    best: Trial
    other: Trial  # the far end of the interval
    bracketed: bool
    tilted: bool  # still minimising the height above the line of sufficient decrease
    lowest: float
    highest: float
    width: float
    earlier_width: float


@kernel
def begin_search(start: Trial, longest: float) -> LineSearch:
    step = min(1.0, longest)
    return LineSearch(step, start, start, False, True, 0.0, 5 * step, longest, 2 * longest)


@kernel
def advance(search: LineSearch, start: Trial, trial: Trial, longest: float) -> LineSearch:
    """Accept a trial, or choose the next one."""
    _, best, other, bracketed, tilted, lowest, highest, width, earlier_width = search
    line = _DECREASE * start.slope
    sufficient = trial.value <= start.value + trial.step * line
    if (
        (sufficient and abs(trial.slope) <= -_CURVATURE * start.slope)
        or (sufficient and trial.step == longest and trial.slope <= line)
        or (bracketed and _is_stuck(trial.step, lowest, highest))
    ):
        return LineSearch(np.nan, best, other, bracketed, tilted, lowest, highest, width, width)

    tilted = tilted and not (sufficient and trial.slope >= 0.0)
    tilt = line if tilted and trial.value <= best.value and not sufficient else 0.0
    low, new = _tilt(best, tilt), _tilt(trial, tilt)
    step = _interpolate(low, _tilt(other, tilt), new, bracketed, lowest, highest)
    if new.value > low.value:
        other, bracketed = trial, True
    elif new.slope * low.slope < 0.0:
        best, other, bracketed = trial, best, True
    else:
        best = trial

    if bracketed:
        if abs(other.step - best.step) >= 0.66 * earlier_width:
            step = (best.step + other.step) / 2
        width, earlier_width = abs(other.step - best.step), width
        lowest, highest = min(best.step, other.step), max(best.step, other.step)
    else:
        lowest, highest = step + 1.1 * (step - best.step), step + 4.0 * (step - best.step)
    step = min(max(step, 0.0), longest)
    if bracketed and _is_stuck(step, lowest, highest):
        step = best.step
    return LineSearch(step, best, other, bracketed, tilted, lowest, highest, width, earlier_width)


@kernel
def _is_stuck(step: float, lowest: float, highest: float) -> bool:
    return not lowest < step < highest or highest - lowest <= _NARROW * highest


@kernel
def _tilt(trial: Trial, slope: float) -> Trial:
    return Trial(trial.step, trial.value - trial.step * slope, trial.slope - slope)


@kernel
def _cubic_minimum(start: Trial, end: Trial) -> float:
    """Minimise the cubic through two trials. NaN if it has no minimum."""
    span = end.step - start.step
    mixed = start.slope + end.slope - 3 * (end.value - start.value) / span
    root = math.copysign(np.sqrt(mixed**2 - start.slope * end.slope), span)
    return start.step + span * (root + mixed - start.slope) / (2 * root + end.slope - start.slope)


@kernel
def _interpolate(
    best: Trial, other: Trial, new: Trial, bracketed: bool, lowest: float, highest: float
) -> float:
    span = new.step - best.step
    cubic = _cubic_minimum(best, new)
    if new.value > best.value:
        rise = (new.value - best.value) / span
        parabola = best.step + span * best.slope / (best.slope - rise) / 2
        is_nearer = abs(cubic - best.step) < abs(parabola - best.step)
        return cubic if is_nearer else (cubic + parabola) / 2
    secant = new.step - span * new.slope / (new.slope - best.slope)
    if new.slope * best.slope < 0.0:
        return cubic if abs(cubic - new.step) > abs(secant - new.step) else secant
    onward = highest if span > 0 else lowest
    if abs(new.slope) >= abs(best.slope):
        return _cubic_minimum(new, other) if bracketed else onward
    if not (cubic - new.step) * span > 0.0:
        cubic = onward
    cubic_is_nearer = abs(cubic - new.step) < abs(secant - new.step)
    if not bracketed:
        return min(max(secant if cubic_is_nearer else cubic, lowest), highest)
    step, cautious = cubic if cubic_is_nearer else secant, new.step + 0.66 * (other.step - new.step)
    return min(step, cautious) if span > 0 else max(step, cautious)
