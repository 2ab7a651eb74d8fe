"""A layer's values on one scale, so that a change of detection limit is no change of abundance."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats
from metalica_grid.data.layers import FEWEST_FEATURES
from metalica_grid.data.series import Series
from metalica_grid.effects.conditions import Visits

_COARSE = 0.9  # the quantile of the limits that all are brought to: one poor sample is passed over
_HALF_A_READ = 0.5  # with which the log of a count is nearly unbiased (Anscombe 1956)
# log x is the integral of exp(-t) - exp(-t x) over log t. These nodes give it to five digits.
_SPACING = 0.75
_NODES = np.exp(np.arange(-18, 4, _SPACING))
_MANY = 200  # reads, from which on thinning changes a count's log by next to nothing


class Measured(NamedTuple):
    values: Floats  # (visit, target)
    seen: Floats  # (visit, target): the chance of being detected at the common limit
    relative: bool


def measured(series: Series, layer: str, visits: Visits, *, drawn: bool = False) -> Measured:
    """Thin every sample to the detection limit of the coarsest arm or period.

    The expectation evens out the samples' means. Only `drawn` reads even out their noise too.
    """
    rows, columns = series.has(layer), series.layer == layer
    values, detected = (one[np.ix_(rows, columns)] for one in (series.values, series.detected))
    relative, unknown = bool(series.relative[columns].any()), np.isnan(values)
    shift = np.zeros(len(values))
    if relative and layer in series.loads:  # one that it shares, and so is kept apart from it
        shift, relative = (series.originals[layer].reference + series.loads[layer])[rows], False
        values = values + shift[:, None]
    if layer not in series.limits:
        seen = np.where(unknown, np.nan, detected | ~series.logged[columns])
        return Measured(np.asarray(values), seen, relative)
    limit = series.limits[layer][rows] + shift
    common = max(np.quantile(limit[one], _COARSE, method="lower") for one in _parts(visits))
    reads, kept = np.nan_to_num(np.exp(values - limit[:, None]) * detected), np.exp(limit - common)
    if drawn:
        whole = np.rint(reads).clip(max=2**62).astype(np.int64)
        reads = np.random.default_rng(0).binomial(whole, kept.clip(max=1)[:, None]).astype(float)
    logs, seen = thinned(np.asarray(reads), kept.clip(1) if drawn else kept)
    logs[unknown] = seen[unknown] = np.nan
    return Measured(logs + common, seen, relative)


def _parts(visits: Visits) -> list[Bools]:
    parts = [np.ones(len(visits.time), dtype=bool), *(one.spared for one in visits.causes)]
    for one in visits.conditions:
        parts += [one.on, visits.ever(one.on) & (one.phase < 0)]
    return [one for one in parts if one.sum() > 1] or parts[:1]


def thinned(reads: Floats, kept: Floats) -> tuple[Floats, Floats]:
    """Keep each read with its sample's chance. Give the expected log, and the chance of any.

    Counts that differ only in depth then have the same expectation, however many are zero. A sample
    whose chance is above 1 is only scaled.
    """
    logs, seen = np.log(reads * kept[:, None] + _HALF_A_READ), (reads > 0).astype(float)
    for row in np.flatnonzero(kept < 1):
        own, chance = reads[row], kept[row]
        many = own * chance >= _MANY
        logs[row, many] -= (1 - chance) / (2 * chance * own[many] + 2)
        counts, place = np.unique(own[few := ~many & (own > 0)], return_inverse=True)
        transform = np.outer(counts, np.log1p(chance * np.expm1(-_NODES))) - _HALF_A_READ * _NODES
        logs[row, few] = (_SPACING * (np.exp(-_NODES) - np.exp(transform)).sum(axis=1))[place]
        seen[row] = -np.expm1(own * np.log1p(-chance))
    return logs, seen


def counting_error(seen: Floats, sides: tuple[Bools, Bools]) -> Floats:
    """Give the error that a difference has, once thinned, from finding a read or not.

    A shallow side that by luck has no read shows no noise, but the deep side tells how much it has.
    """
    noise = np.nan_to_num(seen * (1 - seen))
    variance = sum(side @ noise / max(side.sum(), 1) ** 2 for side in sides)
    return np.asarray(np.log1p(1 / _HALF_A_READ) * np.sqrt(variance))


def against_the_typical(estimate: Arrays, seen: Floats, fewest: int = FEWEST_FEATURES) -> Arrays:
    """Read shares against the median feature's effect, as LinDA does (Zhou et al. 2022).

    A feature follows the total only as far as it is `seen`. The arrays are `[contrast, target]`.
    """
    effect, se = estimate["effect"].copy(), estimate["se"].copy()
    for at, own in enumerate(np.broadcast_to(seen, effect.shape)):
        common = (own >= 0.5) & np.isfinite(effect[at])
        if common.sum() >= fewest:
            effect[at] -= own * np.median(effect[at, common] / own[common])
            error = np.sqrt(np.pi / 2 / common.sum()) * np.median(se[at, common] / own[common])
            se[at] = np.hypot(se[at], own * error)
    return estimate | {"effect": effect, "se": se}
