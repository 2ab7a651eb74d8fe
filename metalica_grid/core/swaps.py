"""Cohorts in which each subject's layers come from different people, so that no link is real."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.methods.links.observed import Observed
from metalica_grid.methods.protocol import Panel

_SWAP_STREAM = 2**31  # apart from every bootstrap replicate's
_CIRCLE = 5  # subjects who trade layers among themselves


def moved_layers(layer_of: Iterable[str], layers: Iterable[str]) -> Ints:
    """Number each variable's layer. The first, and with it the clinical ones, are 0 and stay."""
    number = {layer: at for at, layer in enumerate(layers)}
    return np.array([number.get(layer, 0) for layer in layer_of])


def swapped_panel(panel: Panel, moved: Ints, seed: int, swap: int) -> Panel:
    measured = np.ones((len(panel.subject), moved.max() + 1), dtype=bool)
    rows = donor_rows(panel.subject, measured, seed, swap)[:, moved]
    return replace(panel, values=np.take_along_axis(panel.values, rows, axis=0))


def swapped_cohort(cohort: Observed, moved: Ints, seed: int, swap: int) -> Observed:
    observed = np.isfinite(cohort.values)
    measured = np.column_stack(
        [observed[:, moved == k].any(axis=1) for k in range(moved.max() + 1)]
    )
    rows = donor_rows(cohort.subject, measured, seed, swap)[:, moved]
    values = np.where(rows < 0, np.nan, np.take_along_axis(cohort.values, rows, axis=0))
    referenced = np.take_along_axis(cohort.referenced, rows, axis=0) & (rows >= 0)
    return replace(cohort, values=values, referenced=referenced)


def donor_rows(subject: Ints, measured: Bools, seed: int, swap: int) -> Ints:
    """Say which visit gives each visit each layer, or -1 if none does. Layer 0 stays.

    Every subject keeps their visits, so that real and swapped cohorts are equally large. Donors
    have about as many, and their series are played backwards if they run out.
    """
    rng, layers = np.random.default_rng([seed, _SWAP_STREAM, swap]), measured.shape[1]
    rows = np.full(measured.shape, -1)
    rows[:, 0] = np.arange(len(subject))
    counts = np.array([np.bincount(subject, own) for own in measured.T]).min(axis=0)
    whole = np.flatnonzero(counts)
    if len(whole) < layers:
        return rows
    by_length = whole[np.argsort(counts[whole] * rng.lognormal(0, 0.2, len(whole)))]
    for circle in np.array_split(by_length, max(len(whole) // max(_CIRCLE, layers), 1)):
        hosts = rng.permutation(circle)
        for layer in range(1, layers):
            for host, donor in zip(hosts, np.roll(hosts, layer), strict=True):
                wanted, given = (
                    np.flatnonzero(measured[:, layer] & (subject == one)) for one in (host, donor)
                )
                rows[wanted, layer] = np.resize(np.r_[given, given[::-1]], len(wanted))
    return rows
