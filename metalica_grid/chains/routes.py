"""The layers through which the rules let a chain pass."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise, permutations, product

from metalica_grid.data.constraints import Rule
from metalica_grid.data.design import EVENTS
from metalica_grid.data.layers import Role, Variables

Route = Sequence[str]  # the layer of a chain's start, and then those that it crosses in any order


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
    omic, outcomes = (
        [one for one in ends.layers(Role.OMIC) if one in layers],
        ends.layers(Role.OUTCOME),
    )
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
