"""Merging the findings of many settings into one ranking, a setting at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints, runs_of_rows
from metalica_grid.data.paths import DECONFOUNDING, Kind, check_count
from metalica_grid.networks.unrolling.findings import Findings, Pair, findings_of, follow_ups
from metalica_grid.networks.unrolling.settings import Axes, Network, Setting

_MERGE_AFTER_ROWS = 2_000_000


@dataclass(frozen=True)
class Ranked(Findings):
    """Findings across settings.

    `score` is the mean over the settings that could have found one, with 0 where they did not.
    `supports` are means over those that did.
    """

    best_score: Floats
    settings: Ints  # that found it
    possible: Ints  # that could have
    methods: Bools  # by method: it found it


# How two rows of one finding combine. Sums become means at the end.
_COMBINE: dict[str, np.ufunc] = {
    "score": np.add,
    "supports": np.add,
    "settings": np.add,
    "lags": np.bitwise_or,
    "direct": np.maximum,
    "best_score": np.maximum,
    "supported": np.logical_or,
    "checked": np.logical_or,
    "methods": np.logical_or,
}


class _Merger:
    """Rows keyed by `nodes`, merged often enough that memory follows the distinct ones."""

    def __init__(self) -> None:
        self._parts: list[dict[str, Any]] = []
        self.distinct = 0
        self._pending = 0

    def add(self, arrays: dict[str, Any]) -> None:
        self._parts.append(arrays)
        self._pending += len(arrays["nodes"])
        if self._pending > max(self.distinct, _MERGE_AFTER_ROWS):
            self.merged()

    def merged(self) -> dict[str, Any]:
        joined = {name: np.concatenate([p[name] for p in self._parts]) for name in self._parts[0]}
        nodes = joined.pop("nodes")
        order, starts = runs_of_rows(nodes)
        merged = {name: _combined(_COMBINE[name], a, order, starts) for name, a in joined.items()}
        self._parts = [{"nodes": nodes.take(order[starts], axis=0), **merged}]
        self.distinct, self._pending = len(starts), 0
        return self._parts[0]


def _combined(how: np.ufunc, rows: Any, order: Ints, starts: Ints) -> Any:
    """Combine each run of the ordered rows. Most runs are one row, which is quicker to copy."""
    sizes = np.diff(starts, append=len(order))
    combined, long = rows.take(order[starts], axis=0), sizes > 1
    repeated = rows.take(order[np.repeat(long, sizes)], axis=0)
    combined[long] = how.reduceat(repeated, np.cumsum(sizes[long]) - sizes[long])
    return combined


class _Chances:
    """The distinct comparisons made for one pair of subsets, and what their masks allowed."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._masks: list[tuple[Any, Any]] = []
        self._uses: list[int] = []

    def is_new(self, base: Network, richer: Network) -> bool:
        """Count a comparison, unless it is of the very same two experiments as an earlier one."""
        if (base.fingerprint, richer.fingerprint) in self._seen:
            return False
        self._seen.add((base.fingerprint, richer.fingerprint))
        masks: tuple[Any, Any] = (base.allowed, richer.allowed)
        for known, others in enumerate(self._masks):
            if all(map(np.array_equal, masks, others)):
                self._uses[known] += 1
                return True
        self._masks.append(masks)
        self._uses.append(1)
        return True

    def possible(self, kind: Kind, nodes: Ints) -> Ints:
        """Count the comparisons in which every edge of each finding was a candidate."""
        possible = np.zeros(len(nodes), dtype=np.int64)
        for (base, richer), uses in zip(self._masks, self._uses, strict=True):
            if base is None:
                possible += uses
            else:
                replaceable = richer[kind.ends(nodes)].all(axis=1)
                possible += uses * (base[nodes[:, 0], nodes[:, -1]] & replaceable)
        return possible


def rank(
    kind: Kind,
    axes: Axes,
    settings: Iterable[Setting],
    methods: Sequence[str],
    min_support: float,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> tuple[dict[Pair, Ranked], list[tuple[Pair, Pair, Ints]]]:
    """Merge findings across settings. Also return the links that `follow_ups` makes in any."""
    mergers: dict[Pair, _Merger] = defaultdict(_Merger)
    chances: dict[Pair, _Chances] = defaultdict(_Chances)
    links: dict[tuple[Pair, Pair], _Merger] = defaultdict(_Merger)
    for setting in settings:
        networks = setting.networks(min_support)
        found = findings_of(kind, axes, networks, pairs)
        method = np.array(methods) == setting.labels["method"]
        for pair, findings in found.items():
            new = chances[pair].is_new(networks[pair[0]], networks[pair[1]])
            mergers[pair].add(_rows(findings, method, counted=new))
        if kind is DECONFOUNDING:
            for first, second, nodes in follow_ups(found):
                links[first, second].add({"nodes": nodes})
        check_count(sum(merger.distinct for merger in mergers.values()))
    ranked = {pair: _means(kind, mergers[pair].merged(), chances[pair]) for pair in mergers}
    return ranked, [(*both, merger.merged()["nodes"]) for both, merger in links.items()]


def _rows(findings: Findings, method: Bools, *, counted: bool) -> dict[str, Any]:
    """A repeated comparison adds nothing to the sums, but may add a supporting subset."""
    return findings.arrays() | {
        "score": np.where(counted, findings.score, 0),
        "supports": np.where(counted, findings.supports, 0),
        "settings": np.full(len(findings), int(counted)),
        "best_score": findings.score,
        "methods": np.tile(method, (len(findings), 1)),
    }


def _means(kind: Kind, sums: Mapping[str, Any], chances: _Chances) -> Ranked:
    possible = chances.possible(kind, sums["nodes"])
    score, supports = sums["score"] / possible, sums["supports"] / sums["settings"][:, None]
    means = {"score": score, "supports": supports}
    return Ranked(**{**sums, **means}, possible=possible)
