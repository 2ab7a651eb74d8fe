"""The rows and columns on which the links into one layer are tested."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.layers import is_learned
from metalica_grid.core.series import Series
from metalica_grid.core.stretches import stretches
from metalica_grid.core.trends import less_level, subject_means, without
from metalica_grid.methods.links.feedback import instruments_for


class Factors(NamedTuple):
    """Hidden factors' scores, each estimated without one of the layers, and last with all."""

    within: Floats  # (layer, visit, factor)
    between: Floats  # (layer, subject, factor)


@dataclass(frozen=True)
class Design:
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
    spent: Floats  # the shares of freedom, within and between subjects, that are used up

    @property
    def variables(self) -> int:
        return len(self.table) // 2

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.visits))

    @cached_property
    def unit(self) -> Ints:
        return np.repeat(np.arange(len(self.starts)), self.sizes)

    @cached_property
    def subject_sizes(self) -> Ints:
        return np.add.reduceat(self.sizes, self.first_units)

    @cached_property
    def within(self) -> Floats:
        rows = slice(len(self.visits))
        return np.asarray(self.instruments[:, rows] @ self.table[:, rows].T)

    def weight(self, target: int) -> Floats:
        """What each subject's level is worth, if levels are random (Swamy and Arora 1972)."""
        now, levels = np.split(self.table[target], [len(self.visits)])
        past = self.table[self.variables + target, : len(now)]
        news = now - past * (now @ past) / (past @ past or 1.0)
        if not (noise := news @ news / max(len(now) - len(self.starts), 1)):
            return np.ones(len(levels))
        spread = levels @ levels / max(len(levels) - 1, 1) - noise * np.mean(1 / self.subject_sizes)
        return np.asarray(np.sqrt(noise / (max(spread, 0) + noise / self.subject_sizes)))

    def row_weights(self, target: int) -> Floats:
        return np.append(np.ones(len(self.visits)), self.weight(target))

    def by_unit(self, products: Floats) -> tuple[Floats, Floats]:
        """Sum the last axis within each unit. Beside that, a subject's first unit has its level."""
        within, levels = np.split(products, [len(self.visits)], axis=-1)
        between = np.zeros((*levels.shape[:-1], len(self.starts)))
        between[..., self.first_units] = levels
        return np.add.reduceat(within, self.starts, axis=-1), between

    def given(self, factors: Factors, series: Series, layer: str) -> Self:
        """Take the hidden factors out of every column.

        Scores that held the target's own layer would be a collider, and so invent links.
        """
        if not factors.within.size + factors.between.size:
            return self
        own = list(filter(is_learned, series.layers)).index(layer) if is_learned(layer) else -1
        earlier = series.past(layer)[layer].visit[self.visits]
        past = np.where(earlier[:, None] >= 0, factors.within[-1, earlier], 0)
        scores = np.hstack([factors.within[own, self.visits], past])
        levels = factors.between[own, self.subjects]
        bases = less_level(scores, self.unit), levels - levels.mean(axis=0)

        def cleaned(table: Floats) -> Floats:
            parts = zip(np.split(table, [len(self.visits)], axis=1), bases, strict=True)
            return np.hstack([less_fit(part, basis.T) for part, basis in parts])

        table = cleaned(self.table)
        lagged = self.instruments is not self.table
        instruments = cleaned(self.instruments) if lagged else table
        freedom = np.maximum([len(scores) - len(self.starts), len(levels) - 1], 1)
        spent = self.spent + np.array([scores.shape[1], levels.shape[1]]) / freedom
        return replace(self, table=table, instruments=instruments, spent=spent)


def less_fit(table: Floats, basis: Floats) -> Floats:
    """Take the least-squares fit on some columns out of others. Both are `[column, row]`."""
    if not basis.size:
        return table
    _, sizes, directions = np.linalg.svd(basis, full_matrices=False)
    directions = directions[sizes > 1e-9 * sizes.max()]
    return np.asarray(table - (table @ directions.T) @ directions)


def design_for(
    series: Series,
    target: str,
    present: Collection[str] = (),
    lagged: Collection[str] = (),
    *,
    fed_back: bool = False,
) -> Design | None:
    """Use the target's visits that have the `present` layers, and a past of the `lagged` ones.

    A lagged link is tested within subjects alone, since levels say nothing of what came first.
    """
    past = series.past(target)
    needed = [*map(series.has, [target, *present]), *(past[one].visit >= 0 for one in lagged)]
    if not len(visits := np.flatnonzero(np.all(needed, axis=0))):
        return None
    subject, changes = series.subject[visits], less_level(series.values, series.subject)
    earlier = np.empty((len(visits), len(series.layer)))
    for layer, (visit, weight) in past.items():
        own = series.layer == layer
        earlier[:, own] = changes[np.ix_(visit[visits], own)] * weight[visits, None]
        # A lacking past must take no part in the level, or two visits would predict each other.
        earlier[np.ix_(visit[visits] < 0, own)] = np.nan
    unit = stretches(series, visits)
    subjects, first_rows = np.unique(subject, return_index=True)
    within = less_level(np.hstack([series.values[visits], earlier]), unit)
    between = np.zeros((len(subjects), within.shape[1]))
    if not lagged:
        levels = subject_means(series.values[visits], subject)[subjects]
        between[:, : levels.shape[1]] = without(levels, subject_means(levels, 0 * subjects))
    table = instruments = np.vstack([within, between]).T.copy()
    if lagged:
        past_instruments = instruments_for(series, target, visits, unit, fed_back=fed_back)
        instruments = table.copy()
        instruments[len(series.layer) :, : len(visits)] = past_instruments.T
    starts, spent = (
        np.unique(unit, return_index=True)[1],
        np.array(series.spent.get(target, (0, 0))),
    )
    return Design(table, instruments, visits, starts, unit[first_rows], subjects, spent)
