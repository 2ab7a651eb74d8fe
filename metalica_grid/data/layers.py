"""Layers, their roles and letters, and subsets such as "TG"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import combinations, product
from typing import Any, Self

import numpy as np

from metalica_grid.core.arrays import Bools, Ints, Names
from metalica_grid.core.errors import InputError

CLINICAL = "clinical"  # joins every subset, so it has no letter
LETTERS = {"taxa": "T", "genes": "G", "metabolites": "M", "host_genes": "H"}
FEWEST_FEATURES = 5  # of a layer, from which what they share can be told from what each does

_SPELLINGS = {"taxon": "taxa", "gene": "genes", "metabolite": "metabolites", "hgene": "host_genes"}


class Role(StrEnum):
    OMIC = "omic"
    CLINICAL = "clinical"
    OUTCOME = "outcome"  # each is a layer, since it has visits of its own
    EVENT = "event"  # no series holds one, but links start there


@dataclass(frozen=True, eq=False)
class Variables:
    """What the ends of links stand for, by their positions."""

    names: Names
    layer: Names
    role: Names

    def __len__(self) -> int:
        return len(self.names)

    def take(self, positions: Ints) -> "Variables":
        return Variables(self.names[positions], self.layer[positions], self.role[positions])

    def having(self, *roles: Role) -> Bools:
        return np.isin(self.role, roles)

    def layers(self, *roles: Role) -> list[str]:
        return sorted(set(self.layer[self.having(*roles)]))

    @cached_property
    def learned(self) -> Bools:
        """Mark those that networks can hold."""
        return self.having(Role.OMIC, Role.CLINICAL)

    @cached_property
    def kind(self) -> Names:
        """Each one's layer as users know it: all outcomes are one, and so are all events."""
        return np.where(self.learned, self.layer, self.role + "s")

    @cached_property
    def place(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def places(self, names: Iterable[str]) -> Ints:
        """Find positions by name. They are -1 for those that are not among these."""
        return np.array([self.place.get(name, -1) for name in names], dtype=np.int64)

    def coords(self) -> dict[str, Any]:
        beside = {"layer": ("variable", self.layer), "role": ("variable", self.role)}
        return {"variable": self.names, **beside}

    @classmethod
    def stored_in(cls, node: Any) -> Self:
        """Undo `coords`."""
        return cls(*(node[key].values.astype(object) for key in ("variable", "layer", "role")))


def layer_named(word: str) -> str:
    """Return a layer's name, given either that or its type in the authors' files."""
    word = word.strip().lower()
    return _SPELLINGS.get(word, word)


def every_subset(letters: Iterable[str]) -> list[str]:
    """List the non-empty subsets, smallest first."""
    ordered = list(letters)
    sizes = range(1, len(ordered) + 1)
    return ["".join(chosen) for size in sizes for chosen in combinations(ordered, size)]


def subset_named(word: str, letters: Mapping[str, str]) -> str:
    """Spell a subset in the layers' own order, so that "gt" is "TG"."""
    subset = "".join(letter for letter in letters.values() if letter in word.upper())
    if not word or len(subset) != len(word):
        known = ", ".join(f"{letter} ({layer})" for layer, letter in letters.items())
        raise InputError(f"'{word}' is not a subset of the layers. Combine the letters {known}.")
    return subset


def nested_pairs(subsets: Sequence[str]) -> list[tuple[int, int]]:
    """List the positions of every base subset and each richer one that contains it."""
    pairs = product(enumerate(subsets), repeat=2)
    return [(b, r) for (b, base), (r, richer) in pairs if set(base) < set(richer)]


def richest(subsets: Sequence[str]) -> list[str]:
    """List the subsets that no other one contains."""
    return [one for one in subsets if not any(set(one) < set(other) for other in subsets)]


def layers_in(subset: str, letters: Mapping[str, str]) -> list[str]:
    """Return the layers whose variables a subset's networks hold, clinical included."""
    return [CLINICAL, *(layer for layer, letter in letters.items() if letter in subset)]
