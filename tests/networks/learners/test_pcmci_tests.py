"""The three independence tests, against tigramite and against their nominal size."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from tigramite.independence_tests.cmiknn import CMIknn
from tigramite.independence_tests.gpdc import GPDC
from tigramite.independence_tests.parcorr import ParCorr

from metalica_grid.core.lanes import LANES
from metalica_grid.networks.learners.pcmci import cmiknn, likelihood, parcorr, shuffles, tester

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def ask(name, table, alpha=0.05, seed=1):
    """Test the first two columns, given the rest."""
    (prepared,) = tester.testers(name, table, [alpha], seed, 0)
    return tester.ask(prepared, 0, 1, np.arange(2, table.shape[1]))


def roles(table):
    return np.array([0, 1] + [2] * (table.shape[1] - 2))


def related_table(rng, rows, given):
    z = rng.normal(size=(rows, given))
    bend = rng.choice([np.tanh, np.sin, np.square, np.positive])
    noise = rng.choice([0.1, 0.5, 1.5])
    x = bend(z @ rng.normal(size=given)) + noise * rng.normal(size=rows)
    y = bend(z @ rng.normal(size=given)) + noise * rng.normal(size=rows) + rng.random() * x
    return np.column_stack([x, y, z])


@pytest.mark.parametrize("freedom", [1, 2, 5, 36, 400, 20_000])
def test_two_sided_p_equals_students_t(freedom):
    for r in [1e-9, 0.003, -0.05, 0.2, 0.5, -0.9, 0.999999]:
        expected = 2 * stats.t.sf(abs(r) * np.sqrt(freedom / ((1 - r) * (1 + r))), freedom)
        assert parcorr.two_sided_p(r, freedom) == pytest.approx(expected, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("closeness", [1, 1e-3, 1e-6, 0])
def test_parcorr_equals_tigramite_even_with_collinear_conditions(closeness):
    rng = np.random.default_rng(0)
    for _ in range(20):
        table = related_table(rng, 38, 4)
        table[:, 3] = table[:, 2] - table[:, 4] + closeness * table[:, 3]
        expected = ParCorr().run_test_raw(table[:, :1], table[:, 1:2], table[:, 2:])
        assert ask("parcorr", table) == pytest.approx(expected, abs=1e-8)


def test_parcorr_finds_nothing_in_a_variable_that_the_conditions_determine():
    week = np.arange(30.0)
    table = np.column_stack([week, week**2, week - 1])
    assert ask("parcorr", table) == (0, 1)


@pytest.mark.parametrize("name", ["parcorr", "gpdc", "cmiknn"])
def test_constant_ends_are_independent_and_constant_conditions_are_dropped(name):
    table = related_table(np.random.default_rng(1), 30, 1)
    constant = np.full(30, 0.1)
    assert ask(name, np.column_stack([constant, table[:, 1:]])) == (0, 1)
    assert ask(name, np.column_stack([table, constant]))[0] == pytest.approx(ask(name, table)[0])


@pytest.mark.parametrize("rows", [9, 32, 33, 38, 64, 65, 127, 128, 150])
def test_cmiknn_statistic_equals_tigramite(rows):
    rng = np.random.default_rng(rows)
    for given in (0, 1, 3, 6):
        # tigramite jitters values before ranking them, which could swap two that nearly tie.
        table = stats.rankdata(related_table(rng, rows, given), axis=0)
        expected = CMIknn(workers=1).get_dependence_measure(table.T.copy(), roles(table))
        assert ask("cmiknn", table)[0] == pytest.approx(expected, abs=1e-10)


def test_gpdc_statistic_is_near_tigramite():
    rng = np.random.default_rng(2)
    gaps = []
    for _ in range(200):
        table = related_table(rng, rng.integers(15, 60), rng.integers(0, 7))
        expected = GPDC().get_dependence_measure(table.T.copy(), roles(table))
        gaps.append(abs(ask("gpdc", table)[0] - expected))
    assert np.mean(np.array(gaps) < 0.01) >= 0.95


@pytest.mark.parametrize("given", [0, 1, 2])
def test_gpdc_statistic_ranks_ties_as_tigramite_does(given):
    table = related_table(np.random.default_rng(3), 40, given)
    table[:15] = 0
    expected = GPDC().get_dependence_measure(table.T.copy(), roles(table))
    assert ask("gpdc", table)[0] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "given", "floor"),
    [(name, given, -np.inf) for name in ("parcorr", "gpdc", "cmiknn") for given in (0, 1, 3)]
    + [("gpdc", 0, 1.0), ("cmiknn", 0, 1.0)],  # mostly zeros, as for a rare taxon
)
def test_independent_data_is_rejected_at_about_alpha(name, given, floor):
    rng, alpha, trials = np.random.default_rng(4), 0.05, 2000
    tables = rng.normal(size=(trials, 38, 2 + given)).clip(floor)
    rejected = [
        tester.ask(prepared, 0, 1, np.arange(2, 2 + given))[1] <= alpha
        for trial, table in enumerate(tables)
        for prepared in tester.testers(name, table, [alpha], 1, trial)
    ]
    assert 0.6 * alpha < np.mean(rejected) < 1.4 * alpha


@pytest.mark.parametrize("name", ["gpdc", "cmiknn"])
@pytest.mark.parametrize("given", [0, 2])
@pytest.mark.parametrize("alpha", [0.1, 0.003, 0.001, 0.0001, 0.00003])
def test_every_alpha_can_be_reached(name, given, alpha):
    table = np.random.default_rng(5).normal(size=(60, 2 + given))
    table[:, 1] = table[:, 0] + 0.01 * table[:, 1]
    assert 0 < ask(name, table, alpha)[1] <= alpha


@pytest.mark.parametrize("alpha", [0.5, 0.1, 0.05, 0.01, 0.002, 0.001, 3e-4, 1e-4, 1e-6])
def test_budget_tolerates_exactly_the_exceedances_that_keep_p_within_alpha(alpha):
    drawn, tolerated = shuffles.budget(alpha)
    assert tolerated >= 0
    assert (1 + tolerated) / (1 + drawn) <= alpha < (2 + tolerated) / (1 + drawn)


@pytest.mark.parametrize(("name", "p"), [("gpdc", 16 / 501), ("cmiknn", 51 / 261)])
def test_a_seed_gives_the_shuffles_that_saved_work_rests_on(name, p):
    table = np.random.default_rng(8).normal(size=(38, 4))
    table[:, 1] += 0.5 * table[:, 0]
    table[:12] = 0
    assert ask(name, table, alpha=0.1)[1] == p


def test_gpdc_tests_with_the_same_conditions_share_their_fits(monkeypatch):
    monkeypatch.setattr(tester, "_SLOTS_FOR_EACH_PAIR", 10_000)  # so that none loses its slot
    table = related_table(np.random.default_rng(9), 30, 3)
    (shared,) = tester.testers("gpdc", table, [0.05], 1, 0)
    for x, y, *z in permutations(range(5), 4):
        (fresh,) = tester.testers("gpdc", table, [0.05], 1, 0)
        assert tester.ask(shared, x, y, np.array(z)) == tester.ask(fresh, x, y, np.array(z))
    # Each column, given each pair of the others.
    assert np.count_nonzero(shared.test.fits.keys) == 5 * 6


@pytest.mark.parametrize("slots", [1, 7, 1000])
def test_gpdc_answers_alike_whatever_was_foreseen_or_forgotten(slots, monkeypatch):
    table, tests = related_table(np.random.default_rng(9), 30, 5), [*permutations(range(7), 4)]
    monkeypatch.setattr(tester, "_MOST_SLOTS", slots)
    (shared,) = tester.testers("gpdc", table, [0.05], 1, 0)
    for x, y, *z in tests:
        tester.foresee(shared, x, y, np.array(z))
    for x, y, *z in tests[::5]:
        (fresh,) = tester.testers("gpdc", table, [0.05], 1, 0)
        assert tester.ask(shared, x, y, np.array(z)) == tester.ask(fresh, x, y, np.array(z))


def test_permuted_draws_every_order_equally_often():
    batches = (shuffles.batch_keys(np.uint64(6), first) for first in range(0, 12_000, LANES))
    seen = [[64, 16, 4, 1] @ shuffles.permuted(np.arange(4), batch) for batch in batches]
    counts = np.unique(seen, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("rows", [40, 100])
def test_local_shuffles_move_ranks_as_far_as_tigramites(rows):
    rng, ranks = np.random.default_rng(7), np.arange(rows, dtype=np.int16)
    neighbours = np.abs(ranks[:, None] - ranks).argsort(axis=1)[:, :5].astype(np.int16)
    keys = rng.integers(2**64, size=(5, LANES), dtype=np.uint64)
    ours, theirs = [], []
    for out in np.hstack([cmiknn._shuffled_locally(neighbours, batch) for batch in keys]).T:
        assert sorted(out) == list(ranks)
        ours.append(np.abs(out - ranks).mean())
        taken = CMIknn().get_restricted_permutation(
            rows, 5, rng.permuted(neighbours, axis=1), rng.permutation(rows)
        )
        theirs.append(np.abs((taken + rng.random(rows) / 2).argsort().argsort() - ranks).mean())
    assert stats.ttest_ind(ours, theirs).pvalue > 0.001


@pytest.mark.parametrize("rows", [5, 6, 7, 8, 45, 353])
def test_each_lanes_likelihood_and_slopes_are_scikit_learns(rows):
    rng, each = np.random.default_rng(rows), likelihood.processes(rows)
    inputs, each.y[:] = rng.normal(size=(8, rows, 2)), rng.normal(size=(rows, 8))
    logs = each.figures[:2] = rng.uniform(-4, 4, (2, 8))
    for lane, own in enumerate(inputs):
        squared = ((own[:, None] - own) ** 2).sum(axis=2)[np.tril_indices(rows)]
        each.squared[: len(squared), lane] = squared
    likelihood.misfit(each)
    for lane, own in enumerate(inputs):
        peer = GaussianProcessRegressor(RBF() + WhiteKernel(), alpha=0, optimizer=None)
        value, slopes = peer.fit(own, each.y[:, lane]).log_marginal_likelihood(logs[:, lane], True)
        assert -each.figures[2:5, lane] == pytest.approx([value, *slopes], rel=1e-8, abs=1e-9)
