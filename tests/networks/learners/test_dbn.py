import networkx as nx
import numpy as np
import pytest
from cohorts import dense, panel_from, random_mask, random_process
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import dbn_by_least_squares

from metalica_grid.networks.learners import bootstrap
from metalica_grid.networks.learners.dbn import Dbn, DbnSettings


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), two_way=st.booleans(), replicate=st.integers(-1, 50))
def test_a_replicate_equals_least_squares_on_the_resampled_rows(seed, two_way, replicate):
    rng = np.random.default_rng(seed)
    runs = random_process(rng, 8, 15, subjects=6, density=0.4)
    for number, run in enumerate(runs):
        run[:, 0] = np.arange(15) + number  # the week
        run[:, 1] = 0.1  # a constant
        run[:, 2] *= number == 0  # a taxon of one subject
        run[:, 3] = 1e-6 * run[:, 3] + 5  # a small signal on a high level
    allowed, limits = random_mask(rng, 8, two_way=two_way), [1, 2, 5]
    many = [DbnSettings(max_parents=limit) for limit in limits]
    learned = next(Dbn().learn(panel_from(runs), allowed, many, [replicate], seed))

    counts = bootstrap.draw_subjects(6, replicate, seed)
    drawn = [runs[subject] for subject in np.repeat(np.arange(6), counts)]
    present, past = np.vstack([run[1:] for run in drawn]), np.vstack([run[:-1] for run in drawn])
    for limit, edges in zip(limits, learned, strict=True):
        weights = dense(edges, 8)
        expected = dbn_by_least_squares(present, past, allowed, limit)
        np.testing.assert_allclose(weights, expected, rtol=1e-6)
        assert nx.is_directed_acyclic_graph(nx.DiGraph(np.isfinite(weights[0])))


def test_only_one_of_two_identical_variables_becomes_a_parent():
    rng = np.random.default_rng(0)
    run = rng.normal(size=(200, 3))
    run[:, 1] = 2 * run[:, 0]
    run[:, 2] += run[:, 0]
    allowed = np.stack([np.zeros((3, 3), bool), np.eye(3, dtype=bool)])
    allowed[0, :2, 2] = True
    (edges,) = next(Dbn().learn(panel_from([run]), allowed, [DbnSettings()], [-1], 1))
    np.testing.assert_allclose(dense(edges, 3)[0, :2, 2], [1, np.nan], atol=0.2)


@pytest.mark.parametrize("stored_bytes", [0, 2**28])
def test_correlations_equal_those_of_the_repeated_rows(monkeypatch, stored_bytes):
    monkeypatch.setattr(bootstrap, "_MOST_STORED_BYTES", stored_bytes)
    rng = np.random.default_rng(1)
    runs = [
        rng.normal(level, size=(visits, 3)) for level, visits in [(0, 9), (5, 1), (9, 4), (2, 7)]
    ]
    pairs = bootstrap.LaggedPairs(panel_from(runs))
    assert pairs.subjects == 3  # a single visit gives no pair
    table = np.vstack([np.hstack([runs[s][1:], runs[s][:-1]]) for s in (0, 0, 3)])
    matrix, spread, rows = pairs.correlations(np.array([2, 0, 1]))
    np.testing.assert_allclose(matrix, np.corrcoef(table.T))
    np.testing.assert_allclose(spread, table.std(axis=0))
    assert rows == 22


def test_draws_default_to_one_for_each_subject():
    counts = np.array([bootstrap.draw_subjects(11, replicate, 1) for replicate in range(400)])
    assert (counts.sum(axis=1) == 11).all()
    assert (counts == 0).mean() == pytest.approx((10 / 11) ** 11, abs=0.02)
    assert bootstrap.draw_subjects(11, 0, 1, draws=427).sum() == 427
