"""The findings of one setting, as integer-coded arrays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from metalica_grid.analysis import paths
from metalica_grid.analysis.networks import Axes, Network
from metalica_grid.arrays import Bools, Floats, Ints
from metalica_grid.layers import nested_pairs

# What became of the base edge in the richer network. Across settings the latest of these wins,
# as an edge that could have stayed and did not says more than one that never could.
DIRECT_EDGE = ("unknown", "not allowed", "absent", "present")
UNKNOWN, NOT_ALLOWED, ABSENT, PRESENT = range(4)


class Kind(NamedTuple):
    """What tells unrolling from de-confounding."""

    find: Callable[[Bools, Bools, list[Ints]], Ints]  # rows of (source, ..., target)
    edges: Callable[[Ints], tuple[Ints, Ints]]  # such rows' replacement edges: tails and heads


UNROLLING = Kind(paths.unroll, lambda nodes: (nodes[:, :-1], nodes[:, 1:]))
DECONFOUNDING = Kind(
    lambda base, richer, added: paths.deconfound(base, richer, np.concatenate(added)),
    lambda nodes: (nodes[:, [1, 1]], nodes[:, [0, 2]]),
)


@dataclass(frozen=True)
class Findings:
    """Findings of one pair of subsets. Every array has one row for each."""

    nodes: Ints  # source, then the intermediaries or the confounder, then target
    score: Floats
    supports: Floats  # of the base edge, then of each replacement edge
    lags: Ints  # likewise, in the bits of Network.lags
    direct: Ints  # index into DIRECT_EDGE
    supported: Bools  # by subset: it holds the chain, cut down to its own layers
    checked: Bools  # by subset: its experiment had an answer

    def __len__(self) -> int:
        return len(self.nodes)

    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: Any) -> Self:
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})


Pair = tuple[int, int]  # base and richer subset


def findings_of(kind: Kind, axes: Axes, networks: Mapping[int, Network]) -> dict[Pair, Findings]:
    """Compare every nested pair of a setting's finished networks."""
    return {
        pair: _compare(kind, axes, networks, pair)
        for pair in nested_pairs(axes.subsets)
        if all(subset in networks for subset in pair)
    }


def between(axes: Axes, pair: Pair) -> list[int]:
    """List the subsets that could hold a pair's chains: above the base, up to the richer."""
    base, richer = (set(axes.subsets[subset]) for subset in pair)
    return [code for code, subset in enumerate(axes.subsets) if base < set(subset) <= richer]


def _compare(kind: Kind, axes: Axes, networks: Mapping[int, Network], pair: Pair) -> Findings:
    base, richer = networks[pair[0]], networks[pair[1]]
    nodes = kind.find(base.present, richer.present, axes.added(*pair)).astype(np.int32)
    direct_edge, edges = (nodes[:, 0], nodes[:, -1]), kind.edges(nodes)
    supports = np.column_stack([base.support[direct_edge], richer.support[edges]])
    direct = np.full(len(nodes), UNKNOWN, dtype=np.int8)
    if richer.allowed is not None:
        direct[:] = np.where(richer.allowed[direct_edge], ABSENT, NOT_ALLOWED)
    direct[richer.present[direct_edge]] = PRESENT

    others = between(axes, pair) if kind is UNROLLING else []
    supported = np.zeros((len(nodes), len(others)), dtype=bool)
    checked = np.zeros_like(supported)
    for column, subset in enumerate(others):
        if subset in networks:
            checked[:, column] = True
            supported[:, column] = _holds(networks[subset].present, axes.members(subset), nodes)
    lags = np.column_stack([base.lags[direct_edge], richer.lags[edges]])
    return Findings(nodes, supports[:, 1:].prod(axis=1), supports, lags, direct, supported, checked)


def _holds(present: Bools, members: Bools, chains: Ints) -> Bools:
    """Say whether a network has each chain, once the intermediaries that it lacks are skipped."""
    holds = np.ones(len(chains), dtype=bool)
    last = chains[:, 0]
    for step in chains[:, 1:-1].T:
        holds &= present[last, step] | ~members[step]
        last = np.where(members[step], step, last)
    return holds & present[last, chains[:, -1]]


def follow_ups(found: Mapping[Pair, Findings]) -> Iterator[tuple[Pair, Pair, Ints]]:
    """Link de-confoundings to those that explain one of their replacement edges away.

    Yields both pairs of subsets, and rows of the first finding's nodes and then the second's.
    """
    for first_pair, first in found.items():
        for second_pair, second in found.items():
            if second_pair[0] != first_pair[1]:
                continue
            explained = _edge_codes(second.nodes[:, 0], second.nodes[:, -1])
            order = np.argsort(explained, kind="stable")
            replacing = _edge_codes(*DECONFOUNDING.edges(first.nodes)).ravel()
            starts = np.searchsorted(explained[order], replacing, side="left")
            matches = np.searchsorted(explained[order], replacing, side="right") - starts
            paths.check_count(int(matches.sum()))
            edge = np.repeat(np.arange(len(replacing)), matches)
            match = np.arange(len(edge)) - (np.cumsum(matches) - matches - starts)[edge]
            rows = np.hstack([first.nodes[edge // 2], second.nodes[order[match]]])
            yield first_pair, second_pair, rows


def _edge_codes(tails: Ints, heads: Ints) -> Ints:
    return tails.astype(np.int64) << 32 | heads
