"""Permutation nulls that can reach any alpha, and stop as soon as the answer is settled."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.core.lanes import LANES, aligned, load, store, where

Words = NDArray[np.uint64]

FEWEST_SHUFFLES = 500
TIE = 1e-12  # a shuffle that equals the observed statistic up to rounding counts against it

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class PValue(NamedTuple):
    """What is known of one test. A later, smaller alpha carries on from here."""

    statistic: float
    p: float
    drawn: int  # shuffles so far; -1 before the test's first evaluation
    exceeded: int  # those that reached the statistic


@kernel
def budget(alpha: float) -> tuple[int, int]:
    """Return how many shuffles alpha needs, and how many may exceed a dependent statistic."""
    shuffles = max(FEWEST_SHUFFLES, int(np.ceil(1.0 / alpha - 1e-9)) - 1)
    return shuffles, int(alpha * (shuffles + 1) + 1e-9) - 1


@kernel
def is_settled(known: PValue, alpha: float) -> bool:
    shuffles, tolerated = budget(alpha)
    return known.drawn >= shuffles or known.exceeded > tolerated


@lean_kernel
def counted(known: PValue, batch: Floats, alpha: float) -> PValue:
    """Count the next shuffles' statistics, and ignore those after the one that settles the test.

    A test that stopped early has too many exceedances, and so a p above alpha.
    """
    shuffles, tolerated = budget(alpha)
    statistic, _, drawn, exceeded = known
    for value in batch:
        if drawn >= shuffles or exceeded > tolerated:
            break
        exceeded += value >= statistic - TIE
        drawn += 1
    return PValue(statistic, (1 + exceeded) / (1 + drawn), drawn, exceeded)


@kernel
def scramble(key: Any, count: int) -> Any:
    """Return the `count`-th of the random 64-bit words that a key stands for (SplitMix64)."""
    word = np.uint64(key) + np.uint64(count + 1) * _GOLDEN
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def below(word: Any, bound: Any) -> Any:
    """Turn a random word's low half into an integer from 0 to `bound` - 1."""
    return (word & np.uint64(0xFFFFFFFF)) * np.uint64(bound) >> np.uint64(32)


@kernel
def batch_keys(key: Any, first: int) -> Words:
    """Return the keys of a test's next LANES shuffles."""
    keys = np.empty(LANES, np.uint64)
    for lane in range(LANES):
        keys[lane] = scramble(key, first + lane)
    return keys


@kernel
def permuted(values: Ints, keys: Words) -> Ints:
    """Return small integers in each lane, in the random order that the lane's key stands for.

    This is Fisher and Yates's shuffle. Masks on whole rows are faster than a swap in each lane.
    """
    out, places = aligned(len(values), LANES, values.dtype), aligned(1, LANES, values.dtype)
    for filled, value in enumerate(values):
        for lane in range(LANES):
            places[0, lane] = below(scramble(keys[lane], filled), filled + 1)
        place = load(places, 0)
        new = moved = place * 0 + value
        for row in range(filled):
            own, chosen = load(out, row), place == row
            moved = where(chosen, own, moved)
            store(out, row, where(chosen, new, own))
        store(out, filled, moved)
    return out
