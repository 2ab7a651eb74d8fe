"""From the residuals of links' ends to their slopes, with errors from the units of evidence."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Floats
from metalica_grid.methods.links.design import Design
from metalica_grid.methods.links.kernels.sums import unit_sums


def slopes(design: Design, probe: Floats, source: Floats, target: Floats) -> Arrays:
    """Estimate each link from `[link, row]` tables. The `probe` is the source's instrument.

    `error` is the jackknife's over units, and allows for any dependence within them.
    `model_error` takes the rows as independent. It is far steadier, and guards against rare
    features, whose spikes can meet once or miss each other in every subject.
    """
    probe, source, target = map(np.ascontiguousarray, (probe, source, target))
    scores, weights, probes, targets, squares, sources = unit_sums(
        probe, source, target, np.append(design.starts, len(design.visits)), design.first_units
    )
    freedom = (design.sizes - 1).clip(1)
    noise = squares[0] * design.sizes / freedom + squares[1]
    units = np.count_nonzero(noise, axis=1)
    subjects = np.count_nonzero(np.add.reduceat(noise, design.first_units, axis=1), axis=1)
    shuffled = (probes[0] * targets[0] / freedom).sum(axis=1)
    shuffled += probes[1].sum(axis=1) * targets[1].sum(axis=1) / max(len(design.subjects) - 1, 1)
    # Residuals are too small by the freedom that their fits have used.
    inflation = 1 / (1 - design.spent).clip(0.01)
    found = {"subjects": subjects, "units": units}
    with np.errstate(divide="ignore", invalid="ignore"):
        between = np.nan_to_num(squares[1].sum(axis=1) / noise.sum(axis=1))
        overall = (1 - between) * inflation[0] + between * inflation[1]
        for part, own, factor in (
            ("", (np.add(*scores), np.add(*weights)), overall),
            ("within_", (scores[0], weights[0]), inflation[0]),
            ("between_", (scores[1], weights[1]), inflation[1]),
        ):
            found[f"{part}slope"], changes = leave_one_out(*own)
            found[f"{part}error"] = np.sqrt(factor * (changes**2).sum(axis=1) * (units - 1) / units)
        variance = np.maximum(noise.sum(axis=1), shuffled) * overall
        found["model_error"] = np.sqrt(variance) / np.add(*weights).sum(axis=1)
        # Satterthwaite's (1946) count of the units that carry the evidence.
        effective = noise.sum(axis=1) ** 2 / (noise**2).sum(axis=1)
        found["n_effective"] = effective / (1 - between + between * inflation[1])
        # The slope that a correlation of 1 would have.
        found["unit"] = np.sqrt(targets.sum(axis=(0, 2)) / sources.sum(axis=(0, 2)))
    return found


def leave_one_out(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each slope, and by unit how much lower it would be without them."""
    with np.errstate(divide="ignore", invalid="ignore"):
        total = weights.sum(axis=1, keepdims=True)
        slope = scores.sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)
        return slope[:, 0], (scores - slope * weights) / (total - weights)
