"""Fitting many links, one at a time, so that each one's rows stay in the processor's cache.

Each kernel fits some `rows` of the `sources` and `targets`, which are columns, and fills in those
links of `[figure, link]`. `weight[variable, unit]` is what a subject's level is worth where that
variable is the target.
"""

from typing import NamedTuple, Self

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import lean_kernel
from metalica_grid.core.lanes import FEW_LANES, aligned
from metalica_grid.links.fit.kernels.controls import MOST_COLUMNS, link_columns
from metalica_grid.links.fit.kernels.residuals import mixtures
from metalica_grid.links.fit.kernels.rows import Tile, fill_moments, mix, unit_sums
from metalica_grid.stats.clustered import SUMS, Units, estimate


class FitRoom(NamedTuple):
    """What the fit of one link works in."""

    columns: Ints
    moments: Floats
    weights: Floats  # of the columns: in the instrument, the source and the target
    shares: Floats
    mixed: Floats  # the instrument, the source and the target, less the controls
    sums: Floats
    pooled: Floats  # the sums of one group's clusters, and then their sizes

    @classmethod
    def of(cls, units: Units, rows: int) -> Self:
        return cls(
            np.empty(MOST_COLUMNS, dtype=int),
            np.empty((MOST_COLUMNS, MOST_COLUMNS)),
            np.empty((3, MOST_COLUMNS)),
            np.empty(MOST_COLUMNS),
            aligned(3, rows, np.float64),
            aligned(SUMS, FEW_LANES * (len(units.bounds) - 1), np.float64),
            np.empty((SUMS + 1, units.cluster.max() + 1)),
        )


class LinkBatch(NamedTuple):
    sources: Ints
    targets: Ints
    weight: Floats
    units: Units
    fits: Floats


@lean_kernel
def plain_fits(table: Floats, links: LinkBatch, rows: Ints, sums: Floats) -> None:
    sources, targets, weight, units, fits = links
    for link in rows:
        unit_sums(table[0, :0], table[sources[link]], table[targets[link]], units.bounds, sums)
        estimate(sums, weight[targets[link]], units, fits[:, link])


@lean_kernel
def direct_fits(
    tile: Tile,
    links: LinkBatch,
    rows: Ints,
    parents: Ints,
    group: Ints,
    room: FitRoom,
    by_group: Floats | None,
    accounts: Floats,
) -> None:
    """Also fill in `[group, figure, link]`, given each subject's `group`, and `[account, link]`.

    The accounts are the part of the plain slope that the controls account for, and the columns
    that raise and lower it most.
    """
    sources, targets, weight, units, fits = links
    shares = room.shares
    for link in rows:
        columns = room.columns[: link_columns(sources[link], targets[link], parents, room.columns)]
        own = weight[targets[link]]
        _sums_given(tile, columns, own, units.bounds, room)
        if len(tile.instruments):
            shares[0] = 0  # a lagged association is given the target's own past too
        total, highest, lowest = 0.0, 0, 0
        for at in range(len(columns) - 2):
            total += shares[at]
            highest = at if shares[at] > shares[highest] else highest
            lowest = at if shares[at] < shares[lowest] else lowest
        accounts[0, link] = total
        accounts[1, link], accounts[2, link] = columns[highest], columns[lowest]
        estimate(room.sums, own, units, fits[:, link])
        if by_group is not None:  # or none of this is compiled
            for one in range(len(by_group)):
                _fit_within(room, units, group, one, by_group[one, :, link])


@lean_kernel
def scores(tile: Tile, links: Ints, bounds: Ints, room: FitRoom, found: Floats) -> None:
    """Fit within subjects each row of `links`: its controls' columns, its source's, its target's.

    Fills in `[product, link, unit]`: the source's instrument with the target, and with the source.
    """
    for link in range(len(links)):
        _sums_given(tile, links[link], room.shares[:0], bounds, room)
        for unit in range(found.shape[2]):
            found[0, link, unit], found[1, link, unit] = room.sums[0, unit], room.sums[1, unit]


@lean_kernel
def _sums_given(tile: Tile, columns: Ints, weight: Floats, bounds: Ints, room: FitRoom) -> None:
    """Take the controls out of the last two columns, and sum what is left within each unit."""
    weights, mixed, lagged = room.weights, room.mixed, len(tile.instruments) > 0
    fill_moments(tile, columns, weight, room.moments)
    mixtures(room.moments, len(columns), weights, room.shares)
    if lagged:  # its second row is overwritten
        mix(tile.instruments, columns, weights[0], weights[2], mixed[:2])
    mix(tile.table, columns, weights[1], weights[2], mixed[1:])
    unit_sums(mixed[0, : lagged * mixed.shape[1]], mixed[1], mixed[2], bounds, room.sums)


@lean_kernel
def _fit_within(room: FitRoom, units: Units, group: Ints, chosen: int, out: Floats) -> None:
    """Groups are compared by whole clusters, even where stretches are the units elsewhere."""
    pooled, sizes, none = room.pooled, room.pooled[SUMS], units.head[:0]
    for row in range(len(pooled)):
        for cluster in range(len(sizes)):
            pooled[row, cluster] = 0.0
    for unit in range(len(units.subject)):
        if group[units.subject[unit]] == chosen:
            sizes[units.cluster[unit]] += units.sizes[unit]
            for product in range(6):
                pooled[product, units.cluster[unit]] += room.sums[product, unit]
    whole = Units(units.bounds, sizes, none, len(sizes), none, none, units.inflation)
    estimate(pooled, sizes, whole, out)
