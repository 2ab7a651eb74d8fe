"""Chains of tested links: round trips, and those from an event or to an outcome."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise, permutations, product

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Ints, Names, joined, runs_of_rows, taken
from metalica_grid.data.constraints import Rule
from metalica_grid.data.design import EVENTS
from metalica_grid.data.grades import LEVEL, Grade, shown_grade
from metalica_grid.data.layers import Role, Variables
from metalica_grid.data.paths import UNROLLING
from metalica_grid.stats.joint import Family, LinkGraph

Route = Sequence[str]  # the layer of a chain's start, and then those that it crosses in any order
MOST_OF_A_WEAKER_GRADE = 1_000


def routes(rules: Collection[Rule]) -> Iterator[Route]:
    """List the sets of layers through which the rules allow a round trip.

    It starts at the taxa, or else at the layer that is reached a step later.
    """
    later = {rule.target for rule in rules if rule.lag and rule.source != rule.target}
    layers = sorted({rule.target for rule in rules})
    layers.sort(key=lambda layer: (layer != "taxa", layer not in later))
    for size in range(2, len(layers) + 1):
        yield from (route for route in combinations(layers, size) if is_open(route, rules))


def one_way_routes(rules: Collection[Rule], ends: Variables) -> Iterator[tuple[Route, str]]:
    """List the routes from an event, and those from the taxa to an outcome, each with its end."""
    layers = sorted({layer for rule in rules for layer in rule[:2]})
    omic = [one for one in ends.layers(Role.OMIC) if one in layers]
    outcomes = ends.layers(Role.OUTCOME)
    for start, end in product([EVENTS, *(["taxa"] if "taxa" in omic else omic)], layers):
        others = [layer for layer in omic if layer != start]
        vias = (via for size in range(len(others)) for via in combinations(others, size + 1))
        for via in vias if start == EVENTS or end in outcomes else ():
            # A chain comes back to a layer only if there is no other to end in.
            if (end not in via or len(omic) == 1) and is_open((start, *via), rules, end):
                yield (start, *via), end


def is_open(route: Route, rules: Collection[Rule], end: str | None = None) -> bool:
    steps = {rule[:2] for rule in rules}
    trips = (pairwise([route[0], *via, end or route[0]]) for via in permutations(route[1:]))
    return any(map(steps.issuperset, trips))


def rated_chains(links: Arrays, layer: Names, route: Route, end: str | None = None) -> Arrays:
    """List a route's graded or plausible chains, surest first: their `link` rows, q and grade.

    Without an `end`, the route returns to the layer at which it starts.
    """
    graph, end = LinkGraph(links, len(layer)), end or route[0]
    crossed: list[Ints] = [np.flatnonzero(layer == one) for one in sorted(route[1:])]
    pairs = np.outer(layer == route[0], layer == end) & ~np.eye(len(layer), dtype=bool)
    family = Family(UNROLLING, pairs, graph, crossed)
    graded = _graded_steps(graph, layer, route[1:], end)
    weaker = (UNROLLING.find(pairs, steps, crossed) for steps in graded if steps.any())
    nodes = np.vstack([family.nodes, *weaker])
    order, starts = runs_of_rows(nodes)
    nodes = nodes[order[starts]]
    rows, q = graph.row[UNROLLING.ends(nodes)], family.q(nodes)
    steps = graph.grade[rows]
    known = (steps == Grade.NONE) & only_known(links)[rows]
    weakest, second = np.sort(np.where(known, Grade.ASSOCIATED, steps), axis=1).T[:2]
    # What is measured or known does not make a lead without a link that was shown.
    weaker_steps = np.isin(shown_grade(links)[rows], [Grade.ASSOCIATED, Grade.SET])
    shown = (weaker_steps | (links["grade"][rows] == Grade.DIRECT)).any(axis=1)
    is_lead = (weakest == Grade.ASSOCIATED) & (second > weakest) & shown
    cases = q <= LEVEL, weakest == Grade.SET, is_lead
    grade = np.select(cases, [Grade.DIRECT, Grade.SET, Grade.ASSOCIATED], Grade.NONE)
    rests_on_knowledge = (grade == Grade.ASSOCIATED) & known.any(axis=1)
    doubt = np.where(steps == Grade.ASSOCIATED, links["association_q"][rows], 0).max(axis=1)
    doubt += rests_on_knowledge * (1 + np.where(known, 0, graph.q[rows]).max(axis=1))
    q = np.where(rests_on_knowledge, np.nan, q)
    doubt = np.where(grade == Grade.ASSOCIATED, doubt, family.local_fdr(nodes))
    order = np.lexsort((doubt, -grade, q))
    q = np.where((steps == Grade.SET).any(axis=1), np.nan, q)  # it may be another member's chain
    chance = np.where(rests_on_knowledge, np.nan, 1 - family.local_fdr(nodes))
    return taken({"link": rows, "q": q, "grade": grade, "chance": chance}, order)


def only_known(links: Arrays) -> Bools:
    """Mark the links that the tables of knowledge list, and that have no grade here."""
    return np.asarray(links.get("listed", False) & (shown_grade(links) == Grade.NONE))


def best_listed(chains: Arrays) -> Arrays:
    """Keep every direct chain, and the first of each weaker grade."""
    place = pd.Series(chains["q"]).groupby(chains["grade"]).cumcount().to_numpy()
    kept = (chains["grade"] == Grade.DIRECT) | (place < MOST_OF_A_WEAKER_GRADE)
    return taken(chains, kept)


def _graded_steps(graph: LinkGraph, layer: Names, via: Route, end: str) -> Iterator[Bools]:
    """Give the links that are direct or in a set; and again with weak ones into each layer."""
    links, inside = graph.links, np.isin(layer, via)
    # A link between the two ends does not make a chain false, so it is hidden from the search.
    searched = inside[links["source"]] | inside[links["target"]]
    yield graph.matrix(strong := searched & (graph.grade >= Grade.SET))
    surest = graph.among_surest(links["association_q"], LEVEL)
    weak = searched & ((surest & (graph.grade == Grade.ASSOCIATED)) | only_known(links))
    for target in {*via, end}:
        yield graph.matrix(np.where((layer == target)[links["target"]], weak, strong))


def one_list(found: Sequence[Arrays]) -> Arrays:
    """Put the chains of several routes in one list, surest first. Shorter ones end in -1."""
    for one, name in product(found, ("node", "lag")):
        more = max(other[name].shape[1] for other in found) - one[name].shape[1]
        one[name] = np.pad(one[name], ((0, 0), (0, more)), constant_values=-1)
    chains = joined(found)
    return taken(chains, np.lexsort((-chains["grade"], chains["q"])))


def paths_along(links: Arrays, rows: Ints) -> Arrays:
    """Give the nodes and the lags of chains whose links are these rows."""
    nodes = np.column_stack([links["source"][rows], links["target"][rows[:, -1]]])
    return {"node": nodes, "lag": links["lag"][rows]}
