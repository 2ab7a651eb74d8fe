"""The error rate of a finding of several links, which is false if any of them is."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.grades import CONFIDENCE, LEVEL, MEASURED, Grade, shown_grade
from metalica_grid.data.paths import Kind
from metalica_grid.stats.fdr import tail_fdr

# A finding with a link outside this many of the surest, or whose interval holds 0, gets q = 1.
# That keeps the family small enough to list.
_LINKS_FOR_EACH_VARIABLE = 10
LEAST_SHARE = 0.05


class LinkGraph:
    """One subset's links by `[source, target]`. Where both lags are allowed, the surer counts."""

    def __init__(self, links: Arrays, variables: int) -> None:
        self.links, self._variables = links, variables
        # A measured link is certain, unless the taxon has too little of the gene to move it.
        self._certain = links.get("share", np.zeros(len(links["q"]))) >= LEAST_SHARE
        self.q = np.where(self._certain, 0, links["q"])
        self.local_fdr = np.where(self._certain, 0, links["local_fdr"])
        slight = (shown_grade(links) == MEASURED) & (links["grade"] != Grade.DIRECT)
        self.grade = np.select([self._certain, slight], [Grade.DIRECT, Grade.NONE], links["grade"])

    @cached_property
    def row(self) -> Ints:
        """The position among the links, or -1 where none is allowed."""
        links, rows = self.links, np.full((self._variables,) * 2, -1, dtype=np.int32)
        at_once, lagged = (np.flatnonzero(links["lag"] == lag) for lag in (0, 1))
        rows[links["source"][at_once], links["target"][at_once]] = at_once
        ends = links["source"][lagged], links["target"][lagged]
        both = np.flatnonzero((other := rows[ends]) >= 0)
        lagged[both] = self.surest(np.column_stack([other[both], lagged[both]]))
        rows[ends] = lagged
        return rows

    def surest(self, rows: Ints) -> Ints:
        """Choose among the links on the last axis."""
        order = np.lexsort((self.links["p"][rows], self.local_fdr[rows], -self.grade[rows]))
        return np.take_along_axis(rows, order[..., :1], axis=-1)[..., 0]

    def matrix(self, marked: Bools) -> Bools:
        """Lay marked links out by their ends."""
        rows, matrix = np.flatnonzero(marked), np.zeros(self.row.shape, dtype=bool)
        ends = self.links["source"][rows], self.links["target"][rows]
        counts = self.row[ends] == rows
        matrix[ends[0][counts], ends[1][counts]] = True
        return matrix

    @cached_property
    def plausible(self) -> Bools:
        found = self.links["q"] <= LEVEL
        return self.matrix(
            self.among_surest(self.links["p"], 1 - CONFIDENCE) | found | self._certain
        )

    def among_surest(self, values: Floats, bar: float) -> Bools:
        """Mark the links whose value is below the bar, but no more than can be listed."""
        most = _LINKS_FOR_EACH_VARIABLE * self._variables
        bar = np.fmin(np.partition(values, most)[most], bar) if len(values) > most else bar
        return values <= bar

    def along(self, values: Floats, kind: Kind, nodes: Ints) -> Floats:
        """Look up a value of each link of each finding."""
        rows = self.row[kind.ends(nodes)]
        found = np.full(rows.shape, np.nan)
        found[rows >= 0] = values[rows[rows >= 0]]
        return found


class Family:
    """Every finding of one kind that a base edge could have in a richer subset."""

    def __init__(self, kind: Kind, base: Bools, richer: LinkGraph, added: Sequence[Ints]) -> None:
        self._kind, self._richer = kind, richer
        new = np.isin(np.arange(len(base)), np.concatenate(added))
        # A direct link does not make a chain false, so it is hidden from the search.
        self.nodes = kind.find(base, richer.plausible & (new | new[:, None]), list(added))
        self._local = np.sort(self.local_fdr(self.nodes))
        self._rates = tail_fdr(self._local)

    def local_fdr(self, nodes: Ints) -> Floats:
        """The chance that some link of each finding is false."""
        of_links = self._richer.along(self._richer.local_fdr, self._kind, nodes)
        with np.errstate(divide="ignore"):
            return np.asarray(0.0 - np.expm1(np.log1p(-of_links).sum(axis=1)))

    def q(self, nodes: Ints) -> Floats:
        """The false share of the findings that are as sure as each. NaN if a link has no test.

        It is never below a link's own q. What returns to its source is in no family, and has none.
        """
        richer, local = self._richer, self.local_fdr(nodes)
        rate = local
        if len(self._local):
            within = np.interp(local, self._local, self._rates)
            rate = np.where(local > self._local[-1], local, within)
        rate = np.where(richer.plausible[self._kind.ends(nodes)].all(axis=1), rate, 1.0)
        weakest = richer.along(richer.q, self._kind, nodes).max(axis=1)
        q = np.maximum(rate, weakest)
        q = np.where(q > 1 - LEVEL, 1.0, q)  # the hopeless tie, and so are ranked by their score
        return np.where(nodes[:, 0] == nodes[:, -1], np.nan, q)
