"""The findings of one setting, as integer-coded arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.data import paths
from metalica_grid.data.layers import nested_pairs
from metalica_grid.data.path_kernels import holds, look_up
from metalica_grid.data.paths import DECONFOUNDING, UNROLLING, Kind
from metalica_grid.networks.unrolling.settings import Axes, Network


@dataclass(frozen=True)
class Findings:
    """Findings of one pair of subsets. Every array has one row for each."""

    nodes: Ints  # source, then the intermediaries or the confounder, then target
    score: Floats
    supports: Floats  # of the base edge, then of each replacement edge
    lags: Ints  # likewise, in the bits of Network.lags
    direct: Ints  # index into EDGE_STATES
    supported: Bools  # by subset: it holds the chain, cut down to its own layers
    checked: Bools  # by subset: its experiment had an answer

    def __len__(self) -> int:
        return len(self.nodes)

    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: Any) -> Self:
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})


Pair = tuple[int, int, str]  # base and richer subset, and the letters of the findings' middle nodes


def findings_of(
    kind: Kind,
    axes: Axes,
    networks: Mapping[int, Network],
    pairs: Sequence[tuple[int, int]] | None = None,
) -> dict[Pair, Findings]:
    """Compare these pairs of a setting's finished networks, or else every nested one."""
    chosen = compared(kind, axes, networks, pairs)
    return {pair: _compare(kind, axes, networks, pair) for pair in chosen}


def compared(
    kind: Kind,
    axes: Axes,
    networks: Mapping[int, Network],
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Iterator[Pair]:
    """Keep the pairs whose networks are finished, and could have such a finding."""
    for base, richer in filter(set(networks).issuperset, pairs or nested_pairs(axes.subsets)):
        if letters := axes.crossed(base, richer, networks[richer].allowed, kind):
            yield base, richer, letters


def between(axes: Axes, pair: Pair) -> list[int]:
    """List the subsets that could hold a pair's chains: above the base, up to the richer."""
    base, richer = (set(axes.subsets[subset]) for subset in pair[:2])
    above = (code for code, subset in enumerate(axes.subsets) if base < set(subset) <= richer)
    return [code for code in above if set(axes.subsets[code]) & set(pair[2])]


def _compare(kind: Kind, axes: Axes, networks: Mapping[int, Network], pair: Pair) -> Findings:
    base, richer = networks[pair[0]], networks[pair[1]]
    nodes = kind.find(base.present, richer.present, axes.of_layers(pair[2]))
    count, width = nodes.shape
    # Filled an edge or a subset at a time, and so stored transposed.
    supports, lags = np.empty((width, count)), np.empty((width, count), dtype=np.uint8)
    for edge, ends in enumerate([(0, width - 1), *kind.edges(width)]):
        network = richer if edge else base
        look_up(network.support, network.lags, nodes, *ends, supports[edge], lags[edge])
    score, direct = np.empty(count), np.empty(count, dtype=np.uint8)
    look_up(richer.support, richer.state, nodes, 0, width - 1, score, direct)  # score is scratch

    others = between(axes, pair) if kind is UNROLLING else []
    supported, checked = np.zeros((2, len(others), count), dtype=bool)
    for row, subset in enumerate(others):
        checked[row] = subset in networks
        if subset == pair[1]:
            supported[row] = True
        elif subset in networks:
            holds(networks[subset].present, axes.members(subset), nodes, supported[row])
    supports[1:].prod(axis=0, out=score)
    return Findings(nodes, score, supports.T, lags.T, direct, supported.T, checked.T)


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
            replacing = _edge_codes(*DECONFOUNDING.ends(first.nodes)).ravel()
            starts = np.searchsorted(explained[order], replacing, side="left")
            matches = np.searchsorted(explained[order], replacing, side="right") - starts
            paths.check_count(int(matches.sum()))
            edge = np.repeat(np.arange(len(replacing)), matches)
            match = np.arange(len(edge)) - (np.cumsum(matches) - matches - starts)[edge]
            rows = np.hstack([first.nodes[edge // 2], second.nodes[order[match]]])
            yield first_pair, second_pair, rows


def _edge_codes(tails: Ints, heads: Ints) -> Ints:
    return tails.astype(np.int64) << 32 | heads
