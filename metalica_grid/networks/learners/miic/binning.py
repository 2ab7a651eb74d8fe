"""Cutting one continuous column into bins: equally, or to predict a target best."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.networks.learners.miic.counting import Costs, Partition, counts_of, crossed

MOST_BINS = 50
TOLERANCE = 1e-5


class Column(NamedTuple):
    """One variable on the rows in use. A discrete one has no `order` or `atoms`."""

    values: Partition  # distinct values, numbered upwards
    continuous: bool
    order: Ints  # the rows, by value
    atoms: Ints  # along that order: the runs of values that no cut may split


@kernel
def column_of(ranks: Ints, levels: int, continuous: bool) -> Column:
    """Recount the levels of some rows' ranks."""
    rows = len(ranks)
    counts = counts_of(Partition(ranks, levels, 1.0))
    number = (np.cumsum(counts > 0) - 1).astype(np.int32)
    distinct = int(number[-1]) + 1
    values = Partition(ranks if distinct == levels else number[ranks], distinct, float(distinct))
    order = np.empty(rows * continuous, dtype=np.int32)
    atoms = np.empty_like(order)
    if continuous:
        atom_of = number // np.int32(-(-distinct // min(MOST_BINS, rows)))
        place = np.cumsum(counts) - counts
        for row, rank in enumerate(ranks):
            order[place[rank]], atoms[place[rank]] = row, atom_of[rank]
            place[rank] += 1
    return Column(values, continuous, order, atoms)


@kernel
def equal_bins(column: Column, bins: int) -> Partition:
    """Cut into about equally many rows, never inside a tie."""
    if not column.continuous:
        return column.values
    values, order = column.values.labels, column.order
    labels, width = np.empty_like(order), len(order) // bins
    count = 1
    for at, row in enumerate(order):
        if count < bins and at >= max(count * width, 1) and values[row] != values[order[at - 1]]:
            count += 1
        labels[row] = count - 1
    if count == 1 and column.values.size > 1:  # a tie at the top, such as a detection limit
        return Partition((values == column.values.size - 1).astype(np.int32), 2, 2.0)
    return Partition(labels, count, float(count))


@kernel
def cut_cost(column: Column, bins: Partition) -> float:
    """Return the nats that it takes to say where the cuts are."""
    if not column.continuous:
        return 0.0
    return _log_choose(min(MOST_BINS, column.values.size) - 1, bins.size - 1)


@kernel
def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) if k <= n else 0.0


@kernel
def best_bins(
    column: Column, previous: Partition, target: Partition, strata: Partition, costs: Costs
) -> Partition:
    """Find the cuts that best predict the target within the strata, for their cost."""
    if not column.continuous or previous.size == 1:
        return previous
    atoms, rows = column.atoms[-1] + 1, len(column.order)
    steps = np.zeros((atoms, atoms))
    _add_steps(steps, column, crossed(strata, target), costs.h)
    if costs.bic:
        each = 0.5 * (target.size - 1) * np.log(rows * costs.weight)
        penalty, price = each * (np.arange(len(costs.h)) > 0), 0.0
    else:
        penalty = costs.log_c[target.size]
        price = _log_choose(atoms - 1, previous.size - 1) / (previous.size - 1)
    _add_steps(steps, column, strata, -(costs.h + penalty))

    bin_of = _best_runs(steps, price)
    labels = np.empty_like(column.order)
    for at, row in enumerate(column.order):
        labels[np.uint32(row)] = bin_of[np.uint32(column.atoms[at])]
    count = int(bin_of[-1]) + 1
    return Partition(labels, count, float(count))


@kernel
def _add_steps(steps: Floats, column: Column, cells: Partition, value: Floats) -> None:
    """Add what makes `steps[a:b, a:b].sum()` the sum of `value[count]` over a run's cells.

    A cell's count changes only at atoms that hold it, so the work is the square of their number,
    and falls as the cells get finer.
    """
    counts = counts_of(cells)
    starts = np.empty(cells.size, dtype=np.uint32)
    free = 0
    for cell, count in enumerate(counts):
        starts[cell] = free
        free += count + 1
    # For each cell: a blank entry, then each atom that holds it and its rows so far.
    ends = starts.copy()
    atom_at, so_far = np.full(free, -1, dtype=np.int32), np.zeros(free, dtype=np.int32)
    for at, row in enumerate(column.order):
        own, atom = np.uint32(cells.labels[np.uint32(row)]), column.atoms[at]
        last = ends[own]
        end = np.uint32(last + (atom_at[last] != atom))
        atom_at[end], so_far[end], ends[own] = atom, so_far[last] + 1, end
    for cell in range(cells.size):
        start = np.int64(starts[cell])
        for last in range(start + 1, ends[cell] + 1):
            into, now, before = steps[atom_at[last]], so_far[last], so_far[last - 1]
            shorter = 0.0
            for first in range(last, start, -1):
                left_out = so_far[np.uint32(first - 1)]
                gain = value[np.uint32(now - left_out)] - value[np.uint32(before - left_out)]
                into[np.uint32(atom_at[np.uint32(first)])] += gain - shorter
                shorter = gain


@kernel
def _best_runs(steps: Floats, price: float) -> Ints:
    """Split the atoms into the runs of highest total value, and number each atom's run."""
    atoms = len(steps)
    run = np.zeros(atoms)  # the value of the run from each atom to the present one
    best, begins = np.zeros(atoms + 1), np.zeros(atoms, dtype=np.int32)
    for last in range(atoms):
        gain = 0.0
        for first in range(last, -1, -1):
            gain += steps[last, np.uint32(first)]
            run[np.uint32(first)] += gain
        highest = run[0]
        for first in range(1, last + 1):
            value = best[np.uint32(first)] + run[np.uint32(first)] - price
            if value > highest + TOLERANCE:
                highest, begins[last] = value, first
        best[last + 1] = highest
    opens = np.zeros(atoms, dtype=np.int32)
    first = begins[-1]
    while first > 0:
        opens[first] = 1
        first = begins[first - 1]
    return np.cumsum(opens).astype(np.int32)
