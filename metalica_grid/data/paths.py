"""The two operations, on boolean matrices `[source, target]`.

Memory follows the number of findings, never the product of the layers' sizes.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import TooManyError
from metalica_grid.data.path_kernels import extend, lengthen, replaced

MOST_FINDINGS = 10_000_000  # in one table; merging this many takes about 3 GB


def unroll(base: Bools, richer: Bools, added: Sequence[Ints]) -> Ints:
    """Return rows (source, intermediaries..., target): every path that replaces a base edge.

    A path passes through one variable of each added layer, in any order. The base edge must be
    gone from the richer network, unless it is an own lag.
    """
    found: list[Ints] = []
    # Only the base edges' ends can start and end a path, and they may be few of the variables.
    ends = np.flatnonzero(base.any(axis=0) | base.any(axis=1))
    among = np.ix_(ends, ends)
    for layers in permutations(added):
        first, onward = richer[np.ix_(ends, layers[0])], _paths_onward(richer, layers, ends)
        paths, count = replaced(base[among], richer[among], _before(first, onward[0]), True)
        check_count(count + sum(map(len, found)))
        paths = ends[paths].astype(paths.dtype)
        # Stepping only where the target is still in reach leaves no dead ends to discard.
        for layer, ways in zip(layers, onward, strict=True):
            reaches = np.zeros((len(layer), len(richer)), dtype=bool)
            reaches[:, ends] = ways > 0
            steps = richer.take(layer, axis=1) if count else reaches[:0]
            paths = extend(paths, steps, layer, reaches, count)
        found.append(paths)
    return found[0] if len(found) == 1 else np.concatenate(found)


def deconfound(base: Bools, richer: Bools, added: Ints) -> Ints:
    """Return rows (source, confounder, target): every added common parent of a vanished edge."""
    children = richer[added]
    parents = np.ascontiguousarray(children.T)
    ends, count = replaced(base, richer, parents @ children.astype(float), False)
    check_count(count)
    return extend(ends, parents, added, children, count)


class Kind(NamedTuple):
    """What tells unrolling from de-confounding."""

    find: Callable[[Bools, Bools, list[Ints]], Ints]  # rows of (source, ..., target)
    # Given such rows' width: the columns of each replacement edge's tail and head.
    edges: Callable[[int], list[tuple[int, int]]]

    def ends(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Return the tails and the heads of each row's replacement edges."""
        tails, heads = zip(*self.edges(nodes.shape[1]), strict=True)
        return nodes[:, tails], nodes[:, heads]


UNROLLING = Kind(unroll, lambda width: list(pairwise(range(width))))
DECONFOUNDING = Kind(
    lambda base, richer, added: deconfound(base, richer, np.concatenate(added)),
    lambda width: [(1, 0), (1, 2)],
)


def path_totals(support: Floats, added: Sequence[Ints], ends: Bools) -> Floats:
    """For each pair of `ends`: how many paths `unroll` would list, their total score, and the best.

    Nothing is listed, so there is no limit. An absent edge has a `support` of 0.
    """
    sources, targets = np.flatnonzero(ends.any(axis=1)), np.flatnonzero(ends.any(axis=0))
    totals = np.zeros((3, len(sources), len(targets)))
    for layers in permutations(added):
        first, *steps = (support[np.ix_(*step)] for step in pairwise([sources, *layers, targets]))
        paths = np.array([first > 0, first, first])
        for step in steps:
            lengthen(paths, step, longer := np.zeros((3, len(sources), step.shape[1])))
            paths = longer
        totals = np.array([*(totals + paths)[:2], np.maximum(totals[2], paths[2])])
    return totals[:, ends[np.ix_(sources, targets)]]


def check_count(count: int, what: str = "findings") -> None:
    if count > MOST_FINDINGS:
        raise TooManyError(
            f"There are over {MOST_FINDINGS:,} {what}, too many to list. Raise min_support, or "
            "ask for fewer settings; no network needs to be learned again."
        )


def _paths_onward(richer: Bools, layers: Sequence[Ints], ends: Ints) -> list[Floats]:
    """Count, for each layer, the paths from its variables through the later layers to each end."""
    onward = [richer[layers[-1]][:, ends].astype(float)]
    for later, earlier in pairwise(reversed(layers)):
        onward.insert(0, _before(richer[earlier].take(later, axis=1), onward[0]))
    return onward


def _before(step: Bools, ways: Floats) -> Floats:
    """Count the paths that have this step in front. Most variables may be on none."""
    used = np.flatnonzero(step.any(axis=0) & ways.any(axis=1))
    return np.asarray(step.take(used, axis=1) @ ways[used])
