"""Querying a folder of results."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.analysis import queries
from metalica_grid.analysis.bidirected import bidirected
from metalica_grid.analysis.findings import DECONFOUNDING, UNROLLING, Kind
from metalica_grid.analysis.frames import Rate, Selection, unrated
from metalica_grid.analysis.networks import Axes, Setting, listed, settings_of
from metalica_grid.core.arguments import check_limits, check_min_support, require_one
from metalica_grid.core.arrays import Ints
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.layers import CLINICAL, nested_pairs
from metalica_grid.core.names import Finder, labels_for, readable
from metalica_grid.core.schema import EXPERIMENT_ARRAYS, FAILED
from metalica_grid.io.cube import SWAPPED, experiment_name
from metalica_grid.io.files import user_path
from metalica_grid.io.folder import CUBE, EVIDENCE, SERIES
from metalica_grid.io.migrations import current_evidence
from metalica_grid.io.readers.pairs import read_labels
from metalica_grid.io.store import open_store
from metalica_grid.results.evidence import Evidence
from metalica_grid.results.verdict import NO_SERIES, Verdict, verdict_on

if TYPE_CHECKING:
    import networkx as nx


class Results:
    """The cube of one run, and the tables that follow from it.

    Queries take `method`, `alignment` and any setting as keywords, each a value or a list, and
    `min_support` to use another threshold than the study's. Findings also take `variable`, `base`,
    `richer`, `min_score`, `max_q` and `top`. Links belong to no setting. An unknown label raises
    InputError.
    """

    def __init__(self, path: Path, labels: Any = None) -> None:
        self.path = path
        self._store = (path / CUBE).resolve()
        self.cube: xr.DataTree = open_store(self._store, "cube")
        self.axes = Axes.of(self.cube)
        self.layers = next(iter(self.cube.children.values())).dataset["source_layer"].values
        self.evidence: Evidence | None = None
        if (stored := self._store.with_name(EVIDENCE)).exists():
            self.evidence = Evidence(current_evidence(open_store(stored, "evidence")))
        for node in self.cube.subtree:
            for name in node.variables.keys() & EXPERIMENT_ARRAYS:  # small, and often asked for
                node.variables[name].load()
        self.given_labels = self._given(labels)
        self.labels = readable(self.axes.names.tolist(), self.given_labels)  # for figures

    def _given(self, table: Any) -> dict[str, str]:
        names = self.axes.names.tolist()
        labels = self.series.attrs["labels"] if self.evidence else {}
        if table is not None:
            if not isinstance(table, Mapping | pd.Series):
                table = read_labels(
                    user_path(table) if isinstance(table, str | PathLike) else table
                )
            if not (given := labels_for(names, dict(table))):
                raise InputError(
                    f"No label's ID is a variable. Their names are like {some(names, most=3)}."
                )
            labels = labels | given
        return dict(labels)

    def _repr_html_(self) -> str:
        from metalica_grid.results.notebook import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        sizes = (f"{name} {node['status'].size}" for name, node in self.cube.children.items())
        return (
            f"<Results in {self.path}: experiments {', '.join(sizes)}; {len(self.failures)} failed>"
        )

    @cached_property
    def series(self) -> xr.Dataset:
        """The series that the cube was learned from."""
        if not self._store.with_name(SERIES).exists():
            raise InputError(f"{self.path} has no series: its networks were learned elsewhere.")
        return open_store(self._store.with_name(SERIES), "series").to_dataset()

    @cached_property
    def failures(self) -> dict[str, str]:
        """The reason for each failed experiment, by its name."""
        failures: dict[str, str] = {}
        for node in self.cube.descendants:
            for index in np.argwhere(node["status"].values == FAILED):
                error = node.dataset["error"][tuple(index)]
                cell = {str(dim): error[dim].item() for dim in node["error"].dims}
                failures[experiment_name(node.path.lstrip("/"), cell)] = error.item()
        return failures | (self.evidence.facts["failures"] if self.evidence else {})

    def audit(self) -> pd.DataFrame:
        """What became of the input: each row counts something, and names those affected."""
        entries = self.series.attrs["audit"] if self._store.with_name(SERIES).exists() else []
        return pd.DataFrame(entries, columns=["scope", "number", "what", "names"])

    def experiments(self, **wanted: Any) -> pd.DataFrame:
        """One row for each experiment: its status, its replicates, and any error."""
        return queries.experiments(self.axes, self.settings(wanted))

    @cached_property
    def verdict(self) -> Verdict:
        """Whether anything beats chance, in plain words."""
        return verdict_on(self.evidence) if self.evidence else NO_SERIES

    def links(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """One row for each link of each subset, with its effect and error rate, as in links.csv."""
        (frame,) = self._tested().links(self._subsets(omics))
        return self._filtered(frame, variable, max_q, top)

    def chains(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        max_q: float | None = None,
        min_score: float | None = None,
        top: int | None = None,
        min_support: float | None = None,
        **wanted: Any,
    ) -> pd.DataFrame:
        """One row for each chain from taxon to taxon, surest first, as in chains.csv.

        Given a method or settings, it keeps the chains that those unrolled, and scores by them.
        """
        check_limits(min_score=min_score)
        frame = self._scored_chains(wanted, min_support) if wanted or min_support else self._chains
        kept = frame["omics"].isin(self._subsets(omics)) & (frame["score"].notna() | (not wanted))
        kept &= frame["score"].fillna(0) >= (min_score or 0)
        if (variables := self._optional(variable)) is not None:
            kept &= np.array([np.isin(one, variables).any() for one in frame["nodes"]], dtype=bool)
        return self._filtered(frame[kept].drop(columns="nodes"), None, max_q, top)

    @cached_property
    def _chains(self) -> pd.DataFrame:
        return self._scored_chains({}, None)

    def _scored_chains(self, wanted: Mapping[str, Any], min_support: float | None) -> pd.DataFrame:
        evidence, subsets, frames = self._tested(), self.axes.subsets, []
        grid = (list(self.settings(wanted)), list(self.cube.children), self.threshold(min_support))
        for subset in evidence.headline:
            frame, nodes = evidence.chains(subset), evidence.chain_nodes(subset)
            pair = (subsets.index("T") if "T" in subsets else -1, subsets.index(subset))
            for name, values in queries.standing(self.axes, *grid, pair, nodes).items():
                frame.insert(frame.columns.get_loc("shrinks"), name, values)
            frames.append(frame.assign(nodes=pd.Series(nodes.tolist(), dtype=object)))
        filled = [frame for frame in frames if len(frame)] or frames[:1]
        return pd.concat(filled).sort_values("q", kind="stable", ignore_index=True)

    def enrichment(self) -> pd.DataFrame:
        """For each subset, how many known links were found, and how many chance would find."""
        return self._tested().enrichment()

    def negative_control(self, *, min_support: float | None = None) -> pd.DataFrame:
        """The DBN's unrollings on the real cohort, as swap 0, and on those with swapped layers."""
        threshold = self.threshold(min_support)
        tested = [name for name, node in self.cube.children.items() if SWAPPED in node.children]
        real = (one for name in tested for one in self.settings({"method": name}))
        swapped = (one for name in tested for one in settings_of(self.cube.children[name], {}))
        shares = (queries.unrolled_share(self.axes, one, threshold) for one in (real, swapped))
        return queries.negative_control(*shares)

    def edges(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        min_support: float | None = None,
        **wanted: Any,
    ) -> pd.DataFrame:
        """One row for each edge of each experiment, as in edges.csv."""
        subsets = [self.axes.subsets.index(one) for one in self._subsets(omics)]
        threshold = self.threshold(min_support)
        (frame,) = queries.edges(self.axes, self.settings(wanted), subsets, threshold)
        return self._filtered(frame, variable)

    def unrollings(self, **wanted: Any) -> pd.DataFrame:
        """One row for each chain of each setting, with every edge's support and lag.

        Own lags are flagged, and come last.
        """
        return self._findings(UNROLLING, across=False, **wanted)

    def deconfoundings(self, **wanted: Any) -> pd.DataFrame:
        """One row for each de-confounding of each setting, with every edge's support and lag."""
        return self._findings(DECONFOUNDING, across=False, **wanted)

    def ranked_unrollings(self, **wanted: Any) -> pd.DataFrame:
        """One row for each distinct chain, scored across settings, as in unrollings.csv."""
        return self._findings(UNROLLING, across=True, **wanted)

    def ranked_deconfoundings(self, **wanted: Any) -> pd.DataFrame:
        """One row for each distinct triple, scored across settings, as in deconfoundings.csv."""
        return self._findings(DECONFOUNDING, across=True, **wanted)

    def bidirected(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        min_support: float | None = None,
        **wanted: Any,
    ) -> pd.DataFrame:
        """One row for each edge put down to a common cause, as in bidirected.csv.

        Its verdict is "hidden confounder suspected" if no measured layer explains it.
        """
        frame = bidirected(self.axes, self.settings(wanted), self.threshold(min_support))
        return self._filtered(frame[frame["omics"].isin(self._subsets(omics))], variable)

    def unrolled_share(self, *, min_support: float | None = None, **wanted: Any) -> pd.DataFrame:
        """The share of base edges that unroll, and the mean score, by setting and subsets."""
        threshold = self.threshold(min_support)
        return queries.unrolled_share(self.axes, self.settings(wanted), threshold)

    def network(
        self, *, omics: Any = None, min_support: float | None = None, **wanted: Any
    ) -> "nx.MultiDiGraph":
        """One experiment's network. An edge's key is its lag; nodes carry their layer.

        Every label that has several values in the cube must be given.
        """
        cells = [
            (setting, subset, queries.cell_labels(setting, subset))
            for setting in self.settings(wanted)
            for subset in self._subsets(omics)
        ]
        require_one([labels for _, _, labels in cells])
        setting, subset, labels = cells[0]
        code = self.axes.subsets.index(subset)
        if code not in setting.finished():
            raise InputError(f"That experiment failed ({setting.read('error', code)}). Run again.")
        (found,) = queries.edges(self.axes, [setting], [code], self.threshold(min_support))
        return self.graph(subset, found.loc[:, "source":], **labels)

    def consensus(
        self,
        *,
        omics: Any = None,
        min_share: float = 0.5,
        min_support: float | None = None,
        **wanted: Any,
    ) -> "nx.MultiDiGraph":
        """The edges that `min_share` of one subset's experiments have, of those that allow them.

        Each has that `share`, its mean `support`, and as `weight` the mean of its signs.
        """
        require_one([{"method": "", "omics": subset} for subset in self._subsets(omics)])
        check_limits(min_share=min_share)
        (subset,) = self._subsets(omics)
        asked = (
            self.settings(wanted),
            self.axes.subsets.index(subset),
            self.threshold(min_support),
        )
        edges = queries.consensus(self.axes, *asked)
        return self.graph(subset, edges[edges["share"] >= min_share], omics=subset)

    def graph(self, subset: str, edges: pd.DataFrame, /, **facts: Any) -> "nx.MultiDiGraph":
        """Make a graph of a subset's variables from a table with source, target and lag."""
        import networkx as nx

        graph = nx.MultiDiGraph(**facts)
        inside = self.axes.members(self.axes.subsets.index(subset)) | (self.layers == CLINICAL)
        for at in np.flatnonzero(inside):
            graph.add_node(self.axes.names[at], layer=str(self.layers[at]), label=self.labels[at])
        for edge in edges.to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), key=edge["lag"], **edge)
        return graph

    @property
    def rate(self) -> Rate:
        """The function that gives findings their q."""
        return self.evidence.rate if self.evidence else unrated

    def _findings(
        self,
        kind: Kind,
        *,
        across: bool,
        base: Any = None,
        richer: Any = None,
        variable: Any = None,
        min_score: float | None = None,
        max_q: float | None = None,
        top: int | None = None,
        min_support: float | None = None,
        **wanted: Any,
    ) -> pd.DataFrame:
        subsets = self.axes.subsets
        sides = (map(subsets.index, self._subsets(one)) for one in (base, richer))
        pairs = [pair for pair in product(*sides) if pair in nested_pairs(subsets)]
        if not pairs and (base or richer):
            nested = [" in ".join(map(subsets.__getitem__, one)) for one in nested_pairs(subsets)]
            raise InputError(f"No such base is part of such a richer subset. Try {some(nested)}.")
        check_limits(top, min_score=min_score, max_q=max_q)
        selection = Selection(pairs, self._optional(variable), min_score or 0.0, max_q, top)
        asked = (kind, self.axes, self.settings(wanted), self.rate)
        threshold = self.threshold(min_support)
        if across:
            return next(queries.ranked(*asked, list(self.cube.children), threshold, selection))
        return queries.per_setting(*asked, threshold, selection)

    def _tested(self) -> Evidence:
        if self.evidence is None:
            raise InputError(f"{self.path} has no tests: its networks were learned elsewhere.")
        return self.evidence

    def _optional(self, variable: Any) -> Ints | None:
        return None if variable is None else self.variables(variable)

    def variables(self, asked: Any) -> Ints:
        """Find variables' positions by name or label, in any case and with any separators."""
        names = self.axes.names.tolist()
        find = Finder(names, dict(zip(names, self.labels, strict=True)))
        found: list[int] = []
        for name in listed(asked):
            if not (matches := find(str(name))):
                raise InputError(f"These results have no variable {name!r}. {suggest(name, names)}")
            found += matches
        return np.array(found, dtype=np.int64)

    def _filtered(
        self, frame: pd.DataFrame, variable: Any, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        check_limits(top, max_q=max_q)
        if (variables := self._optional(variable)) is not None:
            frame = frame[frame[["source", "target"]].isin(self.axes.names[variables]).any(axis=1)]
        frame = frame if max_q is None else frame[frame["q"] <= max_q]
        return frame[:top].reset_index(drop=True)

    def settings(self, wanted: Mapping[str, Any]) -> Iterator[Setting]:
        """Walk the settings that have the wanted labels."""
        if not self._store.exists():
            raise InputError(f"Later runs have replaced the cube in {self.path}. Open it again.")
        return settings_of(self.cube, {k: v for k, v in wanted.items() if v is not None})

    def _subsets(self, asked: Any) -> list[str]:
        known = self.axes.subsets
        spelled = {frozenset(subset): subset for subset in known}
        for word in (words := list(known) if asked is None else listed(asked)):
            if frozenset(str(word).upper()) not in spelled:
                raise InputError(f"These results have no subset {word!r}. {suggest(word, known)}")
        return [spelled[frozenset(word.upper())] for word in words]

    def threshold(self, min_support: float | None) -> float:
        """Check a threshold of support, or give the study's."""
        return check_min_support(
            self.cube.attrs["min_support"] if min_support is None else min_support
        )


def as_results(results: "Results | str | PathLike[str]") -> Results:
    return results if isinstance(results, Results) else open_results(results)


def open_results(out: str | PathLike[str], *, labels: Any = None) -> Results:
    """Open the results in a folder, lazily. A later run there does not change what they say.

    `labels` names variables in figures: a table of IDs and labels, or a dictionary.
    """
    path = user_path(out).absolute()
    if not (path / CUBE).exists():
        raise InputError(f"{path} holds no {CUBE}. Name the output folder of a run that has ended.")
    return Results(path, labels)
