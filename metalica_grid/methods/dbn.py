"""The two-slice dynamic Bayesian network of PALM, with a bootstrap over subjects."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.panel import Panel
from metalica_grid.core.settings import Settings
from metalica_grid.methods.bootstrap import (
    Bootstraps,
    LaggedPairs,
    bootstrap_blocks,
    draw_subjects,
)
from metalica_grid.methods.protocol import Edges, Learner

if TYPE_CHECKING:
    from metalica_grid.methods.dbn_kernels import Family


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
        return bootstrap_blocks(panel, settings.bootstraps, size=50)

    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[DbnSettings]) -> float:
        parents = max(one.max_parents for one in settings)
        return 3e-4 + 1e-9 * allowed.sum() * (len(panel.values) / 15 + 2 * parents**2)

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
        from metalica_grid.methods.dbn_kernels import choose_parents, fit_edges

        can_cycle, variables = _can_cycle(allowed[0]), allowed.shape[1]
        families = [(one, LaggedPairs(panel, one.columns)) for one in _families(allowed, can_cycle)]
        draws = len(panel.values) if settings[0].draws == "rows" else None
        limits = [one.max_parents for one in settings]
        # Unless targets compete to avoid a cycle, a smaller limit is a prefix of a larger one.
        searched = limits if can_cycle else [max(limits)] * len(limits)

        def networks(family: "Family", pairs: LaggedPairs, counts: Ints) -> list[Any]:
            table, scale, rows = pairs.resampled(counts)
            sources = family.candidates.shape[1]
            first, rest = table[:sources], table[sources:]
            matrix = np.vstack([first @ first.T, rest @ first.T])
            matrix *= np.outer(scale, scale[:sources])
            memory = np.einsum(
                "ij,ij->j", *(table.T.take(one, axis=1) for one in (family.now, family.past))
            )
            both = scale[family.now] * scale[family.past]
            memory *= np.where(both, both, np.nan)
            spread = np.divide(1, scale, out=np.zeros(len(scale)), where=scale > 0)
            parents = {
                one: choose_parents(family, matrix, memory, rows, one) for one in set(searched)
            }
            return [
                fit_edges(family, matrix, memory, spread, parents[most], limit, variables)
                for most, limit in zip(searched, limits, strict=True)
            ]

        for replicate in replicates:
            counts = draw_subjects(families[0][1].subjects, replicate, seed, draws=draws)
            parts = zip(*(networks(*one, counts) for one in families), strict=True)
            yield [Edges(*map(np.concatenate, zip(*own, strict=True))) for own in parts]


def _families(allowed: Bools, can_cycle: bool) -> Iterator["Family"]:
    """Group the targets that share sources. A search needs no correlation between two groups."""
    from metalica_grid.methods.dbn_kernels import Family

    variables = np.arange(allowed.shape[1])
    offered, pasts = allowed.reshape(-1, len(variables)).T.copy(), len(variables) + variables
    offered[variables, pasts] = False
    # Targets without any source go together too.
    target, source = np.nonzero(np.column_stack([offered, ~offered.any(axis=1) | can_cycle]))
    graph = csr_array(
        (target >= 0, (target, len(variables) + source)), [3 * len(variables) + 1] * 2
    )
    group = connected_components(graph)[1][variables]
    for targets in (np.flatnonzero(group == one) for one in np.unique(group)):
        sources = np.flatnonzero(offered[targets].any(axis=0))
        columns = np.append(sources, np.setdiff1d([targets, pasts[targets]], sources))
        now, past = (pd.Index(columns).get_indexer(one) for one in (targets, pasts[targets]))
        past[~allowed[1, targets, targets]] = -1
        yield Family(columns, now, past, np.ascontiguousarray(offered[np.ix_(targets, sources)]))


def _can_cycle(same_time: Bools) -> bool:
    remaining = np.ones(len(same_time), dtype=bool)
    while (roots := remaining & ~same_time[remaining].any(axis=0)).any():
        remaining &= ~roots
    return bool(remaining.any())
