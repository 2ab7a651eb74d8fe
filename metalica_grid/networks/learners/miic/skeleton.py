"""The 3off2 search: take the likeliest contributors off each pair's information, one at a time."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from math import exp, log1p

from metalica_grid.networks.learners.miic.information import Given, Information, joined
from metalica_grid.networks.learners.miic.layout import Layout, Pair

_TIE = 1e-12


class Skeleton:
    """The edges that no contributors explain. Pairs are written with the lower column first."""

    def __init__(self, information: Information, layout: Layout, *, anywhere: bool, most: int):
        self._information, self._layout, self._most = information, layout, most
        self._anyone = set(layout.columns()) if anywhere else None
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        self._separating: dict[Pair, Given | None] = {}
        self.edges: dict[Pair, list[int]] = {}  # the contributors of each, as they were chosen

    def search(self, pairs: Iterable[Pair]) -> None:
        for x, y in pairs:
            if self._information.between(x, y) > 0:
                self.edges[x, y] = []
                self._neighbours[x].add(y)
                self._neighbours[y].add(x)
        waiting = [step for pair in self.edges if (step := self._next_step(pair, ()))]
        heapq.heapify(waiting)
        while waiting:
            _, pair, contributor = heapq.heappop(waiting)
            self.edges[pair].append(contributor)
            if self.information(pair) <= 0:
                self.remove(pair)
            elif step := self._next_step(pair, self.given(pair)):
                heapq.heappush(waiting, step)

    def given(self, pair: Pair) -> Given:
        return tuple(sorted(self.edges[pair]))

    def information(self, pair: Pair) -> float:
        return self._information.between(*pair, self.given(pair))

    def remove(self, pair: Pair) -> None:
        self._separating[pair] = self.given(pair)
        del self.edges[pair]
        x, y = pair
        self._neighbours[x].remove(y)
        self._neighbours[y].remove(x)

    def separating_set(self, pair: Pair) -> Given | None:
        """Return what makes a pair that has no edge independent, if anything does.

        A pair that the mask forbids is searched only now. Forbidden does not mean independent.
        """
        if pair not in self._separating:
            self._separating[pair] = self._separate(pair, ())
        return self._separating[pair]

    def _separate(self, pair: Pair, given: Given) -> Given | None:
        if self._information.between(*pair, given) <= 0:
            return given
        step = self._next_step(pair, given)
        return self._separate(pair, joined(given, step[-1])) if step else None

    def _next_step(self, pair: Pair, given: Given) -> tuple[float, Pair, int] | None:
        """Return the best contributor, with its score negated for the heap."""
        if len(given) == self._most:
            return None
        information, (x, y) = self._information, pair
        best, chosen = 0.0, None
        # The score is below each of these terms, so most candidates fail before the dearest.
        for z in self._candidates(x, y, given):
            floor = best + _TIE
            if (whole := information.in_triple(x, y, z, given)) <= floor:
                continue
            if (over_x := information.in_triple(x, z, y, given) - whole) <= floor:
                continue
            over_y = information.in_triple(y, z, x, given) - whole
            if (weakest := min(over_x, over_y) - log1p(exp(-abs(over_x - over_y)))) <= floor:
                continue
            score = min(weakest, information.three_point(x, y, z, given))
            if score > floor and not information.distorts(z, x, y, given):
                best, chosen = score, z
        return None if chosen is None else (-best, pair, chosen)

    def _candidates(self, x: int, y: int, given: Given) -> list[int]:
        """List who may contribute. The first wins a tie."""
        some = (self._anyone or self._neighbours[x] | self._neighbours[y]) - {x, y, *given}
        for end, partner in ((x, y), (y, x)):
            if self._layout.is_contextual(end):
                some -= {*self._layout.past_of(partner)}
        between = self._information.between
        return sorted(some, key=lambda z: (-between(x, z) - between(y, z), z))
