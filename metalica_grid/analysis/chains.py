"""Chains of tested links, from one taxon to another."""

import numpy as np

from metalica_grid.analysis.findings import UNROLLING
from metalica_grid.analysis.joint import Family, LinkGraph
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.arrays import Arrays, Names
from metalica_grid.core.layers import CLINICAL

_MOST_PAST_THE_LEVEL = 1_000


def rated_chains(links: Arrays, layer: Names) -> Arrays:
    """List the chains that are found and the best of the rest: their `link` rows, and their q."""
    taxa, graph = layer == "taxa", LinkGraph(links, len(layer))
    others = [np.flatnonzero(layer == one) for one in sorted({*layer} - {"taxa", CLINICAL})]
    family = Family(UNROLLING, np.outer(taxa, taxa) & ~np.eye(len(taxa), dtype=bool), graph, others)
    q = family.q(family.nodes)
    order = np.lexsort((family.local_fdr(family.nodes), q))
    order = order[: (q <= LEVEL).sum() + _MOST_PAST_THE_LEVEL]
    return {"link": graph.row[UNROLLING.ends(family.nodes[order])], "q": q[order]}
