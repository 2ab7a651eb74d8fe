"""Walking the cube one setting at a time, with each network thresholded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from metalica_grid.core.arguments import listed
from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.data.layers import Variables
from metalica_grid.data.paths import UNROLLING, Kind
from metalica_grid.io.stores.cube import DONE

# What became of an edge in a network. Across settings the latest of these wins, as an edge that
# could have stayed and did not says more than one that never could.
EDGE_STATES = ("unknown", "not allowed", "absent", "present")
UNKNOWN, NOT_ALLOWED, ABSENT, PRESENT = np.arange(4, dtype=np.uint8)


@dataclass(frozen=True)
class Axes:
    """The labels behind the integer codes that the analysis works in."""

    names: Any  # of the variables
    layers: Mapping[str, Ints]  # each letter's variables
    subsets: tuple[str, ...]

    @classmethod
    def over(
        cls, variables: Variables, letters: Mapping[str, str], subsets: Sequence[str]
    ) -> "Axes":
        layers = {letter: np.flatnonzero(variables.layer == one) for one, letter in letters.items()}
        return cls(variables.names, layers, tuple(subsets))

    def added(self, base: int, richer: int) -> str:
        """Give the letters that the richer subset adds."""
        return "".join(x for x in self.subsets[richer] if x not in self.subsets[base])

    def crossed(self, base: int, richer: int, allowed: Bools | None, kind: Kind = UNROLLING) -> str:
        """Give those of them that can hold a finding's middle. A path must enter and leave each."""
        allowed = allowed if kind is UNROLLING else None

        def is_open(own: Ints) -> bool:
            others = self.members(richer)
            others[own] = False
            return allowed is None or all(way[own][:, others].any() for way in (allowed, allowed.T))

        return "".join(x for x in self.added(base, richer) if is_open(self.layers[x]))

    def of_layers(self, letters: str) -> list[Ints]:
        return [self.layers[letter] for letter in letters]

    def members(self, subset: int) -> Bools:
        """Mark the subset's omic variables."""
        marked = np.zeros(len(self.names), dtype=bool)
        for letter in self.subsets[subset]:
            marked[self.layers[letter]] = True
        return marked


@dataclass(frozen=True)
class Network:
    """One finished experiment as `[source, target]` matrices, with the two lags merged."""

    present: Bools
    support: Floats  # the larger of the two lags'
    known: Bools  # (variable,): the network holds it
    lags: Ints  # bit 0: present at the same time; bit 1: present lagged
    state: Ints  # index into EDGE_STATES
    allowed: Bools | None  # None where the constraint is unknown
    fingerprint: str


@dataclass(frozen=True)
class Setting:
    """A method, an alignment and a value of each setting: one experiment for each subset."""

    labels: Mapping[str, Any]
    node: xr.Dataset
    index: Mapping[Any, int]

    @property
    def varying(self) -> list[str]:
        return [key for key in list(self.labels)[2:] if self.node.sizes.get(key, 1) > 1]

    @property
    def title(self) -> str:
        """The method, the alignment, and the settings that vary."""
        named = (f"{key} {self.labels[key]}" for key in self.varying)
        return ", ".join([self.labels["method"], self.labels["alignment"], *named])

    def read(self, array: str, subset: int | slice = slice(None)) -> Any:
        """Read this setting's part of an array. For one subset, that is one chunk."""
        variable, index = self.node.variables[array], {**self.index, "omics": subset}
        return variable[tuple(index.get(dim, slice(None)) for dim in variable.dims)].values

    @property
    def marks(self) -> list[str]:
        return self.node["mark"].values.tolist() if "mark" in self.node.coords else []

    def mark_support(self, mark: str, subset: int) -> Any:
        return self.read("mark_support", subset)[self.marks.index(mark)]

    def finished(self) -> list[int]:
        """List the subsets that have an answer."""
        return list(np.flatnonzero(self.read("status") == DONE))

    def networks(self, min_support: float, only: Sequence[int] = ()) -> dict[int, Network]:
        """Load the finished networks. A failed one is left out, never taken for empty."""
        prints = self.read("fingerprint")
        masks = self.read("allowed").any(axis=1) if "allowed" in self.node else [None] * len(prints)
        subsets = [at for at in only if at in self.finished()] if only else self.finished()
        return {at: self._network(at, min_support, masks[at], prints[at]) for at in subsets}

    def _network(
        self, subset: int, min_support: float, allowed: Bools | None, fingerprint: str
    ) -> Network:
        support = self.read("support", subset)
        reaches = (support >= min_support).astype(np.uint8)
        lags = reaches[0] | reaches[1] << 1
        known = np.isfinite(support[1].diagonal())
        present = lags > 0
        lacking = UNKNOWN if allowed is None else NOT_ALLOWED + allowed
        state = np.maximum(PRESENT * present, lacking)
        return Network(present, np.fmax(*support), known, lags, state, allowed, fingerprint)


def settings_of(cube: xr.DataTree, wanted: Mapping[str, Any]) -> list[Setting]:
    """List the settings whose labels are among the wanted ones: a value, a list, or None."""
    nodes = {method: child.to_dataset() for method, child in cube.children.items()}
    choices = {method: {"method": [method]} for method in nodes}
    for method, node in nodes.items():
        keys = ("alignment", *node.attrs["settings"])
        choices[method] |= {key: np.atleast_1d(node[key].values).tolist() for key in keys}
    accepted = {key: _known(key, value, choices) for key, value in wanted.items()}
    accepted = {key: labels for key, labels in accepted.items() if wanted[key] is not None}
    found = []
    for method, node in nodes.items():
        own = choices[method]
        for values in product(*own.values()):
            labels = dict(zip(own, values, strict=True))
            if all(key in labels and labels[key] in accepted[key] for key in accepted):
                index = {key: own[key].index(labels[key]) for key in own if key in node.dims}
                found.append(Setting(labels, node, index))
    if nodes and not found:
        raise InputError("No experiment has all of those settings. Leave some out.")
    return found


def _known(key: str, value: Any, choices: Mapping[str, Mapping[str, list[Any]]]) -> list[Any]:
    known = [label for own in choices.values() for label in own.get(key, [])]
    if not known:
        keys = [other for own in choices.values() for other in own]
        raise InputError(f"These results have no setting '{key}'. {suggest(key, keys)}")
    for label in [] if value is None else listed(value):
        if label not in known:
            advice = "Leave out the quotes." if label in map(str, known) else suggest(label, known)
            raise InputError(f"These results have no {key} {label!r}. {advice}")
    return listed(value)
