"""Features whose lasting levels go together, among pairs that may only have lagged links.

Levels say nothing of what came first, so the lagged tests leave them out. Pairs that may have a
same-time link need no row here, since that link says what it rests on.
"""

from collections.abc import Sequence

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, joined
from metalica_grid.core.schema import Array, table_node
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.layers import richest
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import FEWEST_SUBJECTS, independent_clusters
from metalica_grid.data.trends import detrended, subject_means
from metalica_grid.links import planning
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question, Table
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Answer, Work
from metalica_grid.stats.estimates import p_value
from metalica_grid.stats.fdr import q_values

_ROW = ("row",)
LEVEL_ARRAYS = {
    "source": Array(_ROW, "one of the two features; neither comes first", ""),
    "target": Array(_ROW, "the other", ""),
    "lag": Array(_ROW, "always 0", 0),
    "correlation": Array(_ROW, "of their levels, between subjects"),
    "p": Array(_ROW, "its two-sided p-value"),
    "q": Array(_ROW, "its false discovery rate"),
    "subjects": Array(_ROW, "the subjects, or clusters of them, that have both", 0),
}


class Levels(Question):
    name, needs = "levels", ("links",)
    tables = (Table("levels", LEVEL_ARRAYS, title="Levels that go together between subjects"),)

    def work(self, setup: Setup, earlier: Earlier) -> Sequence[Work]:
        pairs: tuple[set[tuple[str, ...]], ...] = set(), set()
        for work in earlier["links"]:
            for *layers, lag in planning.rules_in(setup, work.problem):
                if not lag or "taxa" in layers or work.cell["omics"] in richest(setup.omics):
                    pairs[lag].add(tuple(sorted(layers)))
        omic = set(setup.whole.omic_layers)
        asked = sorted(pair for pair in pairs[1] - pairs[0] if omic.issuperset(pair))
        if not asked or setup.view.alignment == "aligned":
            return []
        work = Work(self.name, {}, setup.problem(np.flatnonzero(np.isin(setup.whole.layer, asked))))
        work.step(related_levels, pairs=asked)
        return [work]

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        for _, answer in answered:
            if answer and len(answer["q"]):
                yield self.name, table_node(LEVEL_ARRAYS, answer)


def related_levels(series: Series, _allowed: Bools, *, pairs: Sequence[Sequence[str]]) -> Answer:
    """List each pair of features once, if its q reaches the level."""
    steady, cluster = detrended(series), independent_clusters(series)
    order = np.argsort(cluster, kind="stable")
    levels = subject_means(steady.values[order], cluster[order])
    found = joined(_tested(series, levels, *pair) for pair in pairs)
    return {key: own[np.argsort(found["p"], kind="stable")] for key, own in found.items()}


def _tested(series: Series, levels: Floats, first: str, second: str) -> Arrays:
    ends = series.layer == first, series.layer == second
    rows = np.isfinite(levels[:, ends[0] | ends[1]]).all(axis=1)
    if (count := rows.sum()) < FEWEST_SUBJECTS:
        return {}
    x, y = (_standardised(levels[np.ix_(rows, own)], series.relative[own].any()) for own in ends)
    correlation, source, target = x.T @ y, *np.indices((x.shape[1], y.shape[1]))
    once = (source < target) | (first != second)
    # The subjects that carry the evidence: all if levels are normal, and few if outliers meet.
    carrying = ((1 + 2 * correlation**2) / ((x**2).T @ y**2).clip(1e-12)).clip(max=count)
    r, df = correlation[once], (carrying[once] - 2).clip(1e-3)
    closed = first == second and series.relative[ends[0]].any()  # the reference correlates shares
    p = p_value(r, np.sqrt((1 - r**2).clip(1e-12) / df + closed / x.shape[1] ** 2), df)
    kept = (q := q_values(p)) <= LEVEL
    return {
        "source": series.names[ends[0]][source[once][kept]],
        "target": series.names[ends[1]][target[once][kept]],
        "lag": np.zeros(kept.sum(), dtype=int),
        "correlation": correlation[once][kept],
        "p": p[kept],
        "q": q[kept],
        "subjects": np.full(kept.sum(), count),
    }


def _standardised(levels: Floats, relative: np.bool_) -> Floats:
    """Shares are read against the subject's typical feature."""
    levels = levels - levels.mean(axis=0)
    if relative:
        levels -= np.median(levels, axis=1, keepdims=True)
        levels -= levels.mean(axis=0)
    sizes = np.linalg.norm(levels, axis=0)
    return np.asarray(levels / np.where(sizes > 1e-9, sizes, np.inf))
