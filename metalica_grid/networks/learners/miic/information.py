"""The information terms of one table, each computed once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy
from scipy.stats import rankdata

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.networks.learners.miic import counting
from metalica_grid.networks.learners.miic.binning import MOST_BINS, column_of
from metalica_grid.networks.learners.miic.mixed import conditional_information, pair_information

FEWEST_CONTINUOUS_VALUES = 5
Given = tuple[int, ...]


class Information:
    """Penalised information between a table's columns, on the rows where all of a term's are known.

    NaN is missing. A column is continuous if it is `ordered` and has enough distinct values.
    """

    def __init__(self, table: Floats, ordered: Bools, *, n_eff: float, bic: bool) -> None:
        self.ranks = np.full(table.shape[::-1], -1, dtype=np.int32)
        for ranks, values in zip(self.ranks, table.T, strict=True):
            known = ~np.isnan(values)
            ranks[known] = np.unique(values[known], return_inverse=True)[1]
        self.levels = self.ranks.max(axis=1).astype(np.int64) + 1
        self.ordered = ordered
        self.continuous = ordered & (self.levels >= FEWEST_CONTINUOUS_VALUES)
        self._gappy = frozenset(np.flatnonzero((self.ranks < 0).any(axis=1)).tolist())
        most = np.where(self.continuous, MOST_BINS, self.levels).max()
        self._costs = counting.costs_for(len(table), most, n_eff / len(table), bic=bic)
        self._known: dict[tuple[int, int, Given, int | None], float] = {}

    def between(self, x: int, y: int, given: Given = (), beside: int | None = None) -> float:
        """Return I'(X;Y|U), on rows that also have the column `beside`.

        It is negative only for two discrete columns with nothing given.
        """
        beside = beside if beside in self._gappy else None
        key = (x, y, given, beside) if x < y else (y, x, given, beside)
        if (value := self._known.get(key)) is None:
            columns = [*key[:2], *given]
            ranks = self.ranks[columns]
            if beside is not None or not self._gappy.isdisjoint(columns):
                ranks = np.compress(self._complete([*columns, beside]), ranks, axis=1)
            value = self._known[key] = self._of(ranks, columns)
        return value

    def in_triple(self, x: int, y: int, third: int, given: Given) -> float:
        """Return I'(X;Y|U) as three-point terms use it: on the triple's rows, and clipped."""
        value = self.between(x, y, given, third)
        return value if value > 0 or self.continuous[third] else 0.0

    def three_point(self, x: int, y: int, z: int, given: Given) -> float:
        """Return what Z explains of I'(X;Y|U). It is negative at a collider."""
        return self.in_triple(x, y, z, given) - self.between(x, y, joined(given, z))

    def distorts(self, z: int, x: int, y: int, given: Given) -> bool:
        """Say whether the rows that lack Z are so unlike the rest that it must not explain X, Y."""
        if z not in self._gappy:
            return False
        current = self._complete([x, y, *given])
        cell = self._coarse(x, current) * max(self.levels[y], 3) + self._coarse(y, current)
        cell = np.unique(cell, return_inverse=True)[1]
        before, after = np.bincount(cell), np.bincount(cell, self.ranks[z, current] >= 0)
        if not (left := after.sum()):
            return True
        divergence = xlogy(after, after / before * (len(cell) / left)).sum()
        return bool(divergence * self._costs.weight > np.log(max(left * self._costs.weight, 1)))

    def shuffled(self, x: int, y: int, shuffles: int, random: np.random.Generator) -> Floats:
        """Return I'(X;Y) after each of some shuffles of X."""
        ranks = np.compress(self._complete([x, y]), self.ranks[[x, y]], axis=1)
        values = np.empty(shuffles)
        for at in range(shuffles):
            ranks[0] = ranks[0, random.permutation(ranks.shape[1])]
            values[at] = self._of(ranks, [x, y])
        return values

    def correlation(self, x: int, y: int, given: Given) -> float:
        """Return Spearman's partial correlation, or NaN if an end has no order."""
        if not (self.ordered[x] and self.ordered[y]):
            return np.nan
        rows = self._complete([x, y, *given])
        parts = [
            rankdata(self.ranks[one, rows])[:, None]
            if self.ordered[one]
            else self.ranks[one, rows][:, None] == np.arange(self.levels[one])
            for one in (x, y, *given)
        ]
        ends, design = np.hstack(parts[:2]), np.hstack([np.ones_like(parts[0]), *parts[2:]])
        left = ends - design @ np.linalg.lstsq(design, ends)[0]
        spread = np.linalg.norm(left, axis=0)
        return float(left[:, 0] @ left[:, 1] / spread.prod()) if spread.min() > 1e-6 else 0.0

    def _of(self, ranks: Ints, columns: list[int]) -> float:
        return _term(ranks, self.levels[columns], self.continuous[columns], self._costs)

    def _complete(self, columns: Sequence[int | None]) -> Bools:
        return np.all(self.ranks[[one for one in columns if one in self._gappy]] >= 0, axis=0)

    def _coarse(self, column: int, rows: Bools) -> Ints:
        ranks = self.ranks[column, rows]
        if not self.continuous[column]:
            return ranks
        return np.searchsorted(np.quantile(ranks, [1 / 3, 2 / 3]), ranks)


def joined(given: Given, z: int) -> Given:
    return tuple(sorted((*given, z)))


@kernel
def _term(ranks: Ints, levels: Ints, continuous: Bools, costs: counting.Costs) -> float:
    rows = ranks.shape[1]
    if rows < 3:
        return 0.0
    columns = [column_of(ranks[at], levels[at], continuous[at]) for at in range(len(ranks))]
    x, y = columns[0].values, columns[1].values
    if x.size == 1 or y.size == 1:
        return 0.0
    if continuous.any():
        if len(columns) == 2:
            return pair_information(columns, costs)
        return conditional_information(columns, costs)
    given = counting.one_cell(rows)
    for column in columns[2:]:
        given = counting.crossed(given, column.values)
    value = counting.discrete_information(x, y, given, costs)
    return value if len(columns) == 2 else max(value, 0.0)
