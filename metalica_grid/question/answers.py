"""What a question's queries share: a run's stores, names to look up, and their parameters."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arguments import check_limits, listed
from metalica_grid.core.arrays import Ints
from metalica_grid.core.audit import Entry
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.names import Finder, labels_for, readable
from metalica_grid.data.layers import richest
from metalica_grid.io.files import user_path
from metalica_grid.io.folder.finished import Stores
from metalica_grid.io.knowledge.pairs import read_labels
from metalica_grid.io.stores.cube import axes_of
from metalica_grid.io.stores.evidence import Evidence

_GRID = "", "Use only the experiments with this label, or with any of a list of labels."
_NAMES = "str or list of str, "
_PARAMETERS = {
    "omics": (_NAMES, 'Subsets of layers, such as "TGM".'),
    "base": (_NAMES, "The smaller of the two subsets that are compared."),
    "richer": (_NAMES, "The larger of the two."),
    "variable": (_NAMES, "Keep the rows that involve any of these, by name or label, in any case."),
    "cause": (_NAMES, "Keep the rows of these events, columns of treatments, or levels."),
    "grade": (_NAMES, "Keep the rows that have any of these grades."),
    "max_q": ("float, ", "Keep the rows whose q is at most this."),
    "min_score": ("float, ", "Keep the rows with at least this score."),
    "min_share": ("float, ", "The share of the experiments allowing an edge that must have it."),
    "top": ("int, ", "Keep only this many of the best rows."),
    "top_of_each": ("int, ", "Keep only this many rows of each pair of subsets."),
    "min_support": ("float, ", "The support that an edge needs. By default, the study's."),
    **dict.fromkeys(["method", "alignment", "settings"], _GRID),
}

Query = TypeVar("Query", bound=Callable[..., Any])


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
        self.label_of = dict(zip(self.variables.names, self.labels, strict=True))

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
        return np.array(self._found(asked, self.variables.names.tolist()), dtype=np.int64)

    def _found(self, asked: Any, names: list[str], kind: str = "variable") -> list[int]:
        find, found = Finder(names, self.label_of, self.given_labels), []
        for name in listed(asked):
            if not (matches := find(str(name))):
                self._refuse_if_left_out(str(name))
                raise InputError(f"These results have no {kind} {name!r}. {suggest(name, names)}")
            found += matches
        return found

    @cached_property
    def left_out(self) -> dict[str, Entry]:
        """The features that a filter dropped, each with its entry of the audit."""
        entries = (Entry(*one) for one in (self.series.attrs["audit"] if self.has_tests else ()))
        return {name: one for one in entries if one.drops_features for name in one.names}

    @cached_property
    def other_labels(self) -> dict[str, str]:
        """The labels that were given for those."""
        return dict(self.series.attrs.get("other_labels", {})) if self.has_tests else {}

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each variable whose layer names one."""
        tables = self.series.attrs["preprocess"]["layers"] if self.has_tests else {}
        units = (tables.get(layer, {}).get("unit") for layer in self.variables.layer)
        return {name: unit for name, unit in zip(self.variables.names, units, strict=True) if unit}

    def _refuse_if_left_out(self, name: str) -> None:
        names = list(self.left_out)
        for at in Finder(names, self.other_labels)(name)[:1]:
            what = self.left_out[names[at]].what
            raise InputError(
                f"{name} is not in the analysis: these {what}. To have it tested, list "
                f"{names[at]!r} under keep in [layers.{self.left_out[names[at]].scope}]."
            )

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
            ends = frame.filter(["source", "via", "target"])
            frame = frame[ends.isin(self.variables.names[variables]).any(axis=1)]
        if max_q is not None and "q" not in frame:
            raise InputError("This table has no q. Leave out max_q.")
        frame = frame if max_q is None else frame[frame["q"] <= max_q]
        return frame[:top].reset_index(drop=True)


def with_parameters(query: Query) -> Query:
    """Describe a method's parameters in its docstring, above its example."""
    lines = ["Parameters", "----------"]
    for name, parameter in list(inspect.signature(query).parameters.items())[1:]:
        (kind, meaning), stars = _PARAMETERS[name], "**" * (parameter.kind is parameter.VAR_KEYWORD)
        lines += [f"{stars}{name} : {kind}optional", f"    {meaning}"]
    section = "\n".join([*lines, "", "Examples\n"])
    query.__doc__ = (inspect.getdoc(query) or "").replace("Examples\n", section, 1)
    return query


def with_keywords_of(other: Callable[..., Any]) -> Callable[[Query], Query]:
    """Show the keywords that a method passes on to another as its own."""

    def described(query: Any) -> Any:
        (this, *rest) = (signature := inspect.signature(other)).parameters.values()
        keywords = (one for one in rest if one.kind >= one.KEYWORD_ONLY)
        query.__signature__ = signature.replace(parameters=[this, *keywords])
        return with_parameters(query)

    return described
