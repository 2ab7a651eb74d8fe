"""One MIIC network: the skeleton, the confidence cut, and the orientations."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from math import inf, log
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.networks.learners.miic.information import Information
from metalica_grid.networks.learners.miic.layout import Layout, Pair
from metalica_grid.networks.learners.miic.orientation import End, Triple, orient
from metalica_grid.networks.learners.miic.settings import Options
from metalica_grid.networks.learners.miic.skeleton import Skeleton


class Edge(NamedTuple):
    """A kept edge. If it has one arrowhead, that is at y."""

    x: int
    y: int
    orientation: str  # genuine, putative, directed, bidirected or undirected
    odds_x: float  # the log-odds of an arrowhead at x
    odds_y: float
    information: float
    contributors: list[int]
    correlation: float
    confidence: float  # NaN without shuffles


def learn_network(
    table: Floats,
    ordered: Bools,
    layout: Layout,
    options: Options,
    *,
    n_eff: float,
    shuffles: int,
    random: np.random.Generator,
) -> list[Edge]:
    information = Information(table, ordered, n_eff=n_eff, bic=options.complexity == "bic")
    anywhere = options.latent == "yes"
    skeleton = Skeleton(information, layout, anywhere=anywhere, most=options.max_contributors)
    arrows = layout.arrows()
    skeleton.search(sorted({(min(pair), max(pair)) for pair in arrows}))

    confidence = dict.fromkeys(skeleton.edges, np.nan)
    for pair in confidence if shuffles else ():
        by_chance = information.shuffled(*pair, shuffles, random).clip(min=0)
        ratio = -skeleton.information(pair) - logsumexp(-by_chance) + log(shuffles)
        confidence[pair] = float(np.exp(ratio))
        if options.confidence_cut and ratio > log(options.confidence_cut):
            skeleton.remove(pair)

    odds = _odds(skeleton, information, layout, arrows, options)
    edges = []
    for pair, contributors in skeleton.edges.items():
        x, y = sorted(pair, key=lambda end: odds[end, sum(pair) - end] > log(options.min_odds))
        at_x, at_y = odds[x, y], odds[y, x]
        ends = x, y, _orientation(at_x, at_y, options), at_x, at_y
        correlation = information.correlation(x, y, skeleton.given(pair))
        strength = skeleton.information(pair), contributors, correlation, confidence[pair]
        edges.append(Edge(*ends, *strength))
    return edges


def _odds(
    skeleton: Skeleton,
    information: Information,
    layout: Layout,
    arrows: set[Pair],
    options: Options,
) -> dict[End, float]:
    """Orient the edges with their copies in the past, and give each end its surest copy's odds."""
    latent = options.latent != "no"
    ends = [end for pair in skeleton.edges for end in (pair, pair[::-1])]
    copies = {end: list(layout.copies(*end)) if latent else [end] for end in ends}
    known: dict[End, float] = {}
    for end in ends:
        if end not in arrows:  # this end cannot be the cause
            known |= dict.fromkeys(copies[end], inf)
        elif layout.is_contextual(end[0]):
            known |= dict.fromkeys(copies[end], -inf)
    neighbours = defaultdict(set)
    for end in ends:
        for node, other in copies[end]:
            neighbours[node].add(other)

    def triples() -> Iterator[Triple]:
        for z, around in sorted(neighbours.items()):
            for x, y in combinations(sorted(around), 2):
                if y in neighbours[x] or ((z, x) in known and (z, y) in known):
                    continue
                if not (layout.is_present(x) or layout.is_present(y)):
                    continue
                if (separating := skeleton.separating_set((x, y))) is not None:
                    given = tuple(one for one in separating if one != z)
                    yield Triple(x, z, y, information.three_point(x, y, z, given))

    odds = orient(list(triples()), known, latent=latent, propagation=options.propagation)
    return {end: max((odds.get(copy, 0.0) for copy in copies[end]), key=abs) for end in ends}


def _orientation(at_x: float, at_y: float, options: Options) -> str:
    needed = log(options.min_odds)
    if at_y <= needed:
        return "undirected"
    if at_x > needed:
        return "bidirected"
    if options.latent == "no" or options.propagation:  # the other end was assumed, not tested
        return "directed"
    return "genuine" if at_x < -needed else "putative"
