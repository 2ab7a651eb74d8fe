"""Temporal MIIC as a learner, with a bootstrap over subjects."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.bootstrap import Bootstraps, bootstrap_blocks, draw_subjects
from metalica_grid.networks.learners.miic.layout import Layout
from metalica_grid.networks.learners.miic.settings import Options
from metalica_grid.networks.learners.protocol import Edges, Learner

if TYPE_CHECKING:
    from metalica_grid.networks.learners.miic.network import Edge


class MiicSettings(Options):
    bootstraps: Bootstraps = 100
    n_eff: Annotated[int, Field(ge=0)] = 0  # 0 takes it from the autocorrelation


class Miic(Learner[MiicSettings]):
    """Two time slices. Weights are Spearman's partial correlations given the contributors."""

    name = "miic"
    title = "MIIC"
    version = 2
    settings = MiicSettings
    axes = ("latent",)
    marks = ("-->", "o->", "<->", "o-o")

    def blocks(self, panel: Panel, settings: MiicSettings) -> list[range]:
        return bootstrap_blocks(panel, settings.bootstraps, size=5)

    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[MiicSettings]) -> float:
        # Each candidate is binned once. The more the rows are worth, the more need contributors.
        screening = allowed.sum() * (2e-5 + 1.6e-7 * panel.follows.sum())
        worth = (self.for_cohort(panel, one).n_eff for one in settings)
        return float(sum(screening * (1 + n_eff / 2000) for n_eff in worth))

    def for_cohort(self, panel: Panel, settings: MiicSettings) -> MiicSettings:
        n_eff = min(settings.n_eff or effective_rows(panel), int(panel.follows.sum()))
        return settings.model_copy(update={"n_eff": n_eff})

    def possible_marks(self, settings: MiicSettings) -> tuple[str, ...]:
        return ("-->", "o-o") if settings.latent == "no" else self.marks

    def remarks(self, panel: Panel, settings: MiicSettings) -> list[str]:
        pairs = panel.follows.sum()
        return [f"{pairs:,} lagged pairs count as {settings.n_eff:,} independent ones (n_eff)"]

    def learn(
        self,
        panel: Panel,
        allowed: Bools,
        settings: Sequence[MiicSettings],
        replicates: Sequence[int],
        seed: int,
    ) -> Iterator[list[Edges]]:
        from metalica_grid.networks.learners.miic.network import learn_network

        ends = panel.windows(1)
        table, owner = panel.table(ends, 1), np.unique(panel.stretch[ends], return_inverse=True)[1]
        present, past = np.hsplit(_ranks(table), 2)
        # A trait or a clock is one column seen twice, and its past would explain all it does.
        layout = Layout(allowed, contextual=(present == past).all(axis=0))
        ordered = np.ones(table.shape[1], dtype=bool)
        for replicate in replicates:
            repeats = draw_subjects(int(owner[-1]) + 1, replicate, seed)[owner]
            # A subject drawn twice agrees with itself, which would pass for information.
            distinct = repeats.sum() ** 2 / (repeats**2).sum()
            networks = []
            for one in settings:
                found = learn_network(
                    table.repeat(repeats, axis=0),
                    ordered,
                    layout,
                    one,
                    n_eff=distinct * self.for_cohort(panel, one).n_eff / len(table),
                    shuffles=one.shuffles if one.confidence_cut else 0,
                    random=np.random.default_rng([seed, replicate + 1, 1]),
                )
                networks.append(self._edges(found, layout))
            yield networks

    def _edges(self, found: Sequence["Edge"], layout: Layout) -> Edges:
        variables, rows = layout.variables, []
        for edge in found:
            mark = self.marks.index(_mark(edge))
            symmetric = edge.orientation in ("bidirected", "undirected")
            for x, y in [(edge.x, edge.y), (edge.y, edge.x)][: 1 + symmetric]:
                if layout.is_contextual(x) and not layout.allowed[0, x, y]:
                    x += variables
                if y < variables:
                    rows.append((x * variables + y, edge.correlation, mark))
        position, weight, marks = np.reshape(rows, (-1, 3)).T
        return Edges(position.astype(np.int64), weight, marks.astype(np.int64))


def _mark(edge: "Edge") -> str:
    if edge.orientation == "directed":
        return "-->" if edge.odds_x < 0 else "o->"
    return {"genuine": "-->", "putative": "o->", "bidirected": "<->"}.get(edge.orientation, "o-o")


def effective_rows(panel: Panel) -> int:
    """Count the independent rows that the lagged pairs are worth, by Bartlett's formula.

    It sums the squared autocorrelations of ranks within subjects, for as long as they are positive.
    """
    subjects = np.split(panel.values, np.flatnonzero(np.diff(panel.subject)) + 1)
    centred = np.vstack([(_ranks(own) - (len(own) + 1) / 2) / len(own) for own in subjects])
    variance, ends, inflation = (centred**2).sum(axis=1).mean(), panel.windows(1), 1.0
    pairs = len(ends)
    for lag in count(1):
        covariance = (centred[ends] * centred[ends - lag]).sum() / max(len(ends), 1)
        if covariance <= 0:
            break
        inflation += 2 * len(ends) / len(centred) * (covariance / variance) ** 2
        ends = ends[panel.follows[ends - lag]]
    return round(pairs / inflation)


def _ranks(table: Floats) -> Floats:
    from scipy.stats import rankdata

    return np.asarray(rankdata(table, axis=0))
