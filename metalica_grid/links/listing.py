"""Which links a table lists, and in what order. There may be millions, and few are wanted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.grades import MEASURED, Grade, shown_grade


class LinkFilter(NamedTuple):
    grades: Sequence[int] | None = None
    variables: Ints | None = None  # of which one takes part
    max_q: float | None = None
    top: int | None = None
    every_graded: bool = False  # also past the top

    def marks(self, links: Arrays) -> Bools:
        kept = np.ones(len(links["q"]), dtype=bool)
        if self.grades is not None:
            kept &= np.isin(shown_grade(links), self.grades)
        if self.variables is not None:
            ends = (np.isin(links[end], self.variables) for end in ("source", "target"))
            kept &= np.logical_or(*ends)
        return kept if self.max_q is None else kept & (links["q"] <= self.max_q)


def surest_first(tables: Sequence[Arrays], wanted: LinkFilter) -> tuple[Ints, Ints]:
    """Give the table and the row of each wanted link."""
    rows = [np.flatnonzero(_contenders(links, wanted)) for links in tables]

    def column(name: str) -> Any:
        own = zip(tables, rows, strict=True)
        return np.concatenate([links.get(name, links["q"])[chosen] for links, chosen in own])

    grade = np.concatenate([shown_grade(one)[own] for one, own in zip(tables, rows, strict=True)])
    keys = [column("p"), -grade, column("q")]
    if wanted.grades is not None and list(wanted.grades) == [MEASURED]:
        keys.append(-column("share"))
    elif wanted.grades is not None and Grade.DIRECT not in wanted.grades:
        # A set that fails its own q has no say in the place of its members.
        sets = (np.where(grade == Grade.SET, column(key), np.inf) for key in ("set", "set_q"))
        keys += [column("association_q"), *sets]
    best, rest = np.split(np.lexsort(keys), [len(grade) if wanted.top is None else wanted.top])
    order = np.append(best, rest[grade[rest] > Grade.NONE]) if wanted.every_graded else best
    return np.repeat(np.arange(len(rows)), list(map(len, rows)))[order], np.concatenate(rows)[order]


def _contenders(links: Arrays, wanted: LinkFilter) -> Bools:
    """Mark the graded rows, and of the others those that can reach the top."""
    kept = wanted.marks(links)
    if wanted.top is None or wanted.grades is not None:
        return kept
    graded = shown_grade(links) > Grade.NONE
    return kept & graded | least(kept & ~graded, [links["q"], links["p"]], wanted.top)


def least(among: Bools, keys: Sequence[Floats], top: int) -> Bools:
    """Mark the `top` cells that a stable sort by each key in turn puts first, without sorting."""
    kept, tied = np.zeros(among.shape, dtype=bool), among.copy()
    for key in keys:
        if len(values := key[tied]) > (left := top - kept.sum()):
            values.partition(left)  # NaN goes last
            bar = values[left]
            kept |= tied & (~np.isnan(key) if np.isnan(bar) else key < bar)
            tied &= np.isnan(key) if np.isnan(bar) else key == bar
    kept.flat[np.flatnonzero(tied)[: top - kept.sum()]] = True
    return kept
