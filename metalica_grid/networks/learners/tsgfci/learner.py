"""tsGFCI as a learner, with a bootstrap over subjects."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Bools
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners import bootstrap
from metalica_grid.networks.learners.protocol import Alpha, Edges, Learner


class TsGfciSettings(Settings):
    alpha: Alpha = 0.01
    search_score: Literal["fisher_z", "bic"] = "fisher_z"
    ci_test: Literal["fisher_z", "positive_corr"] = "fisher_z"
    bootstraps: bootstrap.Bootstraps = 100
    require_own_lags: bool = False
    max_subsets: Annotated[int, Field(ge=1, le=10**12)] = 4096


class TsGfci(Learner[TsGfciSettings]):
    """GFCI with repeating structure. Weights are partial correlations given the other parents."""

    name = "tsgfci"
    title = "tsGFCI"
    version = 1
    settings = TsGfciSettings
    axes = ("alpha",)
    together = ("alpha",)
    marks = ("-->", "o->", "<->", "o-o")

    def blocks(self, panel: Panel, settings: TsGfciSettings) -> list[range]:
        return bootstrap.bootstrap_blocks(panel, settings.bootstraps, size=25)

    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[TsGfciSettings]) -> float:
        # Fitted to timings on smooth series. Same-time edges cost more than lagged ones, and far
        # more where the search must also choose their direction.
        variables = allowed.shape[-1]
        same_time, lagged = allowed.sum(axis=(1, 2))
        density = np.cbrt([one.alpha for one in settings])
        per_lagged = 1.8e-8 * variables * (1 + 6 * density)
        per_same_time = 5e-6 * (1 + 6 * density)
        if np.triu(allowed[0] & allowed[0].T, 1).any():
            per_same_time = 1e-7 * variables**2 * density
        return float(np.sum(3e-4 + lagged * per_lagged + same_time * per_same_time))

    def remarks(self, panel: Panel, settings: TsGfciSettings) -> list[str]:
        if settings.ci_test == "fisher_z":
            return []
        return [
            'ci_test = "positive_corr" finds all strictly positive variables independent; '
            "use it only to replicate published networks."
        ]

    def learn(
        self,
        panel: Panel,
        allowed: Bools,
        settings: Sequence[TsGfciSettings],
        replicates: Sequence[int],
        seed: int,
    ) -> Iterator[list[Edges]]:
        from metalica_grid.networks.learners.tsgfci import orientation
        from metalica_grid.networks.learners.tsgfci.edges import edges_into_present
        from metalica_grid.networks.learners.tsgfci.knowledge import own_lags, permitted_arcs
        from metalica_grid.networks.learners.tsgfci.moves import Score
        from metalica_grid.networks.learners.tsgfci.search import search
        from metalica_grid.networks.learners.tsgfci.separation import Sample, prune, separator

        pairs = bootstrap.LaggedPairs(panel)
        shared = settings[0]
        bic = shared.search_score == "bic"
        for replicate in replicates:
            counts = bootstrap.draw_subjects(pairs.subjects, replicate, seed)
            matrix, _, rows = pairs.correlations(counts)
            permitted = permitted_arcs(allowed, matrix)
            required = own_lags(permitted) & shared.require_own_lags
            sample = None
            if shared.ci_test == "positive_corr":
                sample = Sample(pairs.table, counts[pairs.owner])
            networks: list[Edges] = []
            for one in settings:
                critical = critical_value(one.alpha)
                if not (bic and networks):  # BIC knows no alpha, so one search serves them all
                    pattern = search(Score(matrix, rows, bic, critical), permitted, required)
                adjacent = pattern | pattern.T
                separate = separator(adjacent, matrix, rows, critical, one.max_subsets, sample)
                ends = orientation.knowledge_marks(prune(adjacent, separate), permitted, required)
                orientation.mark_colliders(ends, pattern, separate)
                orientation.apply_rules(ends, separate)
                networks.append(edges_into_present(ends, matrix, self.marks))
            yield networks


def critical_value(alpha: float) -> float:
    """Return the size that a standard normal exceeds with probability alpha."""
    return -NormalDist().inv_cdf(alpha / 2)
