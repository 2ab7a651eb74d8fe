"""The searches of PCMCI and PCMCI+, for lags 0 and 1.

The tester's columns are `lag * variables + variable`, for lags 0 to 2. Results are indexed
`[lag, source, target]`. Each round goes through its tests twice: first to foresee them, and then
`asking`.
"""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.networks.learners.pcmci.tester import Tester, ask, foresee

_FORESEEN = 4  # tests, whose two fits each fill the lanes


class LaggedLinks(NamedTuple):
    linked: Bools  # a same-time link is set in both directions
    p: Floats  # the largest that the link's tests gave
    statistic: Floats  # of that test


@kernel
def pcmci(tester: Tester, allowed: Bools, most_conditions: int) -> LaggedLinks:
    """Test every allowed link once, given the lagged parents of both its ends."""
    links, parents, sizes = _lagged_parents(tester, allowed, most_conditions)
    variables = len(parents)
    z = np.empty(2 * variables, np.int64)
    for asking, lag, source, target in np.ndindex(2, 2, variables, variables):
        if not allowed[lag, source, target]:
            continue
        given = _add_parents(z, 0, parents, sizes, lag, source, target)
        if not asking:
            foresee(tester, lag * variables + source, target, z[:given])
            continue
        statistic, p = ask(tester, lag * variables + source, target, z[:given])
        links.linked[lag, source, target] = p <= tester.alpha
        links.p[lag, source, target], links.statistic[lag, source, target] = p, statistic
        if lag == 0:
            links.linked[0, target, source] = p <= tester.alpha
    return links


