"""Turning integer-coded findings into labelled tables, best first."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.analysis.findings import DIRECT_EDGE, UNROLLING, Findings, Kind, Pair, between
from metalica_grid.analysis.networks import Axes
from metalica_grid.analysis.ranking import Ranked
from metalica_grid.arrays import Ints

_LAGS = np.array(["", "0", "1", "both"], dtype=object)
DECIMALS = 12  # so that rounding noise neither shows nor breaks ties

Link = tuple[Pair, Pair, Ints]


def findings_frame(
    kind: Kind, axes: Axes, found: Mapping[Pair, Findings], methods: Sequence[str] = ()
) -> pd.DataFrame:
    """Label findings, pair after pair. `methods` names the columns of Ranked.methods."""
    found = found or {(0, 0): _no_findings(ranked=bool(methods))}
    parts = [_columns(kind, axes, pair, findings, methods) for pair, findings in found.items()]
    # Shorter chains leave the last edges' columns blank.
    return pd.DataFrame(
        {
            name: np.concatenate([p.get(name, np.full(len(p["base"]), np.nan)) for p in parts])
            for name in max(parts, key=len)
        }
    )


def best_first(frame: pd.DataFrame) -> Ints:
    """Order rows by score, with own lags after every finding between two variables."""
    keys = [frame[name] for name in ("base_support", "settings", "score") if name in frame]
    own_lag = [frame["own_lag"].to_numpy(bool)] if "own_lag" in frame else []
    return np.lexsort([-key.to_numpy(float) for key in keys] + own_lag)


def linked_rows(found: Mapping[Pair, Findings], links: Iterable[Link]) -> Ints:
    """Return each link as two row numbers of `findings_frame(found)`."""
    offsets = dict(zip(found, np.cumsum([0, *map(len, found.values())]), strict=False))

    def rows(pair: Pair, nodes: Ints) -> Ints:
        place = np.array([1 << 40, 1 << 20, 1])
        return offsets[pair] + pd.Index(found[pair].nodes @ place).get_indexer(nodes @ place)

    pairs = [
        np.column_stack([rows(first, nodes[:, :3]), rows(second, nodes[:, 3:])])
        for first, second, nodes in links
    ]
    return np.concatenate([np.empty((0, 2), dtype=np.int64), *pairs])


def numbered(frame: pd.DataFrame, links: Ints) -> pd.DataFrame:
    """Sort de-confoundings, give each an id, and name those that explain its own edges away."""
    order = best_first(frame)
    place = np.argsort(order)
    ids = np.array([f"D{row + 1}" for row in range(len(frame))], dtype=object)
    links = place[links]
    links = links[np.lexsort(links.T[::-1])]
    rows, starts = np.unique(links[:, 0], return_index=True)
    again = np.full(len(frame), "", dtype=object)
    again[rows] = ["; ".join(group) for group in np.split(ids[links[:, 1]], starts)[1:]]
    return frame.take(order).reset_index(drop=True).assign(id=ids, deconfounded_by=again)


def _columns(
    kind: Kind, axes: Axes, pair: Pair, findings: Findings, methods: Sequence[str]
) -> dict[str, Any]:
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
    columns["score"] = findings.score.round(DECIMALS)
    if isinstance(findings, Ranked):
        columns |= {
            "settings": findings.settings,
            "methods": findings.methods.sum(axis=1),
            "settings_possible": findings.possible,
            "found_by": _flags(findings.methods, methods),
            "best_score": findings.best_score.round(DECIMALS),
        }
    columns["direct_edge"] = np.array(DIRECT_EDGE, dtype=object)[findings.direct]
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
