"""Fitting the links from a band of sources, which stays in the cache, to each target."""

from typing import NamedTuple, Self

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import inner_kernel, lean_kernel
from metalica_grid.core.lanes import FEW_LANES, aligned, load_few, repeated, store
from metalica_grid.links.fit.kernels.controls import MOST_SLOTS
from metalica_grid.links.fit.kernels.residuals import sweep_controls
from metalica_grid.links.fit.kernels.rows import (
    Band,
    Ends,
    fill_moments,
    unit_levels,
    unit_sums,
    weighted_levels,
)
from metalica_grid.stats.clustered import FIGURES, POOLED, SUMS, Units, estimate

ACCOUNTS = ("explained", "raised_by", "lowered_by")


class FitRoom(NamedTuple):
    """What the fits to one target work in. All but the first are `[..., lane]`."""

    with_levels: Ints  # slots
    columns: Floats
    levels: Floats
    moments: Floats
    slopes: Floats
    sums: Floats
    of_clusters: Floats  # the sums of one group
    pooled: Floats
    figures: Floats
    accounts: Floats

    @classmethod
    def of(cls, units: Units) -> Self:
        count, slots = len(units.sizes), MOST_SLOTS
        sizes = [slots, slots * units.subjects, slots**2, 3 * slots, SUMS * count, SUMS * count]
        sizes += [POOLED * count, len(FIGURES), len(ACCOUNTS)]
        whole = aligned(sum(sizes), FEW_LANES, np.float64)
        whole[:] = 0
        room = cls(np.empty(slots, dtype=int), *np.split(whole, np.cumsum(sizes[:-1])))
        room.slopes[0] = 1  # as it stays where there are no controls
        return room


class Groups(NamedTuple):
    """They are compared by whole clusters, even where stretches are the units elsewhere."""

    group: Ints  # of each unit
    cluster: Ints  # of each unit, counted from 0
    sizes: Floats  # [group, cluster]
    clusters: Ints  # 0, 1, 2 and so on
    fits: Floats  # [group, figure, link]


@lean_kernel
def fit_band(
    band: Band,
    ends: Ends,
    units: Units,
    bounds: Ints,
    first_units: Ints,
    groups: Groups | None,
    room: FitRoom,
    fits: Floats,
    accounts: Floats,
) -> None:
    """Fill in the band's links of `[figure, link]` and, if they have controls, `[account, link]`.

    `bounds` are those of the units' rows, and `first_units` those of the subjects.
    """
    for target in band.targets:
        links, source = band.links[target], ends.slots[target]
        slots = room.with_levels[
            : weighted_levels(band, ends, target, room.with_levels, room.levels)
        ]
        if len(accounts):
            for slot in range(source):
                store(
                    room.columns, slot, load_few(band.columns, 0) * 0 + ends.columns[target, slot]
                )
            for slot in range(len(band.columns)):
                store(room.columns, source + slot, load_few(band.columns, slot))
            fill_moments(band, ends, target, slots, room.levels, room.moments)
            size = source + len(band.columns)
            sweep_controls(room.moments, room.columns, size, source, room.slopes, room.accounts)
            _deal(room.accounts, links, accounts)
        unit_sums(band, ends, target, room.slopes, bounds, room.sums)
        unit_levels(room.levels, slots, source, room.slopes, first_units, room.sums)
        estimate(room.sums, units, room.pooled, room.figures)
        _deal(room.figures, links, fits)
        if groups is not None:  # or none of this is compiled
            for group in range(len(groups.sizes)):
                _fit_within(room, groups, group, units.inflation)
                _deal(room.figures, links, groups.fits[group])


@inner_kernel
def _deal(lanes: Floats, links: Ints, out: Floats) -> None:
    for lane in range(len(links)):
        for row in range(len(lanes) if links[lane] >= 0 else 0):
            out[row, links[lane]] = lanes[row, lane]


@inner_kernel
def _fit_within(room: FitRoom, groups: Groups, chosen: int, inflation: Floats) -> None:
    """Levels take no part."""
    sums, each = room.of_clusters, groups.clusters
    for row in range(SUMS * len(each)):
        store(sums, row, repeated(inflation, 0) * 0.0)
    for unit in range(len(groups.group)):
        for product in range(SUMS - 2 if groups.group[unit] == chosen else 0):
            at = groups.cluster[unit] * SUMS + product
            store(sums, at, load_few(sums, at) + load_few(room.sums, unit * SUMS + product))
    whole = Units(groups.sizes[chosen], each, len(each), each, inflation)
    estimate(sums, whole, room.pooled, room.figures)
