"""What a folder of results holds, and finding its variables, subsets and settings by name."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arguments import check_limits, check_min_support
from metalica_grid.core.arrays import Ints
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.names import Finder, labels_for, readable
from metalica_grid.data.layers import richest
from metalica_grid.data.schema import EXPERIMENT_ARRAYS
from metalica_grid.io.files import user_path
from metalica_grid.io.folder.finished import Stores
from metalica_grid.io.knowledge.pairs import read_labels
from metalica_grid.networks.unrolling.settings import Axes, Setting, listed, settings_of
from metalica_grid.results.evidence import Evidence


class Catalogue:
    def __init__(self, path: Path, stores: Stores, labels: Any = None) -> None:
        self.path, self._stores = path, stores
        self.files = stores.path  # differs from `path` only before the results are in place
        self.summary = ""  # what the command prints; only the run that made them has it
        self.has_tests, self.lacking = not stores.lacking, stores.lacking
        self.omitted, self.shortened = stores.omitted, stores.shortened
        self._evidence = None if stores.lacking else Evidence(stores.evidence)
        self.grid = Axes.of(self.cube)  # the networks may hold only some of the variables
        self.axes = self._evidence.axes if self._evidence else self.grid
        self.richest = richest(self.axes.subsets)  # the subsets that no other one contains
        learned = next(iter(self.cube.children.values())).dataset["source_layer"].values
        self.layers = self._evidence.layer_of if self._evidence else learned
        for node in self.cube.subtree:
            for name in node.variables.keys() & EXPERIMENT_ARRAYS:  # small, and often asked for
                node.variables[name].load()
        self.given_labels = dict(self.series.attrs["labels"]) if self.has_tests else {}
        self.given_labels |= {} if labels is None else self._matched(labels)
        self.labels = readable(self.axes.names.tolist(), self.given_labels)  # for figures

    def _matched(self, table: Any) -> dict[str, str]:
        names = self.axes.names.tolist()
        if not isinstance(table, Mapping | pd.Series):
            table = read_labels(user_path(table) if isinstance(table, str | PathLike) else table)
        if given := labels_for(names, dict(table)):
            return given
        raise InputError(f"No label's ID is a variable. Names are like {some(names, most=3)}.")

    @property
    def cube(self) -> xr.DataTree:
        """Every learned network, as an xarray DataTree with one node for each method."""
        return self._stores.cube

    @property
    def series(self) -> xr.Dataset:
        """The preprocessed time series that the networks were learned from."""
        if self._stores.series is None:
            raise InputError(f"{self.path} has no series: {self.lacking}.")
        return self._stores.series

    def place_for(self, name: str) -> Path:
        """Give a path among the results, unless a later run has taken their folder."""
        if not self._stores.are_current():
            raise InputError(f"A later run has replaced {self.path}. Open the results again.")
        return self.path / name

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

    def settings(self, method: Any = None, alignment: Any = None, **settings: Any) -> list[Setting]:
        """List the settings that have these labels."""
        return settings_of(self.cube, {"method": method, "alignment": alignment, **settings})

    def threshold(self, min_support: float | None) -> float:
        """Check a threshold of support, or give the study's."""
        default = self.cube.attrs["min_support"]
        return check_min_support(default if min_support is None else min_support)

    def _tested(self) -> Evidence:
        if self._evidence is None:
            raise InputError(f"{self.path} has no tests: {self.lacking}.")
        return self._evidence

    def _subsets(self, asked: Any) -> list[str]:
        known = self.axes.subsets
        spelled = {frozenset(subset): subset for subset in known}
        for word in (words := list(known) if asked is None else listed(asked) or [asked]):
            if frozenset(str(word).upper()) not in spelled:
                raise InputError(f"These results have no subset {word!r}. {suggest(word, known)}")
        return [spelled[frozenset(word.upper())] for word in words]

    def _optional(self, variable: Any) -> Ints | None:
        return None if variable is None else self.variables(variable)

    def _filtered(
        self, frame: pd.DataFrame, variable: Any, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        check_limits(top, max_q=max_q)
        if (variables := self._optional(variable)) is not None:
            frame = frame[frame[["source", "target"]].isin(self.axes.names[variables]).any(axis=1)]
        frame = frame if max_q is None else frame[frame["q"] <= max_q]
        return frame[:top].reset_index(drop=True)
