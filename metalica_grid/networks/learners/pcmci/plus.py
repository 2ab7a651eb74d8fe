"""PCMCI+'s skeleton. Its tests double with each same-time neighbour, so a round may be cut up."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from math import ceil

import numpy as np
from scipy.special import comb

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.pieces import performed
from metalica_grid.networks.learners.pcmci.rounds import try_neighbours
from metalica_grid.networks.learners.pcmci.search import (
    Candidates,
    lagged_parents,
)
from metalica_grid.networks.learners.pcmci.tester import Tester

_MOST_PIECES = 64


def pcmci_plus(
    tester: Tester,
    allowed: Bools,
    most_conditions: int,
    most_tests: float,
    like_it: Callable[[], Tester],
) -> Candidates:
    """A round of over `most_tests` goes in pieces, each of which makes a tester `like_it`.

    No link's tests depend on another's within a round, so the pieces change nothing that is kept.
    """
    links = lagged_parents(tester, allowed, most_conditions)
    links.linked[0] |= allowed[0].T
    links.p[links.linked] = 0.0
    rounds = partial(try_neighbours, tester, links, np.ones_like(allowed))
    size = 0
    while (size := rounds(size, most_conditions, most_tests)) <= most_conditions:
        shares = _shares(links, size, most_tests)
        found = performed([partial(_piece, like_it, links, own, size) for own in shares])
        for own, figures in zip(shares, found, strict=True):
            for whole, part in zip(links[:4], figures, strict=True):
                whole.flat[own] = part
        links.linked[0] &= links.linked[0].T
        size += 1
    return links


def _shares(links: Candidates, size: int, most_tests: float) -> list[Ints]:
    """Deal out the pairs of variables that have tests in a round, the longest first.

    Both directions of a same-time link go together, as its removal by one spares the other's tests.
    """
    flat, variables = np.flatnonzero(links.linked), len(links.sizes)
    lag, source, target = np.unravel_index(flat, links.linked.shape)
    others = links.linked[0].sum(axis=0)[target] - (lag == 0)
    ends = np.minimum(source, target) * variables + np.maximum(source, target)
    pair = np.unique(ends, return_inverse=True)[1]
    tests = np.bincount(pair, comb(others, size))
    # Each is a fraction of what may be done whole, so that the round ends that much sooner.
    pieces = ceil(min(4 * tests.sum() / most_tests, _MOST_PIECES, np.count_nonzero(tests)))
    piece = np.argsort(np.argsort(-tests, kind="stable"))[pair] % pieces
    return [flat[piece == one] for one in range(pieces)]


def _piece(like_it: Callable[[], Tester], links: Candidates, own: Ints, size: int) -> list[Floats]:
    links, wanted = deepcopy(links), np.zeros_like(links.linked)
    wanted.flat[own] = True
    try_neighbours(like_it(), links, wanted, size, size, np.inf)
    return [whole.flat[own] for whole in links[:4]]  # type: ignore[misc]
