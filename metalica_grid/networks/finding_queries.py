"""Querying what comparing the learners' networks finds."""

from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.errors import InputError, some
from metalica_grid.data.layers import nested_pairs
from metalica_grid.data.paths import DECONFOUNDING, UNROLLING, Kind
from metalica_grid.networks.edge_queries import EdgeQueries
from metalica_grid.networks.unrolling import queries
from metalica_grid.networks.unrolling.bidirected import bidirected, can_mark
from metalica_grid.networks.unrolling.frames import Ranking, Rate, Selection
from metalica_grid.networks.unrolling.rating import rate_of, unrated
from metalica_grid.networks.unrolling.settings import Setting, settings_of
from metalica_grid.question.answers import with_keywords_of, with_parameters
from metalica_grid.question.protocol import Rows, Table, found_and_best

BEST_FINDINGS, BEST_OF_A_PAIR = 3_000, 200  # that the report lists; a pair is of subsets


class NetworkQueries(EdgeQueries):
    def _per_setting(
        self,
        kind: Kind,
        *,
        base: Any = None,
        richer: Any = None,
        variable: Any = None,
        min_score: float | None = None,
        max_q: float | None = None,
        top: int | None = None,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        chosen, threshold = self._chosen(method, alignment, **settings), self.threshold(min_support)
        selection = self._selection(base, richer, variable, min_score, max_q, top)
        return queries.per_setting(kind, self.grid, chosen, self._rate, threshold, selection)

    def _across_settings(
        self,
        kind: Kind,
        *,
        base: Any = None,
        richer: Any = None,
        variable: Any = None,
        min_score: float | None = None,
        max_q: float | None = None,
        top: int | None = None,
        top_of_each: int | None = None,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        chosen = self._chosen(method, alignment, **settings)
        selection = self._selection(base, richer, variable, min_score, max_q, top, top_of_each)
        return next(self._ranked(kind, chosen, min_support, selection.pairs).pages(None, selection))

    @with_keywords_of(_per_setting)
    def unrollings(self, **wanted: Any) -> pd.DataFrame:
        """List the edges that a path through further layers explains, in each setting.

        Unrollings of a variable's own lag are flagged, and come last. There is a row for each chain
        of each setting, with every edge's support and lag.

        Examples
        --------
        >>> found = results.unrollings(method="dbn", min_score=0.2)
        """
        return self._per_setting(UNROLLING, **wanted)

    @with_keywords_of(_per_setting)
    def deconfoundings(self, **wanted: Any) -> pd.DataFrame:
        """List the edges that a common cause in a further layer explains, in each setting.

        There is a row for each triple of each setting, with every edge's support and lag.

        Examples
        --------
        >>> found = results.deconfoundings(max_parents=3, min_support=0.5)
        """
        return self._per_setting(DECONFOUNDING, **wanted)

    @with_keywords_of(_across_settings)
    def ranked_unrollings(self, **wanted: Any) -> pd.DataFrame:
        """List each distinct unrolling once, with its score averaged over the settings.

        There is a row for each chain and pair of subsets, as in unrollings.csv.

        Examples
        --------
        >>> len(results.ranked_unrollings(base="T", richer="TGM", top=3))
        3
        """
        return self._across_settings(UNROLLING, **wanted)

    @with_keywords_of(_across_settings)
    def ranked_deconfoundings(self, **wanted: Any) -> pd.DataFrame:
        """List each distinct de-confounding once, with its score averaged over the settings.

        There is a row for each triple and pair of subsets, as in deconfoundings.csv.

        Examples
        --------
        >>> found = results.ranked_deconfoundings(max_q=0.1)
        """
        return self._across_settings(DECONFOUNDING, **wanted)

    @with_parameters
    def bidirected(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """List the edges that a learner attributes to a hidden common cause.

        The columns are those of bidirected.csv. The verdict is "hidden confounder suspected" if no
        measured layer explains the edge.

        Examples
        --------
        >>> found = results.bidirected(omics="TGM")
        """
        chosen = self._chosen(method, alignment, **settings)
        frame = bidirected(self.grid, chosen, self.threshold(min_support))
        return self._filtered(frame[frame["omics"].isin(self._subsets(omics))], variable)

    @with_parameters
    def unrolled_share(
        self,
        *,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Report the share of each base network's edges that are unrolled.

        There is a row for each setting and pair of subsets, as in unrolled_share.csv.

        Examples
        --------
        >>> shares = results.unrolled_share(method="dbn")
        """
        chosen = self._chosen(method, alignment, **settings)
        return queries.unrolled_share(self.grid, chosen, self.threshold(min_support))

    @with_parameters
    def negative_control(self, *, min_support: float | None = None) -> pd.DataFrame:
        """Compare the DBN's unrollings in the real cohort and in cohorts with swapped layers.

        There is a row for each cohort and pair of subsets. The real cohort is swap 0.

        Examples
        --------
        >>> int(results.negative_control()["swap"].max())
        5
        """
        threshold = self.threshold(min_support)
        tested = {name: node for name, node in self.cube.children.items() if node.children}
        real = (one for one in self._chosen() if one.labels["method"] in tested)
        swapped = (one for node in tested.values() for one in settings_of(node, {}))
        shares = (queries.unrolled_share(self.grid, one, threshold) for one in (real, swapped))
        return queries.negative_control(*shares)

    @property
    def _rate(self) -> Rate:
        return partial(rate_of, self.evidence, self.held) if self.has_tests else unrated

    def _ranked(
        self, kind: Kind, chosen: list[Setting], min_support: float | None, pairs: Any = None
    ) -> Ranking:
        grid = self.grid, chosen, self._rate, list(self.cube.children)
        return queries.ranked(kind, *grid, self.threshold(min_support), pairs)

    def _selection(
        self,
        base: Any,
        richer: Any,
        variable: Any,
        min_score: float | None,
        max_q: float | None,
        top: int | None,
        top_of_each: int | None = None,
    ) -> Selection:
        subsets, nested = self.grid.subsets, nested_pairs(self.grid.subsets)
        sides = (map(subsets.index, self._subsets(one)) for one in (base, richer))
        pairs = [pair for pair in product(*sides) if pair in nested]
        if not pairs and (base or richer):
            choices = some(f"{subsets[small]} in {subsets[large]}" for small, large in nested)
            raise InputError(f"No such base is part of such a richer subset. Try {choices}.")
        for rows in (top, top_of_each):
            check_limits(rows, min_score=min_score, max_q=max_q)
        if (variables := self._optional(variable)) is not None:
            variables = self.held.places(self.variables.names[variables])
        return Selection(pairs, variables, min_score or 0.0, max_q, top, top_of_each)


def _ranked_rows(kind: Kind, results: NetworkQueries) -> Rows:
    ranking = results._ranked(kind, results.settings, None)
    best = Selection(top=BEST_FINDINGS, top_of_each=BEST_OF_A_PAIR)
    return Rows(
        lambda size, most: found_and_best(ranking.pages(size), most),
        ranking.length,
        lambda: next(ranking.pages(None, best)),
    )


def _edge_rows(results: NetworkQueries) -> Rows:
    every = results.grid, results.settings, range(len(results.subsets)), results.threshold()
    return Rows(lambda size, _most: queries.edges(*every, size))


def _has_networks(results: NetworkQueries) -> bool:
    return bool(results.settings)


def _ranking(name: str, kind: Kind) -> Table:
    rows = partial(_ranked_rows, kind)
    return Table(name, method=f"ranked_{name}", exists=_has_networks, paged=rows)


TABLES = (
    _ranking("unrollings", UNROLLING),
    _ranking("deconfoundings", DECONFOUNDING),
    Table("bidirected", exists=lambda results: any(map(can_mark, results.settings))),
    Table("edges", exists=_has_networks, paged=_edge_rows, in_workbook=False),
    Table("unrolled_share", exists=_has_networks),
    Table("negative_control", exists=lambda results: results.cube.depth > 1),
)
