"""Querying a folder of results."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.analysis import queries
from metalica_grid.analysis.findings import DECONFOUNDING, UNROLLING, Kind
from metalica_grid.analysis.networks import Axes, Setting, listed, settings_of
from metalica_grid.cube import EXPERIMENT_ARRAYS, FAILED, experiment_name
from metalica_grid.errors import InputError, suggest
from metalica_grid.folder import CUBE, SERIES
from metalica_grid.readers.text import user_path
from metalica_grid.store import open_store

if TYPE_CHECKING:
    import networkx as nx


class Results:
    """The cube of one run, and the tables that follow from it.

    Queries take `method`, `alignment` and any setting as keywords, each a value or a list, and
    `min_support` to use another threshold than the study's. An unknown label raises InputError.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._store = (path / CUBE).resolve()
        self.cube: xr.DataTree = open_store(self._store, "cube")
        self._axes = Axes.of(self.cube)
        for node in self.cube.children.values():
            for name in EXPERIMENT_ARRAYS:  # small, and asked for by every query
                node.variables[name].load()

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
        failures = {}
        for method, node in self.cube.children.items():
            for index in np.argwhere(node["status"].values == FAILED):
                error = node.dataset["error"][tuple(index)]
                cell = {str(dim): error[dim].item() for dim in node["error"].dims}
                failures[experiment_name(method, cell)] = error.item()
        return failures

    def audit(self) -> pd.DataFrame:
        """What became of the input: each row counts something, and names those affected."""
        entries = self.series.attrs["audit"] if self._store.with_name(SERIES).exists() else []
        return pd.DataFrame(entries, columns=["scope", "number", "what", "names"])

    def experiments(self, **wanted: Any) -> pd.DataFrame:
        """One row for each experiment: its status, its replicates, and any error."""
        return queries.experiments(self._axes, self._settings(wanted))

    def edges(
        self, *, omics: Any = None, min_support: float | None = None, **wanted: Any
    ) -> pd.DataFrame:
        """One row for each edge of each experiment, as in edges.csv."""
        subsets = [self._axes.subsets.index(one) for one in self._subsets(omics)]
        threshold = self._threshold(min_support)
        return next(queries.edges(self._axes, self._settings(wanted), subsets, threshold))

    def unrollings(self, *, min_score: float = 0.0, **wanted: Any) -> pd.DataFrame:
        """One row for each chain of each setting, with every edge's support and lag.

        `base` and `richer` select subsets. Own lags are flagged, and come last.
        """
        return self._findings(UNROLLING, min_score, across=False, **wanted)

    def deconfoundings(self, *, min_score: float = 0.0, **wanted: Any) -> pd.DataFrame:
        """One row for each de-confounding of each setting, with every edge's support and lag."""
        return self._findings(DECONFOUNDING, min_score, across=False, **wanted)

    def ranked_unrollings(self, *, min_score: float = 0.0, **wanted: Any) -> pd.DataFrame:
        """One row for each distinct chain, scored across settings, as in unrollings.csv."""
        return self._findings(UNROLLING, min_score, across=True, **wanted)

    def ranked_deconfoundings(self, *, min_score: float = 0.0, **wanted: Any) -> pd.DataFrame:
        """One row for each distinct triple, scored across settings, as in deconfoundings.csv."""
        return self._findings(DECONFOUNDING, min_score, across=True, **wanted)

    def unrolled_share(self, *, min_support: float | None = None, **wanted: Any) -> pd.DataFrame:
        """The share of base edges that unroll, and the mean score, by setting and subsets."""
        threshold = self._threshold(min_support)
        return queries.unrolled_share(self._axes, self._settings(wanted), threshold)

    def network(
        self, *, omics: Any = None, min_support: float | None = None, **wanted: Any
    ) -> "nx.MultiDiGraph":
        """One experiment's network. An edge's key is its lag; nodes carry their layer.

        Every label that has several values in the cube must be given.
        """
        import networkx as nx

        cells = [
            (setting, subset, queries.cell_labels(setting, subset))
            for setting in self._settings(wanted)
            for subset in self._subsets(omics)
        ]
        _require_one([labels for _, _, labels in cells])
        setting, subset, labels = cells[0]
        code = self._axes.subsets.index(subset)
        if code not in setting.finished():
            raise InputError(f"That experiment failed ({setting.read('error', code)}). Run again.")
        graph = nx.MultiDiGraph(**labels)
        inside = np.isfinite(setting.read("support", code)).any(axis=(0, 1))
        layers = setting.node["source_layer"].values.tolist()
        for variable in np.flatnonzero(inside):
            graph.add_node(self._axes.names[variable], layer=layers[variable])
        (found,) = queries.edges(self._axes, [setting], [code], self._threshold(min_support))
        for edge in found[["source", "target", "lag", "support", "weight"]].to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), key=edge["lag"], **edge)
        return graph

    def _findings(
        self,
        kind: Kind,
        min_score: float,
        *,
        across: bool,
        base: Any = None,
        richer: Any = None,
        min_support: float | None = None,
        **wanted: Any,
    ) -> pd.DataFrame:
        bases, richers = self._subsets(base), self._subsets(richer)
        settings, threshold = self._settings(wanted), self._threshold(min_support)
        if across:
            (frame,) = queries.ranked(
                kind, self._axes, settings, list(self.cube.children), threshold
            )
        else:
            frame = queries.per_setting(kind, self._axes, settings, threshold, min_score)
        keep = frame["base"].isin(bases) & frame["richer"].isin(richers)
        return frame[keep & (frame["score"] >= min_score)].reset_index(drop=True)

    def _settings(self, wanted: Mapping[str, Any]) -> Iterator[Setting]:
        if not self._store.exists():
            raise InputError(f"Later runs have replaced the cube in {self.path}. Open it again.")
        return settings_of(self.cube, {k: v for k, v in wanted.items() if v is not None})

    def _subsets(self, asked: Any) -> list[str]:
        known = self._axes.subsets
        spelled = {frozenset(subset): subset for subset in known}
        for word in (words := list(known) if asked is None else listed(asked)):
            if frozenset(str(word).upper()) not in spelled:
                raise InputError(f"These results have no subset {word!r}. {suggest(word, known)}")
        return [spelled[frozenset(word.upper())] for word in words]

    def _threshold(self, min_support: float | None) -> float:
        return check_min_support(
            self.cube.attrs["min_support"] if min_support is None else min_support
        )


def check_min_support(min_support: float) -> float:
    if not 0 < min_support <= 1:
        raise InputError(f"min_support is {min_support}. Give a share above 0 and at most 1.")
    return min_support


def _require_one(cells: list[dict[str, Any]]) -> None:
    if not cells:
        raise InputError("No experiment has all of those settings. Leave some out.")
    values = {key: list(dict.fromkeys(cell.get(key) for cell in cells)) for key in cells[0]}
    keys = ["method"] if len(values["method"]) > 1 else values
    if choices := [f"{key} from {values[key]}" for key in keys if len(values[key]) > 1]:
        raise InputError(f"{len(cells)} experiments match. Choose {'; '.join(choices)}.")


def open_results(out: str | PathLike[str]) -> Results:
    """Open the results in a folder, lazily. A later run there does not change what they say."""
    path = user_path(out).absolute()
    if not (path / CUBE).exists():
        raise InputError(f"{path} holds no {CUBE}. Name the output folder of a run that has ended.")
    return Results(path)
