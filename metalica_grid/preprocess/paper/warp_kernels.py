"""The search for the linear time warp that best lays one subject's curves on another's."""

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import summing_kernel


@summing_kernel
def best_warp(
    reference: Floats,
    reference_span: tuple[float, float],
    subject: Floats,
    span: tuple[float, float],
    stretches: Floats,
    shifts: Floats,
    min_overlap: float,
) -> tuple[float, float, float]:
    """Return the least error, and its stretch and shift; an infinite error if none overlaps.

    Curves are tabulated as `[point, feature]`, evenly over their span. Times are in steps, and a
    subject's time t becomes the reference's stretch * t + shift.
    """
    first, last = reference_span
    features = reference.shape[1]
    best = (np.inf, np.nan, np.nan)
    for stretch in stretches:
        for shift in shifts:
            start = max(first, stretch * span[0] + shift)
            length = min(last, stretch * span[1] + shift) - start
            if length <= min_overlap * (last - first):
                continue
            total, too_much = 0.0, best[0] * features * length
            for step in range(int(length + 1e-9) + 1):
                ours, our_part = _between(start + step, reference_span, len(reference))
                its, its_part = _between((start + step - shift) / stretch, span, len(subject))
                for feature in range(features):
                    gap = (1 - our_part) * reference[ours, feature] - (1 - its_part) * subject[
                        its, feature
                    ]
                    gap += (
                        our_part * reference[ours + 1, feature]
                        - its_part * subject[its + 1, feature]
                    )
                    total += gap * gap
                if total >= too_much:
                    break
            if total < too_much:
                best = (total / (features * length), stretch, shift)
    return best


@summing_kernel
def _between(time: float, span: tuple[float, float], points: int) -> tuple[int, float]:
    place = (time - span[0]) / (span[1] - span[0]) * (points - 1)
    below = min(max(int(place), 0), points - 2)
    return below, place - below
