"""Rules between layers, and the mask of candidate edges that they give."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Ints, Names
from metalica_grid.data.layers import CLINICAL, Role, Variables


class Rule(NamedTuple):
    source: str
    target: str
    lag: int


def rules_of(links: Arrays, layer: Names, rows: Bools | slice = slice(None)) -> set[Rule]:
    """Give the rules that some rows of links fall under."""
    codes, rules = _coded(links, layer)
    return {rules[code] for code in np.flatnonzero(np.bincount(codes[rows]))}


def rows_by_rule(links: Arrays, layer: Names) -> dict[Rule, Ints]:
    codes, rules = _coded(links, layer)
    return {rules[one]: np.flatnonzero(codes == one) for one in np.flatnonzero(np.bincount(codes))}


def between_layers(links: Arrays, ends: Variables) -> Bools:
    """Mark the links from one omic layer to another."""
    code = (np.unique(ends.layer, return_inverse=True)[1] + 1) * ends.having(Role.OMIC)
    source, target = (code.astype(np.int8)[links[end]] for end in ("source", "target"))
    return np.asarray((source != target) & (source > 0) & (target > 0))


def of_design(links: Arrays, ends: Variables) -> Bools:
    """Mark the links from an event, or to an outcome."""
    return np.asarray(~(ends.learned[links["source"]] & ends.learned[links["target"]]))


def position(lag: Any, source: Any, target: Any, variables: int) -> Any:
    """Give links' flat positions in a mask, by which they are sorted."""
    return (lag * variables + source) * variables + target


def ends_at(flat: Ints, variables: int) -> Arrays:
    """Undo `position`. NumPy divides by one number quickly, but is slow to give remainders."""
    row, lag = flat // variables, flat // variables**2
    return {"lag": lag, "source": row - lag * variables, "target": flat - row * variables}


def _coded(links: Arrays, layer: Names) -> tuple[Ints, list[Rule]]:
    names, code = np.unique(layer, return_inverse=True)
    codes = (2 * len(names) * code)[links["source"]] + (2 * code)[links["target"]] + links["lag"]
    return codes, list(map(Rule._make, product(names, names, (0, 1))))


@dataclass(frozen=True)
class Constraint:
    """The edges that may be learned. A variable's own lag is always one of them."""

    rules: frozenset[Rule]
    project: bool = False

    def rules_on(self, kept: Collection[str]) -> set[Rule]:
        """Return the rules among the kept layers, with paths through the others if projecting."""
        return {rule for source in kept for rule in self._paths(source, kept, passed=())}

    def _paths(self, start: str, kept: Collection[str], passed: tuple[str, ...]) -> Iterator[Rule]:
        for step in self.rules:
            if step.source != start:
                continue
            if step.target in kept:
                yield step
            elif self.project and step.target not in passed:
                lingers = Rule(step.target, step.target, 1) in self.rules
                for rest in self._paths(step.target, kept, (*passed, step.target)):
                    yield Rule(start, rest.target, max(step.lag, rest.lag))
                    if lingers:
                        yield Rule(start, rest.target, 1)

    def mask(self, layer_of: Sequence[str]) -> Bools:
        """Return `allowed[lag, source, target]` for variables of these layers."""
        layers = np.asarray(layer_of)
        allowed = np.zeros((2, len(layers), len(layers)), dtype=bool)
        for source, target, lag in self.rules_on(set(layer_of)):
            allowed[lag, layers == source] |= layers == target
        np.fill_diagonal(allowed[0], False)
        np.fill_diagonal(allowed[1], True)
        return allowed


_SKELETON = frozenset(
    {
        Rule(CLINICAL, "taxa", 0),
        Rule("host_genes", "taxa", 0),
        Rule("taxa", "genes", 0),
        Rule("genes", "metabolites", 0),
        Rule("metabolites", "taxa", 1),
    }
)

BUILT_IN = {
    "skeleton": Constraint(_SKELETON, project=True),
    "augmented": Constraint(_SKELETON | {Rule("taxa", "metabolites", 0)}, project=True),
}
