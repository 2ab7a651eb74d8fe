"""Edges that a learner puts down to a common cause, and whether a measured layer explains them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.data.layers import nested_pairs
from metalica_grid.data.paths import DECONFOUNDING, UNROLLING
from metalica_grid.networks.unrolling.settings import Axes, Setting

SUSPECTED, EXPLAINED = "hidden confounder suspected", "explained by a measured layer"
MARK = "<->"

_KEY = ["method", "omics", "lag", "source", "target"]
_COLUMNS = [
    *("verdict", "method", "omics", "source", "target", "lag", "score", "settings"),
    *("settings_possible", "explained_by", "checked_in"),
]


def can_mark(setting: Setting) -> bool:
    return MARK in setting.marks


def bidirected(axes: Axes, settings: Iterable[Setting], min_support: float) -> pd.DataFrame:
    """List each method's bidirected edges. One is explained if any setting that has it says so."""
    found = defaultdict(list)
    experiments: dict[tuple[str, str], set[str]] = defaultdict(set)
    for setting in filter(can_mark, settings):
        for subset, fingerprint, edges in _edges_of(axes, setting, min_support):
            cell = setting.labels["method"], axes.subsets[subset]
            experiments[cell].add(fingerprint)
            for edge, facts in edges.items():
                found[*cell, *edge].append((fingerprint, *facts))
    rows = []
    for key, entries in found.items():
        prints, supports, causes, checked = zip(*entries, strict=True)
        distinct, possible = dict(zip(prints, supports, strict=True)), len(experiments[key[:2]])
        commonest = Counter(filter(None, causes)).most_common(1)
        rows.append(
            dict(zip(_KEY, key, strict=True))
            | {"verdict": EXPLAINED if commonest else SUSPECTED}
            | {"score": round(sum(distinct.values()) / possible, 6), "settings": len(distinct)}
            | {"settings_possible": possible, "checked_in": max(checked, key=len)}
            | {"explained_by": commonest[0][0] if commonest else ""}
        )
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table = table.sort_values(["verdict", "score"], ascending=False, kind="stable")
    return table.reset_index(drop=True)


def _edges_of(
    axes: Axes, setting: Setting, min_support: float
) -> Iterator[tuple[int, str, dict[tuple[int, str, str], tuple[float, str, str]]]]:
    """For each experiment: its bidirected edges' support, explanation, and the subsets searched."""
    networks = setting.networks(min_support)
    supports = {subset: _support(setting, subset) for subset in networks}
    supports = {subset: own for subset, own in supports.items() if not np.isnan(own).all()}
    marked = {subset: np.fmax(*support) >= min_support for subset, support in supports.items()}
    for base, support in supports.items():
        richer = [b for a, b in nested_pairs(axes.subsets) if a == base and b in supports]
        best: dict[tuple[int, int], tuple[float, str]] = {}
        for subset in richer:
            network, gone = networks[subset], marked[base] & ~marked[subset]
            for kind, words in ((DECONFOUNDING, "common cause"), (UNROLLING, "path through")):
                if not (letters := axes.crossed(base, subset, network.allowed, kind)):
                    continue
                nodes = kind.find(gone, network.present, axes.of_layers(letters))
                scores = network.support[kind.ends(nodes)].prod(axis=1)
                order = np.argsort(-scores, kind="stable")
                for at in order[np.unique(nodes[order][:, [0, -1]], axis=0, return_index=True)[1]]:
                    source, *middle, target = nodes[at].tolist()
                    cause = scores[at], f"{words} {' > '.join(axes.names[middle])}"
                    best[source, target] = max(best.get((source, target), cause), cause)
        checked, edges = ", ".join(axes.subsets[one] for one in richer), {}
        allowed = setting.read("allowed", base)[0] if "allowed" in setting.node else None
        for lag, source, target in np.argwhere(support >= min_support).tolist():
            ways = [(source, target)] if lag else [(source, target), (target, source)]
            # A same-time edge is stored both ways. List the one that the constraint allows.
            if ways[0] == min(ways, key=lambda way: (allowed is None or not allowed[way], way)):
                cause = max(best.get(way, (0.0, "")) for way in ways)
                edge = lag, axes.names[source], axes.names[target]
                edges[edge] = support[lag, source, target], cause[1], checked
        yield base, networks[base].fingerprint, edges


def _support(setting: Setting, subset: int) -> Floats:
    """Read the mark's support, where it is more than the directed edge's.

    Own lags are left out: a variable's hidden state says nothing of others.
    """
    support, directed = setting.mark_support(MARK, subset), setting.read("support", subset)
    directed = np.stack([directed[0] + directed[0].T, directed[1]])
    return np.asarray(support * ((support > directed) & ~np.eye(support.shape[-1], dtype=bool)))
