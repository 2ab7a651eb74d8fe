"""Rating the grid's findings by the link tests, and the tests' chains by the grid."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats, Ints, taken
from metalica_grid.data.layers import Variables, nested_pairs
from metalica_grid.data.paths import UNROLLING, Kind
from metalica_grid.io.stores.evidence import Evidence, read_once
from metalica_grid.networks.unrolling.findings import Pair
from metalica_grid.networks.unrolling.frames import DECIMALS
from metalica_grid.networks.unrolling.settings import Axes, Setting
from metalica_grid.stats.joint import Family, LinkGraph


def rate_of(evidence: Evidence, held: Variables, kind: Kind, pair: Pair, nodes: Ints) -> Floats:
    """Rate findings between two networks, whose variables are those `held`."""
    return _family(evidence, held, kind, pair).q(nodes)


def unrated(kind: Kind, pair: Pair, nodes: Ints) -> Floats:
    return np.full(len(nodes), np.nan)


@read_once
def _family(evidence: Evidence, held: Variables, kind: Kind, pair: Pair) -> Family:
    grid = Axes.over(held, evidence.facts["letters"], evidence.subsets)
    base, richer = (_graph(evidence, held, grid.subsets[one]) for one in pair[:2])
    return Family(kind, base.row >= 0, richer, grid.of_layers(pair[2]))


@read_once
def _graph(evidence: Evidence, held: Variables, subset: str) -> LinkGraph:
    links, place = evidence.links(subset), held.places(evidence.variables.names)
    inside = place >= 0
    links = taken(links, np.flatnonzero(inside[links["source"]] & inside[links["target"]]))
    return LinkGraph(links | {end: place[links[end]] for end in ("source", "target")}, len(held))


def standing(
    axes: Axes,
    settings: Iterable[Setting],
    methods: Sequence[str],
    min_support: float,
    subset: str,
    nodes: Ints,
    letters: Sequence[str],
) -> dict[str, Any]:
    """Score some chains of one route as their unrollings are. NaN if nothing was compared.

    A node is -1 if no network holds it. `letters` are those of the route's layers.
    """
    (start, *via, end), held = letters or ["T", "T"], (nodes >= 0).all(axis=1)
    start = start if end else ""  # no network holds an event or an outcome
    pair, seen = _comparison(axes, start, set(via)) if start else None, set()
    total, unrolled, possible = np.zeros((3, len(nodes)))
    by_method = np.zeros((len(nodes), len(methods)), dtype=bool)
    ends, steps = (nodes[:, 0], nodes[:, -1]), UNROLLING.ends(nodes)
    for setting in settings:
        if not pair or len(networks := setting.networks(min_support, pair)) < 2:
            continue
        base, richer = networks.values()
        if set(axes.crossed(*pair, richer.allowed)) != set(via):
            continue
        gone = held & base.present[ends] & ~richer.present[ends]
        found = gone & richer.present[steps].all(axis=1)
        by_method[:, methods.index(setting.labels["method"])] |= found
        if (prints := (base.fingerprint, richer.fingerprint)) not in seen:
            seen.add(prints)
            total += np.where(found, richer.support[steps].prod(axis=1), 0)
            unrolled += found
            if base.allowed is not None and richer.allowed is not None:
                possible += base.allowed[ends] & richer.allowed[steps].all(axis=1)
    compared = held & bool(seen)
    return {
        "score": np.where(unrolled > 0, total / possible.clip(1), np.nan).round(DECIMALS),
        "settings_share": np.where(compared, unrolled / possible.clip(1), np.nan),
        "methods_share": np.where(compared, by_method.sum(axis=1) / (len(methods) or 1), np.nan),
        "found_by": [", ".join(np.array(methods)[row]) for row in by_method],
        "base": axes.subsets[pair[0]] if pair else start,
        "richer": axes.subsets[pair[1]] if pair else subset,
    }


def _comparison(axes: Axes, start: str, via: set[str]) -> tuple[int, int] | None:
    """Choose the subsets that differ most nearly in the route's layers, with the smallest base."""
    names = axes.subsets
    pairs = (pair for pair in nested_pairs(names) if start in names[pair[0]])
    fitting = [pair for pair in pairs if via and via <= set(axes.added(*pair))]
    return min(fitting, key=lambda one: (len(axes.added(*one)), len(names[one[0]])), default=None)
