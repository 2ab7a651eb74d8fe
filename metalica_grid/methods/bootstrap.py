"""Resampling subjects or their stretches of time, and the correlations of a resampled cohort."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.errors import InputError
from metalica_grid.core.panel import Panel

Bootstraps = Annotated[int, Field(ge=0, le=100_000)]

WHOLE_COHORT = -1  # the only replicate when `bootstraps = 0`
FEWEST_SUBJECTS = 3
_MOST_STORED_BYTES = 2**28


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

    Only subjects with a pair are counted. Columns are `lag * variables + variable`. If only
    some `columns` are kept, they are multiplied with the first `width` of them.
    """

    def __init__(
        self, panel: Panel, columns: Ints | slice = slice(None), width: int | None = None
    ) -> None:
        ends = panel.windows(1)
        self.table = np.ascontiguousarray(panel.table(ends, 1)[:, columns])
        _, starts, self.owner, self.sizes = np.unique(
            panel.stretch[ends], return_index=True, return_inverse=True, return_counts=True
        )
        self.subjects = len(starts)
        self._lowest = np.minimum.reduceat(self.table, starts)
        self._highest = np.maximum.reduceat(self.table, starts)
        # Keeping the scatter within and between subjects apart avoids the cancellation of raw
        # cross-products, which would drown a taxon that is rare in the drawn subjects.
        self._means = np.add.reduceat(self.table, starts) / self.sizes[:, None]
        self._centred = self.table - self._means[self.owner]
        self._starts, self._first, self._scatters = starts, slice(width), None
        shape = self.subjects, self.table.shape[1], self.table[:, :width].shape[1]
        if 8 * prod(shape) <= _MOST_STORED_BYTES:
            self._scatters = np.empty(shape)
            for own, scatter in zip(
                np.split(self._centred, starts[1:]), self._scatters, strict=True
            ):
                np.matmul(own.T, own[:, :width], out=scatter)

    def scatters(self, draws: Ints, wanted: Sequence[int]) -> Iterator[Floats]:
        """Give the scatter for some rows of `draws`, which count each subject's repeats."""
        stored = None if self._scatters is None else np.tensordot(1.0 * draws, self._scatters, 1)
        for at in wanted:
            table = self._between(draws[at])
            if stored is None:
                repeats = draws[at, self.owner]
                weighted = self._centred[repeats > 0] * np.sqrt(repeats[repeats > 0])[:, None]
                table = np.vstack([table, weighted])
            yield table.T @ table[:, self._first] + (0 if stored is None else stored[at])

    def products(self, draws: Ints, first: Ints, second: Ints) -> Floats:
        """Give `[draw, pair]`: the entries of the scatter for some pairs of columns."""
        within = np.add.reduceat(self._centred[:, first] * self._centred[:, second], self._starts)
        between = (
            np.vecdot(own[first], own[second])
            for own in (self._between(one).T.copy() for one in draws)
        )
        return np.array([one @ within + own for one, own in zip(draws, between, strict=True)])

    def correlations(self, counts: Ints) -> Correlations:
        """Correlate all columns, with each subject's pairs repeated `counts` times."""
        (scatter,) = self.scatters(counts[None], [0])
        scale, rows = self.scale(scatter.diagonal(), counts), int(counts @ self.sizes)
        spread = scatter.diagonal() * scale / np.sqrt(rows)
        scatter *= scale
        scatter *= scale[:, None]
        return Correlations(scatter, spread, rows)

    def _between(self, counts: Ints) -> Floats:
        rows, means = (counts * self.sizes)[counts > 0], self._means[counts > 0]
        return np.asarray((means - rows @ means / rows.sum()) * np.sqrt(rows)[:, None])

    def scale(self, squares: Floats, counts: Ints) -> Floats:
        """Give what scales each column to length 1, or 0 for one that is constant."""
        varies = self._lowest[counts > 0].min(axis=0) < self._highest[counts > 0].max(axis=0)
        return np.divide(
            1, np.sqrt(squares), out=np.zeros(len(varies)), where=varies & (squares > 0)
        )
