"""Cohorts made from the real one: with swapped layers, with shuffled visits, or half of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import all_stretches

_SWAP_STREAM = 2**31  # apart from every bootstrap replicate's
_SHUFFLE_STREAM, _HALF_STREAM = _SWAP_STREAM + 1, _SWAP_STREAM + 2
_CIRCLE = 5  # subjects who trade layers among themselves


class Swap(NamedTuple):
    """Each subject's layers come from different people, so no link is real. 0 is no swap."""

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
        return series.borrowed(donor_rows(units, measured, seed, number), np.array(moved))


class Shuffle(NamedTuple):
    """Each subject's visits come in random order, so no lagged link is real."""

    seed: int

    def of(self, series: Series) -> Series:
        """A visit trades places with one that has the same layers, so that all gaps stay."""
        measured = np.column_stack([series.subject, *map(series.has, series.layers)])
        alike = np.unique(measured, axis=0, return_inverse=True)[1]
        lots = np.random.default_rng([self.seed, _SHUFFLE_STREAM]).random(len(alike))
        rows = np.empty(len(alike), dtype=int)
        rows[np.argsort(alike, kind="stable")] = np.lexsort((lots, alike))
        return series.borrowed(rows[:, None])


class Half(NamedTuple):
    """One of two random halves of the clusters, each with half of every arm and group."""

    seed: int
    side: int

    def visits(self, series: Series) -> Bools:
        design = series.design
        given: list[Ints | Bools] = [
            design.group,
            *(one.level for one in design.treatments.values()),
        ]
        given += [np.isin(series.subject, own.subject) for own in series.events.values()]
        cluster = np.unique(design.cluster, return_inverse=True)[1]
        arms = [np.bincount(cluster, own) / np.bincount(cluster) for own in given]
        lots = np.random.default_rng([self.seed, _HALF_STREAM]).random(cluster.max() + 1)
        return np.asarray(np.argsort(np.lexsort([lots, *arms]))[cluster] % 2 == self.side)

    def of(self, series: Series) -> Series:
        rows = np.where(self.visits(series), np.arange(len(series.time)), -1)
        return series.borrowed(rows[:, None])


Cohort = Swap | Shuffle | Half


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
