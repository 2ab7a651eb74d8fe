"""Two-slice networks in the GraphML of PALM, and of METALICA's Tigramite and TETRAD scripts."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from metalica_grid.core.errors import InputError, suggest

Edge = tuple[int, str, str]  # lag, source, target

_NODE = re.compile(r"(?P<name>.+)_(?:(?P<past>t0|ti)|tn|ti\+1)", re.DOTALL)
# TETRAD's links: the mark that each is, and whether it reads from target to source.
_LINKS = {
    "-->": ("-->", False),
    "<--": ("-->", True),
    "o->": ("o->", False),
    "<-o": ("o->", True),
    "<->": ("<->", False),
    "<-->": ("<->", False),
    "o-o": ("o-o", False),
    "---": ("---", False),
}
_SYMMETRIC = {"<->", "o-o", "---"}


@dataclass(frozen=True)
class ImportedNetwork:
    variables: frozenset[str]
    support: dict[str, dict[Edge, float]]  # by mark
    weight: dict[Edge, float]


def read_graphml(path: Path) -> ImportedNetwork:
    """Read the edges that end in the present slice. The past slice only repeats them."""
    graph = _parse(path)
    nodes = {node: _name_and_lag(path, node) for node in graph}
    support: dict[str, dict[Edge, float]] = defaultdict(dict)
    weight: dict[Edge, float] = {}
    for start, end, raw in graph.edges(data=True):
        where = f"{path}, edge '{start}' to '{end}'"
        attributes = {key.lower(): value for key, value in raw.items()}
        link = str(attributes.get("link", "-->")).strip()
        if link not in _LINKS:
            raise InputError(f"{where}: '{link}' is not a known link. {suggest(link, _LINKS)}")
        mark, backwards = _LINKS[link]
        share = _number(attributes.get("bootscore"))
        if not 0 <= share <= 1:
            raise InputError(f"{where}: give it a bootScore between 0 and 1.")
        ends = (nodes[end], nodes[start]) if backwards else (nodes[start], nodes[end])
        ways = {ends, ends[::-1] if mark in _SYMMETRIC else ends}
        for (source, lag), (target, target_lag) in ways:
            edge = (lag, source, target)
            if target_lag == 0:
                if "link" not in attributes and edge in weight:
                    raise InputError(f"{where} is listed twice. Keep one.")
                support[mark][edge] = support[mark].get(edge, 0.0) + share
                if support[mark][edge] > 1.001:  # shares are printed rounded
                    raise InputError(f"{where} repeats, with supports that sum past 1. Keep one.")
                weight[edge] = _number(attributes.get("weight"))
            elif lag == 0 and mark not in _SYMMETRIC:
                raise InputError(f"{where} points back in time. Check the nodes' endings.")
    return ImportedNetwork(frozenset(name for name, _ in nodes.values()), dict(support), weight)


def _parse(path: Path) -> Any:
    try:
        graph = nx.read_graphml(path, force_multigraph=True)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ParseError, nx.NetworkXError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not valid GraphML ({error}). Export it again.") from None
    if not graph.is_directed():
        raise InputError(f'{path} is an undirected graph. Export it with edgedefault="directed".')
    return graph


def _name_and_lag(path: Path, node: str) -> tuple[str, int]:
    match = _NODE.fullmatch(node)
    if not match:
        raise InputError(
            f"{path}: node '{node}' belongs to no time slice. End its name with _t0 or _ti for "
            "the previous visit, and with _tn or _ti+1 for the present one."
        )
    return match["name"], int(bool(match["past"]))


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
