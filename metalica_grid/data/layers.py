"""Omic layers, their letters, and subsets such as "TG"."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product

from metalica_grid.core.errors import InputError

CLINICAL = "clinical"  # joins every subset, so it has no letter
# No subset has these, and no network. Their spaces keep them apart from any layer of a user's.
EVENTS = "event windows"
OUTCOME = "outcome "  # and a number: each outcome is a layer, since it has visits of its own
LETTERS = {"taxa": "T", "genes": "G", "metabolites": "M", "host_genes": "H"}

_SPELLINGS = {"taxon": "taxa", "gene": "genes", "metabolite": "metabolites", "hgene": "host_genes"}


def is_learned(layer: str) -> bool:
    """Whether a layer is one that networks can hold, and so neither events nor an outcome."""
    return layer != EVENTS and not layer.startswith(OUTCOME)


def is_omic(layer: str) -> bool:
    return layer != CLINICAL and is_learned(layer)


def kind_of(layer: str) -> str:
    """Name a layer as users know it."""
    return layer if is_learned(layer) else "events" if layer == EVENTS else "outcomes"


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
