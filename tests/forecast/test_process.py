"""The Gaussian process, against scikit-learn's and against whole matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import check_grad
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from metalica_grid.forecast import process
from metalica_grid.forecast.process import InputRows, fitted


def some_rows(seed, subjects, visits):
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(subjects), visits)
    inputs = rng.random((len(subject), 3))
    values = np.sin(5 * inputs[:, :1]) + rng.normal(0, 0.2, (len(subject), 2))
    return InputRows(inputs, subject, np.tile(np.linspace(0, 1, visits), subjects)), values


def test_it_predicts_as_scikit_learn_does_with_the_same_kernel():
    rows, values = some_rows(1, 80, 1)
    ours, asked = fitted(rows, values, 500), np.random.default_rng(2).random((20, 3))
    kernel = ours.sizes[0] * kernels.Matern(nu=1.5) + ours.sizes[1] * kernels.DotProduct(0) + 1
    peer = GaussianProcessRegressor(
        kernel, alpha=ours.sizes[2:5].sum(), optimizer=None, normalize_y=True
    )
    mean, spread = peer.fit(rows.inputs * ours.relevance, values).predict(
        asked * ours.relevance, True
    )
    found, sure = ours.at(asked)
    assert ours.centre + ours.spread * found == pytest.approx(mean, abs=2e-3)
    doubt = ours.prior(asked, asked) - (sure**2).sum(axis=1)
    assert np.outer(np.sqrt(doubt), ours.spread) == pytest.approx(spread, abs=2e-3)
    assert ours.relevance.argmax() == 0


@given(st.integers(0, 2**32 - 1), st.integers(2, 5))
@settings(max_examples=5)
def test_subjects_own_deviations_enter_as_in_the_whole_matrix(seed, visits):
    rows, values = some_rows(seed, 15, visits)
    ours, same = fitted(rows, values, 500), rows.subject[:, None] == rows.subject
    shared = ours.kernel(rows.inputs, rows.inputs * ours.relevance)
    whole = shared + same * ours.own(rows.time, rows.time) + ours.sizes[4] * np.eye(len(same))
    expected = shared @ np.linalg.solve(whole, (values - ours.centre) / ours.spread)
    assert ours.at(rows.inputs)[0] == pytest.approx(expected, abs=5e-3)


def test_the_gradient_is_that_of_the_likelihood(monkeypatch):
    real, errors = process.minimize, []

    def checked(loss, start, **options):
        at = start + np.random.default_rng(1).normal(0, 0.3, len(start))
        error = check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], at, epsilon=1e-6)
        errors.append(error / np.linalg.norm(loss(at)[1]))
        return real(loss, start, **options)

    monkeypatch.setattr(process, "minimize", checked)
    fitted(*some_rows(1, 12, 4), 500)
    assert errors == pytest.approx([0], abs=1e-3)


def test_some_points_stand_for_many_rows(monkeypatch):
    rows, values = some_rows(1, 200, 3)
    exact = fitted(rows, values, 200).at(rows.inputs)[0]
    monkeypatch.setattr(process, "_MOST_POINTS", 100)
    assert np.abs(fitted(rows, values, 200).at(rows.inputs)[0] - exact).mean() < 0.03
