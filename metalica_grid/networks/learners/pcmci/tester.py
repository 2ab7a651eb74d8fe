"""One way to ask any compiled test, which remembers its answers across alphas."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.extending import overload
from numba.typed import Dict

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import kernel
from metalica_grid.networks.learners.pcmci import cmiknn, gpdc, parcorr
from metalica_grid.networks.learners.pcmci.shuffles import PValue, scramble

_MOST_REMEMBERED = 4_000_000  # about 400 MB; a forgotten test gives the same answer again
_KEY, _VERDICT = types.uint64, typeof(PValue(0.0, 0.0, 0, 0))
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
    memory: Any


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
    key, memory = rng.integers(2**64, dtype=np.uint64), _empty_memory()
    test: Any = None
    if name == "parcorr":
        test = parcorr.prepare(columns)
    elif name == "gpdc":
        test = gpdc.prepare(columns)
    elif name == "cmiknn":
        test = cmiknn.prepare(columns, rng)
    for alpha in sorted(set(alphas), reverse=True):
        if name == "gpdc":
            test = gpdc.for_alpha(test, alpha, seed)
        yield Tester(test, alpha, varies, key, memory)


def standardise(table: Floats) -> Floats:
    """Return the table's columns as rows, with mean 0 and SD 1. A constant one is all zero."""
    centred = np.where(table.min(axis=0) < table.max(axis=0), table - table.mean(axis=0), 0.0)
    spread = centred.std(axis=0)
    return np.ascontiguousarray((centred / np.where(spread > 0, spread, np.inf)).T)


@kernel
def _empty_memory() -> Any:
    return Dict.empty(_KEY, _VERDICT)


def _evaluate(test, x, y, z, key, alpha, known):  # type: ignore[no-untyped-def]
    raise NotImplementedError("only kernels can call this")


@overload(_evaluate)
def _choose_evaluate(test, x, y, z, key, alpha, known):  # type: ignore[no-untyped-def]
    chosen = _EVALUATE[test.instance_class]
    return lambda test, x, y, z, key, alpha, known: chosen(test, x, y, z, key, alpha, known)


@kernel
def ask(tester: Tester, x: int, y: int, z: Ints) -> tuple[float, float]:
    """Return the statistic and p for columns x and y given z. Dependent means p <= alpha.

    `z` is overwritten. Its order, repeats and constant columns make no difference.
    """
    if not (tester.varies[x] and tester.varies[y]):
        return 0.0, 1.0
    x, y = max(x, y), min(x, y)
    given = 0
    for column in z:
        if tester.varies[column] and column != x and column != y:
            given = _insert(z, given, column)
    key = scramble(scramble(tester.key, x), y)
    for place in range(given):
        key = scramble(key, z[place])
    known = tester.memory[key] if key in tester.memory else PValue(0.0, 1.0, -1, 0)
    verdict = _evaluate(tester.test, x, y, z[:given], key, tester.alpha, known)
    if verdict.drawn != known.drawn and len(tester.memory) < _MOST_REMEMBERED:
        tester.memory[key] = verdict
    return verdict.statistic, verdict.p


@kernel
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
