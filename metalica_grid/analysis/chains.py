"""Chains of tested links, which leave a layer and return to another of its variables."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise, permutations

import numpy as np

from metalica_grid.analysis.findings import UNROLLING
from metalica_grid.analysis.joint import Family, LinkGraph
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.arrays import Arrays, Names
from metalica_grid.core.constraints import Rule

_MOST_PAST_THE_LEVEL = 1_000

Route = Sequence[str]  # the layer of a chain's ends, and then those that it crosses in any order


def routes(rules: Collection[Rule]) -> Iterator[Route]:
    """List the sets of layers through which the rules allow a round trip.

    It starts at the taxa, or else at the layer that is reached a step later.
    """
    later = {rule.target for rule in rules if rule.lag and rule.source != rule.target}
    layers = sorted({rule.target for rule in rules})
    layers.sort(key=lambda layer: (layer != "taxa", layer not in later))
    for size in range(2, len(layers) + 1):
        yield from (route for route in combinations(layers, size) if is_open(route, rules))


def is_open(route: Route, rules: Collection[Rule]) -> bool:
    steps = {rule[:2] for rule in rules}
    trips = (pairwise([route[0], *via, route[0]]) for via in permutations(route[1:]))
    return any(map(steps.issuperset, trips))


def rated_chains(links: Arrays, layer: Names, route: Route) -> Arrays:
    """List a route's found chains and the best of the rest: their `link` rows, and their q."""
    ends, graph = layer == route[0], LinkGraph(links, len(layer))
    crossed = [np.flatnonzero(layer == one) for one in sorted(route[1:])]
    family = Family(
        UNROLLING, np.outer(ends, ends) & ~np.eye(len(ends), dtype=bool), graph, crossed
    )
    q = family.q(family.nodes)
    order = np.lexsort((family.local_fdr(family.nodes), q))
    order = order[: (q <= LEVEL).sum() + _MOST_PAST_THE_LEVEL]
    return {"link": graph.row[UNROLLING.ends(family.nodes[order])], "q": q[order]}


def joined(found: Sequence[Arrays]) -> Arrays:
    """Put the chains of several routes in one list, surest first. Shorter ones end in -1."""
    steps = max(one["link"].shape[1] for one in found)
    padding = [((0, 0), (0, steps - one["link"].shape[1])) for one in found]
    padded = [
        one | {"link": np.pad(one["link"], width, constant_values=-1)}
        for one, width in zip(found, padding, strict=True)
    ]
    order = np.argsort(np.concatenate([one["q"] for one in found]), kind="stable")
    return {name: np.concatenate([one[name] for one in padded])[order] for name in found[0]}
