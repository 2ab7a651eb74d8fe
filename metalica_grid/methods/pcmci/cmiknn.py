"""CMIknn: nearest-neighbour conditional mutual information on ranks, with a permutation null."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy.special import digamma

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.methods.pcmci.shuffles import (
    TIE,
    PValue,
    below,
    budget,
    counted,
    is_settled,
    permute,
    scramble,
)

Words = NDArray[np.uint64]

NEIGHBOUR_SHARE = 0.2
SHUFFLE_NEIGHBOURS = 5
_WORD = 64  # up to this many rows, a set of rows is one machine word
_ORDERS = np.array(list(permutations(range(SHUFFLE_NEIGHBOURS))), dtype=np.uint8)


class CmiKnn(NamedTuple):
    ranks: Ints  # (column, row), with ties broken at random
    block: Ints  # (column,): the length of its blocks in an unconditional shuffle
    digamma: Floats  # of 0, 1, 2, ...


def prepare(standardised: Floats, rng: np.random.Generator) -> CmiKnn:
    rows = standardised.shape[1]
    order = np.lexsort((rng.random(standardised.shape), standardised))
    ranks = order.argsort(axis=1).astype(np.int16)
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
    test: CmiKnn, x: int, y: int, z: Ints, key: Any, alpha: float, known: PValue
) -> PValue:
    if is_settled(known, alpha):
        return known
    # The estimate is symmetric in X and Y. The one that is shuffled takes the part of Y.
    fixed, moving = (x, y) if len(z) else (y, x)
    observed = test.ranks[moving]
    rows = len(observed)
    in_z, in_xz = _distances(test.ranks, fixed, z)
    z_balls, xz_balls = _balls(in_z), _balls(in_xz)
    neighbours = _neighbour_values(in_z, observed)
    prefix, scratch = np.zeros(3 * _WORD + 1, np.uint64), np.empty((2, rows), np.int16)
    shuffled, order = observed.copy(), np.zeros(rows, np.int16)

    shuffles, tolerated = budget(alpha)
    statistic, drawn, exceeded = known.statistic, known.drawn, known.exceeded
    while drawn < shuffles and exceeded <= tolerated:
        if drawn >= 0 and len(z):
            _shuffle_locally(neighbours, scramble(key, drawn), order, scratch, shuffled)
        elif drawn >= 0:
            _shuffle_blocks(observed, test.block[moving], scramble(key, drawn), order, shuffled)
        if rows <= _WORD:
            value = _estimate_by_sets(xz_balls, z_balls, shuffled, test.digamma, prefix, order)
        else:
            value = _estimate_by_scans(in_xz, in_z, shuffled, test.digamma, scratch)
        if drawn < 0:
            statistic = value
        else:
            exceeded += value >= statistic - TIE
        drawn += 1
    return counted(statistic, drawn, exceeded)


@kernel
def _distances(ranks: Ints, x: int, z: Ints) -> tuple[Ints, Ints]:
    """Return the maximum-norm distances between all rows, in Z and in XZ."""
    rows = ranks.shape[1]
    in_z = np.zeros((rows, rows), np.int16)
    for column in z:
        _widen(in_z, ranks[column])
    in_xz = in_z.copy()
    _widen(in_xz, ranks[x])
    return in_z, in_xz


@kernel
def _widen(distances: Ints, values: Ints) -> None:
    for row in range(len(values)):
        own = values[row]
        for other in range(len(values)):
            distances[row, other] = max(distances[row, other], np.int16(abs(values[other] - own)))


@kernel
def _balls(distances: Ints) -> Words:
    """Return `balls[row, r]`, the set of rows within distance r, if such sets fit a word."""
    rows = len(distances) if len(distances) <= _WORD else 0
    balls = np.zeros((rows, _WORD), np.uint64)
    for row in range(rows):
        for other in range(rows):
            balls[row, distances[row, other]] |= np.uint64(1) << np.uint64(other)
        ball = np.uint64(0)
        for radius in range(_WORD):
            ball |= balls[row, radius]
            balls[row, radius] = ball
    return balls


@intrinsic
def _size(context: Any, members: Any) -> Any:
    """Count the rows in a set."""
    return members(members), lambda _, builder, signature, words: builder.ctpop(words[0])


@kernel
def _estimate_by_sets(
    xz_balls: Words, z_balls: Words, y: Ints, psi: Floats, prefix: Words, radii: Ints
) -> float:
    rows, one, pad = len(y), np.uint64(1), np.uint64(_WORD)
    k = np.uint64(max(1, int(NEIGHBOUR_SHARE * rows)))
    # prefix[pad + v] holds the rows with y < v, so that a ball in Y is the XOR of two entries.
    # Indices are unsigned throughout, which spares numba's check for negative ones.
    for row in range(rows):
        prefix[pad + one + np.uint64(y[row])] = one << np.uint64(row)
        radii[row] = 0
    members = np.uint64(0)
    for place in range(_WORD + 1, _WORD + 1 + rows):
        members |= prefix[np.uint64(place)]
        prefix[np.uint64(place)] = members
    if prefix[-1] == 0:
        prefix[_WORD + 1 + rows :] = members
    # Bisect for the widest ball that stops short of the k-th neighbour. Rows are the inner loop
    # because they do not wait on each other.
    step = np.uint64(_WORD // 2 if rows > _WORD // 2 else _WORD // 4)
    while step:
        for row in range(rows):
            radius, centre = np.uint64(radii[row]) + step, pad + np.uint64(y[row])
            in_y = prefix[centre + radius + one] ^ prefix[centre - radius]
            radii[row] = radius - step * np.uint64(_size(xz_balls[row, radius] & in_y) > k)
        step >>= one
    total = 0.0
    for row in range(rows):
        radius, centre = np.uint64(radii[row]), pad + np.uint64(y[row])
        in_y, in_z = prefix[centre + radius + one] ^ prefix[centre - radius], z_balls[row, radius]
        total += psi[_size(xz_balls[row, radius])] + psi[_size(in_z & in_y)] - psi[_size(in_z)]
    return psi[k] - total / rows


@kernel
def _estimate_by_scans(in_xz: Ints, in_z: Ints, y: Ints, psi: Floats, scratch: Ints) -> float:
    rows = len(y)
    k = max(1, int(NEIGHBOUR_SHARE * rows))
    in_xyz, in_yz = scratch[0], scratch[1]
    total = 0.0
    for row in range(rows):
        own = y[row]
        for other in range(rows):
            in_y = np.int16(abs(np.int16(y[other] - own)))
            in_xyz[other] = max(in_xz[row, other], in_y)
            in_yz[other] = max(in_z[row, other], in_y)
        radius, beyond = 0, rows
        while beyond - radius > 1:
            middle = (radius + beyond) // 2
            radius, beyond = (middle, beyond) if _within(in_xyz, middle) <= k else (radius, middle)
        total += psi[_within(in_xz[row], radius)] + psi[_within(in_yz, radius)]
        total -= psi[_within(in_z[row], radius)]
    return psi[k] - total / rows


@kernel
def _within(distances: Ints, radius: int) -> Any:
    count, limit = np.int16(0), np.int16(radius)
    for other in range(len(distances)):
        count = np.int16(count + np.int16(distances[other] <= limit))
    return count


@kernel
def _neighbour_values(in_z: Ints, y: Ints) -> Ints:
    """Return the Y of each row's nearest rows in Z, itself among them."""
    rows = len(y)
    values = np.empty((rows, SHUFFLE_NEIGHBOURS), np.int16)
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
def _shuffle_locally(neighbours: Ints, key: Any, order: Ints, scratch: Ints, out: Ints) -> None:
    """Give each row, in random order, the Y of a neighbour; an unused one while there is any."""
    rows, one = len(order), np.uint64(1)
    uses, repeat = scratch[0], scratch[1]
    uses[:] = 0
    used = np.uint64(0)  # `uses` as a set, which a short series can read without waiting on memory
    permute(order, key)
    for turn in range(rows):
        row, drawn = np.uint64(order[turn]), below(scramble(key, rows + turn), len(_ORDERS))
        value = np.uint64(neighbours[row, _ORDERS[drawn, 0]])
        for place in range(1, SHUFFLE_NEIGHBOURS):
            other = np.uint64(neighbours[row, _ORDERS[drawn, place]])
            taken = used >> other & one if rows <= _WORD else np.uint64(uses[other] > 0)
            value ^= (value ^ other) & (taken - one)  # the last unused one wins, with no branch
        used |= one << (value % np.uint64(_WORD))
        out[row], repeat[row] = value, uses[value]
        uses[value] += 1
    # Rank again, since a reused value is a tie.
    lower = 0
    for rank in range(rows):
        lower, uses[rank] = lower + uses[rank], lower
    for place in range(rows):
        out[place] = uses[np.uint64(out[place])] + repeat[place]


@kernel
def _shuffle_blocks(values: Ints, length: int, key: Any, order: Ints, out: Ints) -> None:
    blocks = order[: (len(values) + length - 1) // length]
    permute(blocks, key)
    filled = 0
    for block in blocks:
        for row in range(block * length, min((block + 1) * length, len(values))):
            out[filled] = values[row]
            filled += 1
