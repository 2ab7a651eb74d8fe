"""The q of the grid's findings, from the tests of their links."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints, taken
from metalica_grid.data.layers import Variables
from metalica_grid.data.paths import Kind
from metalica_grid.io.stores.evidence import Evidence, read_once
from metalica_grid.networks.unrolling.findings import Pair
from metalica_grid.networks.unrolling.settings import Axes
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
    links = taken(
        links, np.flatnonzero((place >= 0)[links["source"]] & (place >= 0)[links["target"]])
    )
    return LinkGraph(links | {end: place[links[end]] for end in ("source", "target")}, len(held))
