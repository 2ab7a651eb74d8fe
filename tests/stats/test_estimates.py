"""Each row is one estimate, and equals statsmodels' where nothing is adjusted."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import metalica_grid as mg
from metalica_grid.stats.estimates import difference, half_width, t_below
from metalica_grid.stats.fdr import q_values
from metalica_grid.stats.moderation import IMPRECISION


@pytest.mark.parametrize(
    ("run", "table"),
    [
        ("communities", "links"),
        ("designed", "links"),
        ("designed", "events"),
        ("designed", "differences"),
    ],
)
def test_the_interval_and_p_follow_from_the_effect_and_its_error(run, table, request):
    rows = getattr(request.getfixturevalue(run), table)().rename(columns={"difference": "effect"})
    assert rows[["se", "df", "low", "high", "p"]].isna().nunique(axis=1).max() == 1
    rows = rows.dropna(subset="p")
    low, high = stats.t.interval(0.95, rows["df"], rows["effect"], rows["se"])
    p = 2 * stats.t.sf(rows["effect"].abs() / rows["se"], rows["df"])
    np.testing.assert_allclose(rows[["low", "high", "p"]].T, [low, high, p], 1e-8, 1e-11)
    assert ((rows["p"] < 0.05) == (rows["low"] * rows["high"] > 0)).all()
    assert 0 < (rows["p"] < 0.05).sum() < len(rows)


def test_a_direct_link_shows_the_slope_on_which_it_rests(demo):
    links = demo[0].links()
    direct = links.query("grade == 'direct' and rests_on == 'within subjects'")
    assert len(direct) > 20 and np.allclose(direct["effect"], direct["within_effect"])
    others = links.query("grade == '' and lag == 0")
    assert not np.isclose(others["effect"], others["within_effect"]).all()
    assert (links["q"] >= links["p"])[links["p"].notna()].all()


def test_the_t_point_is_exact_at_any_freedom():
    df = np.geomspace(0.1, 1e6, 500)
    np.testing.assert_allclose(half_width(np.ones(500), df), stats.t.ppf(0.975, df), rtol=1e-9)


def test_a_difference_is_welchs():
    rng = np.random.default_rng(1)
    samples = rng.normal(1, 1, (5, 4)), rng.normal(0, 3, (9, 4))
    found = difference(
        *({"effect": one.mean(0), "se": stats.sem(one), "df": len(one) - 1} for one in samples)
    )
    welch = stats.ttest_ind(*samples, equal_var=False)
    expected = [welch.df, welch.pvalue, *welch.confidence_interval()]
    np.testing.assert_allclose([found[key] for key in ("df", "p", "low", "high")], expected)


def unadjusted(visits, layers, **sections):
    """Test single features that need no reference, no trend and no moderation."""
    visits = visits.rename_axis("sample")
    study = {
        "samples": {"file": visits[["subject", "day"]], "subject": "subject", "time": "day"},
        "layers": {one: {"file": visits[[one]], "values": "transformed"} for one in layers},
        "preprocess": {"trend_degree": 0, "step": 1},
        "evidence": {"swaps": 0},
    }
    return mg.test(study | sections)


@pytest.mark.parametrize("seed", range(3))
def test_a_link_equals_a_regression_with_errors_clustered_by_subject(seed):
    rng, subjects = np.random.default_rng(seed), 30
    subject = np.repeat(np.arange(subjects), rng.integers(8, 20, subjects))
    taxa = rng.normal(size=len(subject))
    genes = rng.normal(0.2, 1, subjects)[subject] * taxa + rng.normal(size=len(subject))
    visits = pd.DataFrame({"taxa": taxa, "genes": genes})
    visits -= visits.groupby(subject).transform("mean")
    # The visits are so far apart that none has a past to control for.
    visits = visits.assign(subject=subject, day=1000 * visits.groupby(subject).cumcount())
    links = unadjusted(visits, ["taxa", "genes"]).links(omics="TG")
    (link,) = links.query("source == 'taxa' and lag == 0").itertuples()

    # Mancl and DeRouen's errors are the jackknife's, but for the factor (n - 1) / n.
    fit = smf.gee("genes ~ 0 + taxa", "subject", visits).fit(cov_type="bias_reduced")
    allowance = IMPRECISION * visits["genes"].std() / visits["taxa"].std()
    assert link.effect == pytest.approx(fit.params["taxa"], rel=1e-9)
    assert link.association_effect == pytest.approx(fit.params["taxa"], rel=1e-9)
    sampling = fit.bse["taxa"] ** 2 * (subjects - 1) / subjects
    assert link.se**2 - allowance**2 == pytest.approx(sampling, rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_an_event_equals_a_regression_of_the_changes_on_the_arm(seed):
    rng, treated = np.random.default_rng(seed), np.arange(20) < 8
    before = rng.normal(0, 3, 20)
    change = rng.normal(treated, 1 + treated)
    visits = pd.DataFrame(
        {
            "subject": np.tile(np.arange(20), 2),
            "day": np.repeat([0, 1], 20),
            "taxa": np.append(before, before + change),
        }
    )
    windows = pd.DataFrame({"name": "drug", "start": 0.5, "end": 1, "subject": range(8)})
    (event,) = unadjusted(visits, ["taxa"], events={"file": windows}).events().itertuples()
    arms = pd.DataFrame({"change": change, "arm": 1.0 * treated})
    fit = smf.ols("change ~ arm", arms).fit(cov_type="HC2")
    assert (event.effect, event.se) == pytest.approx((fit.params["arm"], fit.bse["arm"]), rel=1e-9)


def test_compare_uses_the_stored_errors():
    sizes = {"subjects": 15, "taxa": 6, "genes": 5, "metabolites": 5, "chains": 2, "confounders": 0}
    runs = [mg.test(mg.simulate(seed=seed, **sizes).study()) for seed in (1, 2)]
    both = mg.compare(*runs).query("omics == 'TGM'").dropna(subset="difference_q")
    sides = []
    for run in ("first", "second"):
        count = both[f"df_{run}"] + 1
        sides += [both[f"effect_{run}"], both[f"se_{run}"] * np.sqrt(count), count]
    p = stats.ttest_ind_from_stats(*np.array(sides), equal_var=False).pvalue
    np.testing.assert_allclose(both["difference_q"], stats.false_discovery_control(p))
    assert both["difference_q"].min() < 0.01


def test_the_t_distribution_is_scipys_to_nine_digits_whatever_the_freedom():
    t = np.r_[np.linspace(-12, 12, 961), 0, np.inf, -np.inf, np.nan][:, None]
    df = np.r_[np.geomspace(0.01, 1e7, 200), 30, np.inf, np.nan]
    np.testing.assert_allclose(t_below(t, df), stats.t.cdf(t, df), rtol=1e-9)
    np.testing.assert_allclose(half_width(1.0, df), stats.t.ppf(0.975, df), rtol=1e-11)


@pytest.mark.parametrize("digits", [1, 3, 12])
def test_q_values_are_scipys_with_or_without_ties(digits):
    p = (np.random.default_rng(digits).random(5000) ** 2).round(digits)
    np.testing.assert_allclose(q_values(p), stats.false_discovery_control(p), rtol=1e-14)
    assert q_values(p[:0]).shape == (0,)
