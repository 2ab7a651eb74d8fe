"""tsGFCI as a learner. What it promises in common with FCI is tested here for both."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.bootstrap import WHOLE_COHORT, LaggedPairs
from metalica_grid.networks.learners.fci import Fci
from metalica_grid.networks.learners.protocol import DIRECTED_MARKS
from metalica_grid.networks.learners.tsgfci.knowledge import own_lags, permitted_arcs
from metalica_grid.networks.learners.tsgfci.learner import TsGfci, critical_value
from metalica_grid.networks.learners.tsgfci.moves import Score
from metalica_grid.networks.learners.tsgfci.search import search
from metalica_grid.networks.learners.tsgfci.separation import prune, separator

VARIANTS = {
    "tsgfci": (TsGfci(), {}),
    "bic": (TsGfci(), {"search_score": "bic"}),
    "authors": (TsGfci(), {"ci_test": "positive_corr", "require_own_lags": True}),
    "fci": (Fci(), {}),
}
SOUND = ["tsgfci", "bic", "fci"]
PLANTED = {(1, x, x): 0.5 for x in range(5)}
PLANTED |= {(0, 1, 0): 0.6, (0, 1, 2): -0.5, (1, 2, 3): 0.5, (1, 4, 3): -0.4}
seeds = st.integers(0, 2**32)


def panel_of(values):
    """Lay out an array of (subject, visit, variable)."""
    subjects, visits, variables = values.shape
    follows = np.tile(np.arange(visits) > 0, subjects)
    subject = np.repeat(np.arange(subjects), visits)
    return Panel(values.reshape(-1, variables), subject, follows, subject)


def simulate(effects, variables, *, seed=0, subjects=30, visits=100):
    """Draw a linear process whose `effects` map (lag, source, target) to a coefficient."""
    weights = np.zeros((2, variables, variables))
    for edge, coefficient in effects.items():
        weights[edge] = coefficient
    values = np.random.default_rng(seed).normal(size=(subjects, visits + 20, variables))
    mixing = np.linalg.inv(np.eye(variables) - weights[0])
    for visit in range(1, visits + 20):
        values[:, visit] = (values[:, visit] + values[:, visit - 1] @ weights[1]) @ mixing
    return values[:, 20:]


def tangled(seed, variables=5, **size):
    rng = np.random.default_rng(seed)
    effects = {(1, x, x): 0.4 for x in range(variables)}
    for _ in range(2 * variables):
        x, y = sorted(rng.choice(variables, 2, replace=False))
        effects[rng.integers(2), x, y] = rng.uniform(-0.8, 0.8)
    return simulate(effects, variables, seed=seed, **size)[..., rng.permutation(variables)]


def everything(variables):
    return np.array([~np.eye(variables, dtype=bool), np.ones((variables, variables), dtype=bool)])


def learn(variant, values, allowed=None, *, alpha=0.001, replicate=WHOLE_COHORT):
    """Return {(lag, source, target): (mark, weight)} of one fit."""
    learner, options = VARIANTS[variant]
    allowed = everything(values.shape[-1]) if allowed is None else allowed
    chosen = [learner.settings(alpha=alpha, **options)]
    [[edges]] = learner.learn(panel_of(values), allowed, chosen, [replicate], 0)
    assert len(set(edges.position)) == len(edges.position)
    places = np.transpose(np.unravel_index(edges.position, allowed.shape)).tolist()
    return {
        tuple(place): (learner.marks[mark], weight)
        for place, mark, weight in zip(places, edges.mark, edges.weight, strict=True)
    }


def directed(network):
    return {edge for edge, (mark, _) in network.items() if mark in DIRECTED_MARKS}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variant", SOUND)
def test_learn_recovers_a_planted_graph_with_its_signs(variant, seed):
    network = learn(variant, simulate(PLANTED, 5, seed=seed, subjects=300))
    assert set(network) == set(PLANTED)
    # If a test misses a faint dependence, FCI's rule R4 may mark a lagged edge "<->".
    assert directed(network) >= {edge for edge in PLANTED if variant != "fci" or edge[0] == 0}
    assert all(np.sign(network[edge][1]) == np.sign(PLANTED[edge]) for edge in PLANTED)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variant", SOUND)
def test_learn_does_not_direct_an_edge_made_by_a_hidden_confounder(variant, seed):
    # With equal own lags, each present would cancel the link from its own past to the other.
    seen = {(1, 0, 0): 0.8, (1, 1, 1): 0.3, (1, 2, 2): 0.5, (1, 1, 2): 0.5}
    values = simulate(seen | {(0, 3, 0): 1.0, (0, 3, 1): 1.0}, 4, seed=seed, subjects=300)
    network = learn(variant, values[..., :3])
    assert network[0, 0, 1][0] == network[0, 1, 0][0] == "<->"
    assert directed(network) == set(seen)


@pytest.mark.parametrize("variant", SOUND)
def test_learn_weighs_an_edge_by_its_partial_correlation_given_the_other_parents(variant):
    values = simulate({(1, 0, 0): 0.5, (1, 1, 1): 0.5, (1, 0, 1): -0.5}, 2)
    columns = [values[:, :-1, 0], values[:, 1:, 1], values[:, :-1, 1]]
    precision = np.linalg.inv(np.cov([column.ravel() for column in columns]))
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert learn(variant, values)[1, 0, 1][1] == pytest.approx(expected)


@pytest.mark.parametrize("variant", VARIANTS)
@given(seed=seeds, share=st.floats(0.1, 1), alpha=st.sampled_from([0.001, 0.3]))
@settings(max_examples=25)
def test_learn_obeys_any_mask(variant, seed, share, alpha):
    allowed = np.random.default_rng(seed).random((2, 5, 5)) < share
    network = learn(variant, tangled(seed, subjects=6), allowed, alpha=alpha, replicate=1)
    for (lag, x, y), (mark, weight) in network.items():
        assert 0 < abs(weight) < 1
        if lag == 1 or mark in DIRECTED_MARKS:
            assert allowed[lag, x, y]
            assert mark != "o-o"
            assert lag == 1 or (0, y, x) not in network
        else:
            assert allowed[0, x, y] or allowed[0, y, x]
            assert network[0, y, x] == (mark, pytest.approx(weight))


@pytest.mark.parametrize("variant", SOUND)
def test_learn_never_pairs_rows_of_different_subjects(variant):
    values = np.random.default_rng(0).normal(size=(500, 2, 2))
    values[1:, 0, 1] = values[:-1, 1, 0] + 0.1 * values[1:, 0, 1]
    assert learn(variant, values) == {}
    assert (1, 0, 1) in learn(variant, values.reshape(1, -1, 2))


@pytest.mark.parametrize("variant", VARIANTS)
@given(seed=seeds)
@settings(max_examples=4)
def test_learn_does_not_depend_on_what_else_is_in_the_call(variant, seed):
    learner, options = VARIANTS[variant]
    problem = panel_of(tangled(seed, subjects=6, visits=30)), everything(5)
    chosen = [learner.settings(alpha=alpha, **options) for alpha in (0.2, 0.001)]
    together = list(learner.learn(*problem, chosen, [0, 1, 2], seed))
    for place, one in enumerate(chosen):
        [[alone]] = learner.learn(*problem, [one], [2], seed)
        np.testing.assert_equal(tuple(alone), tuple(together[2][place]))


def with_degenerate_columns(values):
    """Append a constant, a clock, a trait of the subject and a copy of the first variable."""
    subjects, visits, _ = values.shape
    trait = np.random.default_rng(1).normal(size=(subjects, 1))
    extra = np.broadcast_arrays(0.1, 7.0 * np.arange(visits), trait, 3 * values[..., 0] + 1)
    return np.dstack([values, *extra])


@pytest.mark.parametrize("variant", SOUND)
def test_learn_gives_degenerate_columns_no_edges_of_their_own_making(variant):
    effects = {(1, 0, 0): 0.5, (1, 1, 1): 0.5, (1, 0, 1): 0.5}
    values = with_degenerate_columns(simulate(effects, 2))
    assert set(learn(variant, values[..., :5])) == set(effects)
    # A copy may stand in for its original, but nothing else may change.
    as_original = {
        (lag, x % 5, y % 5) for lag, x, y in learn(variant, values, everything(6), alpha=1e-4)
    }
    assert as_original == set(effects)


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("variant", SOUND)
def test_learn_finds_a_clock_effect_at_the_lag_that_the_mask_allows(variant, lag):
    values = with_degenerate_columns(simulate({}, 1))[..., [0, 2]]
    values[..., 0] += 0.01 * values[..., 1]
    allowed = np.array([np.zeros((2, 2)), np.eye(2)], dtype=bool)
    allowed[lag, 1, 0] = True
    assert directed(learn(variant, values, allowed)) == {(lag, 1, 0)}


@pytest.mark.parametrize("variant", VARIANTS)
@given(seed=seeds, visits=st.integers(2, 8))
@settings(max_examples=12)
def test_learn_survives_few_rows_of_sparse_collinear_data(variant, seed, visits):
    values = np.maximum(tangled(seed, 3, subjects=3, visits=visits), 0)
    values = with_degenerate_columns(np.dstack([values, values.sum(axis=2)]))
    network = learn(variant, values, alpha=0.3, replicate=0)
    assert all(abs(weight) < 1 and 4 not in edge[1:] for edge, (_, weight) in network.items())


def test_learn_keeps_required_own_lags_that_the_data_do_not_support():
    learner, panel = TsGfci(), panel_of(simulate({}, 3))
    for require, expected in ((False, []), (True, ["-->"] * 3)):
        chosen = [learner.settings(alpha=0.001, require_own_lags=require)]
        [[edges]] = learner.learn(panel, everything(3), chosen, [WHOLE_COHORT], 0)
        assert [learner.marks[mark] for mark in edges.mark] == expected


def test_learn_directs_a_same_time_edge_whatever_the_order_of_the_columns():
    # A slow cause shows more strongly in the past slice, where both directions tie.
    values = simulate({(1, 0, 0): 0.5, (1, 1, 1): 0.5, (0, 0, 1): 2.0}, 2)
    assert (0, 0, 1) in directed(learn("tsgfci", values))
    assert (0, 1, 0) in directed(learn("tsgfci", values[..., ::-1]))


@pytest.mark.parametrize(("alpha", "searched", "pruned"), [(0.0001, 61, 37), (0.01, 100, 44)])
def test_edge_counts_are_near_tetrads_on_the_crohns_taxa(published, alpha, searched, pruned):
    series = published / "Data/AllSubjects/filtered_ibd_t_g_m_noalignment_sr7d.tsv"
    table = pd.read_csv(series, sep="\t").filter(regex=r"\$(clinical|taxa)$")
    # Tetrad was given the rows that pair one subject's end with the next one's start.
    pairs = LaggedPairs(panel_of(table.to_numpy(float)[None]))
    matrix, _, rows = pairs.correlations(np.ones(1, dtype=int))
    assert rows == 426
    taxa = table.columns.str.endswith("$taxa")
    allowed = np.array([np.outer(np.ones_like(taxa), taxa), np.outer(taxa, taxa)])
    np.fill_diagonal(allowed[1], True)
    permitted = permitted_arcs(allowed, matrix)

    critical = critical_value(alpha)
    pattern = search(Score(matrix, rows, False, critical), permitted, own_lags(permitted))
    adjacent = pattern | pattern.T
    most = TsGfci.settings().max_subsets
    kept = prune(adjacent, separator(adjacent, matrix, rows, critical, most))
    assert adjacent.sum() / 2 == pytest.approx(searched, rel=0.1)
    assert kept.sum() / 2 == pytest.approx(pruned, rel=0.1)
