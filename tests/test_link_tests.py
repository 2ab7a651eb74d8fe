"""The link tests, against brute force, least squares and planted truth."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalica_grid.analysis.links import rated_links
from metalica_grid.analysis.rates import genomic_control, local_fdr, tail_fdr
from metalica_grid.core.pairs import previous_visits
from metalica_grid.core.series import Series
from metalica_grid.core.swaps import donor_rows
from metalica_grid.methods.links.design import _blind_to_feedback
from metalica_grid.methods.links.inference import flip_p
from metalica_grid.methods.links.testing import LinkTests

seeds = st.integers(0, 2**32 - 1)


def cohort_of(values, layer=None):
    """`values` is [subject, visit, variable], on whole steps."""
    subjects, visits, variables = values.shape
    rows = pd.MultiIndex.from_product([range(subjects), range(visits)])
    columns = [[f"layer{k}" for k in (range(variables) if layer is None else layer)]]
    columns.append([f"v{k:03}" for k in range(variables)])
    return Series.of(pd.DataFrame(values.reshape(-1, variables), rows, columns), "week", 1)


def links_of(cohort, *links):
    variables = len(cohort.layer)
    allowed = np.zeros((2, variables, variables), dtype=bool)
    allowed[tuple(np.transpose(links))] = True
    listed = pd.DataFrame(np.argwhere(allowed), columns=["lag", "source", "target"])
    method, rule = LinkTests(), ["lag", cohort.layer[listed.source], cohort.layer[listed.target]]
    prepared = method.prepare(cohort, allowed)
    tests = pd.concat(
        own.assign(**method.test(cohort, allowed, prepared, own.to_numpy()))
        for _, own in listed.groupby(rule)
    ).sort_index()
    return SimpleNamespace(**rated_links({key: tests[key].values for key in tests}, cohort.layer))


def process(rng, subjects, visits, variables, links, memory=0.7):
    """`links` are (lag, source, target, effect), sources first. Subjects have their own levels."""
    state = rng.normal(size=(30 + visits, subjects, variables))
    for now in range(1, len(state)):
        state[now] += memory * state[now - 1]
        for lag, source, target, effect in links:
            state[now, :, target] += effect * state[now - lag, :, source]
    return state[30:].swapaxes(0, 1) + 3 * rng.normal(size=(subjects, 1, variables))


def every_flip(scores):
    signs = np.array(list(product([1, -1], repeat=scores.shape[1])))
    return (np.abs(scores @ signs.T) >= np.abs(scores.sum(axis=1))[:, None] - 1e-12).mean(axis=1)


@given(seeds, st.integers(1, 10))
def test_few_subjects_get_the_exact_share_of_sign_changes(seed, subjects):
    scores = np.random.default_rng(seed).integers(-3, 6, (5, subjects)).astype(float)
    np.testing.assert_allclose(flip_p(scores), every_flip(scores))


def test_the_saddlepoint_follows_enumeration_into_the_tail():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(40, 17)) + np.linspace(0, 1.3, 40)[:, None]
    exact = every_flip(scores)
    assert exact.min() < 1e-4 and exact.max() > 0.5
    ratio = flip_p(scores) / exact
    np.testing.assert_allclose(ratio[exact > 1e-3], 1, atol=0.1)
    assert ratio.min() > 0.5


def test_one_loud_subject_is_no_evidence():
    scores = np.random.default_rng(1).normal(size=(1, 30))
    scores[0, 0] = 1e4
    assert flip_p(scores)[0] > 0.05


@given(seeds, st.integers(5, 25))
def test_lagged_weights_see_neither_levels_nor_feedback(seed, visits):
    time = np.sort(np.random.default_rng(seed).choice(visits + 5, visits, replace=False))
    lead = time - time[1:][np.diff(time) == 1, None] + 1
    if len(lead):
        weights = _blind_to_feedback(lead == 0, lead, (0.0, 0.6, 0.75))
        feedback = 2 * (lead == 1) + (lead > 0) * (0.6**lead - 3 * 0.75**lead)
        sums = [*weights.sum(axis=0), *weights.sum(axis=1), (weights * feedback).sum()]
        np.testing.assert_allclose(sums, 0, atol=1e-6)


def test_a_same_time_effect_is_that_of_least_squares_with_subject_levels():
    rng = np.random.default_rng(1)
    values = process(rng, 30, 13, 3, [(0, 0, 1, 0.8), (0, 0, 2, 0.5), (0, 1, 2, -0.4)])
    found = links_of(cohort_of(values), (0, 0, 2), (0, 1, 2))
    now, before = values[:, 1:].reshape(-1, 3), values[:, :-1].reshape(-1, 3)
    levels = np.repeat(np.eye(30), 12, axis=0)
    fit = np.linalg.lstsq(np.c_[now[:, :2], before[:, 1:], levels], now[:, 2], rcond=None)[0]
    # Ours also uses first visits, which have no past.
    assert found.effect[1] == pytest.approx(fit[1], abs=0.02)
    assert found.low[1] < -0.4 < found.high[1] < 0
    assert found.subjects.tolist() == [30, 30]


@pytest.mark.parametrize(("subjects", "visits"), [(75, 7), (40, 19), (400, 19)])
def test_a_same_time_link_does_not_invent_the_reverse_lagged_one(subjects, visits):
    # Subtracting subjects' means rejects this 65% to 100% of the time.
    rng, pairs = np.random.default_rng(1), 40
    values = process(
        rng, subjects, visits, 2 * pairs, [(0, k, pairs + k, 0.8) for k in range(pairs)]
    )
    links = [link for k in range(pairs) for link in ((0, k, pairs + k), (1, pairs + k, k))]
    found = links_of(cohort_of(values, np.repeat([0, 1], pairs)), *links)
    assert (found.q[found.lag == 0] < 0.01).all()
    assert (found.p[found.lag == 1] <= 0.05).sum() <= 5


def test_lagged_effects_are_unbiased_and_their_intervals_cover():
    rng, pairs = np.random.default_rng(2), 100
    values = process(rng, 60, 10, 2 * pairs, [(1, k, pairs + k, 0.4) for k in range(pairs)], 0.4)
    links = [(1, k, pairs + k) for k in range(pairs)]
    found = links_of(cohort_of(values, np.repeat([0, 1], pairs)), *links[:99])
    assert found.effect.mean() == pytest.approx(0.4, abs=0.02)
    assert 0.88 <= ((found.low < 0.4) & (found.high > 0.4)).mean() <= 0.99


def test_a_missing_mediator_does_not_make_a_direct_link():
    rng = np.random.default_rng(1)
    values = process(rng, 200, 10, 3, [(0, 0, 1, 1.0), (0, 1, 2, 1.0)], memory=0.0)
    values[rng.random((200, 10)) < 0.3, 1] = np.nan
    found = links_of(cohort_of(values), (0, 0, 1), (0, 0, 2), (0, 1, 2))
    assert found.p[0] < 1e-9 and found.p[2] < 1e-9
    assert abs(found.effect[1]) < 0.06 and found.p[1] > 0.05


def test_rare_features_whose_spikes_never_meet_are_not_linked():
    rng = np.random.default_rng(1)
    values = rng.permuted(np.broadcast_to(np.eye(12)[0, :, None], (14, 12, 18)), axis=1)
    links = [(0, source, target) for source in range(9) for target in range(9, 18)]
    assert links_of(cohort_of(values, np.repeat([0, 1], 9)), *links).q.min() > 0.1


def test_constant_and_repeated_variables_do_no_harm():
    values = process(np.random.default_rng(1), 20, 10, 4, [(0, 0, 3, 1.0)])
    values[..., 1], values[..., 2] = values[..., 0], 5.0
    found = links_of(cohort_of(values, [0, 0, 0, 1]), (0, 0, 3), (0, 1, 3), (0, 2, 3))
    assert np.isnan(found.q).all()  # twins cannot be told apart, and a constant says nothing
    assert found.subjects.tolist() == [0, 0, 0]


def test_a_pair_is_one_step_apart_whatever_lies_between():
    subject, time = np.zeros(5, dtype=int), np.array([0, 0.4, 1.1, 1.5, 3.1])
    assert previous_visits(subject, time).tolist() == [-1, -1, 0, 1, -1]
    assert previous_visits(subject, time, time != 0.4).tolist() == [-1, -1, 0, 0, -1]
    assert previous_visits(subject, time, consecutive=True).tolist() == [-1, -1, 1, -1, -1]


def test_local_fdr_add_up_to_the_false_links():
    rng = np.random.default_rng(1)
    false = np.arange(20_000) >= 1000
    p = np.where(false, rng.random(len(false)), rng.beta(0.08, 1, len(false)))
    risks = local_fdr(p)
    assert (np.diff(risks[np.argsort(p)]) >= 0).all()
    assert false[tail_fdr(risks) <= 0.1].mean() == pytest.approx(0.1, abs=0.025)


def test_a_bias_that_all_links_share_widens_the_null():
    from scipy.stats import norm

    p = 2 * norm.sf(np.abs(np.random.default_rng(1).normal(0, 1.5, 5000)))
    assert (genomic_control(p) <= 0.05).mean() == pytest.approx(0.05, abs=0.01)
    np.testing.assert_allclose(genomic_control(p**0.1), p**0.1)  # but never narrows it


@given(seeds, st.integers(3, 20))
def test_a_swap_takes_each_layer_from_another_subject_in_order(seed, subjects):
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), rng.integers(1, 9, subjects))
    rows = donor_rows(subject, np.ones((len(subject), 3), dtype=bool), seed, 1)
    assert (rows[:, 0] == np.arange(len(subject))).all()
    assert all(len(set(donors)) == 3 for donors in subject[rows].tolist())
    assert (np.abs(np.diff(rows, axis=0))[np.diff(subject) == 0] <= 1).all()
    assert all(set(subject[column]) == set(subject) for column in rows.T)
