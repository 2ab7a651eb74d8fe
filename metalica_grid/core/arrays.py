"""Array type names shared by every module."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Names = NDArray[np.object_]
Arrays = dict[str, NDArray[Any]]  # by name


def joined(parts: Iterable[Arrays]) -> Arrays:
    """Put arrays of the same names end to end. The parts are emptied, so none is held twice."""
    filled = [part for part in parts if part]
    names = list(filled[0]) if filled else []
    return {name: np.concatenate([part.pop(name) for part in filled]) for name in names}


def taken(arrays: Arrays, rows: Any) -> Arrays:
    return {name: values[rows] for name, values in arrays.items()}


def in_chunks(formula: Callable[..., Floats], *arrays: Floats | Bools) -> Floats:
    """Apply a formula to each element. Its many steps then stay in the processor's cache."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    operands: Any = [*arrays, None]
    with np.nditer(operands, flags, op_dtypes=float) as chunks:
        for *given, found in chunks:
            found[...] = formula(*given)
        return chunks.operands[-1]


def patterns(known: Bools) -> Iterator[tuple[Bools, Ints]]:
    """Group the columns that are known in the same rows."""
    alike: dict[bytes, list[int]] = {}
    for column, own in enumerate(np.packbits(known, axis=0).T):
        alike.setdefault(own.tobytes(), []).append(column)
    return ((known[:, own[0]], np.array(own)) for own in alike.values() if known[:, own[0]].any())


def runs_of_rows(variables: Ints) -> tuple[Ints, Ints]:
    """Give the order that sorts some rows, and the places in it at which a new row starts."""
    # Variables' positions fit 16 bits, for which NumPy's stable sort is a radix sort.
    order = np.lexsort(columns := variables.T[::-1].astype(np.uint16, order="C"))
    is_new = np.arange(len(order)) == 0
    for column in columns:
        is_new[1:] |= np.diff(column[order]) != 0
    return order, np.flatnonzero(is_new)


def renumbered(positions: Ints) -> tuple[Ints, Ints]:
    """List the distinct positions, and give each entry's place among them. -1 stays as it is."""
    seen = np.zeros(positions.max() + 2, dtype=bool)
    seen[positions] = True
    place = np.cumsum(seen) - 1
    place[-1] = -1
    return np.flatnonzero(seen[:-1]), place[positions]


def few_at_a_time(positions: Ints, most: int = 64) -> list[Ints]:
    """Split some variables, so that all the steps of their work stay in the processor's cache."""
    return np.split(positions, range(most, len(positions), most))
