"""Moré and Thuente's search along a line, with the constants that L-BFGS-B gives it."""

import math
from typing import NamedTuple

import numpy as np

from metalica_grid.core.jit import lean_kernel

_DECREASE, _CURVATURE, _NARROW = 1e-3, 0.9, 0.1


class Trial(NamedTuple):
    step: float
    value: float
    slope: float


class LineSearch(NamedTuple):
    """The state of the search for a step that meets the strong Wolfe conditions."""

    step: float  # to try next; NaN once the latest trial is accepted
    best: Trial
    other: Trial  # the far end of the interval
    bracketed: bool
    tilted: bool  # still minimising the height above the line of sufficient decrease
    lowest: float
    highest: float
    width: float
    earlier_width: float


@lean_kernel
def begin_search(start: Trial, longest: float) -> LineSearch:
    step = min(1.0, longest)
    return LineSearch(step, start, start, False, True, 0.0, 5 * step, longest, 2 * longest)


@lean_kernel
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


@lean_kernel
def _is_stuck(step: float, lowest: float, highest: float) -> bool:
    return not lowest < step < highest or highest - lowest <= _NARROW * highest


@lean_kernel
def _tilt(trial: Trial, slope: float) -> Trial:
    return Trial(trial.step, trial.value - trial.step * slope, trial.slope - slope)


@lean_kernel
def _cubic_minimum(start: Trial, end: Trial) -> float:
    """Minimise the cubic through two trials. NaN if it has no minimum."""
    span = end.step - start.step
    mixed = start.slope + end.slope - 3 * (end.value - start.value) / span
    root = math.copysign(np.sqrt(mixed**2 - start.slope * end.slope), span)
    return start.step + span * (root + mixed - start.slope) / (2 * root + end.slope - start.slope)


@lean_kernel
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
