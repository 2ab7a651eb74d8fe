"""Querying the learners' networks."""

from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metalica_grid.core.arguments import check_limits, check_min_support, require_one
from metalica_grid.core.errors import InputError
from metalica_grid.data.layers import Variables, layers_in
from metalica_grid.io.stores.cube import axes_of
from metalica_grid.networks.unrolling import queries
from metalica_grid.networks.unrolling.settings import Axes, Setting, settings_of
from metalica_grid.question.answers import Answers, with_parameters

if TYPE_CHECKING:
    import networkx as nx


class EdgeQueries(Answers):
    @cached_property
    def held(self) -> Variables:
        """The variables that the networks hold, which may be only some."""
        return axes_of(self.cube)[0]

    @cached_property
    def grid(self) -> Axes:
        return Axes.over(self.held, self.cube.attrs["letters"], self.subsets)

    @cached_property
    def settings(self) -> list[Setting]:
        return settings_of(self.cube, {})

    def threshold(self, min_support: float | None = None) -> float:
        """Check a threshold of support, or give the study's."""
        return check_min_support(self.min_support if min_support is None else min_support)

    def _chosen(self, method: Any = None, alignment: Any = None, **settings: Any) -> list[Setting]:
        if not self.cube.children:
            raise InputError("mg.test learns no networks. Give the study to mg.run for those.")
        return settings_of(self.cube, {"method": method, "alignment": alignment, **settings})

    @with_parameters
    def experiments(
        self, *, method: Any = None, alignment: Any = None, **settings: Any
    ) -> pd.DataFrame:
        """List the experiments, and say whether each one succeeded.

        There is a row for each experiment: its status, its replicates, and any error.

        Examples
        --------
        >>> set(results.experiments(method="dbn")["status"])
        {'done'}
        """
        return queries.experiments(self.grid, self._chosen(method, alignment, **settings))

    @with_parameters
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

        There is a row for each edge of each experiment, as in edges.csv.

        Examples
        --------
        >>> steady = results.edges(omics="TM", max_parents=3, min_support=0.9)
        """
        subsets = [self.subsets.index(one) for one in self._subsets(omics)]
        chosen = self._chosen(method, alignment, **settings)
        (frame,) = queries.edges(self.grid, chosen, subsets, self.threshold(min_support))
        return self._filtered(frame, variable)

    @with_parameters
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

        To pick one experiment, give a value for every setting that has several in the grid. The key
        of each edge is its lag, and each node has the attribute `layer`.

        Examples
        --------
        >>> graph = results.network(omics="TGM", max_parents=3, constraint="skeleton")
        """
        cells = list(product(self._chosen(method, alignment, **settings), self._subsets(omics)))
        require_one([queries.cell_labels(*cell) for cell in cells])
        ((setting, subset),) = cells
        code = self.subsets.index(subset)
        if code not in setting.finished():
            status, error = (setting.read(key, code) for key in ("status", "error"))
            raise InputError(f"That experiment has no network ({status}: {error}).")
        (found,) = queries.edges(self.grid, [setting], [code], self.threshold(min_support))
        return self.graph(subset, found.loc[:, "source":], **queries.cell_labels(setting, subset))

    @with_parameters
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

        Each edge has that `share`, its mean `support`, and the mean of its signs as `weight`.

        Examples
        --------
        >>> graph = results.consensus(omics="TGM", min_share=0.5)
        """
        chosen, subsets = self._chosen(method, alignment, **settings), self._subsets(omics)
        require_one([{"method": "", "omics": subset} for subset in subsets])
        check_limits(min_share=min_share)
        code = self.subsets.index(subset := subsets[0])
        edges = queries.consensus(self.grid, chosen, code, self.threshold(min_support))
        return self.graph(subset, edges[edges["share"] >= (min_share or 0)], omics=subset)

    def graph(self, subset: str, edges: pd.DataFrame, /, **facts: Any) -> "nx.MultiDiGraph":
        """Make a graph of a subset's variables from a table with source, target and lag."""
        import networkx as nx

        graph = nx.MultiDiGraph(**facts)
        names, layer = self.variables.names, self.variables.layer
        inside = np.isin(layer, layers_in(subset, self.cube.attrs["letters"]))
        inside &= self.held.places(names) >= 0
        inside[self.variables.places({*edges["source"], *edges["target"]})] = True
        for at in np.flatnonzero(inside):
            graph.add_node(names[at], layer=str(layer[at]), label=self.labels[at])
        for edge in edges.to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), key=edge["lag"], **edge)
        return graph
