"""Fitting many links, one at a time, so that each one's rows stay in the processor's cache.

Tables are in the order of their `Units`. `weight[column, unit]` is what a subject's level is worth
where that column is the target.
"""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, summing_kernel
from metalica_grid.methods.links.kernels.algebra import weighted_dot
from metalica_grid.methods.links.kernels.residuals import look_up, mix, mixtures
from metalica_grid.methods.links.kernels.slopes import FIGURES, Units, estimate, unit_sums

_FIGURES = len(FIGURES)


@kernel
def plain_fits(table: Floats, links: Ints, weight: Floats, units: Units) -> Floats:
    """Give `[link, figure]` for rows of a source's column and a target's."""
    fits = np.empty((len(links), _FIGURES))
    sums, levels = np.empty((6, len(units.sizes))), np.empty((4, len(units.sizes)))
    for link in range(len(links)):
        source, target = table[links[link, 0]], table[links[link, 1]]
        _fit(source, source, target, weight[links[link, 1]], units, sums, levels, fits[link])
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
    """Take each row of `links`: its controls' columns, its source's and its target's, and then -1s.
    `within` has the columns' products over the visits. Same-time
    links have no `instruments`. Only the first columns are `with_levels`.

    Returns `[link, figure]`; `[link, group, figure]`, given each subject's `group`; and
    for each link, the part of the plain slope that the controls account for, and the columns that
    raise and lower it most.
    """
    most, count = links.shape[1], len(units.sizes)
    fits, accounts = np.empty((len(links), _FIGURES)), np.empty((len(links), 3))
    by_group = np.empty((len(links), groups, _FIGURES))
    sums, levels, ends = np.empty((6, count)), np.empty((4, count)), np.empty((3, table.shape[1]))
    moments, weights, worth = np.empty((most, most)), np.empty((3, most)), weight**2
    shares, lagged, visits = np.empty(most), len(instruments) > 0, table.shape[1] - count
    for link in range(len(links)):
        size = 0
        while links[link, size] >= 0:
            size += 1
        columns, own = links[link, :size], links[link, size - 1]
        look_up(within, columns, moments)
        for one, first in enumerate(columns):
            for other, second in enumerate(columns[: one + 1]):
                if max(first, second) < with_levels:
                    between = weighted_dot(
                        table[first, visits:], table[second, visits:], worth[own]
                    )
                    moments[one, other] += between
                    moments[other, one] += between * (one != other)
        if mixtures(moments, size, weights, shares):
            mix(table, columns[:-1], weights[1], ends[1])
            mix(table, columns, weights[2], ends[2])
            if lagged:
                mix(instruments, columns[:-1], weights[0], ends[0])
                shares[0] = 0  # a lagged association is given the target's own past too
        else:
            ends[:], shares[:] = 0, 0
        controls = shares[: size - 2]
        highest = lowest = 0
        for at, share in enumerate(controls):
            highest = at if share > controls[highest] else highest
            lowest = at if share < controls[lowest] else lowest
        accounts[link, 0] = controls.sum()
        accounts[link, 1], accounts[link, 2] = columns[highest], columns[lowest]
        probe = ends[0 if lagged else 1]
        _fit(probe, ends[1], ends[2], weight[own], units, sums, levels, fits[link])
        for one in range(groups):
            _fit_within(sums, units, group, one, by_group[link, one])
    return fits, by_group, accounts


@summing_kernel
def _fit(
    probe: Floats,
    source: Floats,
    target: Floats,
    weight: Floats,
    units: Units,
    sums: Floats,
    levels: Floats,
    out: Floats,
) -> None:
    unit_sums(probe, source, target, units.counts, sums)
    for end, values in enumerate((probe, source, target)):
        own = values[len(values) - len(weight) :]
        for unit in range(len(weight)):
            levels[end, unit] = own[unit] * weight[unit]
    estimate(sums, levels, units, out)


@kernel
def _fit_within(sums: Floats, units: Units, group: Ints, chosen: int, out: Floats) -> None:
    """Groups are made of subjects, so those are the units, even where stretches are elsewhere."""
    pooled, sizes = np.zeros((6, units.subjects)), np.zeros(units.subjects)
    for unit, subject in enumerate(units.subject):
        if group[subject] == chosen:
            sizes[subject] += units.sizes[unit]
            for product in range(6):
                pooled[product, subject] += sums[product, unit]
    whole = Units(units.counts, sizes, units.subject, units.subjects, units.inflation)
    estimate(pooled, np.zeros((4, units.subjects)), whole, out)
