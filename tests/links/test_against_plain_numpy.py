"""The kernels give what the plain version of the link test gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain_link_test as plain
import pytest
from cohorts import random_process
from hypothesis import given, settings
from hypothesis import strategies as st

from metalica_grid.data.series import Series
from metalica_grid.links.fit.association import together
from metalica_grid.links.fit.direct import direct
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.stats.estimates import with_interval
from metalica_grid.stats.fdr import q_values
from metalica_grid.stats.moderation import IMPRECISION, tested_slopes

SOURCES, TARGETS = np.divmod(np.arange(9), 3) + np.array([[0], [3]])
cohorts = given(st.integers(0, 2**32 - 1), st.integers(5, 40), st.integers(4, 12))


def cohort(seed, subjects, visits):
    """Give six variables in two layers, as `[variable, subject, visit]` and as a series."""
    rng = np.random.default_rng(seed)
    values = np.array(random_process(rng, 6, visits, subjects, density=0.5))
    values += rng.normal(0, rng.uniform(0, 2, 6), (subjects, 1, 6))
    rows = pd.MultiIndex.from_product([range(subjects), range(visits)])
    table = pd.DataFrame(values.reshape(-1, 6), rows, [list("aaabbb"), list("uvwxyz")])
    return values.transpose(2, 0, 1), Series.of(table, "week")


def assert_alike(fits, expected, subjects):
    expected = pd.DataFrame(expected)
    tested = tested_slopes(fits, [np.arange(len(SOURCES))], IMPRECISION)
    found = fits | tested | with_interval(fits["slope"], tested["se"], tested["df"])
    found["q"] = q_values(found["p"])
    for name, values in (dict(expected) | plain.judged(expected, subjects)).items():
        assert found[name] == pytest.approx(np.asarray(values), rel=1e-6, abs=1e-12), name


@cohorts
@settings(max_examples=10)
def test_associations(seed, subjects, visits):
    values, series = cohort(seed, subjects, visits)
    expected = [plain.same_time(*values[ends,]) for ends in zip(SOURCES, TARGETS, strict=True)]
    assert_alike(together(model_matrix(series, "b", ["a"]), SOURCES, TARGETS), expected, subjects)


@cohorts
@settings(max_examples=10)
def test_same_time_links_given_the_parents_of_both_ends(seed, subjects, visits):
    values, series = cohort(seed, subjects, visits)
    parents, expected = np.full((6, 8), -1), []
    parents[3, :2], parents[4, 0], parents[2, 0] = (0, 2), 1, 1
    for source, target in zip(SOURCES, TARGETS, strict=True):
        others = set(parents[target]) - {-1, source}
        controls = values[list(others | set(parents[source]) - {-1})]
        pasts = values[[source, target, *others]]
        expected.append(plain.same_time(values[source], values[target], controls, pasts))
    matrix = model_matrix(series, "b", ["a"])
    fits, _ = direct(matrix, SOURCES, TARGETS, parents, series.design.group, 0)
    assert_alike(fits, expected, subjects)


@cohorts
@settings(max_examples=10)
def test_lagged_links(seed, subjects, visits):
    values, series = cohort(seed, subjects, visits)
    expected = [plain.lagged(*values[ends,]) for ends in zip(SOURCES, TARGETS, strict=True)]
    matrix, parents = model_matrix(series, "b", lagged=["a"]), np.full((6, 8), -1)
    fits, _ = direct(matrix, 6 + SOURCES, TARGETS, parents, series.design.group, 0)
    assert_alike(fits, expected, subjects)


def test_a_link_has_one_fit_whatever_is_fitted_beside_it():
    rng, count = np.random.default_rng(0), 45
    rows = pd.MultiIndex.from_product([range(12), range(7)])
    columns = [["a"] * 40 + ["b"] * 5, [f"v{at:02}" for at in range(count)]]
    series = Series.of(pd.DataFrame(rng.normal(size=(84, count)), rows, columns), "week")
    parents = np.full((count, 8), -1)
    for own in parents:
        drawn = rng.choice(2 * count, rng.integers(5), replace=False)
        own[: len(drawn)] = drawn
    sources, targets = np.divmod(rng.permutation(200)[:150], 5) + np.array([[0], [40]])
    given = model_matrix(series, "b", ["a"]), parents, series.design.group
    together_, _ = direct(given[0], sources, targets, *given[1:], 0)
    for at in range(len(sources)):
        alone, _ = direct(given[0], sources[[at]], targets[[at]], *given[1:], 0)
        for name, values in alone.items():
            assert together_[name][at] == pytest.approx(values[0], rel=1e-9, abs=1e-12), name


def test_a_groups_slope_has_only_its_own_subjects_where_clusters_span_groups():
    _, series = cohort(1, 24, 8)
    group, none = series.subject % 2, np.full((6, 8), -1)
    households = replace(series, design=replace(series.design, cluster=series.subject // 2))
    (_, apart), (_, paired) = (
        direct(model_matrix(one, "b", ["a"]), SOURCES, TARGETS, none, group, 2)
        for one in (series, households)
    )
    # Each household has one subject of each group, so nothing changes.
    for name, values in apart.items():
        assert paired[name] == pytest.approx(values), name
