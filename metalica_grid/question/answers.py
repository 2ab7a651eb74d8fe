"""What a question's queries are given: a run's stores, and their variables and subsets by name."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arguments import check_limits, listed
from metalica_grid.core.arrays import Ints
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.names import Finder, labels_for, readable
from metalica_grid.data.layers import richest
from metalica_grid.io.files import user_path
from metalica_grid.io.folder.finished import Stores
from metalica_grid.io.knowledge.pairs import read_labels
from metalica_grid.io.stores.cube import axes_of
from metalica_grid.io.stores.evidence import Evidence


class Answers:
    def __init__(
        self, path: Path | None, stores: Stores, evidence: Evidence | None, labels: Any = None
    ) -> None:
        self._path, self._stores, self._evidence = path, stores, evidence
        self.title = path.name if path else "Link tests"
        self.has_folder = path is not None
        self.has_tests, self.lacking = evidence is not None, stores.lacking
        if evidence:
            self.variables, self.subsets = evidence.variables, evidence.subsets
        else:
            self.variables, self.subsets = axes_of(self.cube)
        self.richest = richest(self.subsets)  # the subsets that no other one contains
        self.min_support = self.cube.attrs["min_support"]  # of a query that names none
        self.given_labels = dict(self.series.attrs["labels"]) if evidence else {}
        self.given_labels |= {} if labels is None else self._matched(labels)
        self.labels = readable(self.variables.names.tolist(), self.given_labels)  # for figures

    def _matched(self, table: Any) -> dict[str, str]:
        names = self.variables.names.tolist()
        if not isinstance(table, Mapping | pd.Series):
            table = read_labels(user_path(table) if isinstance(table, str | PathLike) else table)
        if given := labels_for(names, dict(table)):
            return given
        raise InputError(f"No label's ID is a variable. Names are like {some(names, most=3)}.")

    @property
    def path(self) -> Path:
        """The folder."""
        if self._path is None:
            raise InputError("The results of mg.test have no folder. Name where to write.")
        return self._path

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

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            raise InputError(f"{self.path} has no tests: {self.lacking}.")
        return self._evidence

    def positions(self, asked: Any) -> Ints:
        """Find variables by name or label, in any case and with any separators."""
        names = self.variables.names.tolist()
        find = Finder(names, dict(zip(names, self.labels, strict=True)))
        found: list[int] = []
        for name in listed(asked):
            if not (matches := find(str(name))):
                raise InputError(f"These results have no variable {name!r}. {suggest(name, names)}")
            found += matches
        return np.array(found, dtype=np.int64)

    def _subsets(self, asked: Any) -> list[str]:
        known = self.subsets
        spelled = {frozenset(subset): subset for subset in known}
        for word in (words := list(known) if asked is None else listed(asked) or [asked]):
            if frozenset(str(word).upper()) not in spelled:
                raise InputError(f"These results have no subset {word!r}. {suggest(word, known)}")
        return [spelled[frozenset(word.upper())] for word in words]

    def _optional(self, variable: Any) -> Ints | None:
        return None if variable is None else self.positions(variable)

    def _filtered(
        self,
        frame: pd.DataFrame,
        variable: Any = None,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        check_limits(top, max_q=max_q)
        if (variables := self._optional(variable)) is not None:
            ends = frame.filter(["event", "source", "via", "target"])
            frame = frame[ends.isin(self.variables.names[variables]).any(axis=1)]
        frame = frame if max_q is None else frame[frame["q"] <= max_q]
        return frame[:top].reset_index(drop=True)
