"""Fitting many links, one at a time, so that each one's rows stay in the processor's cache.

Tables are in the order of their `Units`. `weight[column, unit]` is what a subject's level is worth
where that column is the target.
"""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.core.lanes import FEW_LANES, aligned, load_few, store
from metalica_grid.links.fit.kernels.algebra import weighted_dot
from metalica_grid.links.fit.kernels.residuals import look_up, mixtures
from metalica_grid.stats.clustered import FIGURES, Units, estimate

_FIGURES = len(FIGURES)


@kernel
def plain_fits(table: Floats, links: Ints, weight: Floats, units: Units) -> Floats:
    """Give `[link, figure]` for rows of a source's column and a target's."""
    fits = np.empty((len(links), _FIGURES))
    sums, as_they_are = room_for_sums(units), np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    for link, ends in enumerate(links):
        unit_sums(table, table[:0], ends, as_they_are, units.bounds, sums)
        estimate(sums, weight[ends[1]], units, fits[link])
    return fits


@kernel
def direct_fits(
    table: Floats,
    instruments: Floats,
    within: Floats,
    links: Ints,
    with_levels: int,
    weight: Floats,
    units: Units,
    group: Ints,
    groups: int,
) -> tuple[Floats, Floats, Floats]:
    """Take each row of `links`: its controls' columns, its source's, its target's, and then -1s.

    `within` has the columns' products over the visits. Same-time links have no `instruments`, and
    only the first columns are `with_levels`. Returns `[link, figure]`; `[link, group, figure]`,
    given each subject's `group`; and for each link, the part of the plain slope that the controls
    account for, with the columns that raise and lower it most.
    """
    most, sums, visits = links.shape[1], room_for_sums(units), FEW_LANES * units.bounds[-1]
    fits, accounts = np.empty((len(links), _FIGURES)), np.empty((len(links), 3))
    by_group = np.empty((len(links), groups, _FIGURES))
    moments, weights, worth = np.empty((most, most)), np.empty((3, most)), weight**2
    shares, levels = np.empty(most), slice(visits, visits + len(units.sizes))
    for link in range(len(links)):
        size = 0
        while links[link, size] >= 0:
            size += 1
        columns, own = links[link, :size], links[link, size - 1]
        look_up(within, columns, moments)
        for one, first in enumerate(columns):
            for other, second in enumerate(columns[: one + 1]):
                if max(first, second) < with_levels:
                    between = weighted_dot(table[first, levels], table[second, levels], worth[own])
                    moments[one, other] += between
                    moments[other, one] += between * (one != other)
        mixtures(moments, size, weights, shares)
        if len(instruments):
            shares[0] = 0  # a lagged association is given the target's own past too
        controls = shares[: size - 2]
        highest = lowest = 0
        for at, share in enumerate(controls):
            highest = at if share > controls[highest] else highest
            lowest = at if share < controls[lowest] else lowest
        accounts[link, 0] = controls.sum()
        accounts[link, 1], accounts[link, 2] = columns[highest], columns[lowest]
        unit_sums(table, instruments, columns, weights, units.bounds, sums)
        estimate(sums, weight[own], units, fits[link])
        for one in range(groups):
            _fit_within(sums, units, group, one, by_group[link, one])
    return fits, by_group, accounts


@kernel
def scores(table: Floats, instruments: Floats, within: Floats, links: Ints, units: Units) -> Floats:
    """Fit links like `direct_fits`, but within subjects and without padding.

    Returns `[link, product, unit]`: the source's instrument with the target, and with the source.
    """
    size, sums = links.shape[1], room_for_sums(units)
    found = np.empty((len(links), 2, len(units.sizes)))
    moments, weights, shares = np.empty((size, size)), np.empty((3, size)), np.empty(size)
    for link, columns in enumerate(links):
        look_up(within, columns, moments)
        mixtures(moments, size, weights, shares)
        unit_sums(table, instruments, columns, weights, units.bounds, sums)
        for unit in range(len(units.sizes)):
            found[link, 0, unit], found[link, 1, unit] = sums[0, unit], sums[1, unit]
    return found


@kernel
def _fit_within(sums: Floats, units: Units, group: Ints, chosen: int, out: Floats) -> None:
    """Groups are compared by whole clusters, even where stretches are the units elsewhere."""
    clusters = 0
    for cluster in units.cluster:  # which compiles far faster than max()
        clusters = max(clusters, cluster + 1)
    pooled, sizes = np.zeros((10, clusters)), np.zeros(clusters)
    for unit, subject in enumerate(units.subject):
        if group[subject] == chosen:
            sizes[units.cluster[unit]] += units.sizes[unit]
            for product in range(6):
                pooled[product, units.cluster[unit]] += sums[product, unit]
    none = units.head[:0]
    whole = Units(units.bounds, sizes, none, clusters, none, none, units.inflation)
    estimate(pooled, sizes, whole, out)


@kernel
def unit_sums(
    table: Floats, instruments: Floats, columns: Ints, weights: Floats, bounds: Ints, sums: Floats
) -> None:
    """Mix the `columns` into a link's probe, source and target, and sum them within each unit.

    The probe is the source's instrument, or without `instruments` the source. `sums` is laid out
    as `estimate` takes it.
    """
    length, blocks, zero = table.shape[1] // FEW_LANES, len(bounds) - 1, load_few(table, 0) * 0.0
    for block in range(blocks):
        zy = zx = zz = yy = squares = xx = z = x = y = zero
        for step in range(bounds[block], bounds[block + 1] + 1):
            zy, zx, zz, xx = zy + z * y, zx + z * x, zz + z * z, xx + x * x
            yy, squares = yy + y * y, squares + z * y * (z * y)
            row, x, y = step if step < bounds[block + 1] else bounds[-1] + block, zero, zero
            for at in range(len(columns)):
                values = load_few(table, columns[at] * length + row)
                x, y = x + values * weights[1, at], y + values * weights[2, at]
            z = zero if len(instruments) else x
            for at in range(len(columns) if len(instruments) else 0):
                z = z + load_few(instruments, columns[at] * length + row) * weights[0, at]
        for product, total in enumerate((zy, zx, zz, yy, squares, xx, z, x, y)):
            store(sums, product * blocks + block, total)


@kernel
def room_for_sums(units: Units) -> Floats:
    return aligned(10, FEW_LANES * (len(units.bounds) - 1), np.float64)
