"""From unshielded triples to the log-odds of an arrowhead at each end of each edge."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import exp, log, log1p
from typing import NamedTuple

import numpy as np

End = tuple[int, int]  # the end at the first node of its edge with the second


class Triple(NamedTuple):
    x: int
    z: int  # adjacent to both x and y, which are not adjacent
    y: int
    information: float  # three-point: negative for a collider

    @property
    def ends(self) -> tuple[End, End]:
        return (self.z, self.x), (self.z, self.y)


def orient(
    triples: Sequence[Triple], known: Mapping[End, float], *, latent: bool, propagation: bool
) -> dict[End, float]:
    """Commit the surest triple, let the others draw their conclusions, and repeat.

    `known` holds the ends that are settled beforehand. An end that is left out has even odds.
    """
    odds: dict[End, float] = {}
    proposals = [dict.fromkeys(one.ends, _collider(one.information)) for one in triples]
    priority = [_collider(one.information) for one in triples]
    waiting = [(-value, at) for at, value in enumerate(priority) if value > 0]
    heapq.heapify(waiting)
    sharing = defaultdict(list)
    for at, triple in enumerate(triples):
        for end in triple.ends:
            sharing[end].append(at)

    def commit(ends: Mapping[End, float]) -> None:
        for end, value in _with_opposites(ends, latent=latent, propagation=propagation).items():
            if abs(value) <= abs(odds.get(end, 0.0)):
                continue
            odds[end] = value
            for at in sharing[end]:
                proposals[at].pop(end, None)
                if not proposals[at]:
                    priority[at] = 0.0
                    continue
                ((other, proposed),) = proposals[at].items()
                proposals[at][other] = _concluded(value, triples[at].information, proposed)
                priority[at] = abs(proposals[at][other])
                heapq.heappush(waiting, (-priority[at], at))

    commit(known)
    while waiting:
        negated, at = heapq.heappop(waiting)
        if priority[at] == -negated > 0:  # else a later proposal has replaced this one
            ends, proposals[at], priority[at] = proposals[at], {}, 0.0
            commit(ends)
    return odds


def _collider(information: float) -> float:
    """Return the log-odds of (1 + e^t) / (1 + 3 e^t), for t below 0."""
    return log1p(exp(information)) - log(2) - information if information < 0 else 0.0


def _concluded(settled: float, information: float, proposed: float) -> float:
    """Revise the proposal for one of a triple's middle ends, now that the other is settled."""
    if settled < 0:
        return min(proposed, 0.0)  # a tail rules out the collider
    # The log-odds that both the arrowhead and the sign of the information are right.
    both = -np.logaddexp.reduce([-settled, -abs(information), -settled - abs(information)])
    return float(-np.sign(information) * both) if both > abs(proposed) else proposed


def _with_opposites(
    ends: Mapping[End, float], *, latent: bool, propagation: bool
) -> dict[End, float]:
    implied = {
        (other, node): -value
        for (node, other), value in ends.items()
        if (propagation if value < 0 else not latent)
    }
    return implied | dict(ends)
