"""PCMCI and PCMCI+ as a whole, against tigramite."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from cohorts import dense, panel_from, random_mask, random_process
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.independence_tests.robust_parcorr import RobustParCorr
from tigramite.pcmci import PCMCI

from metalica_grid import InputError
from metalica_grid.core.pieces import performing_by
from metalica_grid.networks.learners.bootstrap import WHOLE_COHORT
from metalica_grid.networks.learners.pcmci import learner, plus, search, tester
from metalica_grid.networks.learners.pcmci.learner import (
    COMPILED_TESTS,
    TIGRAMITE_TESTS,
    Pcmci,
    PcmciSettings,
)

pytestmark = pytest.mark.filterwarnings("ignore:In analysis mode")

ALPHAS = [0.001, 0.05, 0.3]


def reference(runs, allowed, variant, alpha, test=ParCorr):
    """tigramite's graph, p-values and statistics, as [lag, source, target]."""
    links = {target: {} for target in range(allowed.shape[1])}
    for lag, source, target in np.argwhere(allowed).tolist():
        links[target][source, -lag] = "o?o" if lag == 0 and allowed[0, target, source] else "-?>"
    pcmci = PCMCI(DataFrame(dict(enumerate(runs)), analysis_mode="multiple"), test())
    options = {"link_assumptions": links, "tau_max": 1, "pc_alpha": alpha}
    if variant == "pcmci+":
        found = pcmci.run_pcmciplus(**options)
    else:
        found = pcmci.run_pcmci(alpha_level=alpha, **options)
    return [np.moveaxis(found[key], 2, 0) for key in ("graph", "p_matrix", "val_matrix")]


def learn(panel, allowed, alphas, replicate=WHOLE_COHORT, **settings):
    pooled = replicate == WHOLE_COHORT
    many = [PcmciSettings(alpha=alpha, pooled=pooled, **settings) for alpha in alphas]
    return next(Pcmci().learn(panel, allowed, many, [replicate], seed=1))


def marks_of(edges, variables):
    marks = np.full(2 * variables**2, "", dtype="<U3")
    marks[edges.position] = np.array(Pcmci.marks)[edges.mark]
    return marks.reshape(2, variables, variables)


@pytest.mark.parametrize("variant", ["pcmci", "pcmci+"])
@pytest.mark.parametrize(
    ("seed", "subjects", "visits"), [(0, 1, 40), (1, 1, 14), (2, 1, 150), (3, 6, 25), (4, 20, 12)]
)
def test_parcorr_gives_tigramites_graph_and_p_values(variant, seed, subjects, visits):
    rng = np.random.default_rng(seed)
    runs = random_process(rng, 8, visits, subjects, density=0.4)
    panel, allowed = panel_from(runs), random_mask(rng, 8)
    whole = partial(plus.pcmci_plus, most_tests=np.inf, like_it=None)
    kernel = whole if variant == "pcmci+" else search.pcmci
    learned = dict(zip(ALPHAS, learn(panel, allowed, ALPHAS, variant=variant), strict=True))
    for shared in tester.testers("parcorr", panel.table(panel.windows(2), 2), ALPHAS, 1, 0):
        graph, p, statistic = reference(runs, allowed, variant, shared.alpha)
        np.testing.assert_allclose(
            kernel(shared, allowed, 8).p[allowed], p[allowed], rtol=0, atol=1e-8
        )
        expected = np.where(graph == "-->", statistic, np.nan)
        np.testing.assert_allclose(dense(learned[shared.alpha], 8), expected, atol=1e-8)
    assert len(learned[0.3].position) > 0


@pytest.mark.parametrize("variant", ["pcmci", "pcmci+"])
def test_links_allowed_both_ways_get_tigramites_marks(variant):
    seen = set()
    for seed in range(4):
        rng = np.random.default_rng(seed)
        runs = random_process(rng, 6, 80, density=0.4)
        allowed = random_mask(rng, 6, two_way=True, density=1)
        (edges,) = learn(panel_from(runs), allowed, [0.05], variant=variant)
        graph = reference(runs, allowed, variant, 0.05)[0]
        np.testing.assert_array_equal(marks_of(edges, 6), np.where(graph == "<--", "", graph))
        seen |= set(graph[0].ravel())
    assert ("-->" if variant == "pcmci+" else "o-o") in seen


@pytest.mark.parametrize("variant", ["pcmci", "pcmci+"])
def test_another_tigramite_test_runs_by_name(variant):
    rng = np.random.default_rng(5)
    runs = [np.exp(run) for run in random_process(rng, 5, 60, subjects=2)]
    allowed = random_mask(rng, 5)
    (edges,) = learn(panel_from(runs), allowed, [0.05], 1, ci_test="robustparcorr", variant=variant)
    graph, _, statistic = reference(runs[1:], allowed, variant, 0.05, RobustParCorr)
    assert (graph == "-->").any()
    np.testing.assert_allclose(dense(edges, 5), np.where(graph == "-->", statistic, np.nan))


@pytest.mark.parametrize("test", [*COMPILED_TESTS, *TIGRAMITE_TESTS])
@pytest.mark.parametrize("variant", ["pcmci", "pcmci+"])
def test_every_test_tells_a_true_link_from_a_false_one(test, variant, monkeypatch):
    # tigramite's shuffles are slow, and 99 are enough for this alpha.
    monkeypatch.setattr(
        "metalica_grid.networks.learners.pcmci.through_tigramite.budget", lambda _: (99, 0)
    )
    if test == "GPDCtorch":
        pytest.importorskip("gpytorch")
    rng = np.random.default_rng(3)
    run = rng.normal(size=(50, 2))
    run[1:, 1] = run[:-1, 0] + 0.2 * run[1:, 1]
    if test in ("Gsquared", "CMIsymb"):
        run = 1.0 * (run > 0)
    allowed = np.zeros((2, 2, 2), dtype=bool)
    allowed[:, 0, 1] = True
    (edges,) = learn(panel_from([run]), allowed, [0.01], 0, ci_test=test, variant=variant)
    assert np.argwhere(np.isfinite(dense(edges, 2))).tolist() == [[1, 0, 1]]


