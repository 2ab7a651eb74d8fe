"""Resampling subjects or their stretches of time, and the correlations of a resampled cohort."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import InputError
from metalica_grid.data.panel import Panel
from metalica_grid.data.stretches import FEWEST_SUBJECTS

Bootstraps = Annotated[int, Field(ge=0, le=100_000)]

WHOLE_COHORT = -1  # the only replicate when `bootstraps = 0`
_MOST_STORED_BYTES = 2**28
# Where a column's scatter is less of its raw squares, as for a taxon that is rare in the drawn
# subjects, subtracting its mean would cancel digits. The rows themselves are then centred.
_SAFE_SHARE = 1e-2


def bootstrap_blocks(panel: Panel, bootstraps: int, *, size: int) -> list[range]:
    """Number the bootstrap replicates in blocks of a fixed size."""
    if bootstraps == 0:
        return [range(WHOLE_COHORT, 0)]
    paired = len(np.unique(panel.stretch[panel.follows]))
    if paired < FEWEST_SUBJECTS:
        raise InputError(
            f"too few subjects to resample: {paired} with consecutive visits, and "
            f"{FEWEST_SUBJECTS} are needed. A long series counts as several, if each part is much "
            "longer than its memory. Add subjects or visits, or set bootstraps = 0 to "
            "learn one network with no measure of its stability."
        )
    return [range(first, min(first + size, bootstraps)) for first in range(0, bootstraps, size)]


@lru_cache(maxsize=1000)  # every subset and swapped cohort draws alike
def draw_subjects(subjects: int, replicate: int, seed: int, *, draws: int | None = None) -> Ints:
    """Count how often a replicate draws each subject. By default there is one draw each."""
    if replicate == WHOLE_COHORT:
        return np.ones(subjects, dtype=np.int64)
    drawn = np.random.default_rng([seed, replicate]).integers(subjects, size=draws or subjects)
    return np.bincount(drawn, minlength=subjects)


class Correlations(NamedTuple):
    matrix: Floats  # a constant column is all zero, its diagonal entry too
    spread: Floats  # standard deviations
    rows: int


class LaggedPairs:
    """The table of lagged pairs, summarised by subject so that resampling is a weighted sum.

    Only subjects with a pair are counted. Columns are `lag * variables + variable`. If only some
    `columns` are kept, they are correlated with the first `width` of them.
    """

    def __init__(
        self, panel: Panel, columns: Ints | slice = slice(None), width: int | None = None
    ) -> None:
        ends = panel.windows(1)
        self.table = np.ascontiguousarray(panel.table(ends, 1)[:, columns])
        _, self._starts, self.owner, self.sizes = np.unique(
            panel.stretch[ends], return_index=True, return_inverse=True, return_counts=True
        )
        self.subjects, self._first, self._products = len(self.sizes), slice(width), None
        self._lowest = np.minimum.reduceat(self.table, self._starts)
        self._highest = np.maximum.reduceat(self.table, self._starts)
        self._shifted = self.table - np.median(self.table, axis=0)
        shape = self.subjects, self.table.shape[1], self.table[:, :width].shape[1]
        if 8 * prod(shape) <= _MOST_STORED_BYTES:
            self._products = np.empty(shape)
            for at, own in enumerate(np.split(self._shifted, self._starts[1:])):
                np.matmul(own.T, own[:, :width], out=self._products[at])

    def correlations(self, counts: Ints) -> Correlations:
        """Correlate the columns, with each subject's pairs repeated `counts` times."""
        return next(self.each(counts[None], [0], np.empty((2, 0), dtype=int)))[0]

    def each(
        self, draws: Ints, wanted: Sequence[int], pairs: Ints
    ) -> Iterator[tuple[Correlations, Floats]]:
        """Do the same for some rows of `draws`, and also correlate some `pairs` of columns."""
        weights, shifted = draws.astype(float), self._shifted
        products = None if self._products is None else np.tensordot(weights, self._products, 1)
        sums, squares, paired = (
            weights @ np.add.reduceat(own, self._starts)
            for own in (shifted, shifted**2, shifted[:, pairs].prod(axis=1))
        )
        rows = (draws @ self.sizes)[:, None]
        means = sums / rows
        sizes, both = squares - rows * means**2, paired - rows * means[:, pairs].prod(axis=1)
        varies = self._varies(draws > 0)
        is_safe = ((sizes > _SAFE_SHARE * squares) | ~varies).all(axis=1)
        for at in wanted:
            if products is not None and is_safe[at]:
                matrix = products[at]
                matrix -= sums[at, :, None] * means[at, self._first]
            else:
                table = self._centred(draws[at])
                matrix, both[at] = table.T @ table[:, self._first], table[:, pairs].prod(1).sum(0)
                sizes[at] = np.einsum("ij,ij->j", table, table)
            norm = np.sqrt(np.maximum(sizes[at], 0)) * varies[at]
            scale, count = 1 / np.where(norm > 0, norm, np.inf), int(rows[at, 0])
            matrix *= scale[:, None] * scale[self._first]
            first, second = scale[pairs]
            yield Correlations(matrix, norm / np.sqrt(count), count), both[at] * (first * second)

    def _varies(self, drawn: Bools) -> Bools:
        """Mark `[draw, column]`. Most columns vary within some subject of every draw."""
        varies = drawn @ (self._lowest < self._highest)
        for at in np.flatnonzero(~varies.all(axis=1)):
            varies[at] = self._lowest[drawn[at]].min(axis=0) < self._highest[drawn[at]].max(axis=0)
        return np.asarray(varies)

    def _centred(self, counts: Ints) -> Floats:
        repeats = counts[self.owner]
        table, repeats = self.table[repeats > 0], repeats[repeats > 0]
        return np.asarray((table - repeats @ table / repeats.sum()) * np.sqrt(repeats)[:, None])
