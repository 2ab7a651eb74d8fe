"""Residuals of Gaussian processes with kernel exp(-d² / 2 length²) + noise."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.core.lanes import STRIP, load_strip, store
from metalica_grid.networks.learners.pcmci import likelihood, optimiser
from metalica_grid.networks.learners.pcmci.likelihood import (
    BY_LENGTH,
    BY_NOISE,
    LENGTH,
    MISFIT,
    NOISE,
    Processes,
    entry,
)


@kernel
def residuals(columns: Floats, wanted: Ints, each: Processes) -> Floats:
    """Fit some of the `columns` on others, and give `[fit, row]` on an arbitrary scale.

    Columns are padded to whole strips. A row of `wanted` has the one to fit, its inputs, and then a
    -1. A lane takes the next fit as soon as its own has ended, and no fit depends on another.
    """
    found, history = np.empty((len(wanted), len(each.y))), np.empty((STRIP, optimiser.MEMORY, 4))
    descents, fits = [optimiser.at_start()] * STRIP, np.full(STRIP, -1)
    distances, begun, ended = np.empty(columns.shape[1]), 0, 0
    while ended < len(wanted):
        for lane in range(STRIP):
            if fits[lane] < 0 and begun < len(wanted):
                _take_up(columns, wanted[begun], each, lane, distances)
                descents[lane], fits[lane] = optimiser.at_start(), begun
                begun += 1
        likelihood.misfit(each)
        for lane in range(STRIP):
            if fits[lane] >= 0:
                descents[lane] = _step(descents[lane], history, each, lane, found, fits[lane])
                if optimiser.has_ended(descents[lane]):
                    fits[lane] = -1
                    ended += 1
    return found


@lean_kernel
def _step(
    descent: optimiser.Descent, history: Floats, each: Processes, lane: int, found: Floats, fit: int
) -> optimiser.Descent:
    """Take in a lane's likelihood, and set its next parameters."""
    own = each.figures[:, lane]
    tried = optimiser.Point((own[LENGTH], own[NOISE]), own[MISFIT], (own[BY_LENGTH], own[BY_NOISE]))
    descent, is_best = optimiser.after(descent, tried, history[lane])
    own[LENGTH], own[NOISE] = optimiser.to_try(descent)
    for row in range(len(each.y) if is_best else 0):
        found[fit, row] = each.weights[row, lane]
    if optimiser.has_ended(descent):
        _tie_repeats(found[fit], each, lane)
    return descent


@lean_kernel
def _take_up(columns: Floats, fit: Ints, each: Processes, lane: int, distances: Floats) -> None:
    strips, inputs = columns.shape[1] // STRIP, 1
    while fit[inputs] >= 0:
        inputs += 1
    each.figures[LENGTH, lane] = each.figures[NOISE, lane] = 0.0
    for row in range(len(each.y)):
        each.y[row, lane] = columns[fit[0], row]
        for strip in range((row + STRIP - 1) // STRIP):
            total = load_strip(columns, 0) * 0.0
            for at in range(1, inputs):
                own = columns[np.uint64(fit[at]), row]
                apart = load_strip(columns, fit[at] * strips + strip) - own
                total += apart * apart
            store(distances, strip, total)
        for other in range(row):
            each.squared[np.uint64(entry(row, other)), np.uint64(lane)] = distances[other]


@lean_kernel
def _tie_repeats(fitted: Floats, each: Processes, lane: int) -> None:
    """Give identical rows identical residuals, or rounding would decide their ranks."""
    for row in range(len(fitted)):
        for earlier in range(row):
            is_same = each.y[row, lane] == each.y[earlier, lane]
            if is_same and each.squared[entry(row, earlier), lane] == 0:
                fitted[row] = fitted[earlier]
                break
