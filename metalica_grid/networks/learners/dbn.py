"""The two-slice dynamic Bayesian network of PALM, with a bootstrap over subjects."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.bootstrap import (
    WHOLE_COHORT,
    Bootstraps,
    LaggedPairs,
    bootstrap_blocks,
    draw_subjects,
)
from metalica_grid.networks.learners.protocol import Edges, Learner

if TYPE_CHECKING:
    from metalica_grid.networks.learners.dbn_kernels import Siblings

_BLOCK = 50


class DbnSettings(Settings):
    max_parents: Annotated[int, Field(ge=1, le=100)] = 3
    bootstraps: Bootstraps = 100
    draws: Literal["subjects", "rows"] = "subjects"


class Dbn(Learner[DbnSettings]):
    """Greedy BIC search over linear Gaussian regressions. Weights are their coefficients."""

    name = "dbn"
    title = "a dynamic Bayesian network"
    version = 1
    settings = DbnSettings
    axes = ("max_parents",)
    together = ("max_parents",)

    def blocks(self, panel: Panel, settings: DbnSettings) -> list[range]:
        return bootstrap_blocks(panel, settings.bootstraps, size=_BLOCK)

    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[DbnSettings]) -> float:
        parents = max(one.max_parents for one in settings)
        return float(3e-4 + 1e-9 * allowed.sum() * (panel.stretch[-1] / 4 + 2 * parents**2))

    def density(self, panel: Panel, allowed: Bools, settings: DbnSettings) -> float:
        room = 3.2 * (settings.max_parents - 1) * allowed.shape[1] / allowed.sum()
        return float(min(super().density(panel, allowed, settings), room))

    def remarks(self, panel: Panel, settings: DbnSettings) -> list[str]:
        if settings.draws == "subjects":
            return []
        return ['draws = "rows" inflates support; use it only to replicate published networks.']

    def learn(
        self,
        panel: Panel,
        allowed: Bools,
        settings: Sequence[DbnSettings],
        replicates: Sequence[int],
        seed: int,
    ) -> Iterator[list[Edges]]:
        can_cycle, limits = _can_cycle(allowed[0]), [one.max_parents for one in settings]
        # Unless targets compete to avoid a cycle, a smaller limit is a prefix of a larger one.
        searched = limits if can_cycle else [max(limits)] * len(limits)
        draws = len(panel.values) if settings[0].draws == "rows" else None
        both = list(zip(searched, limits, strict=True))
        groups = _siblings(allowed, can_cycle)
        found = [list(_networks(panel, own, both, replicates, seed, draws)) for own in groups]
        for of_replicate in zip(*found, strict=True):
            parts = zip(*of_replicate, strict=True)
            yield [Edges(*map(np.concatenate, zip(*own, strict=True))) for own in parts]


def _networks(
    panel: Panel,
    siblings: "Siblings",
    limits: Sequence[tuple[int, int]],
    replicates: Sequence[int],
    seed: int,
    draws: int | None,
) -> Iterator[list[tuple[Ints, Floats]]]:
    """Give some siblings' edges for each replicate, and each limit of its search and of its fit."""
    from metalica_grid.networks.learners.dbn_kernels import choose_parents, fit_edges

    pairs = LaggedPairs(panel, siblings.columns, siblings.candidates.shape[1])
    ends = np.array([siblings.now, siblings.past])
    for block, members in groupby(replicates, lambda one: one // _BLOCK):
        # A whole block is summed at once, so that no rounding depends on who else is asked for.
        whole = range(block * _BLOCK, (block + 1) * _BLOCK) if block >= 0 else [WHOLE_COHORT]
        counts = np.array([draw_subjects(pairs.subjects, one, seed, draws=draws) for one in whole])
        wanted = [whole.index(one) for one in members]
        for (matrix, spread, rows), memory in pairs.each(counts, wanted, ends):
            known = siblings, matrix, np.where(spread[ends].all(axis=0), memory, np.nan)
            parents = {most: choose_parents(*known, rows, most) for most in dict(limits)}
            size = panel.values.shape[1]
            yield [fit_edges(*known, spread, parents[most], limit, size) for most, limit in limits]


def _siblings(allowed: Bools, can_cycle: bool) -> Iterator["Siblings"]:
    """Group the targets that share sources. A search needs no correlation between two groups."""
    from metalica_grid.networks.learners.dbn_kernels import Siblings

    variables = np.arange(allowed.shape[1])
    offered, pasts = allowed.reshape(-1, len(variables)).T.copy(), len(variables) + variables
    offered[variables, pasts] = False
    # Targets without any source go together too.
    target, source = np.nonzero(np.column_stack([offered, ~offered.any(axis=1) | can_cycle]))
    shape = [3 * len(variables) + 1] * 2
    graph = csr_array((target >= 0, (target, len(variables) + source)), shape)
    group = connected_components(graph)[1][variables]
    for targets in (np.flatnonzero(group == one) for one in np.unique(group)):
        sources = np.flatnonzero(offered[targets].any(axis=0))
        columns = np.append(sources, np.setdiff1d([targets, pasts[targets]], sources))
        now, past = (pd.Index(columns).get_indexer(one) for one in (targets, pasts[targets]))
        past[~allowed[1, targets, targets]] = -1
        yield Siblings(columns, now, past, np.ascontiguousarray(offered[np.ix_(targets, sources)]))


def _can_cycle(same_time: Bools) -> bool:
    remaining = np.ones(len(same_time), dtype=bool)
    while (roots := remaining & ~same_time[remaining].any(axis=0)).any():
        remaining &= ~roots
    return bool(remaining.any())
