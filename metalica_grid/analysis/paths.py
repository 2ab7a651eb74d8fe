"""The two operations, on boolean matrices `[source, target]`.

Memory follows the number of findings, never the product of the layers' sizes.
"""

from collections.abc import Sequence
from itertools import pairwise, permutations

import numpy as np

from metalica_grid.arrays import Bools, Floats, Ints
from metalica_grid.errors import InputError

MOST_FINDINGS = 20_000_000
_BATCH_CELLS = 2**24


def unroll(base: Bools, richer: Bools, added: Sequence[Ints]) -> Ints:
    """Return rows (source, intermediaries..., target): every path that replaces a base edge.

    A path passes through one variable of each added layer, in any order. The base edge must be
    gone from the richer network, unless it is an own lag.
    """
    gone = base & (~richer | np.eye(len(base), dtype=bool))
    found = [np.empty((0, len(added) + 2), dtype=np.int64)]
    for layers in permutations(added):
        onward = _paths_onward(richer, layers)
        counts = (richer[:, layers[0]].astype(float) @ onward[0]) * gone
        check_count(sum(map(len, found)) + int(counts.sum()))
        sources, targets = np.nonzero(counts)
        paths = sources[:, None]
        for layer, ways in zip(layers, onward, strict=True):
            # Stepping only where the target is still in reach leaves no dead ends to discard.
            rows, steps = _both(richer[:, layer], paths[:, -1], ways.T > 0, targets)
            paths, targets = np.column_stack([paths[rows], layer[steps]]), targets[rows]
        found.append(np.column_stack([paths, targets]))
    return np.concatenate(found)


def deconfound(base: Bools, richer: Bools, added: Ints) -> Ints:
    """Return rows (source, confounder, target): every added common parent of a vanished edge."""
    gone = base & ~richer & ~np.eye(len(base), dtype=bool)
    parents = richer[added].T
    counts = (parents.astype(float) @ parents.T.astype(float)) * gone
    check_count(int(counts.sum()))
    sources, targets = np.nonzero(counts)
    rows, confounders = _both(parents, sources, parents, targets)
    return np.column_stack([sources[rows], added[confounders], targets[rows]])


def check_count(findings: int) -> None:
    if findings > MOST_FINDINGS:
        raise InputError(
            f"There are over {MOST_FINDINGS:,} findings, too many to list. Raise min_support, or "
            "ask for fewer settings; no network needs to be learned again."
        )


def _paths_onward(richer: Bools, layers: Sequence[Ints]) -> list[Floats]:
    """Count, for each layer, the paths from its variables through the later layers to any end."""
    onward = [richer[layers[-1]].astype(float)]
    for later, earlier in pairwise(reversed(layers)):
        onward.insert(0, richer[np.ix_(earlier, later)] @ onward[0])
    return onward


def _both(left: Bools, left_rows: Ints, right: Bools, right_rows: Ints) -> tuple[Ints, Ints]:
    """Return `nonzero(left[left_rows] & right[right_rows])`, a bounded batch at a time."""
    width = left.shape[1]
    size = max(1, _BATCH_CELLS // width)
    hits = [
        np.flatnonzero(left[left_rows[at : at + size]] & right[right_rows[at : at + size]])
        + at * width
        for at in range(0, len(left_rows) + 1, size)
    ]
    return np.divmod(np.concatenate(hits), width)
