"""The rounds of PCMCI+, in which links are also given ever larger sets of same-time neighbours."""

from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.core.lanes import STRIP
from metalica_grid.networks.learners.pcmci.search import Candidates, add_parents, record, strongest
from metalica_grid.networks.learners.pcmci.tester import Tester, ask, foresee

_LARGEST_WAVE = 128  # tests, unless there are more links
_FORESEEING, _ASKING = np.False_, np.True_  # numba would compile again for each plain one


class Round(NamedTuple):
    """Neighbours are frozen for a round, so that the order of the links does not matter."""

    neighbours: Ints  # (target, rank), strongest first
    degree: Ints
    z: Ints  # room for one test's conditions


@kernel
def try_neighbours(
    tester: Tester, links: Candidates, wanted: Bools, first: int, last: int, most_tests: float
) -> int:
    """Test the `wanted` links in the rounds with sets of the `first` size to the `last`.

    Returns the size of the first round that could take too many tests, or else one past the last.
    """
    variables = len(links.sizes)
    neighbours, degree = np.empty((variables, variables), np.int64), np.empty(variables, np.int64)
    frozen = Round(neighbours, degree, np.empty(3 * variables, np.int64))
    for size in range(first, last + 1):
        tests, count = 0.0, 0
        for target in range(variables):
            degree[target] = strongest(links, 0, target, neighbours[target])
            for lag, source in np.ndindex(2, variables):
                if links.linked[lag, source, target]:
                    tests, count = tests + _subsets(degree[target] - (lag == 0), size), count + 1
        if not tests:
            break
        if tests > most_tests and size > 1:  # the first two share much with those of other alphas
            return size
        waiting = np.empty((count + 1, 3 + size), np.int64)
        for backwards in range(2):  # a link that one direction has removed needs no more tests
            count = _listed(links, wanted, degree, backwards, waiting)
            _in_waves(tester, links, frozen, waiting, count)
    return last + 1


@lean_kernel
def _listed(links: Candidates, wanted: Bools, degree: Ints, backwards: int, waiting: Ints) -> int:
    """Fill rows with a link's lag, source and target, and its first set's ranks. Count them."""
    count, size = 0, waiting.shape[1] - 3
    for lag, source, target in np.ndindex(wanted.shape):
        is_due = links.linked[lag, source, target] and wanted[lag, source, target]
        if is_due and (source > target) == backwards and size <= degree[target] - (lag == 0):
            waiting[count, 0], waiting[count, 1], waiting[count, 2] = lag, source, target
            for place in range(size):
                waiting[count, 3 + place] = place
            count += 1
    return count


@lean_kernel
def _in_waves(tester: Tester, links: Candidates, frozen: Round, waiting: Ints, count: int) -> None:
    """Give all links their next few sets, until each is removed or has had them all."""
    tried, spare = 0, waiting[-1]
    while count:
        # The longer links have survived, the less likely is a foreseen test to be in vain.
        each, kept = 1 + min(tried // 4 + STRIP // 2 // count, _LARGEST_WAVE // count), 0
        for at in range(count):
            _copy(waiting[at], spare)
            _try_sets(tester, links, frozen, spare, each, _FORESEEING)
        for at in range(count):
            if _try_sets(tester, links, frozen, waiting[at], each, _ASKING):
                _copy(waiting[at], waiting[kept])
                kept += 1
        tried, count = tried + each, kept


@lean_kernel
def _try_sets(
    tester: Tester, links: Candidates, frozen: Round, row: Ints, sets: int, asking: np.bool_
) -> bool:
    """Foresee or ask a link's next tests, and move its row on. Say whether there are more."""
    lag, source, target, chosen, z = row[0], row[1], row[2], row[3:], frozen.z
    x, neighbours = lag * len(links.sizes) + source, frozen.neighbours[target]
    own = 0  # the source is none of its own conditions
    while own < frozen.degree[target] and neighbours[own] != x:
        own += 1
    for _ in range(sets):
        for place, rank in enumerate(chosen):
            z[place] = neighbours[rank + (rank >= own)]
        given = z[: add_parents(z, len(chosen), links, lag, source, target)]
        if asking:
            statistic, p = ask(tester, x, target, given)
            if not record(links, lag, source, target, statistic, p, tester.alpha):
                return False
        else:
            foresee(tester, x, target, given)
        if not _next_subset(chosen, frozen.degree[target] - (lag == 0)):
            return False
    return True


@lean_kernel
def _copy(row: Ints, out: Ints) -> None:
    for place, value in enumerate(row):
        out[place] = value


@lean_kernel
def _subsets(count: int, size: int) -> float:
    """Count them. A whole number could overflow."""
    ways = 1.0
    for taken in range(size):
        ways *= (count - taken) / (taken + 1)
    return ways


@lean_kernel
def _next_subset(chosen: Ints, count: int) -> bool:
    """Step to the next subset of range(count) in lexicographic order, if there is one."""
    size = len(chosen)
    for place in range(size - 1, -1, -1):
        if chosen[place] < count - size + place:
            chosen[place] += 1
            for later in range(place + 1, size):
                chosen[later] = chosen[later - 1] + 1
            return True
    return False
