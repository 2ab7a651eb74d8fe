"""Clustered errors against their definition with whole matrices, and against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import fractional_matrix_power
from statsmodels.stats.meta_analysis import combine_effects

from metalica_grid.stats.least_squares import Regression, added_slopes, least_squares, simple_slopes
from metalica_grid.stats.pooling import pooled


def plain_cr2(x, y, cluster):
    """Give the first term's error and freedom, as Imbens and Kolesár (2016) write them."""
    solver = np.linalg.pinv(x)
    leaves = np.eye(len(x)) - x @ solver
    columns = []
    for rows in (cluster == one for one in np.unique(cluster)):
        root = fractional_matrix_power(np.linalg.pinv(leaves[rows][:, rows], rcond=1e-9), 0.5)
        columns.append(leaves[:, rows] @ root.real @ solver[0, rows])
    roots = np.linalg.eigvalsh(np.array(columns) @ np.transpose(columns))
    return np.linalg.norm(np.array(columns) @ y), roots.sum() ** 2 / (roots**2).sum()


@pytest.mark.parametrize("seed", range(5))
def test_errors_are_bell_and_mccaffreys_beside_subjects_levels_weights_and_gaps(seed):
    rng = np.random.default_rng(seed)
    subject = np.sort(rng.integers(14, size=90))
    terms, weight, values = (
        rng.normal(size=(90, 3)),
        rng.uniform(1, 2, 90),
        rng.normal(size=(90, 2)),
    )
    values[rng.random(90) < 0.1, 1] = np.nan
    found = least_squares(Regression(terms, subject, subject // 2, weight), np.eye(3)[:1], values)
    for at, y in enumerate(values.T):
        x, rows, root = np.hstack([terms, np.eye(14)[subject]]), np.isfinite(y), np.sqrt(weight)
        x, y = (x * root[:, None])[rows], (y * root)[rows]
        expected = np.linalg.lstsq(x, y)[0][0], *plain_cr2(x, y, subject[rows] // 2)
        assert [own[0, at] for own in found.values()] == pytest.approx(expected, rel=1e-5)


def test_simple_slopes_have_the_hc2_errors_of_statsmodels():
    rng = np.random.default_rng(1)
    sources, targets = rng.exponential(size=(25, 3)), rng.normal(size=(25, 2))
    found = simple_slopes(sources, targets)
    for source, target in np.ndindex(3, 2):
        x = sm.add_constant(sources[:, source], prepend=False)
        fit = sm.OLS(targets[:, target], x).fit(cov_type="HC2")
        expected = fit.params[0], fit.bse[0], plain_cr2(x, targets[:, target], np.arange(25))[1]
        assert [own[source, target] for own in found.values()] == pytest.approx(expected)


def test_pooling_is_that_of_statsmodels():
    effect, se = np.array([[0.2, 1.1, np.nan, 0.6]]), np.array([[0.1, 0.3, np.nan, 0.2]])
    found = {key: own[0] for key, own in pooled(effect, se, np.full((1, 4), 1e9)).items()}
    fit = combine_effects(effect[0, [0, 1, 3]], se[0, [0, 1, 3]] ** 2, method_re="chi2")
    expected = {"effect": fit.mean_effect_re, "se": fit.sd_eff_w_re, "tau": fit.tau2**0.5}
    expected |= {"i2": fit.i2, "heterogeneity_p": fit.test_homogeneity().pvalue, "studies": 3}
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_added_slopes_are_those_of_one_regression_each():
    rng = np.random.default_rng(2)
    terms, sources, y = rng.normal(size=(40, 4)), rng.normal(size=(40, 3)), rng.normal(size=40)
    sources[:5, 2] = np.nan
    found = added_slopes(
        Regression(terms, np.zeros(40, int), np.arange(40), np.ones(40)), sources, y
    )
    for at in range(3):
        model = sm.OLS(y, np.column_stack([sources[:, at], terms, np.ones(40)]), missing="drop")
        fit, plain = model.fit(cov_type="HC2"), model.fit()
        partial = plain.tvalues[0] / np.sqrt(plain.tvalues[0] ** 2 + plain.df_resid)
        freedom = plain_cr2(model.exog, model.endog, np.arange(len(model.endog)))[1]
        expected = fit.params[0], fit.bse[0], freedom, partial
        assert [own[at] for own in found.values()] == pytest.approx(expected)
