"""Penalised information where some variable is continuous. Each term chooses its own bins."""

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.jit import kernel
from metalica_grid.networks.learners.miic.binning import (
    TOLERANCE,
    Column,
    best_bins,
    cut_cost,
    equal_bins,
)
from metalica_grid.networks.learners.miic.counting import (
    Costs,
    Partition,
    crossed,
    discrete_information,
    fit,
    one_cell,
)

_ROUNDS, _SWEEPS, _MOST_START_BINS, _MOST_TRIED_BINS = 50, 3, 30, 20
_NO_GAIN = 1e-10


@kernel
def pair_information(columns: list[Column], costs: Costs) -> float:
    """Rebin each of two columns against the other until the estimate repeats."""
    x, y = columns[0], columns[1]
    whole = one_cell(len(x.values.labels))
    start, below = _start_range(columns)
    highest = -np.inf
    for bins in range(2, below):
        value = discrete_information(equal_bins(x, bins), equal_bins(y, bins), whole, costs)
        if value > highest:
            start, highest = bins, value
    of_x, of_y = equal_bins(x, start), equal_bins(y, start)
    values = np.zeros(_ROUNDS)
    for done in range(_ROUNDS):
        of_x, of_y = best_bins(x, of_x, of_y, whole, costs), best_bins(y, of_y, of_x, whole, costs)
        if of_x.size == 1 or of_y.size == 1:
            return 0.0
        values[done] = discrete_information(of_x, of_y, whole, costs)
        values[done] -= cut_cost(x, of_x) + cut_cost(y, of_y)
        settled = _cycle_mean(values[: done + 1])
        if not np.isnan(settled):
            return max(settled, 0.0)
        if not (x.continuous and y.continuous):
            break
    return max(values[done], 0.0)


@kernel
def conditional_information(columns: list[Column], costs: Costs) -> float:
    """Estimate I(X;Y|U) as the mean of what Y adds to U about X, and X about Y."""
    given, rows = columns[2:], len(columns[0].values.labels)
    whole = one_cell(rows)
    ends = _best_start(columns, costs)
    bins = min(_MOST_START_BINS, max(2, int(0.5 + (rows * costs.weight) ** (1 / len(columns)))))
    start = [equal_bins(column, bins) for column in given]
    # Each list has an entry for X as the target, and one for Y.
    alone, frozen, moved = [whole, whole], [False, False], [True, True]
    # As in the R package, a round that is discarded counts as 0 in the mean of a cycle.
    values, last_kept = np.zeros(_ROUNDS), 0.0
    for done in range(_ROUNDS):
        value, rebinned, no_gain = 0.0, ends.copy(), [False, False]
        for target, other in ((0, 1), (1, 0)):
            if frozen[target]:
                beside = alone[target]
            else:
                beside = _fitted(given, start, ends[target], ends[other], costs)
                if moved[target]:
                    alone[target] = _fitted(given, start, ends[target], whole, costs)
                    moved[target] = False
            richer = fit(ends[target], crossed(beside, ends[other]), costs)
            poorer = fit(ends[target], alone[target], costs)
            gain = richer[0] - poorer[0]
            no_gain[target] = gain < _NO_GAIN
            value += (gain - richer[1] + poorer[1] - cut_cost(columns[other], ends[other])) / 2
            rebinned[other] = best_bins(columns[other], ends[other], ends[target], beside, costs)
        # A gain below nothing shows that the two terms' bins of U disagree. They share them next.
        stuck, repeats = no_gain[0] or no_gain[1], not (frozen[0] or frozen[1])
        for end in range(2):
            frozen[end] = stuck and (frozen[end] or no_gain[end])
            if not _same(ends[end], rebinned[end]):
                moved[end], repeats = True, False
        ends = rebinned
        if not stuck:
            values[done] = last_kept = value
            settled = _cycle_mean(values[: done + 1])
            if repeats or not np.isnan(settled):
                return max(value if np.isnan(settled) else settled, 0.0)
        if ends[0].size == 1 or ends[1].size == 1:
            return 0.0
    return max(last_kept, 0.0)


@kernel
def _start_range(columns: list[Column]) -> tuple[int, int]:
    """Return the usual number of equal bins to start from, and the bound of those to try."""
    usual = min(_MOST_START_BINS, int(0.5 + len(columns[0].values.labels) ** (1 / 3)))
    below = min(usual, _MOST_TRIED_BINS)
    for column in columns:
        if column.continuous:
            below = min(below, column.values.size)
    return max(usual, 2), below


@kernel
def _best_start(columns: list[Column], costs: Costs) -> list[Partition]:
    start, below = _start_range(columns)
    highest = -np.inf
    whole = one_cell(len(columns[0].values.labels))
    for bins in range(2, below):
        cut = [equal_bins(column, bins) for column in columns]
        given, value = _all_but(cut[2:], -1, whole), 0.0
        for target, other in ((0, 1), (1, 0)):
            likelihood, penalty = fit(cut[target], crossed(given, cut[other]), costs)
            value += likelihood - penalty - fit(cut[target], whole, costs)[0]
        if value > highest:
            start, highest = bins, value
    return [equal_bins(column, start) for column in columns[:2]]


@kernel
def _fitted(
    given: list[Column], start: list[Partition], target: Partition, beside: Partition, costs: Costs
) -> Partition:
    """Bin the given columns to predict the target together with another, and cross them."""
    bins = start
    for _ in range(_SWEEPS if len(given) > 1 else 1):
        swept, moved = bins.copy(), False
        for at, column in enumerate(given):
            if column.continuous and bins[at].size > 1:
                swept[at] = best_bins(column, bins[at], target, _all_but(bins, at, beside), costs)
                moved = moved or not _same(swept[at], bins[at])
        bins = swept
        if not moved:
            break
    return _all_but(bins, 0, bins[0])


@kernel
def _all_but(parts: list[Partition], left_out: int, cells: Partition) -> Partition:
    for at, part in enumerate(parts):
        if at != left_out and part.size > 1:
            cells = crossed(cells, part)
    return cells


@kernel
def _same(first: Partition, second: Partition) -> bool:
    return first.size == second.size and np.array_equal(first.labels, second.labels)


@kernel
def _cycle_mean(values: Floats) -> float:
    """Average the rounds since the last value was seen before, or return NaN if it is new."""
    for earlier in range(len(values) - 2, -1, -1):
        if abs(values[earlier] - values[-1]) < TOLERANCE:
            return values[earlier:-1].mean()
    return np.nan
