"""Turning integer-coded findings into labelled tables, best first."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.data.paths import UNROLLING, Kind
from metalica_grid.networks.unrolling.findings import Findings, Pair, between
from metalica_grid.networks.unrolling.ranking import Ranked
from metalica_grid.networks.unrolling.settings import EDGE_STATES, Axes

_LAGS = np.array(["", "0", "1", "both"], dtype=object)
DECIMALS = 12  # so that rounding noise neither shows nor breaks ties
NO_LINKS: Ints = np.empty((0, 2), dtype=np.int64)

Link = tuple[Pair, Pair, Ints]
Rate = Callable[[Kind, Pair, Ints], Floats]  # gives findings their q


class Group(NamedTuple):
    """Findings that share a pair of subsets and, unless they are ranked, a setting."""

    labels: Mapping[str, Any]
    pair: Pair
    findings: Findings
    q: Floats


class Selection(NamedTuple):
    """Which findings to list. By default, all."""

    pairs: Collection[tuple[int, int]] | None = None
    variables: Ints | None = None  # any of which takes part
    min_score: float = 0.0
    max_q: float | None = None
    top: int | None = None
    top_of_each: int | None = None  # group

    def of(self, group: Group) -> Bools:
        kept = group.findings.score.round(DECIMALS) >= self.min_score
        kept &= self.pairs is None or group.pair[:2] in self.pairs
        if self.variables is not None:
            kept &= np.isin(group.findings.nodes, self.variables).any(axis=1)
        return kept if self.max_q is None else kept & (group.q <= self.max_q)


EVERY_FINDING = Selection()


class Ranking(NamedTuple):
    pages: Callable[..., Iterator[pd.DataFrame]]  # takes their `rows`, and a `selection`
    length: int


def groups_of(
    kind: Kind, labels: Mapping[str, Any], found: Mapping[Pair, Findings], rate: Rate
) -> list[Group]:
    """A ranking has no labels."""
    groups = [Group(labels, pair, one, rate(kind, pair, one.nodes)) for pair, one in found.items()]
    return groups or [Group(labels, (0, 0, ""), _no_findings(ranked=not labels), np.empty(0))]


def pages(
    kind: Kind,
    axes: Axes,
    groups: Sequence[Group],
    order: Ints,
    links: Ints,
    rows: int | None = None,
    selection: Selection = EVERY_FINDING,
    methods: Sequence[str] = (),
) -> Iterator[pd.DataFrame]:
    """Yield the table of the groups' findings in their `order`, `rows` at a time or else whole.

    `order` and the pairs in `links` are row numbers, counted through the groups. `methods`
    names Ranked.methods.
    """
    starts = np.cumsum([0, *(len(group.findings) for group in groups)])
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    links = place[links]
    links = links[np.lexsort(links.T[::-1])]
    chosen = (
        np.sort(place[start:stop][selection.of(group)])[: selection.top_of_each]
        for group, (start, stop) in zip(groups, pairwise(starts), strict=True)
    )
    order = order[np.sort(np.concatenate(list(chosen)))[: selection.top]]
    size = rows or len(order) + 1
    for first in range(0, max(len(order), 1), size):
        page = np.sort(order[first : first + size])
        cuts = np.searchsorted(page, starts)
        parts = [
            _columns(kind, axes, group, page[a:b] - start, methods)
            for group, start, (a, b) in zip(groups, starts[:-1], pairwise(cuts), strict=True)
        ]
        ranking = np.argsort(place[page])
        columns = {}
        for name in max(parts, key=len):  # shorter chains leave the last edges' columns blank
            filled = [part.get(name, np.full(len(part["base"]), np.nan)) for part in parts]
            columns[name] = np.concatenate(filled)[ranking]
        if kind is not UNROLLING:
            columns |= _ids(place[page][ranking], links)
        owner = np.repeat(np.arange(len(groups)), np.diff(cuts))[ranking]
        yield labelled([group.labels for group in groups], owner, columns)


def labelled(labels: Sequence[Mapping[str, Any]], owner: Any, columns: Any) -> pd.DataFrame:
    """Put each row's labels before its columns. A setting that a method lacks is left blank."""
    distinct = pd.DataFrame(labels or [{"method": "", "alignment": ""}])
    for key in distinct:
        whole = all(type(one[key]) is int for one in labels if key in one)
        if whole and distinct[key].hasnans:  # or 3 parents would be written as 3.0
            distinct[key] = distinct[key].astype("Int64")
    left = distinct.take(owner).reset_index(drop=True)
    return pd.concat([left, pd.DataFrame(columns, copy=False)], axis=1)


