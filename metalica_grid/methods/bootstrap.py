"""Resampling subjects or their stretches of time, and the correlations of a resampled cohort."""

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

    Only subjects with a pair are counted. Columns are `lag * variables + variable`.
    """

    def __init__(self, panel: Panel) -> None:
        ends = panel.windows(1)
        self.table = panel.table(ends, 1)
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
        self._scatters = None
        if self.subjects * self.table.shape[1] ** 2 * 8 <= _MOST_STORED_BYTES:
            self._scatters = np.array([own.T @ own for own in np.split(self._centred, starts[1:])])

    def correlations(self, counts: Ints) -> Correlations:
        """Correlate all columns, with each subject's pairs repeated `counts` times."""
        drawn = counts > 0
        rows = counts * self.sizes
        between = self._means - rows @ self._means / rows.sum()
        between *= np.sqrt(rows)[:, None]
        scatter = between.T @ between + self._within(counts)
        varies = self._lowest[drawn].min(axis=0) < self._highest[drawn].max(axis=0)
        norm = np.sqrt(scatter.diagonal()) * varies
        scale = np.divide(1.0, norm, out=np.zeros_like(norm), where=norm > 0)
        scatter *= scale
        scatter *= scale[:, None]
        return Correlations(scatter, norm / np.sqrt(rows.sum()), int(rows.sum()))

    def _within(self, counts: Ints) -> Floats:
        if self._scatters is not None:
            return np.tensordot(counts.astype(float), self._scatters, axes=1)
        repeats = counts[self.owner]
        weighted = self._centred[repeats > 0] * np.sqrt(repeats[repeats > 0])[:, None]
        return weighted.T @ weighted
