"""Querying what comparing the learners' networks finds."""

from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.errors import InputError, some
from metalica_grid.data.layers import nested_pairs
from metalica_grid.networks.unrolling import queries
from metalica_grid.networks.unrolling.bidirected import bidirected
from metalica_grid.networks.unrolling.findings import DECONFOUNDING, UNROLLING, Kind
from metalica_grid.networks.unrolling.frames import Pager, Rate, Selection, unrated
from metalica_grid.networks.unrolling.settings import Setting, settings_of
from metalica_grid.results.networks import NetworkQueries


class FindingQueries(NetworkQueries):
    def unrollings(
        self,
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
        """List the edges that a path through further layers explains, in each setting.

        Unrollings of a variable's own lag are flagged, and come last.

        Parameters
        ----------
        base, richer : str or list of str, optional
            The two subsets that are compared.
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        min_score : float, optional
            Keep the rows with at least this score.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each chain of each setting, with every edge's support and lag.

        Examples
        --------
        >>> found = results.unrollings(method="dbn", min_score=0.2)
        """
        chosen, threshold = (
            self.settings(method, alignment, **settings),
            self.threshold(min_support),
        )
        selection = self._selection(base, richer, variable, min_score, max_q, top)
        return queries.per_setting(UNROLLING, self.grid, chosen, self._rate, threshold, selection)

    def deconfoundings(
        self,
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
        """List the edges that a common cause in a further layer explains, in each setting.

        Parameters
        ----------
        base, richer : str or list of str, optional
            The two subsets that are compared.
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        min_score : float, optional
            Keep the rows with at least this score.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each triple of each setting, with every edge's support and lag.

        Examples
        --------
        >>> found = results.deconfoundings(max_parents=3, min_support=0.5)
        """
        chosen, threshold = (
            self.settings(method, alignment, **settings),
            self.threshold(min_support),
        )
        selection = self._selection(base, richer, variable, min_score, max_q, top)
        return queries.per_setting(
            DECONFOUNDING, self.grid, chosen, self._rate, threshold, selection
        )

    def ranked_unrollings(
        self,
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
        """List each distinct unrolling once, with its score averaged over the settings.

        Parameters
        ----------
        base, richer : str or list of str, optional
            The two subsets that are compared.
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        min_score : float, optional
            Keep the rows with at least this score.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.
        top_of_each : int, optional
            Keep only this many rows of each pair of subsets.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each chain and pair of subsets, as in unrollings.csv.

        Examples
        --------
        >>> len(results.ranked_unrollings(base="T", richer="TGM", top=3))
        3
        """
        chosen = self.settings(method, alignment, **settings)
        selection = self._selection(base, richer, variable, min_score, max_q, top, top_of_each)
        return next(self._ranked(UNROLLING, chosen, min_support, selection.pairs)(None, selection))

    def ranked_deconfoundings(
        self,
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
        """List each distinct de-confounding once, with its score averaged over the settings.

        Parameters
        ----------
        base, richer : str or list of str, optional
            The two subsets that are compared.
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        min_score : float, optional
            Keep the rows with at least this score.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.
        top_of_each : int, optional
            Keep only this many rows of each pair of subsets.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each triple and pair of subsets, as in deconfoundings.csv.

        Examples
        --------
        >>> found = results.ranked_deconfoundings(max_q=0.1)
        """
        chosen = self.settings(method, alignment, **settings)
        selection = self._selection(base, richer, variable, min_score, max_q, top, top_of_each)
        return next(self._ranked(DECONFOUNDING, chosen, min_support)(None, selection))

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

        Parameters
        ----------
        omics : str or list of str, optional
            Subsets of layers, such as "TGM".
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            As in bidirected.csv. The verdict is "hidden confounder suspected" if no measured
            layer explains the edge.

        Examples
        --------
        >>> found = results.bidirected(omics="TGM")
        """
        chosen = self.settings(method, alignment, **settings)
        frame = bidirected(self.grid, chosen, self.threshold(min_support))
        return self._filtered(frame[frame["omics"].isin(self._subsets(omics))], variable)

    def unrolled_share(
        self,
        *,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Report the share of each base network's edges that are unrolled.

        Parameters
        ----------
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each setting and pair of subsets, as in unrolled_share.csv.

        Examples
        --------
        >>> shares = results.unrolled_share(method="dbn")
        """
        chosen = self.settings(method, alignment, **settings)
        return queries.unrolled_share(self.grid, chosen, self.threshold(min_support))

    def negative_control(self, *, min_support: float | None = None) -> pd.DataFrame:
        """Compare the DBN's unrollings in the real cohort and in cohorts with swapped layers.

        Parameters
        ----------
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.

        Returns
        -------
        pandas.DataFrame
            One row for each cohort and pair of subsets. The real cohort is swap 0.

        Examples
        --------
        >>> int(results.negative_control()["swap"].max())
        5
        """
        threshold = self.threshold(min_support)
        tested = {name: node for name, node in self.cube.children.items() if node.children}
        real = (one for name in tested for one in self.settings(name))
        swapped = (one for node in tested.values() for one in settings_of(node, {}))
        shares = (queries.unrolled_share(self.grid, one, threshold) for one in (real, swapped))
        return queries.negative_control(*shares)

    @property
    def _rate(self) -> Rate:
        return partial(self._evidence.rate, self.grid) if self._evidence else unrated

    def _ranked(
        self, kind: Kind, chosen: list[Setting], min_support: float | None, pairs: Any = None
    ) -> Pager:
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
            variables = self.grid.places(self.axes.names[variables])
        return Selection(pairs, variables, min_score or 0.0, max_q, top, top_of_each)
