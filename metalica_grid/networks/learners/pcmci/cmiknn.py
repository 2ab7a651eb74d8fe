"""CMIknn: nearest-neighbour conditional mutual information on ranks, with a permutation null."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel, lean_kernel
from metalica_grid.core.lanes import LANES, load, store
from metalica_grid.networks.learners.pcmci import shuffles
from metalica_grid.networks.learners.pcmci.neighbour_counts import estimates

SHUFFLE_NEIGHBOURS = 5
# The neighbour that a row takes, by the order in which it tries them and the set of unused ones.
_CHOICE = np.array(
    [
        [
            next((one for one in reversed(order) if unused >> one & 1), order[0])
            for unused in range(2**SHUFFLE_NEIGHBOURS)
        ]
        for order in permutations(range(SHUFFLE_NEIGHBOURS))
    ],
    dtype=np.uint8,
)


class CmiKnn(NamedTuple):
    ranks: Ints  # (column, row), with ties broken at random
    block: Ints  # (column,): the length of its blocks in an unconditional shuffle
    digamma: Floats  # of 0, 1, 2, ...


def prepare(standardised: Floats, rng: np.random.Generator) -> CmiKnn:
    rows = standardised.shape[1]
    order = np.lexsort((rng.random(standardised.shape), standardised))
    # Twice as many bytes as 16-bit numbers fit a vector register.
    dtype: type[np.signedinteger[Any]] = np.int8 if rows < 128 else np.int16
    ranks = order.argsort(axis=1).astype(dtype)
    return CmiKnn(ranks, _block_lengths(ranks), digamma(np.arange(rows + 1.0)))


def _block_lengths(ranks: Ints) -> Ints:
    """The best block length for an AR(1) series, capped so that there are ten blocks or more."""
    rows = ranks.shape[1]
    centred = ranks - (rows - 1) / 2
    memory = (centred[:, 1:] * centred[:, :-1]).sum(axis=1) / (centred**2).sum(axis=1)
    memory = memory.clip(0, 0.999)
    best = np.cbrt(rows * (2 * memory / (1 - memory**2)) ** 2)
    return best.astype(np.int64).clip(1, max(1, rows // 10))


@kernel
def evaluate(
    test: CmiKnn, x: int, y: int, z: Ints, key: Any, alpha: float, known: shuffles.PValue
) -> shuffles.PValue:
    if shuffles.is_settled(known, alpha):
        return known
    # The estimate is symmetric in X and Y. The one that is shuffled takes the part of Y.
    fixed, moving = (x, y) if len(z) else (y, x)
    observed = test.ranks[moving]
    in_z, in_xz = _distances(test.ranks, fixed, z)
    neighbours = _neighbour_values(in_z, observed)
    while not shuffles.is_settled(known, alpha):
        keys = shuffles.batch_keys(key, known.drawn)
        if len(z):
            shuffled = _shuffled_locally(neighbours, keys)
        else:
            shuffled = _shuffled_blocks(observed, test.block[moving], keys)
        if known.drawn < 0:  # shuffle number -1 is the data as they are
            for row in range(len(observed)):
                shuffled[row, 0] = observed[row]
        batch = estimates(in_xz, in_z, shuffled, test.digamma)
        if known.drawn < 0:
            known, batch = shuffles.PValue(batch[0], 1.0, 0, 0), batch[1:]
        known = shuffles.counted(known, batch, alpha)
    return known


@kernel
def _distances(ranks: Ints, x: int, z: Ints) -> tuple[Ints, Ints]:
    """Return the maximum-norm distances between all rows, in Z and in XZ."""
    rows = ranks.shape[1]
    in_z = np.zeros((rows, rows), ranks.dtype)
    for column in z:
        _widen(in_z, ranks[column])
    in_xz = in_z.copy()
    _widen(in_xz, ranks[x])
    return in_z, in_xz


@lean_kernel
def _widen(distances: Ints, values: Ints) -> None:
    for row in range(len(values)):
        own = values[row]
        for other in range(len(values)):
            distances[row, other] = max(distances[row, other], np.int16(abs(values[other] - own)))


@kernel
def _neighbour_values(in_z: Ints, y: Ints) -> Ints:
    """Return the Y of each row's nearest rows in Z, itself among them."""
    rows = len(y)
    values = np.empty((rows, SHUFFLE_NEIGHBOURS), y.dtype)
    nearest = np.empty(SHUFFLE_NEIGHBOURS, np.int64)
    for row in range(rows):
        nearest[:] = rows * rows
        for other in range(rows):
            # Equal distances are told apart by the row, counted on from this one.
            code = in_z[row, other] * rows + (other - row + (rows if other < row else 0))
            for place in range(SHUFFLE_NEIGHBOURS):
                nearest[place], code = min(nearest[place], code), max(nearest[place], code)
        for place in range(SHUFFLE_NEIGHBOURS):
            values[row, place] = y[(row + nearest[place]) % rows]
    return values


@kernel
def _shuffled_locally(neighbours: Ints, keys: shuffles.Words) -> Ints:
    """Give each row, in random order, the Y of a neighbour; an unused one while there is any."""
    rows, dtype = len(neighbours), neighbours.dtype
    order, drawn = (
        shuffles.permuted(np.arange(rows).astype(dtype), keys),
        np.empty(LANES, np.uint64),
    )
    out, repeat = np.empty((rows, LANES), dtype), np.empty((rows, LANES), dtype)
    uses, unused = np.zeros((rows, LANES), dtype), np.ones((rows, LANES), np.uint8)
    # Indices are unsigned, which spares numba's check for negative ones.
    near = neighbours.astype(np.uint16).reshape(rows, SHUFFLE_NEIGHBOURS)
    for turn in range(rows):
        for lane in range(LANES):  # on its own, this loop vectorises
            drawn[lane] = shuffles.below(shuffles.scramble(keys[lane], rows + turn), len(_CHOICE))
        for lane in range(LANES):
            row, free = np.uint64(order[turn, lane]), 0
            for place in range(SHUFFLE_NEIGHBOURS):
                free += unused[near[row, place], lane] << place
            value = near[row, _CHOICE[drawn[lane], np.uint64(free)]]
            earlier = uses[value, lane]
            out[row, lane], repeat[row, lane] = value, earlier
            uses[value, lane], unused[value, lane] = earlier + 1, 0
    # Rank again, since a reused value is a tie.
    lower = load(uses, 0) * 0
    for rank in range(rows):
        used = load(uses, rank)
        store(uses, rank, lower)
        lower += used
    for place in range(rows):
        for lane in range(LANES):
            out[place, lane] = uses[np.uint64(out[place, lane]), lane] + repeat[place, lane]
    return out


@kernel
def _shuffled_blocks(values: Ints, length: int, keys: shuffles.Words) -> Ints:
    rows = len(values)
    if length == 1:
        return shuffles.permuted(values, keys)
    starts = shuffles.permuted(np.arange(0, rows, length).astype(values.dtype), keys)
    # The last block may be short. What is written beyond its end is overwritten, or cut off.
    out, filled = np.empty((rows + length, LANES), values.dtype), np.zeros(LANES, np.uint16)
    padded = np.concatenate((values, values))
    for block in range(len(starts)):
        for offset in range(length):
            for lane in range(LANES):
                place = np.uint64(filled[lane] + offset)
                out[place, lane] = padded[np.uint64(starts[block, lane] + offset)]
        for lane in range(LANES):
            filled[lane] += min(length, rows - starts[block, lane])
    return out[:rows]
