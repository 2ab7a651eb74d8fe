"""The two-slice dynamic Bayesian network of PALM, with a bootstrap over subjects."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Bools
from metalica_grid.core.panel import Panel
from metalica_grid.core.settings import Settings
from metalica_grid.methods.bootstrap import (
    Bootstraps,
    LaggedPairs,
    bootstrap_blocks,
    draw_subjects,
)
from metalica_grid.methods.protocol import Edges, Learner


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
        units = int(panel.stretch[-1]) + 1
        return 2e-4 + 1e-9 * (2 * allowed.size * units + 2 * allowed.sum() * parents**2)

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

        pairs = LaggedPairs(panel)
        draws = len(panel.values) if settings[0].draws == "rows" else None
        candidates = np.ascontiguousarray(allowed.reshape(-1, allowed.shape[-1]).T)
        limits = [one.max_parents for one in settings]
        # Unless targets compete to avoid a cycle, a smaller limit is a prefix of a larger one.
        searched = limits if _can_cycle(allowed[0]) else [max(limits)] * len(limits)
        for replicate in replicates:
            counts = draw_subjects(pairs.subjects, replicate, seed, draws=draws)
            matrix, spread, rows = pairs.correlations(counts)
            parents = {
                most: choose_parents(matrix, rows, candidates, most) for most in set(searched)
            }
            yield [
                Edges(*fit_edges(matrix, spread, parents[most], limit))
                for most, limit in zip(searched, limits, strict=True)
            ]


def _can_cycle(same_time: Bools) -> bool:
    remaining = np.ones(len(same_time), dtype=bool)
    while (roots := remaining & ~same_time[remaining].any(axis=0)).any():
        remaining &= ~roots
    return bool(remaining.any())
