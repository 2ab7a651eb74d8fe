"""The equivalence search, against a plain rescoring of every move and against causal-learn."""

from itertools import chain, combinations, permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from metalica_grid.networks.learners.tsgfci.correlation import (
    each_given_the_rest,
    partial_correlation,
)
from metalica_grid.networks.learners.tsgfci.knowledge import own_lags, permitted_arcs
from metalica_grid.networks.learners.tsgfci.learner import critical_value
from metalica_grid.networks.learners.tsgfci.moves import Score
from metalica_grid.networks.learners.tsgfci.pattern import pattern_of, reorient
from metalica_grid.networks.learners.tsgfci.search import search

seeds = st.integers(0, 2**32)


def by_inverse(correlation, x, y, others):
    columns = [x, y, *others]
    precision = np.linalg.inv(correlation[np.ix_(columns, columns)])
    return -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


def draw_from_dag(rng, nodes, rows, density):
    weights = np.triu(rng.random((nodes, nodes)) < density, 1) * rng.uniform(
        0.4, 0.9, (nodes, nodes)
    )
    weights *= rng.choice([-1, 1], weights.shape)
    return rng.normal(size=(rows, nodes)) @ np.linalg.inv(np.eye(nodes) - weights)


def subsets(members):
    sizes = range(len(members) + 1)
    return map(set, chain.from_iterable(combinations(sorted(members), size) for size in sizes))


