"""Each usual design, against statsmodels on the same model and against what was planted."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, ttest_ind
from small_trials import answers, counted_study, noise_for, visits_of
from statsmodels.formula.api import ols

import metalica_grid as mg
from metalica_grid.effects.scale import thinned


def of_x0(table):
    return table.query("target == 'x0'")


def test_a_placebo_trial_is_the_regression_that_statsmodels_fits():
    sheet = visits_of(40, 6).eval("arm = subject % 2").eval("on = arm * (day >= 3)")
    sheet["plate"] = np.random.default_rng(0).choice(list("abc"), len(sheet))
    values = noise_for(sheet, 1)
    values[:, 0] += sheet["on"] + 2 * (sheet["day"] >= 3) + (sheet["plate"] == "a")
    events = {"name": ["placebo", "drug"], "start": 3, "end": 5, "arm": [0, 1]}
    results = answers(sheet, values, events, covariates="plate")
    (row,) = of_x0(results.effects()).itertuples()
    model = ols("y ~ on + plate + C(day) + C(subject)", sheet.assign(y=values[:, 0]))
    fit = model.fit(
        cov_type="cluster", cov_kwds={"groups": sheet["subject"], "use_correction": False}
    )
    assert (row.cause, row.versus, row.basis) == ("drug", "placebo", "controls")
    assert row.effect == pytest.approx(fit.params["on"])
    assert fit.bse["on"] < row.se < 1.05 * fit.bse["on"]  # theirs lacks the small-sample term
    assert results.effects(max_q=0.01)["target"].tolist() == ["x0"]
    assert "drug moves 1 of 6 features, against placebo." in results.verdict.notes


def test_single_visits_are_compared_between_subjects_with_hc2_errors():
    sheet = visits_of(50, 1).assign(diet=np.resize(["chow", "fat", "fat"], 50), age=np.arange(50.0))
    values = noise_for(sheet, 2)
    values[:, 0] += 2 * (sheet["diet"] == "fat") + sheet["age"] / 20
    results = answers(sheet, values, treatments={"diet": "chow"}, covariates="age")
    (row,) = of_x0(results.effects()).itertuples()
    fit = ols("y ~ diet + age", sheet.assign(y=values[:, 0])).fit(cov_type="HC2")
    assert (row.effect, row.se) == pytest.approx((fit.params.iloc[1], fit.bse.iloc[1]))
    assert results.verdict.state == "effects"


def test_a_crossover_is_the_two_period_estimate():
    sheet = visits_of(30, 4).eval("early = subject < 10")
    sheet["drug"] = np.where(sheet["day"] == np.where(sheet["early"], 1, 3), "yes", "no")
    values = noise_for(sheet, 3)
    values[:, 0] += (sheet["drug"] == "yes") + 3 * (sheet["day"] == 3)
    (row,) = of_x0(answers(sheet, values, treatments={"drug": "no"}).effects()).itertuples()
    change = values[1::4, 0] - values[3::4, 0]
    assert row.basis == "crossover"
    assert row.effect == pytest.approx((change[:10].mean() - change[10:].mean()) / 2)


def test_doses_have_a_trend_and_rows_of_their_own():
    sheet = visits_of(36, 4).eval("dose = 5 * (subject % 3) * (day >= 2)")
    values = noise_for(sheet, 4, spread=0.1)
    values[:, 0] += sheet["dose"] / 5
    found = of_x0(answers(sheet, values, treatments={"dose": 0}).effects()).set_index("level")
    assert found["effect"].to_dict() == pytest.approx({"per unit": 0.2, "5": 1, "10": 2}, rel=0.1)


def test_crossed_treatments_have_an_interaction():
    sheet = (
        visits_of(48, 4).eval("a = subject % 2 * (day > 1)").eval("b = subject // 24 * (day > 1)")
    )
    values = noise_for(sheet, 5, spread=0.1)
    values[:, 0] += sheet.eval("a + 2 * b - a * b")
    found = of_x0(answers(sheet, values, treatments={"a": 0, "b": 0}).effects()).set_index("cause")
    assert found["effect"].to_dict() == pytest.approx({"a": 0.5, "b": 1.5, "a × b": -1}, abs=0.15)


def test_staggered_starts_are_each_others_controls():
    sheet = visits_of(36, 10).eval("start = 2 + subject % 6")
    sheet["drug"] = sheet.eval("start <= day < start + 2") * 1
    values = noise_for(sheet, 6)
    values[:, 0] += sheet["drug"] + np.sin(sheet["day"])
    results = answers(sheet, values, treatments={"drug": 0})
    (row,) = of_x0(results.effects()).itertuples()
    assert row.basis == "controls" and row.low < 1 < row.high < row.low + 0.4
    assert set(results.courses()["clock"]) == {"day since the start"}


def test_cages_are_the_replicates():
    sheet = visits_of(60, 1).eval("cage = subject // 5").eval("drug = cage % 2")
    values = noise_for(sheet, 7) + np.random.default_rng(7).normal(0, 2, (12, 6))[sheet["cage"]]
    (row,) = of_x0(
        answers(sheet, values, treatments={"drug": 0}, cluster="cage").effects()
    ).itertuples()
    cages = values[:, 0].reshape(12, 5).mean(axis=1)
    assert (row.subjects, row.clusters) == (30, 12)
    assert row.p == pytest.approx(ttest_ind(cages[1::2], cages[::2]).pvalue)


def test_a_yes_or_no_outcome_has_a_difference_in_probability():
    sheet = visits_of(40, 3).eval("drug = subject % 2")
    sheet["cured"] = np.where(sheet["subject"] < np.where(sheet["drug"], 32, 8), "Yes", "No")
    sheet["cured"] = sheet["cured"].where(sheet["day"] == 2)
    effects = answers(
        sheet, noise_for(sheet, 8), treatments={"drug": 0}, outcomes="cured"
    ).effects()
    (row,) = effects.query("target == 'cured'").itertuples()
    assert (row.unit, row.effect) == ("difference in probability", pytest.approx(0.6))


def test_a_course_shows_onset_peak_and_recovery_and_means_are_the_arms_own():
    sheet = visits_of(40, 9).eval("arm = subject % 2")
    true, values = np.array([0, 0, 0, 0.5, 2, 1.5, 0.7, 0, 0]), noise_for(sheet, 9, spread=0.1)
    values[:, 0] += sheet["arm"] * true[sheet["day"]] + sheet["day"] % 2
    results = answers(sheet, values, {"name": ["drug"], "start": 3, "end": 5, "arm": 1})
    course = results.courses(variable="x0", cause="Drug")
    assert course["phase"].tolist() == ["before"] * 3 + ["during"] * 3 + ["after"] * 3
    np.testing.assert_allclose(course["effect"], true, atol=0.1)
    means = results.means(variable="x0").query("arm == 'drug'")
    plain = pd.Series(values[:, 0])[sheet["arm"] == 1].groupby(sheet["day"])
    np.testing.assert_allclose(means[["mean", "se"]], plain.agg(["mean", "sem"]))
    assert len(mg.plot.means(results).axes) == 4
    np.testing.assert_allclose(
        mg.plot.courses(results, "x0").axes[0].lines[0].get_ydata(), course["effect"]
    )
    assert (
        "drug → x0"
        in mg.plot.forest(results, results.effects()).axes[0].get_yticklabels()[0].get_text()
    )


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.95])
def test_thinning_is_the_expectation_under_the_binomial(kept):
    reads = np.array([[0.0, 1, 2, 7, 150, 20_000]])
    logs, seen = thinned(reads, np.array([kept]))
    for at, count in enumerate(reads[0].astype(int)):
        chances = binom.pmf(left := np.arange(count + 1), count, kept)
        assert logs[0, at] == pytest.approx(chances @ np.log(left + 0.5), abs=1e-4)
        assert seen[0, at] == pytest.approx(1 - chances[0])


def test_a_change_of_depth_is_no_effect():
    found = [len(mg.test(counted_study(seed, 1500, 1)).effects(max_q=0.1)) for seed in range(20)]
    assert np.count_nonzero(found) <= 4


def test_a_bloom_moves_itself_and_the_load_alone():
    effects = mg.test(counted_study(1, 40_000, np.r_[200, np.ones(59)], load="load")).effects()
    assert set(effects.query("q <= 0.05")["target"]) == {"x0", "total load"}
    (bloom,) = of_x0(effects).itertuples()
    assert bloom.fold_low < 200 < bloom.fold_high


def test_what_appears_in_one_arm_is_kept_and_found():
    study = counted_study(2, 40_000, 1)
    sheet, table = study["samples"]["file"], study["layers"]["taxa"]["file"]
    table["starter"] = 300 * sheet.eval("subject < 8 and day >= 3").to_numpy()
    study["events"]["file"] = pd.DataFrame(
        {"name": "yogurt", "start": 3, "end": 5, "subject": range(8)}
    )
    table["starter"] *= np.random.default_rng(2).integers(1, 4, len(table))
    best = mg.test(study).effects().iloc[0]
    assert (best["target"], best["detected"], best["detected_versus"]) == ("starter", 1, 0)


@pytest.mark.parametrize(
    ("design", "basis"),
    [
        ("before", "before"),
        ("arms", "controls"),
        ("placebo", "controls"),
        ("crossover", "crossover"),
        ("doses", "controls"),
    ],
)
def test_simulated_designs_are_read_as_they_were_meant(design, basis):
    options = {
        "design": design,
        "events": 1,
        "cages": 12,
        "genes": 4,
        "metabolites": 4,
        "chains": 2,
    }
    cohort = mg.simulate(subjects=36, visits=10, confounders=0, **options)
    effects = mg.test(cohort.study() | {"evidence": {"swaps": 0}}).effects()
    assert set(effects["basis"]) == {basis} and effects["clusters"].max() == 12
    row = mg.power(36, 10, cohorts=1, **options).set_index("finding").loc["effects"]
    assert row["recall"] >= 0.8 and row["false_share"] <= 0.25


def test_studies_are_pooled_by_name_with_their_heterogeneity():
    def study(seed, size, name, control):
        sheet = visits_of(30, 4).eval("on = subject % 2 * (day > 1)")
        values = noise_for(sheet, seed)
        values[:, :2] += np.outer(sheet["on"], [1, size])
        return answers(
            sheet.assign(**{name: np.where(sheet["on"], "fibre", control)}),
            values,
            treatments={name: control},
        )

    runs = [study(1, 0, "diet", "chow"), study(2, 2, "diet", "none"), study(3, 1, "food", "chow")]
    assert set(mg.compare(runs)["studies"]) == {2}
    found = mg.compare(runs, names={"food: fibre": "diet: fibre"}).set_index("target")
    assert found.loc["x0", "low"] < 1 < found.loc["x0", "high"] and found.loc["x0", "studies"] == 3
    assert found.index[found["heterogeneity_q"] <= 0.01].tolist() == ["x1"]
    assert found.loc["x0", "effect_2"] == of_x0(runs[1].effects())["effect"].item()
    for given, said in (([runs[0]] * 2, "given twice"), (runs[1:], "diet: fibre; food: fibre")):
        with pytest.raises(mg.InputError, match=said):
            mg.compare(given)
