"""PCMCI's search, for lags 0 and 1. PCMCI+ shares its first half.

The tester's columns are `lag * variables + variable`, for lags 0 to 2. Results are indexed
`[lag, source, target]`. Each round goes through its tests twice: first to foresee them, and then
`asking`.
"""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.networks.learners.pcmci.tester import Tester, ask, foresee


class Candidates(NamedTuple):
    linked: Bools  # a same-time link is set in both directions
    p: Floats  # the largest that the link's tests gave
    statistic: Floats  # of that test
    weakest: Floats  # the smallest size of its statistics, by which conditions are ordered
    parents: Ints  # (target, rank): the lagged ones, strongest first
    sizes: Ints  # (target,): their number


def pcmci(tester: Tester, allowed: Bools, most_conditions: int) -> Candidates:
    """Test every allowed link once, given the lagged parents of both its ends."""
    _test_each(tester, allowed, links := lagged_parents(tester, allowed, most_conditions))
    return links


def lagged_parents(tester: Tester, allowed: Bools, most_conditions: int) -> Candidates:
    """Prune each target's lagged candidates, given ever more of the strongest others."""
    shape = allowed.shape
    figures = np.ones(shape), np.zeros(shape), np.full(shape, np.inf)
    links = Candidates(allowed.copy(), *figures, np.empty(shape[1:], int), np.empty(shape[1], int))
    links.p[1][allowed[1]] = 0.0
    _prune(tester, links, most_conditions)
    return links


@kernel
def _test_each(tester: Tester, allowed: Bools, links: Candidates) -> None:
    variables = len(links.sizes)
    z = np.empty(2 * variables, np.int64)
    for asking, lag, source, target in np.ndindex(2, 2, variables, variables):
        if not allowed[lag, source, target]:
            continue
        given = add_parents(z, 0, links, lag, source, target)
        if not asking:
            foresee(tester, lag * variables + source, target, z[:given])
            continue
        statistic, p = ask(tester, lag * variables + source, target, z[:given])
        links.linked[lag, source, target] = p <= tester.alpha
        links.p[lag, source, target], links.statistic[lag, source, target] = p, statistic
        if lag == 0:
            links.linked[0, target, source] = p <= tester.alpha


@kernel
def _prune(tester: Tester, links: Candidates, most_conditions: int) -> None:
    parents, sizes, variables = links.parents, links.sizes, len(links.sizes)
    z = np.empty(variables, np.int64)
    for target in range(variables):
        sizes[target] = strongest(links, 1, target, parents[target])
    for size in range(min(most_conditions + 1, variables)):
        for asking, target in np.ndindex(2, variables):
            if size >= sizes[target]:
                continue
            for rank in range(sizes[target]):
                source = parents[target, rank]
                for place in range(size):
                    z[place] = variables + parents[target, place + (place >= rank)]
                if asking:
                    statistic, p = ask(tester, variables + source, target, z[:size])
                    record(links, 1, source, target, statistic, p, tester.alpha)
                else:
                    foresee(tester, variables + source, target, z[:size])
            sizes[target] = strongest(links, 1, target, parents[target])


@lean_kernel
def record(
    links: Candidates, lag: int, source: int, target: int, statistic: float, p: float, alpha: float
) -> bool:
    """Note a test's result, and say whether the link survives it. A NaN p removes the link."""
    links.weakest[lag, source, target] = min(links.weakest[lag, source, target], abs(statistic))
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
def strongest(links: Candidates, lag: int, target: int, out: Ints) -> int:
    """List a target's sources in `out`, strongest first and ties in order. Return their number."""
    members, strength, count = links.linked[lag, :, target], links.weakest[lag, :, target], 0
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
def add_parents(z: Ints, filled: int, links: Candidates, lag: int, source: int, target: int) -> int:
    """Append the target's lagged parents, and the source's shifted by the link's lag."""
    parents, sizes, variables = links.parents, links.sizes, len(links.sizes)
    for place in range(sizes[target]):
        z[filled + place] = variables + parents[target, place]
    filled += sizes[target]
    for place in range(sizes[source]):
        z[filled + place] = (lag + 1) * variables + parents[source, place]
    return filled + sizes[source]