def best_first(groups: Sequence[Group]) -> Ints:
    """Order rows by q and then score, with own lags after every finding between two variables."""

    def keys(group: Group) -> tuple[Any, ...]:
        findings = group.findings
        settings = [-findings.settings] if isinstance(findings, Ranked) else []
        own_lag = findings.nodes[:, 0] == findings.nodes[:, -1]
        base_support, score = findings.supports[:, 0], findings.score
        return -base_support.round(DECIMALS), *settings, -score.round(DECIMALS), group.q, own_lag

    return np.lexsort([np.concatenate(key) for key in zip(*map(keys, groups), strict=True)])


def linked_rows(found: Mapping[Pair, Findings], links: Iterable[Link]) -> Ints:
    """Return each link as two row numbers, counted through the pairs' findings."""
    offsets = dict(zip(found, np.cumsum([0, *map(len, found.values())]), strict=False))

    def rows(pair: Pair, nodes: Ints) -> Ints:
        place = np.array([1 << 40, 1 << 20, 1])
        return offsets[pair] + pd.Index(found[pair].nodes @ place).get_indexer(nodes @ place)

    pairs = [np.column_stack([rows(a, own[:, :3]), rows(b, own[:, 3:])]) for a, b, own in links]
    return np.concatenate([NO_LINKS, *pairs])


def _ids(rows: Ints, links: Ints) -> dict[str, Any]:
    """Name each de-confounding, and those that explain its own edges away."""
    starts, stops = (np.searchsorted(links[:, 0], rows, side=side) for side in ("left", "right"))
    again = np.full(len(rows), "", dtype=object)
    for at in np.flatnonzero(stops > starts):
        again[at] = "; ".join(f"D{other + 1}" for other in links[starts[at] : stops[at], 1])
    return {"id": np.array([f"D{row + 1}" for row in rows], dtype=object), "deconfounded_by": again}


def _columns(
    kind: Kind, axes: Axes, group: Group, rows: Ints, methods: Sequence[str]
) -> dict[str, Any]:
    pair, findings = group.pair, group.findings.take(rows)
    nodes = findings.nodes
    columns = {
        "base": np.full(len(nodes), axes.subsets[pair[0]], dtype=object),
        "richer": np.full(len(nodes), axes.subsets[pair[1]], dtype=object),
    }
    source, target = axes.names[nodes[:, 0]], axes.names[nodes[:, -1]]
    if kind is UNROLLING:
        via = _text(nodes[:, 1:-1], lambda row: " > ".join(axes.names[row]))
        columns |= {"source": source, "via": via, "target": target}
        edges = [str(step) for step in range(1, nodes.shape[1])]
    else:
        columns |= {"confounder": axes.names[nodes[:, 1]], "source": source, "target": target}
        edges = ["to_source", "to_target"]
    columns |= {"q": group.q[rows], "score": findings.score.round(DECIMALS)}
    if isinstance(findings, Ranked):
        columns |= {
            "settings": findings.settings,
            "methods": findings.methods.sum(axis=1),
            "settings_possible": findings.possible,
            "found_by": _flags(findings.methods, methods),
            "best_score": findings.best_score.round(DECIMALS),
        }
    columns["direct_edge"] = np.array(EDGE_STATES, dtype=object)[findings.direct]
    if kind is UNROLLING:
        subsets = [axes.subsets[subset] for subset in between(axes, pair)]
        columns["own_lag"] = nodes[:, 0] == nodes[:, -1]
        columns["supported_by"] = _flags(findings.supported, subsets)
        columns["unchecked"] = _flags(~findings.checked, subsets)
    names = [("base_support", "base_lag"), *((f"support_{e}", f"lag_{e}") for e in edges)]
    for edge, (support, lag) in enumerate(names):
        columns[support] = findings.supports[:, edge].round(DECIMALS)
        columns[lag] = _LAGS[findings.lags[:, edge]]
    return columns


def _no_findings(*, ranked: bool) -> Findings:
    """Stand in where no subsets could be compared, so that the table still has its columns."""
    codes, numbers = np.empty((0, 3), dtype=np.int64), np.empty((0, 3))
    flags, count, number = np.empty((0, 0), dtype=bool), codes[:, 0], numbers[:, 0]
    shared = (codes, number, numbers, codes, count, flags, flags)
    return Ranked(*shared, number, count, count, flags) if ranked else Findings(*shared)


def _flags(flags: Any, names: Sequence[str]) -> Any:
    return _text(flags, lambda row: ", ".join(np.array(names)[row]))


def _text(rows: Any, describe: Callable[[Any], str]) -> Any:
    """Describe each row of small integers, calling `describe` once for each distinct one."""
    codes = np.zeros(len(rows), dtype=np.int64)
    for column in rows.T:
        codes = pd.factorize(codes << 16 | column)[0]
    example = np.empty(codes.max(initial=-1) + 1, dtype=np.int64)
    example[codes] = np.arange(len(rows))
    return np.array([describe(row) for row in rows[example]], dtype=object)[codes]
