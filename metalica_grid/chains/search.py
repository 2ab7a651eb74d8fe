"""Chains of tested links: round trips, and those from an event or to an outcome."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from metalica_grid.chains.routes import Route
from metalica_grid.core.arrays import Arrays, Bools, Ints, Names, joined, taken
from metalica_grid.data.grades import LEVEL, Grade, shown_grade
from metalica_grid.data.paths import UNROLLING
from metalica_grid.stats.joint import Family, LinkGraph

MOST_OF_A_WEAKER_GRADE = 1_000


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
    nodes = np.unique(np.vstack([family.nodes, *weaker]), axis=0)
    rows, q = graph.row[UNROLLING.ends(nodes)], family.q(nodes)
    steps = graph.grade[rows]
    known = (steps == Grade.NONE) & only_known(links)[rows]
    weakest, second = np.sort(np.where(known, Grade.ASSOCIATED, steps), axis=1).T[:2]
    # What is measured or known does not make a lead without a link that was shown.
    weaker_steps = np.isin(shown_grade(links)[rows], [Grade.ASSOCIATED, Grade.SET])
    shown = (weaker_steps | (links["grade"][rows] == Grade.DIRECT)).any(axis=1)
    cases = (
        q <= LEVEL,
        weakest == Grade.SET,
        (weakest == Grade.ASSOCIATED) & (second > weakest) & shown,
    )
    grade = np.select(cases, [Grade.DIRECT, Grade.SET, Grade.ASSOCIATED], Grade.NONE)
    rests_on_knowledge = (grade == Grade.ASSOCIATED) & known.any(axis=1)
    doubt = np.where(steps == Grade.ASSOCIATED, links["association_q"][rows], 0).max(axis=1)
    doubt += rests_on_knowledge * (1 + np.where(known, 0, graph.q[rows]).max(axis=1))
    q = np.where(rests_on_knowledge, np.nan, q)
    order = np.lexsort(
        (np.where(grade == Grade.ASSOCIATED, doubt, family.local_fdr(nodes)), -grade, q)
    )
    return {"link": rows[order], "q": q[order], "grade": grade[order]}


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