@kernel
def pcmci_plus(tester: Tester, allowed: Bools, most_conditions: int) -> LaggedLinks:
    """Find PCMCI+'s skeleton: also try ever larger sets of the target's same-time neighbours."""
    links, parents, sizes = _lagged_parents(tester, allowed, most_conditions)
    variables = len(parents)
    for lag, source, target in np.ndindex(2, variables, variables):
        if lag == 0:
            either = allowed[0, source, target] | allowed[0, target, source]
            links.linked[0, source, target] = either
        if links.linked[lag, source, target]:
            links.p[lag, source, target] = 0.0
    weakest = np.full((variables, variables), np.inf)  # [target, same-time neighbour]
    neighbours, degree = np.empty((variables, variables), np.int64), np.empty(variables, np.int64)
    z, others = np.empty(3 * variables, np.int64), np.empty(variables, np.int64)
    chosen, ahead = np.empty(variables, np.int64), np.empty(variables, np.int64)

    for size in range(most_conditions + 1):
        # Neighbours are frozen for the round, so that the order of the links does not matter.
        for target in range(variables):
            linked = links.linked[0, :, target]
            degree[target] = _strongest(linked, weakest[target], neighbours[target])
        if degree.max() < size:
            break
        for asking, source, target, lag in np.ndindex(2, variables, variables, 2):
            if not links.linked[lag, source, target]:
                continue
            x, count = lag * variables + source, 0
            for neighbour in neighbours[target, : degree[target]]:
                others[count] = neighbour
                count += neighbour != x
            for place in range(size):
                chosen[place] = ahead[place] = place
            more = more_ahead = size <= count
            tried = foreseen = 0
            while more:
                # Each link's first test is foreseen with all others'. The longer it then survives,
                # the less likely are its next ones to be in vain.
                horizon = tried + (_FORESEEN + tried // 4 if tried else 1)
                for _ in range(horizon - tried if foreseen == tried else 0):
                    if more_ahead:
                        _pick(z, others, ahead, size)
                        given = _add_parents(z, size, parents, sizes, lag, source, target)
                        foresee(tester, x, target, z[:given])
                        more_ahead, foreseen = _next_subset(ahead, size, count), foreseen + 1
                if not asking:
                    break
                _pick(z, others, chosen, size)
                given = _add_parents(z, size, parents, sizes, lag, source, target)
                statistic, p = ask(tester, x, target, z[:given])
                if lag == 0:
                    weakest[target, source] = min(weakest[target, source], abs(statistic))
                kept = _record(links, lag, source, target, statistic, p, tester.alpha)
                more, tried = kept and _next_subset(chosen, size, count), tried + 1
    return links


@kernel
def _lagged_parents(
    tester: Tester, allowed: Bools, most_conditions: int
) -> tuple[LaggedLinks, Ints, Ints]:
    """Prune each target's lagged candidates, given ever more of the strongest others."""
    variables = allowed.shape[1]
    links = LaggedLinks(allowed.copy(), np.ones(allowed.shape), np.zeros(allowed.shape))
    parents, sizes = np.empty((variables, variables), np.int64), np.zeros(variables, np.int64)
    z, weakest = np.empty(variables, np.int64), np.full((variables, variables), np.inf)
    for target in range(variables):
        sizes[target] = _strongest(links.linked[1, :, target], weakest[target], parents[target])
        for source in parents[target, : sizes[target]]:
            links.p[1, source, target] = 0.0
    for size in range(min(most_conditions + 1, variables)):
        for asking, target in np.ndindex(2, variables):
            own, strength = parents[target], weakest[target]
            if size >= sizes[target]:
                continue
            for rank in range(sizes[target]):
                for place in range(size):
                    z[place] = variables + own[place + (place >= rank)]
                if not asking:
                    foresee(tester, variables + own[rank], target, z[:size])
                    continue
                statistic, p = ask(tester, variables + own[rank], target, z[:size])
                strength[own[rank]] = min(strength[own[rank]], abs(statistic))
                _record(links, 1, own[rank], target, statistic, p, tester.alpha)
            sizes[target] = _strongest(links.linked[1, :, target], strength, own)
    return links, parents, sizes


@lean_kernel
def _record(
    links: LaggedLinks, lag: int, source: int, target: int, statistic: float, p: float, alpha: float
) -> bool:
    """Note a test's result, and say whether the link survives it. A NaN p removes the link."""
    if p >= links.p[lag, source, target]:
        links.p[lag, source, target], links.statistic[lag, source, target] = p, statistic
    if p <= alpha:
        return True
    links.linked[lag, source, target] = False
    if lag == 0:
        links.linked[0, target, source] = False
        links.p[0, target, source] = links.p[0, source, target]
    return False


@lean_kernel
def _strongest(members: Bools, strength: Floats, out: Ints) -> int:
    """List the members in `out`, strongest first and ties in order. Return their number."""
    count = 0
    for member in range(len(members)):
        if members[member]:
            place = count
            while place and strength[out[place - 1]] < strength[member]:
                out[place] = out[place - 1]
                place -= 1
            out[place] = member
            count += 1
    return count


@lean_kernel
def _pick(z: Ints, others: Ints, chosen: Ints, size: int) -> None:
    for place in range(size):
        z[place] = others[chosen[place]]


@lean_kernel
def _add_parents(
    z: Ints, filled: int, parents: Ints, sizes: Ints, lag: int, source: int, target: int
) -> int:
    """Append the target's lagged parents, and the source's shifted by the link's lag."""
    variables = len(parents)
    for place in range(sizes[target]):
        z[filled + place] = variables + parents[target, place]
    filled += sizes[target]
    for place in range(sizes[source]):
        z[filled + place] = (lag + 1) * variables + parents[source, place]
    return filled + sizes[source]


@lean_kernel
def _next_subset(chosen: Ints, size: int, count: int) -> bool:
    """Step to the next subset of range(count) in lexicographic order, if there is one."""
    for place in range(size - 1, -1, -1):
        if chosen[place] < count - size + place:
            chosen[place] += 1
            for later in range(place + 1, size):
                chosen[later] = chosen[later - 1] + 1
            return True
    return False
