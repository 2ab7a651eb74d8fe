"""Cohorts in which each subject's layers come from different people, so that no link is real."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import all_stretches

_SWAP_STREAM = 2**31  # apart from every bootstrap replicate's
_CIRCLE = 5  # subjects who trade layers among themselves


class Swap(NamedTuple):
    """Names a cohort. Number 0 is the real one."""

    layers: Sequence[str]
    seed: int
    number: int

    def of(self, series: Series, units: Ints | None = None) -> Series:
        """Give every subject each layer but the first from another. Clinical variables stay.

        Where subjects are too few, stretches of their time stand in for them. Series with the same
        visits are swapped alike if they are given the same such `units`.
        """
        layers, seed, number = self
        if not number:
            return series
        measured = np.column_stack([series.has(layer) for layer in layers])
        moved = [layers.index(layer) if layer in layers else 0 for layer in series.layer]
        units = all_stretches(series) if units is None else units
        return series.borrowed(donor_rows(units, measured, seed, number)[:, moved])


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
    by_length = whole[np.lexsort((rng.random(len(whole)), counts[whole]))]
    for circle in np.array_split(by_length, max(len(whole) // max(_CIRCLE, layers), 1)):
        hosts = rng.permutation(circle)
        for layer in range(1, layers):
            for host, donor in zip(hosts, np.roll(hosts, layer), strict=True):
                wanted, given = (
                    np.flatnonzero(measured[:, layer] & (subject == one)) for one in (host, donor)
                )
                rows[wanted, layer] = np.resize(np.r_[given, given[::-1]], len(wanted))
    return rows