def test_parcorr_wls_leaves_out_subjects_shorter_than_its_window():
    rng = np.random.default_rng(10)
    panel = panel_from([rng.normal(size=(rows + 2, 2)) for rows in (5, 9, 10, 30)])
    settings = PcmciSettings(ci_test="ParCorrWLS")
    subjects = [block.start for block in Pcmci().blocks(panel, settings)]
    assert subjects == [2, 3] and "2 of 4 subjects" in Pcmci().remarks(panel, settings)[0]
    assert len(list(Pcmci().learn(panel, random_mask(rng, 2), [settings], subjects, 1))) == 2


@pytest.mark.parametrize("seed", range(3))
def test_parcorr_wls_takes_runs_of_zeros_and_any_unit(seed):
    rng = np.random.default_rng(seed)
    run, allowed = random_process(rng, 4, 50, density=0.8)[0], random_mask(rng, 4, density=1)
    run[10:30] = 0
    plain, rescaled = (
        dense(learn(panel_from([one]), allowed, [0.05], ci_test="ParCorrWLS")[0], 4)
        for one in (run, (run + 5) / 1000)
    )
    assert np.isfinite(plain).any()
    np.testing.assert_allclose(rescaled, plain)


@pytest.mark.parametrize("test", ["parcorr", "gpdc", "cmiknn"])
@pytest.mark.parametrize("variant", ["pcmci", "pcmci+"])
def test_sharing_tests_across_alphas_changes_no_network(test, variant):
    rng = np.random.default_rng(6)
    panel = panel_from([run.clip(-0.5) for run in random_process(rng, 7, 40)])
    allowed, alphas = random_mask(rng, 7), [0.001, 0.1, 0.0001, 0.01, 0.003]
    together = learn(panel, allowed, alphas, ci_test=test, variant=variant)
    for alpha, shared in zip(alphas, together, strict=True):
        (alone,) = learn(panel, allowed, [alpha], ci_test=test, variant=variant)
        np.testing.assert_array_equal(dense(shared, 7), dense(alone, 7))
    assert len(together[1].position) > len(together[2].position)


@pytest.mark.parametrize("test", ["gpdc", "cmiknn"])
def test_nonlinear_tests_find_a_link_that_parcorr_cannot(test):
    rng = np.random.default_rng(7)
    run = rng.uniform(-1, 1, size=(120, 3))
    run[1:, 1] = run[:-1, 0] ** 2 + 0.1 * run[1:, 1]
    panel, allowed = panel_from([run]), random_mask(rng, 3, density=1)

    def links(name):
        (edges,) = learn(panel, allowed, [0.001], replicate=0, ci_test=name)
        return np.argwhere(np.isfinite(dense(edges, 3))).tolist()

    assert links(test) == [[1, 0, 1]]
    assert links("parcorr") == []


def test_a_gap_between_visits_splits_the_series():
    rng = np.random.default_rng(8)
    runs = random_process(rng, 5, 30, subjects=2)
    apart, allowed = panel_from(runs), random_mask(rng, 5)
    one_subject = replace(apart, subject=np.zeros(60, dtype=int))
    (gapped,), (pooled,) = learn(one_subject, allowed, [0.1], 0), learn(apart, allowed, [0.1])
    np.testing.assert_array_equal(dense(gapped, 5), dense(pooled, 5))


def test_short_subjects_are_left_out_of_the_share_and_reported():
    rng = np.random.default_rng(9)
    panel = panel_from([rng.normal(size=(visits, 2)) for visits in (20, 4, 9, 20)])
    linear, shuffled = PcmciSettings(), PcmciSettings(ci_test="cmiknn", alpha=0.0001)
    assert [block.start for block in Pcmci().blocks(panel, linear)] == [0, 2, 3]
    assert [block.start for block in Pcmci().blocks(panel, shuffled)] == [0, 3]
    assert "2 of 4 subjects are left out" in Pcmci().remarks(panel, shuffled)[0]
    with pytest.raises(InputError, match="pooled = true"):
        Pcmci().blocks(panel_from([rng.normal(size=(5, 2))] * 9), linear)


@pytest.mark.parametrize("test", ["parcorr", "gpdc", "cmiknn"])
@pytest.mark.parametrize("seed", range(3))
def test_rounds_in_pieces_give_the_same_networks(test, seed, monkeypatch):
    rng, counts = np.random.default_rng(seed), []
    panel = panel_from(random_process(rng, 9, 30, density=0.6))
    allowed, alphas = random_mask(rng, 9, density=1), [0.7, 0.2, 0.01]
    whole = learn(panel, allowed, alphas, ci_test=test)

    def backwards(pieces):
        counts.append(len(pieces))
        return [pickle.loads(pickle.dumps(piece))() for piece in pieces[::-1]][::-1]

    monkeypatch.setattr(learner, "_LONGEST_ROUND", 0)
    monkeypatch.setattr(learner, "_FEW_TESTS", 5.0)
    with performing_by(backwards):
        np.testing.assert_equal(learn(panel, allowed, alphas, ci_test=test), whole)
    assert max(counts) > 4