class PlainSearch:
    """Chickering's operators on sets, with every move scored afresh at every step."""

    def __init__(self, score, permitted, required):
        self.score, self.permitted, self.required = score, permitted, required
        self.arc = required.copy()
        self.nodes = len(permitted)

    def near(self, y):
        return set(np.flatnonzero(self.arc[y] | self.arc[:, y]))

    def parents(self, y):
        return set(np.flatnonzero(self.arc[:, y] & ~self.arc[y]))

    def undirected(self, y):
        return set(np.flatnonzero(self.arc[:, y] & self.arc[y]))

    def is_clique(self, members):
        return all(a in self.near(b) for a, b in combinations(members, 2))

    def gain(self, x, y, others):
        r = by_inverse(self.score.correlation, x, y, others)
        return np.sqrt(self.score.rows - 3 - len(others)) * np.arctanh(abs(r)) - self.score.critical

    def twins(self, *members):
        return [(node + self.nodes // 2) % self.nodes for node in members]

    def has_twin(self, x, y):
        return (x < self.nodes // 2) == (y < self.nodes // 2)

    def insertions(self, considered):
        paths = nx.DiGraph(self.arc)
        for y, x in permutations(range(self.nodes), 2):
            if x in self.near(y) or not (self.permitted[x, y] and considered(x, y)):
                continue
            shared = self.undirected(y) & self.near(x)
            for turned in subsets(self.undirected(y) - shared):
                clique = shared | turned
                gain = self.gain(x, y, self.parents(y) | clique)
                if gain > 0 and self.is_clique(clique):
                    if nx.has_path(nx.restricted_view(paths, clique, []), y, x):
                        continue
                    yield gain, x, y, clique

    def deletions(self):
        for y, x in np.argwhere((self.arc & ~self.required).T):
            shared = self.undirected(y) & self.near(x)
            for clique in filter(self.is_clique, subsets(shared)):
                gain = -self.gain(x, y, (self.parents(y) | clique) - {x})
                if gain > 0:
                    yield gain, x, y, shared - clique

    def insert(self, x, y, clique):
        self.arc[y, list((self.undirected(y) & clique) - self.near(x))] = False
        self.arc[x, y] = True

    def delete(self, x, y, heads):
        self.arc[x, y] = self.arc[y, x] = False
        for end in (x, y):
            self.arc[list(self.undirected(end) & heads), end] = False

    def break_tie(self, moves):
        """Return the best move; of two directions that tie, the one that the twin prefers."""
        top = max(move[0] for move in moves)
        tied = [move[1:] for move in moves if move[0] > top - 1e-8]
        for other in tied[1:]:
            if other[:2] == tied[0][1::-1] and other[0] not in self.near(other[1]):
                x, y = self.twins(*other[:2])
                if self.gain(x, y, self.parents(y)) > self.gain(y, x, self.parents(x)) + 1e-9:
                    return other
        return tied[0]

    def repeat(self, list_moves, apply):
        self.touched = set()
        while moves := list(list_moves()):
            x, y, clique = self.break_tie(moves)
            before = self.arc.copy()
            apply(x, y, clique)
            if self.has_twin(x, y):
                apply(*self.twins(x, y), set(self.twins(*clique)))
            pattern = pattern_of(self.arc)
            reorient(pattern, self.permitted & self.permitted.T)
            self.arc = pattern.arc
            self.touched |= set(np.argwhere(self.arc != before).flat)

    def run(self):
        self.repeat(lambda: self.insertions(lambda x, y: self.gain(x, y, []) > 0), self.insert)
        grown = self.arc | self.arc.T
        self.repeat(self.deletions, self.delete)

        def two_steps(x, y):
            middles = self.near(x) & self.near(y)
            is_open = any(not {x, y} <= self.parents(middle) for middle in middles)
            return is_open and (y in self.touched or not grown[x, y])

        self.repeat(lambda: self.insertions(two_steps), self.insert)
        self.repeat(self.deletions, self.delete)
        return self.arc


@given(seeds, st.integers(0, 6))
@settings(max_examples=30)
def test_partial_correlations_match_the_inverse_matrix(seed, size):
    correlation = np.corrcoef(draw_from_dag(np.random.default_rng(seed), 8, 50, 0.5).T)
    others = np.arange(2, 2 + size)
    expected = by_inverse(correlation, 0, 1, others)
    assert partial_correlation(correlation, 0, 1, others, np.empty((8, 8)), 0) == pytest.approx(
        expected
    )
    sizes = each_given_the_rest(correlation, 0, np.arange(1, 2 + size))
    assert sizes[0] == pytest.approx(abs(expected))


def test_partial_correlation_ignores_a_repeated_column_and_refuses_a_determined_end():
    a, b, c = draw_from_dag(np.random.default_rng(0), 3, 50, 1.0).T
    correlation = np.corrcoef([a, b, c, 2 * c + 1, a + c])
    scratch = np.empty((5, 5))
    repeated = partial_correlation(correlation, 0, 1, np.array([2, 3]), scratch, 0)
    assert repeated == pytest.approx(by_inverse(correlation, 0, 1, [2]))
    assert np.isnan(partial_correlation(correlation, 0, 1, np.array([2, 4]), scratch, 0))
    assert np.isnan(partial_correlation(correlation, 0, 4, np.array([2]), scratch, 0))


@given(seeds, st.sampled_from([0.3, 0.7, 1.0]), st.sampled_from([0.001, 0.2]), st.booleans())
@example(seed=210408425, share=0.7, alpha=0.2, require=True)  # Meek's rules conflict here
@settings(max_examples=60)
def test_search_makes_the_moves_of_a_search_that_caches_nothing(seed, share, alpha, require):
    rng = np.random.default_rng(seed)
    correlation = np.corrcoef(draw_from_dag(rng, 10, 200, 0.35).T[rng.permutation(10)])
    permitted = permitted_arcs(rng.random((2, 5, 5)) < share, correlation)
    problem = Score(correlation, 200, False, critical_value(alpha)), permitted
    required = own_lags(permitted) & require
    found = search(*problem, required)
    np.testing.assert_array_equal(found, PlainSearch(*problem, required).run())
    adjacent = found | found.T
    np.testing.assert_array_equal(adjacent[:5, :5], adjacent[5:, 5:])
    assert found[required].all()
    assert permitted[found].all()


@pytest.mark.parametrize("seed", range(8))
def test_search_agrees_with_ges_on_one_slice_without_knowledge(seed):
    from causallearn.search.ScoreBased.GES import ges

    data = draw_from_dag(np.random.default_rng(seed), 6, 5000, 0.35)
    correlation = np.zeros((12, 12))
    correlation[:6, :6] = np.corrcoef(data.T)
    permitted = permitted_arcs(np.ones((2, 6, 6), dtype=bool), correlation)
    found = search(Score(correlation, len(data), True, 0.0), permitted, np.zeros_like(permitted))
    tails = ges(data)["G"].graph == -1
    np.testing.assert_array_equal(found[:6, :6], tails)


@pytest.mark.parametrize(
    ("dag", "fixed", "undirected"),
    [
        pytest.param("ab bc", "", "ab bc", id="a chain has no direction"),
        pytest.param("ac bc cd", "", "", id="rule 1"),
        pytest.param("ab bc", "ab", "", id="rule 1 from knowledge"),
        pytest.param("ab bc ac", "ab bc", "", id="rule 2"),
        pytest.param("ab ac ad bd cd", "", "ab ac", id="rule 3"),
    ],
)
def test_reorient_keeps_only_compelled_directions(dag, fixed, undirected):
    def arcs(text):
        arc = np.zeros((4, 4), dtype=bool)
        for x, y in text.split():
            arc["abcd".index(x), "abcd".index(y)] = True
        return arc

    pattern = pattern_of(arcs(dag))
    reorient(pattern, ~(arcs(fixed) | arcs(fixed).T))
    np.testing.assert_array_equal(pattern.arc, arcs(dag) | arcs(undirected).T)
