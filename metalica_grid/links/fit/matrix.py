"""The rows and columns on which the links into one layer are tested."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.data.layers import Role
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import independent_clusters, stretches
from metalica_grid.data.trends import less_level
from metalica_grid.links.fit.feedback import instruments_for
from metalica_grid.links.fit.kernels.levels import centre, centre_pasts
from metalica_grid.stats.clustered import Units


class Factors(NamedTuple):
    """Hidden factors' scores, each estimated without one of the layers, and last with all."""

    within: Floats  # (layer, visit, factor)
    between: Floats  # (layer, subject, factor)

    @classmethod
    def none(cls, series: Series) -> Self:
        return cls(np.zeros((1, len(series.subject), 0)), np.zeros((1, len(series.subjects), 0)))


@dataclass(frozen=True)
class ModelMatrix:
    """Tables `[lag * variables + variable, row]`.

    There is a row for each visit, less its unit's level, and then one for each subject's level.
    A unit of evidence is a subject, or a stretch of its time.
    """

    table: Floats
    instruments: Floats
    visits: Ints  # of the first rows, in the series
    starts: Ints  # each unit's first row
    first_units: Ints  # of each subject
    subjects: Ints  # in the series
    cluster: Ints  # of each subject, counted from 0
    spent: Floats  # the shares of freedom, within and between subjects, that are used up

    @property
    def variables(self) -> int:
        return len(self.table) // 2

    @property
    def is_lagged(self) -> bool:
        return self.instruments is not self.table

    @cached_property
    def bounds(self) -> Ints:
        return np.append(self.starts, len(self.visits))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def unit(self) -> Ints:
        return np.repeat(np.arange(len(self.starts)), self.sizes)

    @cached_property
    def subject_sizes(self) -> Ints:
        return np.add.reduceat(self.sizes, self.first_units)

    def weights(self, targets: Ints) -> Floats:
        """What each subject's level is worth, if levels are random (Swamy and Arora 1972)."""
        now, levels = np.hsplit(self.table[targets], [len(self.visits)])
        past = self.table[self.variables + targets, : len(self.visits)]
        size = np.vecdot(past, past)
        news = now - past * (np.vecdot(now, past) / np.where(size, size, 1))[:, None]
        noise = np.vecdot(news, news)[:, None] / max(len(self.visits) - len(self.starts), 1)
        spread = np.vecdot(levels, levels)[:, None] / max(len(self.subjects) - 1, 1)
        spread = (spread - noise * np.mean(1 / self.subject_sizes)).clip(0)
        total = spread + noise / self.subject_sizes
        return np.sqrt(np.divide(noise, total, out=np.ones(total.shape), where=noise > 0))

    @cached_property
    def units(self) -> Units:
        each = np.arange(len(self.starts))
        subject = np.searchsorted(self.first_units, each, "right") - 1
        together = self.cluster[subject] * len(each) + each - self.first_units[subject]
        _, first, pool = np.unique(together, return_index=True, return_inverse=True)
        with np.errstate(divide="ignore"):  # a freedom that is all used up leaves no test
            inflation = np.nan_to_num(1 / (1 - self.spent).clip(0), posinf=1e12)
        return Units(self.sizes.astype(float), subject, len(self.subjects), first[pool], inflation)

    def given(self, factors: Factors, series: Series, layer: str) -> Self:
        """Take the hidden factors out of every column.

        Scores that held the target's own layer would be a collider, and so invent links.
        """
        if not factors.within.size + factors.between.size:
            return self
        learned = series.variables.layers(Role.OMIC, Role.CLINICAL)
        own = learned.index(layer) if layer in learned else -1
        earlier = series.past(layer)[layer].visit[self.visits]
        past = np.where(earlier[:, None] >= 0, factors.within[-1, earlier], 0)
        scores = np.hstack([factors.within[own, self.visits], past])
        levels = factors.between[own, self.subjects]
        bases = less_level(scores, self.unit), levels - levels.mean(axis=0)
        directions = block_diag(*(orthonormal(basis.T) for basis in bases))

        def cleaned(table: Floats) -> Floats:
            made = (table @ directions.T) @ directions
            return np.asarray(np.subtract(table, made, out=made))

        table = cleaned(self.table)
        instruments = cleaned(self.instruments) if self.is_lagged else table
        freedom = np.maximum([len(scores) - len(self.starts), len(levels) - 1], 1)
        spent = self.spent + np.array([scores.shape[1], levels.shape[1]]) / freedom
        return replace(self, table=table, instruments=instruments, spent=spent)


def orthonormal(columns: Floats) -> Floats:
    """Give directions that span some `[column, row]`."""
    if not columns.size:
        return columns
    directions, sizes, _ = np.linalg.svd(columns.T, full_matrices=False)
    return np.asarray(directions.T[sizes > 1e-9 * sizes.max()])


def centred(table: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """Split `[column, row]` into what is left within units, and their means."""
    left, means = np.empty(table.shape), np.empty((len(table), len(starts)))
    rows, bounds = np.arange(table.shape[1]), np.append(starts, table.shape[1])
    centre(np.ascontiguousarray(table), rows, bounds, left, means)
    return left, means


def model_matrix(
    series: Series,
    target: str,
    present: Collection[str] = (),
    lagged: Collection[str] = (),
    *,
    fed_back: bool = False,
) -> ModelMatrix | None:
    """Use the target's visits that have the `present` layers, and a past of the `lagged` ones.

    A lagged link is tested within subjects alone, since levels say nothing of what came first.
    """
    past = series.past(target)
    needed = [*map(series.has, [target, *present]), *(past[one].visit >= 0 for one in lagged)]
    if not len(visits := np.flatnonzero(np.all(needed, axis=0))):
        return None
    values, variables = np.ascontiguousarray(series.values.T), len(series.layer)
    begins = np.unique(series.subject, return_index=True)[1]
    clusters = independent_clusters(series)
    unit = stretches(series, visits, clusters)
    starts = np.unique(unit, return_index=True)[1]
    subjects, first_rows = np.unique(series.subject[visits], return_index=True)
    table = instruments = np.empty((2 * variables, len(visits) + len(subjects)))
    table[:, len(visits) :], means = 0, np.empty((variables, len(starts)))
    bounds, whole = np.append(starts, len(visits)), np.append(begins, len(series.subject))
    pasts, room = table[variables:], np.empty((2, len(series.subject)))
    for layer, (visit, weight) in past.items():
        # A lacking past must take no part in the level, or two visits would predict each other.
        own = np.flatnonzero(series.layer == layer)
        centre_pasts(values, own, whole, visit[visits], weight[visits], bounds, pasts, room)
    centre(values, visits, bounds, table, means)
    if lagged:
        instruments = table.copy()
        instruments[variables:, : len(visits)] = instruments_for(
            series, centred(values, begins)[0], target, visits, unit, fed_back=fed_back
        )
    else:
        if len(starts) > len(subjects):
            _, means = centred(values[:, visits], first_rows)
        table[:variables, len(visits) :] = centred(means, np.zeros(1, dtype=int))[0]
    spent = np.array(series.spent.get(target, (0, 0)), dtype=float)
    cluster = np.unique(clusters[visits[first_rows]], return_inverse=True)[1]
    return ModelMatrix(
        table, instruments, visits, starts, unit[first_rows], subjects, cluster, spent
    )
