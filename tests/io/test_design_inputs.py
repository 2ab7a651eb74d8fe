"""Events, loads, groups and outcomes, as labs write them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import metalica_grid as mg
from metalica_grid.data.design import is_during

SIZES = {"taxa": 6, "genes": 5, "metabolites": 5, "chains": 2, "confounders": 0}
COHORT = mg.simulate(subjects=6, visits=10, events=1, groups=2, outcomes=1, loads=True, **SIZES)
WINDOW = "name,start,end\nDiet,20,35\n"


def planned(folder, sheet=None, samples=None, taxa=None, **files):
    sheet = COHORT.samples if sheet is None else sheet
    for name, text in files.items():
        (folder / f"{name}.csv").write_bytes(text.encode())
    study = {
        "samples": {"file": sheet, "subject": "subject", "time": "day"} | (samples or {}),
        "layers": {"taxa": {"file": COHORT.layers["taxa"]} | (taxa or {})},
    }
    study |= {"events": {"file": "events.csv"}} if "events" in files else {}
    return mg.plan(mg.load_study(study, folder))


def series_of(*arguments, **options):
    return planned(*arguments, **options).series["unaligned"]


def dated(form):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(COHORT.samples["day"], "D")
    return COHORT.samples.assign(day=days.dt.strftime(form))


@pytest.mark.parametrize(
    ("text", "sheet"),
    [
        ("\ufeffName;Start;End\r\nDiet;20,0;35,0\r\n", None),
        ("name,start,end,subject,note\nDiet,20,35,,for all\n", None),
        ("Event,From (day),To (day),Lot,Unit\nDiet,20,35,X17,g\nTotal,,,,\n", None),
        ('mouse,name,start,end\n"P1, P2",Diet,20,35\nall,Diet,20,35\n', None),
        ("name,start,end\nDiet,21 Jan 2024,5th February 2024\n", dated("%m/%d/%Y")),
        ("name,start,end\nDiet,21/01/2024,05/02/2024\n", dated("%Y-%m-%d")),
        ("name,start,end,note\nDiet,20,30\nDiet.,28,35,again\n* as was planned\n", None),
        ("name,start,end\nDiet,Day 20,Day 35\n", None),
        (
            "name,start date,start time,end date,end time\nDiet,2024-01-21,0:00,2024-02-05,0:00\n",
            dated("%Y-%m-%d"),
        ),
        ("name,start,end\nDiet,45312,45327\n", dated("%Y-%m-%d")),
        ("name,start,end\nDiet,20,30\ndiet,28,35\nDiet,20,30\n", None),
        ("subject,end,start,name\n" + "".join(f"p{k},35,20,Diet\n" for k in range(1, 7)), None),
        ("name,start,end\nDiet,2024-01-21,2024-02-05\n", dated("%Y-%m-%d")),
        ("name,start,end\nDiet,21/01/2024,05/02/2024\n", dated("%d/%m/%Y")),
        (
            "name,start,end\nDiet,Day 20,Day 35\n",
            COHORT.samples.assign(day="Day " + COHORT.samples["day"].astype(str)),
        ),
    ],
)
def test_windows_read_alike_however_they_are_written(tmp_path, text, sheet):
    clean, found = series_of(tmp_path, events=WINDOW), series_of(tmp_path, sheet, events=text)
    np.testing.assert_array_equal(found.values, clean.values)
    np.testing.assert_allclose(found.events["Diet"].end - found.time[0], 35 - clean.time[0])
    time = found.time[found.has("taxa")] - found.time[0] + clean.time[0]
    during = is_during(found.phases("taxa")[:, 0])
    np.testing.assert_array_equal(during, (time >= 20) & (time <= 35))


def test_a_single_dose_between_visits_acts_on_the_next(tmp_path):
    series = series_of(tmp_path, events="name,start,end\nDose,18,18\n")
    during = series.time[series.has("taxa")][is_during(series.phases("taxa")[:, 0])]
    assert set(during) <= {21, 22, 23} and len(during) >= 4


def test_an_excluded_subjects_window_is_dropped_without_a_trace(tmp_path):
    text = "name,start,end,subject\nDiet,20,35,P1\nDiet,20,35,P2\n"
    plan = planned(tmp_path, samples={"exclude": {"subject": "P2"}}, events=text)
    assert plan.series["unaligned"].design.windows["subject"].tolist() == ["P1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,start,end\nDiet,200,235\n", r"line 2, column 'start': '200' is outside the study"),
        ("name,start,end\nDiet,-9,-2\n", r"line 2, column 'end': '-2' is outside the study"),
        ("name,start,end\nDiet,35,20\n", r"line 2, column 'end': the window ends before"),
        ("name,start,end\nDiet,20,\n", r"line 2, column 'end' is empty"),
        ("name,start,end\nDiet,20,soon\n", r"line 2, column 'end': 'soon'"),
        ("name,start,end\nDiet,2024-01-21,2024-02-05\n", r"events.csv"),
        ("name,start,end,subject\nDiet,20,35,P9\n", r"line 2, column 'subject'.*no subject 'P9'"),
        ("name,start,end,who\nDiet,20,35,P1\n", r'match."who" = "subject"'),
        ("name,start,end,cage\nDiet,20,35,C9\n", r"the sheet has no column 'cage'"),
        ("name,when,end\nDiet,20,35\n", r"no column 'start'"),
    ],
)
def test_a_faulty_window_is_named(tmp_path, text, message):
    with pytest.raises(mg.InputError, match=message):
        planned(tmp_path, events=text)


def test_loads_give_what_absolute_values_would(tmp_path):
    loads = COHORT.samples.set_index("sample").filter(like="load_")
    counts = COHORT.layers["taxa"]
    absolute = counts.div(counts.sum(axis=1), axis=0).mul(
        np.exp(np.log(loads).mean(axis=1)), axis=0
    )
    wanted = series_of(tmp_path, taxa={"file": absolute.dropna(), "values": "absolute"})
    long = loads.stack().rename("copies").rename_axis(["sample", "replicate"]).to_csv()
    lab = loads.assign(mass=0.2, SD=loads["load_1"] / 2, note="ok", unit="copies/g").reset_index()
    lab, by_visit = lab[lab.columns[::-1]], COHORT.samples[["day", *loads, "subject"]][::-1]
    by_visit = by_visit.rename(columns={"subject": "Mouse"}).assign(
        day="D" + by_visit["day"].astype(str)
    )
    for found in (
        series_of(tmp_path, taxa={"load": list(loads)}),
        series_of(tmp_path, taxa={"load": "wide.csv"}, wide=loads[::-1].to_csv()),
        series_of(tmp_path, taxa={"load": "long.csv"}, long=long),
        series_of(tmp_path, taxa={"load": "turned.csv"}, turned=loads.T.to_csv()),
        series_of(tmp_path, taxa={"load": "lab.csv"}, lab=lab.to_csv(index=False)),
        series_of(tmp_path, taxa={"load": "visits.csv"}, visits=by_visit.to_csv(index=False)),
        series_of(
            tmp_path, taxa={"load": "log.csv"}, log=np.log10(loads).add_prefix("log10 ").to_csv()
        ),
        series_of(tmp_path, taxa={"load": {"file": np.log2(loads), "scale": "log2"}}),
        series_of(
            tmp_path, taxa={"load": {"file": loads.reset_index(drop=True), "in_order": True}}
        ),
    ):
        np.testing.assert_allclose(found.values, wanted.values)
        assert not found.relative.any()


def test_samples_without_a_load_are_audited(tmp_path):
    lacking = COHORT.layers["taxa"].index[3]
    sheet = COHORT.samples.assign(
        load_1=COHORT.samples["load_1"].mask(COHORT.samples["sample"] == lacking)
    )
    remarks = planned(tmp_path, sheet, taxa={"load": "load_1"}).remarks
    assert f"taxa: 1 sample has no load, and is left out ({lacking})" in remarks


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda own: own.assign(load_2=[5e9, 0, *own["load_2"][2:]]),
            r"line 3, column 'load_2'.*not positive",
        ),
        (lambda own: own.assign(load_2=-own["load_2"]), r"line 2, column 'load_2'.*not positive"),
        (np.log10, r"column 'load_1': the loads look like logarithms"),
        (lambda own: pd.concat([own, own / 1e4]), r"rows differ too much"),
        (
            lambda own: own.assign(unit=["g", "mg"] * (len(own) // 2) + ["g"] * (len(own) % 2)),
            r"another unit",
        ),
        (lambda own: own.assign(dead_cells=own["load_1"]), r"'load_1' and 'dead_cells' differ"),
        (lambda own: own.assign(cells=0.2), r"'load_1' and 'cells' differ too much"),
        (lambda own: own[["load_1"]].set_axis(["Ct"], axis=1), r"no column of loads"),
        (lambda own: own.set_axis("x" + own.index[::-1].str[::-1]), r"none of the samples"),
    ],
)
def test_a_faulty_load_is_named(tmp_path, change, message):
    loads = COHORT.samples.set_index("sample").filter(like="load_")
    with pytest.raises(mg.InputError, match=message):
        planned(tmp_path, taxa={"load": "qpcr.csv"}, qpcr=change(loads).to_csv())


def test_a_group_may_be_written_once_for_each_subject(tmp_path):
    once = COHORT.samples["group"].mask(COHORT.samples["subject"].duplicated())
    found = series_of(tmp_path, COHORT.samples.assign(group=once), {"group": "group"})
    np.testing.assert_array_equal(found.design.group, found.subject % 2)
    assert found.design.groups == ("G1", "G2")


def test_a_group_that_changes_within_a_subject_is_named(tmp_path):
    sheet = COHORT.samples.assign(group=["G1", "G2", *COHORT.samples["group"][2:]])
    with pytest.raises(
        mg.InputError, match=r"line 3, column 'group': subject 'P1' is in the group"
    ):
        planned(tmp_path, sheet, {"group": "group"})


def test_a_sparse_outcome_costs_the_networks_no_visit(tmp_path):
    sheet = COHORT.samples.assign(outcome_1=COHORT.samples["outcome_1"][::4])
    plain, found = planned(tmp_path), planned(tmp_path, sheet, {"outcomes": "outcome_1"})
    assert [one.fingerprint for one in found.experiments] == [
        one.fingerprint for one in plain.experiments
    ]
    assert "outcome_1" in found.whole.names


def test_init_takes_a_design_and_points_out_a_group(tmp_path, monkeypatch):
    replace(COHORT, samples=COHORT.samples.drop(columns="load_3")).write(tmp_path / "data")
    COHORT.samples[["sample", "load_3"]].to_csv(tmp_path / "qpcr.csv", index=False)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    settings = {
        "events.file": "data/events.tsv",
        "layers.taxa.load": "qpcr.csv",
        "samples.outcomes": "outcome_1",
    }
    plan = mg.init(
        "data/samples.tsv", {"taxa": "data/taxa.tsv"}, "elsewhere/study.toml", settings=settings
    )
    assert {"event_1", "outcome_1"} <= set(plan.whole.ends.names)
    assert [one.split()[0] for one in plan.remarks if "looks like a group" in one] == ["group"]
    assert mg.load_study("elsewhere/study.toml").tables["taxa"].load.file.samefile("qpcr.csv")


def test_a_window_for_an_arm_is_for_its_subjects_alone(tmp_path):
    series = series_of(tmp_path, events="name,start,end,Group\nDrug,20,35,g2\n")
    assert series.design.windows["subject"].tolist() == ["P2", "P4", "P6"]
    with pytest.raises(mg.InputError, match=r"line 2, column 'group': the sheet has no group 'G3'"):
        planned(tmp_path, events="name,start,end,group\nDrug,20,35,G3\n")


def test_an_outcome_that_is_measured_once_may_stand_on_any_row(tmp_path):
    sheet = COHORT.samples
    once = sheet.groupby("subject")["outcome_1"].transform("first")
    columns = (once.mask(sheet["subject"].duplicated(keep)) for keep in ("first", "last"))
    every, *others = (
        series_of(tmp_path, sheet.assign(outcome_1=one), {"outcomes": "outcome_1"})
        for one in (once, *columns)
    )
    for found in others:
        np.testing.assert_array_equal(found.values, every.values)


def test_a_shared_load_moves_the_effects_of_both_layers_and_links_nothing():
    cohort = mg.simulate(subjects=20, visits=8, events=1, loads=True, seed=3)
    error = np.exp(0.5 * np.random.default_rng(0).normal(size=len(cohort.samples)))
    sheet = cohort.samples.assign(load=cohort.samples["load_1"] * error)

    def results(genes):
        study = cohort.study() | {"evidence": {"swaps": 0}}
        study["samples"]["file"], study["layers"]["taxa"]["load"] = sheet, "load"
        study["layers"]["genes"] |= genes
        return mg.test(study)

    table = cohort.layers["genes"]
    absolute = table.div(table.sum(axis=1), axis=0).mul(sheet.set_index("sample")["load"], axis=0)
    shared, alone = results({"load": "load"}), results({})
    by_hand = results({"file": absolute.dropna(), "values": "absolute"})
    keys = ["omics", "source", "target", "lag"]
    pd.testing.assert_frame_equal(
        *(
            one.links().query("source != 'event_1'").set_index(keys).sort_index()
            for one in (shared, alone)
        )
    )
    found, wanted = (
        one.effects().set_index("target")["effect"][[*table]] for one in (shared, by_hand)
    )
    np.testing.assert_allclose(found, wanted, atol=0.03)


def test_a_spike_in_gives_the_loads_and_is_no_feature(tmp_path):
    counts, load = COHORT.layers["taxa"], COHORT.samples.set_index("sample")["load_1"]
    spiked = counts.assign(Imtechella_halotolerans=counts.sum(axis=1) / load).dropna()
    found = series_of(tmp_path, taxa={"file": spiked, "spike_in": "Imtechella halotolerans"})
    np.testing.assert_allclose(found.values, series_of(tmp_path, taxa={"load": "load_1"}).values)


def test_dated_windows_fall_on_each_subjects_own_days(tmp_path):
    late = 3 * (COHORT.samples["subject"] == "P2")
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(COHORT.samples["day"] + late, "D")
    sheet = COHORT.samples.assign(
        date=days, extraction_date=days.max(), week=COHORT.samples["day"] / 7
    )
    found = series_of(tmp_path, sheet, events="name,start,end\nDiet,21.1.2024,5.2.2024\n")
    windows = found.design.windows.set_index("subject")[["start", "end"]]
    np.testing.assert_allclose(windows.loc[["P1", "P2"]], [[20, 35], [17, 32]])
    for text in (
        "start (wk),end (wk)\nDiet,3,5",
        "start,end\nDiet,Week 3,Week 5",
        "start,end,unit\nDiet,3,5,weeks",
    ):
        weekly = series_of(tmp_path, sheet, events=f"name,{text}\n")
        np.testing.assert_allclose(weekly.design.windows[["start", "end"]], [[21, 35]] * 6)
