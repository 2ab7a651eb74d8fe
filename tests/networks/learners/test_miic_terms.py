"""MIIC's information terms and orientation rules, against brute force and hand calculation."""

from itertools import combinations, product
from math import comb, factorial, inf, log, prod

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, xlogy
from scipy.stats import spearmanr

from metalica_grid.networks.learners.miic.binning import best_bins, column_of, equal_bins
from metalica_grid.networks.learners.miic.counting import Partition, costs_for
from metalica_grid.networks.learners.miic.information import Information
from metalica_grid.networks.learners.miic.orientation import Triple, orient

seeds = st.integers(0, 2**32)


def normaliser(n, levels):
    """The sum of every outcome's maximum likelihood."""
    outcomes = (counts for counts in product(range(n + 1), repeat=levels) if sum(counts) == n)
    return sum(
        factorial(n) * prod((k / n) ** k / factorial(k) for k in counts) for counts in outcomes
    )


def information_of(*columns, bic=False):
    table = np.column_stack(columns).astype(float)
    return Information(table, np.ones(len(columns), dtype=bool), n_eff=len(table), bic=bic)


def test_the_normaliser_is_the_sum_that_defines_it():
    table = costs_for(2000, 50, 1.0, bic=False).log_c
    for n, levels in product(range(1, 8), range(1, 5)):
        assert table[levels, n] == pytest.approx(log(normaliser(n, levels)))
    assert np.isfinite(table).all()
    assert abs(np.diff(table[2, 998:1004], 2)).max() < 1e-5  # where the approximation takes over


@settings(max_examples=20)
@given(seeds, st.booleans())
def test_discrete_terms_equal_their_definition_on_the_complete_rows(seed, bic):
    rng = np.random.default_rng(seed)
    x, u = rng.integers(3, size=60), rng.integers(2, size=60)
    frame = pd.DataFrame({"x": x, "y": (x + (rng.random(60) < 0.1)) % 2, "u": u}, dtype=float)
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    rows = frame.dropna().assign(all=0)
    log_c = costs_for(60, 3, 1.0, bic=False).log_c

    def sizes(names):
        return rows.groupby(["all", *names]).size().to_numpy()

    def h(names):
        return xlogy(sizes(names), sizes(names)).sum()

    def k(name, names):
        return log_c[rows[name].nunique(), sizes(names)].sum()

    cost = (k("x", "yu") - k("x", "u") + k("y", "xu") - k("y", "u")) / 2
    expected = h("xyu") - h("xu") - h("yu") + h("u") - (2 * log(len(rows)) if bic else cost)
    found = information_of(*frame.to_numpy().T, bic=bic).between(0, 1, (2,))
    assert found == pytest.approx(max(expected, 0)) and expected > 0


@settings(max_examples=25)
@given(seeds)
def test_the_best_bins_beat_every_other_set_of_cuts(seed):
    rng, rows, atoms = np.random.default_rng(seed), 120, 8
    values = rng.permutation(np.arange(rows, dtype=np.int32) % atoms)
    strata = rng.integers(2, size=rows).astype(np.int32)
    target = (rng.random(rows) < rng.beta(0.3, 0.3, (atoms, 2))[values, strata]).astype(np.int32)
    costs, column = costs_for(rows, 2, 1.0, bic=False), column_of(values, atoms, True)

    def worth(bins):
        counts = np.zeros((atoms, 2, 2), dtype=int)
        np.add.at(counts, (bins, strata, target), 1)
        within = counts.sum(axis=2)
        fitted = (
            xlogy(counts, counts).sum() - (xlogy(within, within) + costs.log_c[2, within]).sum()
        )
        return fitted - bins.max() * log(comb(atoms - 1, 3)) / 3

    every = (cuts for count in range(atoms) for cuts in combinations(range(1, atoms), count))
    best = max(worth(np.searchsorted(cuts, values, side="right")) for cuts in every)
    found = best_bins(
        column, equal_bins(column, 4), Partition(target, 2, 2.0), Partition(strata, 2, 2.0), costs
    )
    assert worth(found.labels) == pytest.approx(best, abs=1e-4)


def test_equal_bins_never_split_a_tie():
    values = np.array([0] * 7 + [1, 2, 3, 4, 5], dtype=np.int32)
    assert equal_bins(column_of(values, 6, True), 4).labels.tolist() == [0] * 7 + [1, 2, 3, 3, 3]


@settings(max_examples=10)
@given(seeds)
def test_continuous_terms_use_only_the_order_of_values(seed):
    rng = np.random.default_rng(seed)
    u, noise = rng.normal(size=(2, 400))
    x = u + noise
    y = x**2 + 0.2 * rng.normal(size=400)
    rows = rng.permutation(400)
    plain, bent = information_of(x, y, u), information_of(y[rows] ** 3, np.exp(x[rows]), u[rows])
    for given_ in ((), (2,)):
        assert plain.between(0, 1, given_) == pytest.approx(bent.between(0, 1, given_))
        assert plain.between(0, 1, given_) > 50


@pytest.mark.parametrize("bic", [False, True])
def test_a_common_cause_explains_continuous_columns_and_a_collider_joins_them(bic):
    a, b, c, d = np.random.default_rng(1).normal(size=(4, 1000))
    fork = information_of(a + b, a + c, a, bic=bic)
    collider = information_of(a, b, a + b + 0.3 * d, bic=bic)
    assert fork.between(0, 1) > 50 and fork.between(0, 1, (2,)) == 0
    assert collider.between(0, 1) == 0 and collider.three_point(0, 1, 2, ()) < -50


@pytest.mark.parametrize("seed", range(5))
def test_bic_sees_a_continuous_collider_in_few_rows(seed):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, 500))
    assert information_of(a, b, a + b + 0.5 * noise, bic=True).between(0, 1, (2,)) > 0


def test_a_column_that_is_missing_by_design_may_not_contribute():
    rng = np.random.default_rng(1)
    x, y, z = rng.normal(size=(3, 600))
    by_chance, by_design = (np.where(gone, np.nan, z) for gone in (rng.random(600) < 0.3, x > 0.5))
    information = information_of(x, y, by_chance, by_design)
    assert [information.distorts(column, 0, 1, ()) for column in (2, 3)] == [False, True]


def test_the_sign_is_spearmans_partial_correlation():
    a, b, c = np.random.default_rng(1).normal(size=(3, 200))
    columns = [a + b, np.exp(2 * a - b + c), a]
    precision = np.linalg.inv(spearmanr(np.transpose(columns)).statistic)
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert information_of(*columns).correlation(0, 1, (2,)) == pytest.approx(expected)
    assert expected < 0 < information_of(*columns).correlation(0, 1, ())


@pytest.mark.parametrize(("latent", "propagation"), list(product([True, False], repeat=2)))
def test_a_collider_induces_a_tail_below_it(latent, propagation):
    odds = orient(
        [Triple(0, 2, 1, -3.0), Triple(0, 2, 3, 2.0)], {}, latent=latent, propagation=propagation
    )
    head = (1 + np.exp(-3)) / (1 + 3 * np.exp(-3))
    expected = {(2, 0): head, (2, 1): head, (2, 3): 1 - head * expit(2)}
    expected |= {} if latent else {(0, 2): 1 - head, (1, 2): 1 - head}
    expected |= {(3, 2): head * expit(2)} if propagation else {}
    assert {end: expit(value) for end, value in odds.items()} == pytest.approx(expected)


def test_a_known_tail_withdraws_a_collider():
    known = {(2, 0): -inf}
    assert orient([Triple(0, 2, 1, -30.0)], known, latent=True, propagation=False) == known
