"""Chains of tested links, which leave a layer and return to another of its variables."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise, permutations

import numpy as np
import pandas as pd

from metalica_grid.analysis.findings import UNROLLING
from metalica_grid.analysis.joint import Family, LinkGraph
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.arrays import Arrays, Bools, Ints, Names, joined
from metalica_grid.core.constraints import Rule
from metalica_grid.core.grades import Grade

MOST_OF_A_WEAKER_GRADE = 1_000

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
    """List a route's graded or plausible chains, surest first: their `link` rows, q and grade."""
    ends, graph = layer == route[0], LinkGraph(links, len(layer))
    crossed: list[Ints] = [np.flatnonzero(layer == one) for one in sorted(route[1:])]
    pairs = np.outer(ends, ends) & ~np.eye(len(ends), dtype=bool)
    family = Family(UNROLLING, pairs, graph, crossed)
    weaker = (UNROLLING.find(pairs, steps, crossed) for steps in _graded_steps(graph, layer, route))
    nodes = np.unique(np.vstack([family.nodes, *weaker]), axis=0)
    rows, q = graph.row[UNROLLING.ends(nodes)], family.q(nodes)
    weakest, second = np.sort(links["grade"][rows], axis=1).T[:2]
    cases = q <= LEVEL, weakest == Grade.SET, (weakest == Grade.ASSOCIATED) & (second > weakest)
    grade = np.select(cases, [Grade.DIRECT, Grade.SET, Grade.ASSOCIATED], Grade.NONE)
    association = links["association_q"][rows].max(axis=1)
    order = np.lexsort(
        (np.where(grade == Grade.ASSOCIATED, association, family.local_fdr(nodes)), -grade, q)
    )
    return {"link": rows[order], "q": q[order], "grade": grade[order]}


def best_listed(chains: Arrays) -> Arrays:
    """Keep every direct chain, and the first of each weaker grade."""
    place = pd.Series(chains["q"]).groupby(chains["grade"]).cumcount().to_numpy()
    kept = (chains["grade"] == Grade.DIRECT) | (place < MOST_OF_A_WEAKER_GRADE)
    return {name: values[kept] for name, values in chains.items()}


def _graded_steps(graph: LinkGraph, layer: Names, route: Route) -> Iterator[Bools]:
    """Give the links that are direct or in a set; and again with associations into each layer."""
    grade = np.append(graph.links["grade"], Grade.NONE)[graph.row]
    # A link between the two ends does not make a chain false, so it is hidden from the search.
    grade[layer[:, None] == layer] = Grade.NONE
    yield (strong := grade >= Grade.SET)
    surest = graph.among_surest(graph.links["association_q"], LEVEL)
    for target in route:
        yield np.where(layer == target, surest & (grade == Grade.ASSOCIATED), strong)


def one_list(found: Sequence[Arrays]) -> Arrays:
    """Put the chains of several routes in one list, surest first. Shorter ones end in -1."""
    steps = max(one["link"].shape[1] for one in found)
    padding = [((0, 0), (0, steps - one["link"].shape[1])) for one in found]
    padded = [
        one | {"link": np.pad(one["link"], width, constant_values=-1)}
        for one, width in zip(found, padding, strict=True)
    ]
    chains = joined(padded)
    order = np.lexsort((-chains["grade"], chains["q"]))
    return {name: values[order] for name, values in chains.items()}
