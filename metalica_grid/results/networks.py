"""Querying the learners' networks."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metalica_grid.core.arguments import check_limits, require_one
from metalica_grid.core.errors import InputError
from metalica_grid.data.layers import CLINICAL
from metalica_grid.networks.unrolling import queries
from metalica_grid.results.catalogue import Catalogue

if TYPE_CHECKING:
    import networkx as nx


class NetworkQueries(Catalogue):
    def experiments(
        self, *, method: Any = None, alignment: Any = None, **settings: Any
    ) -> pd.DataFrame:
        """List the experiments, and say whether each one succeeded.

        Parameters
        ----------
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each experiment: its status, its replicates, and any error.

        Examples
        --------
        >>> set(results.experiments(method="dbn")["status"])
        {'done'}
        """
        return queries.experiments(self.grid, self.settings(method, alignment, **settings))

    def edges(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """List the edges that the learners found.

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
            One row for each edge of each experiment, as in edges.csv.

        Examples
        --------
        >>> steady = results.edges(omics="TM", max_parents=3, min_support=0.9)
        """
        subsets = [self.axes.subsets.index(one) for one in self._subsets(omics)]
        chosen = self.settings(method, alignment, **settings)
        (frame,) = queries.edges(self.grid, chosen, subsets, self.threshold(min_support))
        return self._filtered(frame, variable)

    def network(
        self,
        *,
        omics: Any = None,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> "nx.MultiDiGraph":
        """Return one experiment's network as a graph.

        To pick one experiment, give a value for every setting that has several in the grid.

        Parameters
        ----------
        omics : str or list of str, optional
            Subsets of layers, such as "TGM".
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        networkx.MultiDiGraph
            The key of each edge is its lag, and each node has the attribute `layer`.

        Examples
        --------
        >>> graph = results.network(omics="TGM", max_parents=3, constraint="skeleton")
        """
        cells = list(product(self.settings(method, alignment, **settings), self._subsets(omics)))
        require_one([queries.cell_labels(*cell) for cell in cells])
        ((setting, subset),) = cells
        code = self.axes.subsets.index(subset)
        if code not in setting.finished():
            status, error = (setting.read(key, code) for key in ("status", "error"))
            raise InputError(f"That experiment has no network ({status}: {error}).")
        (found,) = queries.edges(self.grid, [setting], [code], self.threshold(min_support))
        return self.graph(subset, found.loc[:, "source":], **queries.cell_labels(setting, subset))

    def consensus(
        self,
        *,
        omics: Any = None,
        min_share: float | None = 0.5,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> "nx.MultiDiGraph":
        """Return a graph of the edges on which one subset's experiments agree.

        Parameters
        ----------
        omics : str or list of str, optional
            Subsets of layers, such as "TGM".
        min_share : float, optional
            Keep an edge if at least this share of the experiments that allow it have found it.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        networkx.MultiDiGraph
            Each edge has that `share`, its mean `support`, and the mean of its signs as `weight`.

        Examples
        --------
        >>> graph = results.consensus(omics="TGM", min_share=0.5)
        """
        require_one([{"method": "", "omics": subset} for subset in self._subsets(omics)])
        check_limits(min_share=min_share)
        chosen, (subset,) = self.settings(method, alignment, **settings), self._subsets(omics)
        code = self.axes.subsets.index(subset)
        edges = queries.consensus(self.grid, chosen, code, self.threshold(min_support))
        return self.graph(subset, edges[edges["share"] >= (min_share or 0)], omics=subset)

    def graph(self, subset: str, edges: pd.DataFrame, /, **facts: Any) -> "nx.MultiDiGraph":
        """Make a graph of a subset's variables from a table with source, target and lag."""
        import networkx as nx

        graph = nx.MultiDiGraph(**facts)
        inside = self.axes.members(self.axes.subsets.index(subset)) | (self.layers == CLINICAL)
        inside &= self.grid.places(self.axes.names) >= 0
        inside[self.axes.places({*edges["source"], *edges["target"]})] = True
        for at in np.flatnonzero(inside):
            graph.add_node(self.axes.names[at], layer=str(self.layers[at]), label=self.labels[at])
        for edge in edges.to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), key=edge["lag"], **edge)
        return graph
