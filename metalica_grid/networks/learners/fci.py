"""causal-learn's FCI on two time slices, with a bootstrap over subjects.

Its stages are called one by one. Its own driver reads "may not be the cause" as "is the effect",
takes a forbidden pair for a marginally independent one, and puts no bound on Possible-D-Sep.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from itertools import combinations
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.bootstrap import (
    Bootstraps,
    LaggedPairs,
    bootstrap_blocks,
    draw_subjects,
)
from metalica_grid.networks.learners.protocol import Alpha, Edges, Learner


class FciSettings(Settings):
    alpha: Alpha = 0.01
    bootstraps: Bootstraps = 10
    depth: Annotated[int, Field(ge=0, le=100)] = 3


class Fci(Learner[FciSettings]):
    """FCI with Fisher's z. Weights are partial correlations given the other parents."""

    name = "fci"
    title = "FCI with time tiers"
    version = 1
    settings = FciSettings
    axes = ("alpha",)
    marks = ("-->", "o->", "<->", "o-o")

    def blocks(self, panel: Panel, settings: FciSettings) -> list[range]:
        return bootstrap_blocks(panel, settings.bootstraps, size=2)

    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[FciSettings]) -> float:
        return sum(allowed.shape[-1] ** 2 * (1.5e-4 + 6e-4 * one.alpha**0.5) for one in settings)

    def identity(self, settings: FciSettings) -> dict[str, Any]:
        return {**super().identity(settings), "causal-learn": metadata.version("causal-learn")}

    def learn(
        self,
        panel: Panel,
        allowed: Bools,
        settings: Sequence[FciSettings],
        replicates: Sequence[int],
        seed: int,
    ) -> Iterator[list[Edges]]:
        from metalica_grid.networks.learners.tsgfci.edges import edges_into_present
        from metalica_grid.networks.learners.tsgfci.knowledge import permitted_arcs

        pairs = LaggedPairs(panel)
        for replicate in replicates:
            matrix, _, rows = pairs.correlations(draw_subjects(pairs.subjects, replicate, seed))
            permitted = permitted_arcs(allowed, matrix)
            graphs = (_Run(matrix, rows, permitted, one).ends() for one in settings)
            yield [edges_into_present(ends, matrix, self.marks) for ends in graphs]


def _fisher_z_test(correlation: Floats, rows: int) -> Any:
    """Make a causal-learn test that, unlike its own, accepts collinear columns."""
    from causallearn.utils.cit import CIT_Base

    from metalica_grid.networks.learners.tsgfci.correlation import fisher_z, partial_correlation

    factor = np.empty((len(correlation), len(correlation) + 2))

    class FisherZ(CIT_Base):
        method = "fisherz"

        def __init__(self) -> None:
            """Skip the base class's set-up, which wants the rows themselves."""

        def __call__(self, x: int, y: int, given: Sequence[int] = ()) -> float:
            r = partial_correlation(correlation, x, y, np.array(given, dtype=np.int64), factor, 0)
            if math.isnan(r):  # a singular test is no evidence of independence
                return 0.0
            return math.erfc(fisher_z(r, rows, len(given)) / math.sqrt(2))

    return FisherZ()


class _Run:
    """One run of FCI. Nodes are named by their columns."""

    def __init__(
        self, correlation: Floats, rows: int, permitted: Bools, settings: FciSettings
    ) -> None:
        from causallearn.graph.GraphNode import GraphNode
        from causallearn.utils.FAS import fas
        from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

        self.permitted = permitted
        self.alpha, self.depth = settings.alpha, settings.depth
        self.test = _fisher_z_test(correlation, rows)
        # The class scans all its rules at every look-up, and subclasses are refused.
        knowledge = BackgroundKnowledge()
        knowledge.is_forbidden = lambda x, y: not permitted[x.name, y.name]
        # Numbers for names keep the order of causal-learn's sets the same in every process.
        nodes = [GraphNode(column) for column in range(len(permitted))]
        self.graph, found, _ = fas(
            correlation, nodes, self.test, self.alpha, knowledge, self.depth, show_progress=False
        )
        self.possible = permitted | permitted.T
        self.separating = {pair: given for pair, given in found.items() if self.possible[pair]}

    def ends(self) -> Ints:
        """Finish the search, and return the mark at y of each edge x – y at [x, y]."""
        from causallearn.graph.Endpoint import Endpoint

        from metalica_grid.networks.learners.tsgfci.orientation import ARROW, CIRCLE, TAIL

        self._separate_forbidden_pairs()
        self._mark_colliders_and_knowledge()
        self._prune_by_possible_d_sep()
        self._mark_colliders_and_knowledge()
        self._apply_rules()
        theirs = self.graph.graph.T
        kinds = (Endpoint.ARROW, Endpoint.CIRCLE, Endpoint.TAIL)
        return np.select([theirs == kind.value for kind in kinds], [ARROW, CIRCLE, TAIL])

    def _separate(self, x: int, y: int, *pools: Iterable[int]) -> bool:
        """Record a smallest separating subset of one of the pools, if there is one."""
        others = [sorted(set(pool) - {x, y}) for pool in pools]
        for size in range(self.depth + 1):
            for given in (subset for pool in others for subset in combinations(pool, size)):
                if self.test(x, y, given) > self.alpha:
                    self.separating[x, y] = self.separating[y, x] = set(given)
                    return True
        return False

    def _separate_forbidden_pairs(self) -> None:
        """Let the data say whether a node between two that may not be joined is a collider."""
        adjacent = self.graph.graph != 0
        near = [np.flatnonzero(row).tolist() for row in adjacent]
        undecided = (adjacent & self.permitted.T) @ adjacent
        for x, y in np.argwhere(np.triu((undecided | undecided.T) & ~self.possible, 1)).tolist():
            self._separate(x, y, near[x], near[y])

    def _mark_colliders_and_knowledge(self) -> None:
        from causallearn.graph.Endpoint import Endpoint
        from causallearn.search.ConstraintBased.FCI import rule0

        rule0(self.graph, self.graph.nodes, self.separating, None, False)
        self.graph.graph[(self.graph.graph != 0) & ~self.permitted] = Endpoint.ARROW.value

    def _prune_by_possible_d_sep(self) -> None:
        from causallearn.search.ConstraintBased.FCI import getPossibleDsep

        nodes = self.graph.nodes
        separated = []
        for x, y in np.argwhere(np.triu(self.graph.graph)).tolist():
            pools = (
                [node.name for node in getPossibleDsep(nodes[one], nodes[other], self.graph, -1)]
                for one, other in ((x, y), (y, x))
            )
            if self._separate(x, y, *pools):
                separated.append((nodes[x], nodes[y]))
        for pair in separated:
            self.graph.remove_connecting_edge(*pair)

    def _apply_rules(self) -> None:
        """Apply Zhang's rules, less R5 to R7, which are about selection bias."""
        from causallearn.search.ConstraintBased import FCI

        graph, test, separating = self.graph, self.test, self.separating
        before = np.zeros_like(graph.graph)
        while not np.array_equal(before, graph.graph):
            before = graph.graph.copy()
            FCI.rulesR1R2cycle(graph, None, False)
            FCI.ruleR3(graph, separating, None, False)
            FCI.ruleR4B(graph, -1, None, test, self.alpha, separating, False, None)
            FCI.rule8(graph, graph.nodes, False)
            FCI.rule9(graph, graph.nodes, False)
            FCI.rule10(graph, False)
