"""The link tests, against least squares, brute force and planted truth."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalica_grid.data.grades import Basis, Grade, Reason
from metalica_grid.data.pairs import earlier_visits
from metalica_grid.data.series import Series
from metalica_grid.data.swaps import donor_rows
from metalica_grid.data.trends import detrended
from metalica_grid.links.adjust.adjusted import Adjusted, adjustments
from metalica_grid.links.fit.association import together
from metalica_grid.links.fit.blocks import fitted
from metalica_grid.links.fit.direct import direct
from metalica_grid.links.fit.feedback import blind_to_feedback
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.links.rate.least_effect import leak_size
from metalica_grid.links.steps import rate
from metalica_grid.question.tasks import only
from metalica_grid.stats import fdr as rates
from metalica_grid.stats.moderation import moderated

seeds = st.integers(0, 2**32 - 1)


def assessed(values, links, layer=None, time=None):
    """`values` is [subject, visit, variable], and `links` are the allowed (lag, source, target)."""
    subjects, visits, variables = values.shape
    time = np.tile(np.arange(visits), subjects) if time is None else time.ravel()
    rows = [np.repeat(np.arange(subjects), visits), time]
    columns = [[f"layer{k}" for k in (range(variables) if layer is None else layer)]]
    columns.append([f"v{k:03}" for k in range(variables)])
    table = pd.DataFrame(values.reshape(-1, variables), rows, columns)
    cohort = detrended(Series.of(table, "week"))
    allowed = np.zeros((2, variables, variables), dtype=bool)
    allowed[tuple(np.transpose(links))] = True
    listed = pd.DataFrame(np.argwhere(allowed), columns=["lag", "source", "target"])
    rules = listed.groupby(["lag", cohort.layer[listed.source], cohort.layer[listed.target]])
    prepared = adjustments(cohort, allowed)
    blocks = [
        fitted(*Adjusted.of(cohort, prepared), allowed, own.to_numpy())._asdict()
        for _, own in rules
    ]
    rated = rate(
        cohort,
        allowed,
        prepared,
        *(partial(only, one) for one in blocks),
        priors={},
        shares={},
        kept=None,
    )
    return SimpleNamespace(**rated["links"], prepared=prepared)


def process(rng, subjects, visits, variables, links, memory=0.7, levels=3):
    """`links` are (lag, source, target, effect), sources first. Subjects have their own levels."""
    state = rng.normal(size=(60 + visits, subjects, variables))
    for now in range(1, len(state)):
        state[now] += memory * state[now - 1]
        for lag, source, target, effect in links:
            state[now, :, target] += effect * state[now - lag, :, source]
    return state[60:].swapaxes(0, 1) + levels * rng.normal(size=(subjects, 1, variables))


def every_pair(sources, targets, lag=0):
    return [
        (lag, source, sources + target) for source in range(sources) for target in range(targets)
    ]


def test_the_effects_are_those_of_least_squares_within_and_between_subjects():
    values = process(np.random.default_rng(1), 60, 13, 2, [(0, 0, 1, 0.8)], memory=0)
    values[..., 1] -= 2 * values[..., 0].mean(axis=1, keepdims=True)
    found = assessed(values, [(0, 0, 1)])
    levels = values.mean(axis=1)
    within = np.polyfit(*(values - levels[:, None]).reshape(-1, 2).T, 1)[0]
    assert found.within_effect[0] == found.effect[0] == pytest.approx(within, abs=0.02)
    assert found.between_effect[0] == pytest.approx(np.polyfit(*levels.T, 1)[0], abs=0.02)
    assert found.low[0] < 0.8 < found.high[0] and found.subjects.tolist() == [60]
    assert (found.grade[0], found.rests_on[0]) == (Grade.DIRECT, Basis.WITHIN)


@pytest.mark.parametrize("visits", [1, 4])
def test_differences_between_subjects_alone_are_evidence(visits):
    rng = np.random.default_rng(1)
    present = rng.integers(0, 2, (50, 1, 3)) * np.ones((1, visits, 1))
    made = 3 * present[..., :1] + rng.normal(size=(50, visits, 1))
    found = assessed(np.dstack([present, made]), every_pair(3, 1), [0, 0, 0, 1])
    assert found.grade.tolist() == [Grade.DIRECT, Grade.NONE, Grade.NONE]
    assert found.rests_on[0] == Basis.BETWEEN and found.low[0] < 3 < found.high[0]


def test_an_indirect_link_is_associated_and_explained_by_the_real_source():
    values = process(np.random.default_rng(1), 40, 15, 4, [(0, 0, 1, 1.0), (0, 0, 3, 1.0)], 0, 0)
    found = assessed(values, every_pair(3, 1), [0, 0, 0, 1])
    assert found.grade.tolist() == [Grade.DIRECT, Grade.ASSOCIATED, Grade.NONE]
    assert found.why_not_direct.tolist() == [Reason.NONE, Reason.VARIABLE, Reason.NO_ASSOCIATION]
    assert found.explained_by.tolist() == [-1, 0, -1]
    few = assessed(values[:5, :3], every_pair(3, 1), [0, 0, 0, 1])
    assert few.why_not_direct[2] == Reason.TOO_LITTLE_DATA


@pytest.mark.parametrize("apart", [0, 0.03])
def test_twins_that_cannot_be_told_apart_are_one_set(apart):
    rng = np.random.default_rng(2)
    values = process(rng, 30, 10, 5, [(0, 0, 4, 0.5)], memory=0, levels=0)
    values[..., 1], values[..., 2] = values[..., 0] + apart * values[..., 1], 5.0
    found = assessed(values, every_pair(4, 1), [0, 0, 0, 0, 1])
    assert found.grade.tolist() == [Grade.SET, Grade.SET, Grade.NONE, Grade.NONE]
    assert found.set.tolist() == [1, 1, 0, 0] and found.set_q[0] < 0.01 < 0.1 < found.q[0]
    assert np.isnan(found.q[2])  # a constant says nothing


def test_a_hidden_factor_is_removed_and_named_as_the_reason():
    rng = np.random.default_rng(1)
    values = process(rng, 40, 15, 40, [(0, 0, 20, 0.5)], memory=0.3)
    values += rng.normal(size=(40, 15, 1)) * rng.normal(size=40)
    found = assessed(values, every_pair(20, 20), np.repeat([0, 1], 20))
    assert found.grade[0] == Grade.DIRECT and (found.grade == Grade.DIRECT).sum() <= 2
    associated = found.why_not_direct[found.grade == Grade.ASSOCIATED]
    assert len(associated) > 100 and (associated == Reason.HIDDEN_FACTOR).mean() > 0.8
    assert found.prepared["within"].shape[2] >= 1


def test_a_tiny_leak_is_not_direct_however_large_the_cohort():
    links = [(0, 0, 2, 0.04), (0, 1, 2, 0.2)]
    values = process(np.random.default_rng(1), 1000, 15, 3, links, memory=0)
    found = assessed(values, every_pair(2, 1), [0, 0, 1])
    assert found.grade.tolist() == [Grade.ASSOCIATED, Grade.DIRECT]


@pytest.mark.parametrize(
    ("subjects", "visits", "memory"), [(75, 7, 0.7), (40, 19, 0.7), (400, 19, 0.9), (300, 4, 0.5)]
)
def test_a_same_time_link_does_not_invent_the_reverse_lagged_one(subjects, visits, memory):
    # Subtracting subjects' means rejects this 65% to 100% of the time.
    rng, pairs = np.random.default_rng(1), 40
    planted = [(0, k, pairs + k, 0.5) for k in range(pairs)]
    values = process(rng, subjects, visits, 2 * pairs, planted, memory)
    links = [link for k in range(pairs) for link in ((0, k, pairs + k), (1, pairs + k, k))]
    found = assessed(values, links, np.repeat([0, 1], pairs))
    assert (found.q[found.lag == 0] < 0.01).all()
    assert (found.p[found.lag == 1] <= 0.05).sum() <= 5 and (
        found.q[found.lag == 1] <= 0.1
    ).sum() <= 1


def test_lagged_effects_are_unbiased_and_their_intervals_cover():
    rng, pairs = np.random.default_rng(2), 100
    values = process(rng, 60, 10, 2 * pairs, [(1, k, pairs + k, 0.4) for k in range(pairs)], 0.4)
    found = assessed(values, [(1, k, pairs + k) for k in range(pairs)], np.repeat([0, 1], pairs))
    assert found.effect.mean() == pytest.approx(0.4, abs=0.02)
    assert 0.88 <= ((found.low < 0.4) & (found.high > 0.4)).mean() <= 0.99


def test_an_interval_is_the_estimates_own_and_covers_a_null_effect():
    values = process(np.random.default_rng(1), 12, 10, 40, [])
    found = assessed(values, every_pair(20, 20), np.repeat([0, 1], 20))
    assert 0.92 < ((found.low < 0) & (found.high > 0)).mean() < 0.99
    assert not np.isclose(np.minimum(abs(found.low), abs(found.high)), 0, atol=1e-9).any()


def test_two_visits_cannot_tell_an_order_in_time_from_subjects_levels():
    values = process(np.random.default_rng(1), 100, 2, 2, [(1, 0, 1, 0.8)], 0.3, 0)
    found = assessed(values, [(1, 0, 1)])
    assert (found.grade[0], found.why_not_direct[0]) == (Grade.NONE, Reason.TOO_LITTLE_DATA)
    assert np.isnan(found.q[0]) and np.isnan(found.association_q[0])


def test_a_sparse_layer_and_irregular_gaps_leave_the_lagged_link():
    rng = np.random.default_rng(1)
    daily = process(rng, 60, 200, 3, [(1, 0, 1, 0.1)], memory=0.85)
    days = (2 + rng.geometric(0.25, (60, 18))).cumsum(axis=1).clip(max=np.arange(182, 200))
    values = np.take_along_axis(daily, days[..., None], axis=1)
    values[rng.random(days.shape) > 0.35, 0] = np.nan
    values[rng.random(days.shape) > 0.1, 2] = np.nan
    assert assessed(values, [(1, 0, 1)], time=days).q[0] < 0.01


def test_a_missing_mediator_does_not_make_a_direct_link():
    rng = np.random.default_rng(1)
    values = process(rng, 200, 10, 3, [(0, 0, 1, 1.0), (0, 1, 2, 1.0)], memory=0.0, levels=0)
    values[rng.random((200, 10)) < 0.3, 1] = np.nan
    found = assessed(values, [(0, 0, 1), (0, 0, 2), (0, 1, 2)])
    assert found.grade.tolist() == [Grade.DIRECT, Grade.ASSOCIATED, Grade.DIRECT]
    assert abs(found.effect[1]) < 0.06 and found.explained_by[1] == 1


@pytest.mark.parametrize("shared", [False, True])
def test_spikes_that_meet_by_chance_or_by_schedule_are_no_link(shared):
    rng = np.random.default_rng(1)
    values = rng.permuted(np.broadcast_to(np.eye(12)[0, :, None], (14, 12, 18)), axis=1)
    values = values[:1] if shared else values
    values = 5 * values + rng.normal(0, 0.1, (14, 12, 18))
    assert not assessed(values, every_pair(9, 9), np.repeat([0, 1], 9)).grade.any()


def test_one_loud_subject_is_no_evidence():
    values = process(np.random.default_rng(1), 30, 20, 2, [])
    values[0] += 100 * np.sin(np.arange(20))[:, None]
    assert not assessed(values, [(0, 0, 1)]).grade.any()


def test_no_answer_jumps_with_the_number_of_links_or_subjects():
    planted = [(0, k, 30 + k % 4, 0.3) for k in range(12)]
    values = process(np.random.default_rng(1), 40, 10, 34, planted, memory=0)
    by_links = [
        assessed(
            values[..., [*range(n), *range(30, 34)]], every_pair(n, 4), np.repeat([0, 1], [n, 4])
        )
        for n in range(22, 29)
    ]
    true = [
        (one.source < 12) & (one.source % 4 == one.target - one.target.min()) for one in by_links
    ]
    deviates = [(one.effect / one.se)[own] for one, own in zip(by_links, true, strict=True)]
    assert np.abs(np.diff(deviates, axis=0)).max() < 0.5
    assert all((one.q[own] <= 0.1).sum() >= 11 for one, own in zip(by_links, true, strict=True))
    strong = process(np.random.default_rng(1), 16, 20, 2, [(0, 0, 1, 0.6)], memory=0)
    surety = np.log10([assessed(strong[:n], [(0, 0, 1)]).p[0] for n in range(3, 17)])
    assert surety[-1] < -4 and np.abs(np.diff(surety)).max() < 2.5


@given(seeds, st.integers(5, 25))
def test_lagged_weights_never_see_levels_and_see_less_feedback_with_more_caution(seed, visits):
    time = np.sort(np.random.default_rng(seed).choice(visits + 5, visits, replace=False))
    lead = time - time[:-1, None]
    weights = [blind_to_feedback(1.0 * (lead == 0), lead, caution) for caution in (0.1, 1e9)]
    np.testing.assert_allclose(
        [weights[0].sum(axis=0).max(), weights[0].sum(axis=1).max()], 0, atol=1e-9
    )
    feedback = np.where(lead > 0, 0.5**lead - 3 * 0.95**lead, 0)
    assert abs((weights[1] * feedback).sum()) < 1e-3 < abs((weights[0] * feedback).sum())


@given(seeds, st.sampled_from([0, 0.7, 3]))
def test_pairing_equals_brute_force(seed, lag):
    rng = np.random.default_rng(seed)
    subject, offered = np.sort(rng.integers(0, 4, 20)), rng.random(20) < 0.6
    time = rng.random(20) * 9
    time = time[np.lexsort((time, subject))]
    for visit, found in enumerate(earlier_visits(subject, time, offered, lag)):
        before = time < time[visit] if lag else time <= time[visit]
        choices = np.flatnonzero(offered & before & (subject == subject[visit]))
        assert found == min(choices, key=lambda one: abs(time[visit] - lag - time[one]), default=-1)


def test_local_fdr_add_up_to_the_false_links():
    rng = np.random.default_rng(1)
    false = np.arange(20_000) >= 1000
    p = np.where(false, rng.random(len(false)), rng.beta(0.08, 1, len(false)))
    risks = rates.local_fdr(p)
    assert (np.diff(risks[np.argsort(p)]) >= 0).all()
    assert false[rates.tail_fdr(risks) <= 0.1].mean() == pytest.approx(0.1, abs=0.025)


def test_moderation_recovers_the_spread_of_planted_variances():
    rng = np.random.default_rng(1)
    true = 4 * 10 / rng.chisquare(10, 20_000)
    seen = true * rng.chisquare(11, len(true)) / 11
    error, gained = moderated(np.sqrt(seen), np.ones(len(true)), 12)
    assert gained == pytest.approx(10, rel=0.1)
    assert np.log(error**2 / true).std() < 0.8 * np.log(seen / true).std()


def test_the_size_of_leaks_is_recovered_beside_real_links():
    rng, error = np.random.default_rng(1), np.full(5000, 0.03)
    real = 0.4 * (np.arange(5000) < 100)
    assert leak_size(real + rng.normal(0, 0.05, 5000), error) == pytest.approx(0.04, abs=0.004)
    assert leak_size(rng.normal(0, 0.03, 5000), error) < 0.005


def test_many_families_of_noise_seldom_give_any_finding():
    p, families = np.random.default_rng(1).random((1000, 60)), np.arange(60).reshape(6, 10)
    q = [np.concatenate([rates.q_values(row[own]) for own in families]) for row in p]
    gated = [rates.gates(row, list(families)).min() for row in q]
    assert np.mean(np.min(q, axis=1) <= 0.1) > 0.4 and np.mean(np.array(gated) <= 0.1) < 0.125


@given(seeds, st.integers(3, 20))
def test_a_swap_takes_each_layer_from_another_subject_in_order(seed, subjects):
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), rng.integers(1, 9, subjects))
    rows = donor_rows(subject, np.ones((len(subject), 3), dtype=bool), seed, 1)
    assert (rows[:, 0] == np.arange(len(subject))).all()
    assert all(len(set(donors)) == 3 for donors in subject[rows].tolist())
    assert (np.abs(np.diff(rows, axis=0))[np.diff(subject) == 0] <= 1).all()
    assert all(set(subject[column]) == set(subject) for column in rows.T)


@given(seeds)
@settings(max_examples=10)
def test_fits_equal_least_squares_with_each_subject_left_out(seed):
    rng = np.random.default_rng(seed)
    values = process(rng, 9, 7, 6, [(0, 0, 3, 0.5), (0, 1, 4, 0.5)])
    values[rng.random((9, 7)) < 0.2] = np.nan
    rows = [np.repeat(np.arange(9), 7), np.tile(np.arange(7), 9)]
    table = pd.DataFrame(values.reshape(-1, 6), rows, [list("aaabbb"), list("uvwxyz")]).dropna()
    design = model_matrix(Series.of(table, "week"), "b", ["a"])
    parents = np.full((6, 8), -1)
    parents[3, :2], parents[4, 0], parents[1, 0] = (0, 2), 1, 6 + 5
    sources, targets = np.divmod(rng.permutation(9), 3) + np.array([[0], [3]])
    plain = together(design, sources, targets)
    given_parents, _ = direct(design, sources, targets, parents, np.zeros(len(table), int), 0)
    subject = np.append(design.unit, np.arange(len(design.subjects)))
    for at, (source, target) in enumerate(zip(sources, targets, strict=True)):
        weighted = design.table * np.append(np.ones(len(table)), design.weights(targets)[at])
        others = [one for one in parents[target] if one not in (-1, source)]
        controls = [6 + target, 6 + source, *others, *(6 + one for one in others)]
        controls += [one for one in parents[source] if one >= 0]
        for fits, known in ((plain, weighted[:0].T), (given_parents, weighted[controls].T)):
            ends = weighted[[source, target]].T
            x, y = (ends - known @ np.linalg.pinv(known) @ ends).T
            slope = x @ y / (x @ x)
            without = [
                x[own] @ y[own] / (x[own] @ x[own])
                for own in subject != np.unique(subject)[:, None]
            ]
            count = len(without)
            error = np.sqrt(((np.array(without) - slope) ** 2).sum() * (count - 1) / count)
            assert (fits["slope"][at], fits["error"][at]) == pytest.approx((slope, error), rel=1e-8)
