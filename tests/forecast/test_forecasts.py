"""Predictions, differences and designs, as users meet them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.utils import key_split
from distributed import get_task_stream
from places import reference_data
from processes import command
from simple_series import simulate_series
from small_trials import counted_study, noise_for, study_of, visits_of

import metalica_grid as mg

PAIR = {"taxon_1": 1, "taxon_2": 1, "taxon_3": 1}
pytestmark = pytest.mark.filterwarnings("error::metalica_grid.OutsideDataWarning")


def makers_of(cohort, name):
    return sorted(cohort.links.query("target == @name")["source"])


def test_nothing_is_negative_and_what_was_left_out_stays_absent(fitted):
    model, _ = fitted
    start = pd.DataFrame([PAIR, {"Taxon 4": 0.01, "taxon_1": 0.01}], ["a", "b"])
    found = model.predict(start, times=[1, 2])
    assert found["mean"].dims == ("subject", "time", "variable")
    assert (
        (found["low"] >= 0) & (found["low"] <= found["mean"]) & (found["mean"] <= found["high"])
    ).all()
    grown = found["high"].sel(subject="b", time=2).to_series().filter(like="taxon")
    assert grown[grown > 0].index.tolist() == ["taxon_1", "taxon_4"]


def test_skill_is_shown_beside_baselines_and_intervals_cover(fitted):
    model, _ = fitted
    made = model.skill.query("layer == 'metabolites'")
    assert (made["skill_low"] > made["usual_high"]).all() and made["skill"].min() > 0.6
    assert 0.9 <= model.skill["coverage"].mean() <= 0.98 and "In unseen subjects" in repr(model)
    row, held = made.iloc[0], model.held_out.sel(feature=made["target"].iloc[0])
    expected = 1 - ((held["mean"] - held["measured"]) ** 2).mean() / held["measured"].var()
    assert row["skill"] == pytest.approx(expected.item())


def test_replicates_of_noise_give_no_skill():
    cohort = mg.simulate(
        design="communities", subjects=25, wells=4, visits=2, taxa=12, metabolites=4, chains=0
    )
    community = cohort.samples["subject"].str.partition(".")[0].factorize()[0]
    luck = (
        np.random.default_rng(1).uniform(1, 2, (25, 4))[community]
        * cohort.samples[["day"]].to_numpy()
    )
    layers = cohort.layers | {"metabolites": cohort.layers["metabolites"] * 0 + luck}
    model = mg.fit(replace(cohort, layers=layers).study())
    assert model.skill.query("layer == 'metabolites'")["skill"].max() < 0.3
    assert "Forecasts of the metabolites are not shown to beat" in repr(model)


def test_dropping_a_maker_lowers_its_product_and_nothing_else_is_no_change(fitted):
    model, cohort = fitted
    maker = makers_of(cohort, "metabolite_1")[0]
    start = PAIR | {maker: 1}
    change = model.what_if(start, drop=maker, times=2).isel(subject=0, time=0)
    assert change["high"].sel(variable="metabolite_1") < 0
    for side, asked in (("before", start), ("after", start | {maker: 0})):
        assert change[side].values == pytest.approx(model.predict(asked, 2)["mean"].values.ravel())
    same = model.what_if(start, add=maker, times=2)
    assert not same[["difference", "low", "high"]].to_array("part").any()


def test_a_design_keeps_its_limits_and_is_the_best_of_all(fitted):
    model, cohort = fitted
    makers = makers_of(cohort, "metabolite_1")
    others = [name for name in cohort.layers["taxa"] if name not in makers]
    table = model.design("metabolite_1", size=(3, 4), include=others[0], exclude=others[1], count=3)
    members = table[list(cohort.layers["taxa"])]
    assert (
        members.sum(axis=1).between(3, 4).all()
        and members[others[0]].all()
        and not members[others[1]].any()
    )
    assert members.loc[0, makers].all() and np.abs(members.diff()[1:]).sum(axis=1).min() >= 2
    again = model.predict(table, 2)["mean"].sel(variable="metabolite_1").values.ravel()
    assert again == pytest.approx(table["predicted metabolite_1"], rel=1e-4)
    least = model.design(minimize="metabolite_1", size=3, count=1)
    assert not least.loc[0, makers].any()


def test_an_informative_batch_goes_where_the_data_are_not():
    sheet = visits_of(30, 3)
    sheet["dose"] = np.array([0] * 14 + [1] * 15 + [9])[sheet["subject"]]
    model = mg.fit(study_of(sheet, noise_for(sheet, 1), treatments={"dose": 0}))
    assert model.design("x0", strategy="informative", count=1)["dose"].item() == 9
    with pytest.raises(mg.InputError, match="'dose' has a blank"):
        model.predict(pd.DataFrame({"dose": [5, None]}))


def test_a_treatment_is_predicted_and_changed_by_its_name():
    sheet = visits_of(40, 4)
    sheet["diet"] = np.where(sheet["subject"] % 2, "Fat", "chow")
    values = noise_for(sheet, 1) + 2 * np.outer(
        (sheet["diet"] == "Fat") & (sheet["day"] > 0), np.eye(6)[0]
    )
    model = mg.fit(study_of(sheet, values, treatments={"diet": "chow"}))
    change = model.what_if({"x0": 0.5}, treatments={"diet": "fat"}, times=3).isel(subject=0, time=0)
    assert change["low"][0] < 2 < change["high"][0] and change["low"][0] > 0
    assert model.design("x0", count=1)["diet"].item() == "Fat"
    with pytest.raises(mg.InputError, match=r"no level 'fatt'\. Did you mean 'Fat'"):
        model.predict({"diet": "fatt"})
    with pytest.raises(mg.InputError, match="'diet' has a blank"):
        model.predict(pd.DataFrame({"diet": ["fat", None]}))


def test_a_history_is_used():
    sheet = visits_of(30, 8)
    model = mg.fit(study_of(sheet, noise_for(sheet, 1, spread=1)))
    history = pd.DataFrame({"subject": "new", "day": range(6), "x0": 3.0, "x1": [np.nan] * 5 + [3]})
    long, short, none = (
        model.predict(one, 7).isel(subject=0, time=0) for one in (history, history[:1], {})
    )
    assert long["mean"][0] > 2.2 > short["mean"][0] > none["mean"][0] + 0.8
    assert (long["high"] - long["low"])[0] < (none["high"] - none["low"])[0]
    assert long["mean"][1] > none["mean"][1] + 0.8 and long["mean"][2] == none["mean"][2]


@pytest.mark.parametrize("unit", ["counts", "percent", "load"])
def test_forecasts_are_in_the_users_units(unit):
    study = counted_study(
        1,
        40_000,
        np.where(np.arange(60) == 1, 8, 1),
        **{"load": ["load"]} if unit == "load" else {},
    )
    given = study["layers"]["taxa"]["file"]
    true = given.div(given.sum(axis=1), axis=0)
    true = {
        "counts": true,
        "percent": 100 * true,
        "load": true * study["samples"]["file"][["load"]].values,
    }[unit]
    given = study["layers"]["taxa"]["file"] = true if unit == "percent" else given
    start = (true if unit == "load" else given)[::6]
    model = mg.fit(study)
    found = model.predict(start, [2, 5])["mean"].sel(variable="x1").values
    ratio = found / true["x1"].to_numpy().reshape(24, 6)[:, [2, 5]]
    assert np.exp(np.abs(np.log(ratio)).mean(axis=0)) == pytest.approx(1.2, abs=0.3)
    with pytest.warns(mg.OutsideDataWarning, match="every subject had drug"):
        model.what_if(start[:1], drop="drug")
    with pytest.warns(mg.OutsideDataWarning, match="no subject had drug at that time"):
        model.predict(start[:1], 5, pd.DataFrame({"name": ["Drug"], "start": 0, "end": 1}))


def test_an_event_can_be_given_to_a_new_subject():
    sheet = visits_of(40, 8)
    treated = (sheet["subject"] < 20) & sheet["day"].between(4, 6)
    events = pd.DataFrame({"name": "drug", "start": 3.5, "end": 6, "subject": range(20)})
    model = mg.fit(
        study_of(sheet, noise_for(sheet, 1) + 2 * np.outer(treated, np.eye(6)[0]), events)
    )
    change = model.what_if({}, add="drug", times=[2, 5])["difference"].sel(variable="x0")
    assert change.values.ravel() == pytest.approx([0, 2], abs=0.3)
    by_column, by_table = model.predict({"drug": 1}, 5), model.predict({}, 5, events[:1])
    xr.testing.assert_allclose(by_column, by_table)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (
            lambda m: m.predict({"taxn_1": 1}),
            "no species, feature or treatment 'taxn_1'. Did you mean 'taxon_1'",
        ),
        (lambda m: m.predict({"taxon_1": "much"}), "'taxon_1' holds 'much'"),
        (lambda m: m.predict({"taxon_1": -1}), "taxon_1 is -1"),
        (lambda m: m.predict(PAIR, times=-1), "before the start"),
        (lambda m: m.predict(PAIR, times="late"), "times must be numbers"),
        (lambda m: m.predict(pd.DataFrame([PAIR, PAIR], ["a", "a"])), "'a' twice at one time"),
        (lambda m: m.what_if(PAIR, drop="metabolite_1"), "no assigned species or event"),
        (lambda m: m.what_if(PAIR), "Say what to change"),
        (lambda m: m.design(), "Name an aim"),
        (lambda m: m.design("metabolite_1", size=9), "No set of the 6 species"),
        (lambda m: m.design("metabolite_1", strategy="best"), "no strategy"),
    ],
)
def test_a_slip_is_named(fitted, ask, message):
    with pytest.raises(mg.InputError, match=message):
        ask(fitted[0])


def test_a_request_outside_the_data_says_so(fitted):
    with pytest.warns(mg.OutsideDataWarning, match="the study ended at day 2"):
        assert fitted[0].predict(PAIR, 9)["outside"].item()


def test_a_run_stores_the_model_and_the_commands_ask_it(fitted, client, tmp_path):
    model, cohort = fitted
    study, out = cohort.write(tmp_path / "cohort"), tmp_path / "out"
    with pytest.raises(mg.InputError, match="has no forecasts"):
        _ = mg.run(study, out, client=client).model
    study.write_text(study.read_text() + "\n[forecast]\n")
    with get_task_stream(client) as stream:
        results = mg.run(study, out, client=client)
    assert [key_split(task["key"]) for task in stream.data].count("forecast_folds") == 6
    assert "Forecasts of the metabolites" in results.summary and not results.failures
    stored = mg.open_results(out).model
    xr.testing.assert_allclose(stored.predict(PAIR), model.predict(PAIR), rtol=1e-3)
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "forecast.csv"), model.skill, check_dtype=False, atol=1e-3
    )
    assert results.experiments()["skill"].notna().all() and mg.plot.predicted(results).axes
    saved = {path: path.stat().st_mtime for path in (out / "work/tasks").rglob("*")}
    mg.run(study, out, client=client)
    assert saved == {path: path.stat().st_mtime for path in (out / "work/tasks").rglob("*")} != {}

    def asked(*words):
        done = command(*words, cwd=tmp_path)
        assert done.returncode == 0 and "In unseen subjects" in done.stdout, done.stderr
        return pd.read_csv(tmp_path / words[words.index("--out") + 1])

    batch = asked(
        "design",
        "out",
        "--maximize",
        "metabolite_1",
        "--count",
        "2",
        "--out",
        "next.csv",
        "--figure",
        "aim.svg",
    )
    series = asked(
        "predict", "out", "next.csv", "--time", "2", "--out", "series.csv", "--figure", "series.png"
    )
    assert series.query("variable == 'metabolite_1'")["mean"].tolist() == pytest.approx(
        batch["predicted metabolite_1"], rel=1e-4
    )
    change = asked("what-if", "out", "next.csv", "--drop", "taxon_1", "--out", "change.csv")
    assert (change.query("variable == 'taxon_1'")["after"] == 0).all()
    refused = command("predict", "out", "next.csv", "--out", "out/links.csv", cwd=tmp_path)
    assert refused.returncode == 1 and "run's own tables" in refused.stderr


def test_a_networks_skill_comes_from_real_links_and_not_from_its_edges(client, tmp_path):
    sections = {"forecast": {}, "grid": {"omics": "TGM"}, "evidence": {"swaps": 0}}
    sections["methods"] = {"dbn": {"bootstraps": 2}, "pcmci": {"pooled": True}}
    sizes = {
        "subjects": 20,
        "visits": 12,
        "taxa": 6,
        "genes": 4,
        "metabolites": 4,
        "confounders": 0,
    }
    real, noise = (
        mg.run(
            mg.simulate(chains=chains, **sizes).study() | sections,
            tmp_path / str(chains),
            client=client,
        )
        for chains in (3, 0)
    )
    assert real.experiments()["skill"].min() > 0.05 and noise.experiments()["skill"].max() < 0.01
    assert real.cube["dbn"]["skill"].dims[:2] == ("alignment", "omics") and len(noise.edges())


def test_ready_series_can_be_forecast_and_too_few_subjects_cannot(tmp_path):
    simulate_series(subjects=6, visits=10, per_layer=2).write(file := tmp_path / "series.tsv")
    assert mg.fit({"series": {"unaligned": file}}).skill["skill"].notna().all()
    with pytest.raises(mg.InputError, match="needs 3 subjects with two visits"):
        mg.fit(mg.simulate(subjects=2).study())


def test_real_communities_are_forecast_better_than_by_ridge():
    data = reference_data("bench/venturelli/2021_02_19_MultifunctionalDynamicData.csv").parents[1]
    skill = mg.fit(mg.load_study("experiments/communities.toml", data)).skill.groupby("layer")
    assert (skill["skill"].median() > skill["ridge"].median()).all()
    assert skill["r"].median()["taxa"] > 0.6  # the published networks' best


def test_noise_near_the_choice_of_scale_has_no_skill():
    sheet = visits_of(20, 4)
    study = study_of(sheet, np.exp(np.random.default_rng(1).normal(7, 0.85, (80, 6))))
    study["layers"]["taxa"]["values"] = "absolute"
    assert mg.fit(study).skill["skill"].max() < 0.05


def test_doses_that_rise_within_a_subject_are_told_apart():
    sheet = visits_of(20, 8)
    sheet["dose"] = np.array([0, 0, 5, 5, 20, 20, 0, 0])[sheet["day"]] * (sheet["subject"] % 2)
    sheet = sheet.rename(columns={"subject": "mouse"})
    values = np.random.default_rng(1).normal(0.1 * sheet[["dose"] * 6], 0.1)
    study = study_of(sheet, values, treatments={"dose": 0})
    study["samples"]["subject"] = "mouse"
    model = mg.fit(study)
    found = model.predict({"mouse": "new", "dose": 20}, [1, 3, 5])["mean"].sel(
        variable="x0", subject="new"
    )
    assert found.values == pytest.approx([0, 0.5, 2], abs=0.15)
    with pytest.raises(mg.InputError, match="dose changes within a subject"):
        model.predict(sheet[8:16])
    pair = pd.DataFrame({"mouse": ["left", "right"]})
    events = pd.DataFrame({"subject": pair["mouse"], "name": "dose", "start": 4, "end": 5})
    found = model.predict(pair, 5, events[1:])["mean"].sel(variable="x0")
    assert found.values.ravel() == pytest.approx([0, 2], abs=0.15)
    with pytest.raises(mg.InputError, match=r"'rigth', and start does not\. Did you mean 'right'"):
        model.predict(pair, 5, events.replace("right", "rigth"))
    with pytest.raises(mg.InputError, match="has no name"):
        model.predict(pair, 5, events.assign(name=["dose", None]))


def test_a_crossovers_treatment_goes_by_its_levels():
    sheet = visits_of(20, 7)
    on = np.where(sheet["subject"] % 2, sheet["day"].between(1, 2), sheet["day"].between(4, 5))
    sheet["diet"] = np.where(on, "fibre", "chow")
    model = mg.fit(
        study_of(sheet, noise_for(sheet, 1) + 2.0 * on[:, None], treatments={"diet": "chow"})
    )
    change = model.what_if({"diet": "chow"}, treatments={"diet": "fibre"})["difference"]
    assert change.max() == pytest.approx(2, abs=0.4) and len(model.design("x0")) == 2


def test_with_staggered_entry_times_count_from_the_first_sample():
    sheet = visits_of(20, 5)
    values = noise_for(sheet, 1) + sheet[["day"]].to_numpy()
    model = mg.fit(study_of(sheet.assign(day=sheet["day"] + 50 * sheet["subject"]), values))
    found = model.predict(pd.DataFrame({"day": [100, 300], "x0": 0.5}), 3)["mean"].sel(
        variable="x0"
    )
    assert found.values.ravel() == pytest.approx([3.5, 3.5], abs=0.3)


def test_counts_are_not_mistaken_for_amounts_or_for_a_whole_sample():
    study = counted_study(1, 40_000, 1, load=["load"])
    counts = study["layers"]["taxa"]["file"][:1]
    with pytest.warns(mg.OutsideDataWarning, match="beyond the study's values"):
        mg.fit(study).predict(counts, 2)
    with pytest.raises(mg.InputError, match="counts of only some taxa"):
        mg.fit(counted_study(1, 40_000, 1)).predict(counts[["x0"]], 2)
