"""One way to ask any compiled test, which remembers its answers across alphas."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import lean_kernel
from metalica_grid.networks.learners.pcmci import cmiknn, gpdc, parcorr
from metalica_grid.networks.learners.pcmci.shuffles import PValue, Words, below, scramble

# Each test has one slot in the memory. One that has lost it is made again, with the same answer.
_SLOTS_FOR_EACH_PAIR, _MOST_SLOTS = 16, 4_000_000
_EVALUATE: dict[type, Any] = {
    parcorr.ParCorr: parcorr.evaluate,
    gpdc.Gpdc: gpdc.evaluate,
    cmiknn.CmiKnn: cmiknn.evaluate,
}


class Tester(NamedTuple):
    test: Any  # ParCorr, Gpdc or CmiKnn; the searches are compiled once for each
    alpha: float
    varies: Bools  # (column,)
    key: np.uint64  # seeds every shuffle
    keys: Words  # (slot,): of the test that it holds
    verdicts: Floats  # (slot, field of a PValue)


def testers(
    name: str, table: Floats, alphas: Iterable[float], seed: int, replicate: int
) -> Iterator[Tester]:
    """Yield a tester of the table's columns for each alpha, the largest first.

    In that order each alpha needs at least the shuffles of those before it, so sharing them
    cannot change an answer.
    """
    columns = standardise(table)
    varies = np.asarray(columns.any(axis=1))
    rng = np.random.default_rng([seed, replicate + 1, 1])
    key = rng.integers(2**64, dtype=np.uint64)
    slots = min(_SLOTS_FOR_EACH_PAIR * len(columns) ** 2, _MOST_SLOTS)
    memory = np.zeros(slots, np.uint64), np.empty((slots, len(PValue._fields)))
    test: Any = None
    if name == "parcorr":
        test = parcorr.prepare(columns)
    elif name == "gpdc":
        test = gpdc.prepare(columns, slots)
    elif name == "cmiknn":
        test = cmiknn.prepare(columns, rng)
    for alpha in sorted(set(alphas), reverse=True):
        if name == "gpdc":
            test = gpdc.for_alpha(test, alpha, seed)
        yield Tester(test, alpha, varies, key, *memory)


def one_tester(name: str, table: Floats, alpha: float, seed: int, replicate: int) -> Tester:
    return next(testers(name, table, [alpha], seed, replicate))


def standardise(table: Floats) -> Floats:
    """Return the table's columns as rows, with mean 0 and SD 1. A constant one is all zero."""
    centred = np.where(table.min(axis=0) < table.max(axis=0), table - table.mean(axis=0), 0.0)
    spread = centred.std(axis=0)
    return np.ascontiguousarray((centred / np.where(spread > 0, spread, np.inf)).T)


def _evaluate(test, x, y, z, key, alpha, known):  # type: ignore[no-untyped-def]
    raise NotImplementedError("only kernels can call this")


@overload(_evaluate)
def _choose_evaluate(test, x, y, z, key, alpha, known):  # type: ignore[no-untyped-def]
    chosen = _EVALUATE[test.instance_class]
    return lambda test, x, y, z, key, alpha, known: chosen(test, x, y, z, key, alpha, known)


def _foresee(test, varies, x, y, z):  # type: ignore[no-untyped-def]
    raise NotImplementedError("only kernels can call this")


@overload(_foresee)
def _choose_foresee(test, varies, x, y, z):  # type: ignore[no-untyped-def]
    def for_gpdc(test, varies, x, y, z):  # type: ignore[no-untyped-def]
        if varies[x] and varies[y]:
            gpdc.foresee(test, x, y, z[: _tidy(varies, x, y, z)])

    return for_gpdc if test.instance_class is gpdc.Gpdc else lambda test, varies, x, y, z: None


@lean_kernel
def foresee(tester: Tester, x: int, y: int, z: Ints) -> None:
    """Say that a test may soon be asked, as GPDC is faster on many at once."""
    _foresee(tester.test, tester.varies, x, y, z)


@lean_kernel
def ask(tester: Tester, x: int, y: int, z: Ints) -> tuple[float, float]:
    """Return the statistic and p for columns x and y given z. Dependent means p <= alpha.

    `z` is overwritten. Its order, repeats and constant columns make no difference.
    """
    if not (tester.varies[x] and tester.varies[y]):
        return 0.0, 1.0
    x, y, given = max(x, y), min(x, y), _tidy(tester.varies, x, y, z)
    key = scramble(scramble(tester.key, x), y)
    for place in range(given):
        key = scramble(key, z[place])
    slot, known = below(key, len(tester.keys)), PValue(0.0, 1.0, -1, 0)
    own = tester.verdicts[slot]
    if tester.keys[slot] == key:
        known = PValue(own[0], own[1], int(own[2]), int(own[3]))
    verdict = _evaluate(tester.test, x, y, z[:given], key, tester.alpha, known)
    tester.keys[slot] = key
    own[0], own[1], own[2], own[3] = verdict
    return verdict.statistic, verdict.p


@lean_kernel
def _tidy(varies: Bools, x: int, y: int, z: Ints) -> int:
    """Move the conditions that matter to the front of z, in order, and return their number."""
    given = 0
    for column in z:
        if varies[column] and column != x and column != y:
            given = _insert(z, given, column)
    return given


@lean_kernel
def _insert(ordered: Ints, size: int, column: int) -> int:
    """Add a column to the sorted set in `ordered[:size]`, and return the new size."""
    place = size
    while place and ordered[place - 1] > column:
        place -= 1
    if place and ordered[place - 1] == column:
        return size
    for later in range(size, place, -1):
        ordered[later] = ordered[later - 1]
    ordered[place] = column
    return size + 1
