"""Sheets as labs keep them, what `init` makes of them, and whether the audit adds up."""

import numpy as np
import pandas as pd
import pytest
from processes import command
from sheets import series_of, sheet_for
from test_tables import dated, saved, sheet_of

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.preprocess.inputs import load_series
from metalica_grid.study.draft import parse_setting


@pytest.fixture
def sheet():
    return sheet_for(8, range(6))


def counts(sheet, features=6, seed=0):
    values = np.random.default_rng(seed).integers(100, 2000, (len(sheet), features))
    return pd.DataFrame(values, sheet["sample"], [f"t{k}" for k in range(features)])


def init(tmp_path, sheet, table=None, **settings):
    sheet.to_csv(tmp_path / "s.csv", index=False)
    (counts(sheet) if table is None else table).to_csv(tmp_path / "t.csv")
    (tmp_path / "study.toml").unlink(missing_ok=True)
    layers = {"taxa": tmp_path / "t.csv"}
    planned = mg.init(tmp_path / "s.csv", layers, tmp_path / "study.toml", settings=settings)
    return planned.series["unaligned"]


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        (("Week 0", "week 4", "Week_12"), {}, [0, 4, 12]),
        (("D-3", "D0", "D+2.5"), {}, [-3, 0, 2.5]),
        (("Day -14", "Day -7", "Day -1"), {}, [-14, -7, -1]),
        (("visit-1", "visit-2", "visit-3"), {}, [1, 2, 3]),
        (("0", "1 day", "16 days"), {}, [0, 1, 16]),
        (("Baseline", "2", "4"), {"times": {"baseline": -1}}, [-1, 2, 4]),
        (("baseline", "W2", "W4"), {"times": {"baseline": -1}}, [-1, 2, 4]),
        (("Day 7", "Week 2", "Week 4"), {"times": {"Day 7": 1}}, [1, 2, 4]),
        (("990131", "990301", "990302"), {}, [0, 29, 30]),
        (("230131", "230301", "230302"), {"date_format": "%y%m%d"}, [0, 29, 30]),
        (("45000", "45007", "45014"), {}, [45000, 45007, 45014]),
        (("1.0E+01", "1.6E+01", "2.3E+01"), {}, [10, 16, 23]),
        (("1.3E+01", "1.4E+01", "1.5E+01"), {}, [13, 14, 15]),
    ],
)
def test_labelled_and_packed_times(tmp_path, times, options, expected):
    assert sheet_of(saved(tmp_path, dated(*times)), **options).time.tolist() == expected


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("Day 3", "Week 2", "Week 4"), "'Day 3' is neither"),
        (("D-7", "D-3", "D-1"), "'D-7' is neither"),
        (("Pre 7", "Pre 3", "Pre 1"), "'Pre 7' is neither"),
        (("baseline", "2", "4"), 'times."baseline" = 0'),
        (("230131", "230301", "230302"), 'date_format = "%y%m%d"'),
    ],
)
def test_ambiguous_times_are_asked_about(tmp_path, times, message):
    with pytest.raises(mg.InputError, match=message):
        sheet_of(saved(tmp_path, dated(*times)))


def test_init_takes_the_visits_time_and_asks_between_two(tmp_path, sheet):
    labelled = sheet.assign(visit="V" + sheet.day.astype(str)).drop(columns="day")
    assert init(tmp_path, labelled.assign(storage_days=range(48))).clock == "visit"
    with pytest.raises(mg.InputError, match="--time, from: visit, collection_date"):
        init(tmp_path, labelled.assign(collection_date=sheet.day + 20240101))
    aged = sheet.rename(columns={"day": "days_since_birth"})
    assert init(tmp_path, aged).clock == "days_since_birth"
    with pytest.raises(mg.InputError, match="--time, from: day_of_week, collection_date"):
        init(
            tmp_path, sheet.rename(columns={"day": "day_of_week"}).assign(collection_date=range(48))
        )
    with pytest.raises(mg.InputError, match="'baseline' is neither"):
        init(tmp_path, sheet.assign(day=sheet.day.astype(object).replace(0, "baseline")))


def test_qiime_metadata(tmp_path):
    text = (
        "sample-id,subject,day,cage,note\n#q2:types,categorical,numeric,categorical,categorical\n"
        "#q2:missing,INSDC:missing,,,\n# redone, twice\n001,a,0,1\n#002,a,1,1,failed\n"
        "003,a,2,2,x\n004,not applicable,0,3\n005,b,0,3\n"
    )
    audit = Audit()
    sheet = sheet_of(saved(tmp_path, text), audit, covariates="cage")
    assert (sheet.ids["taxa"], sheet.covariates["cage"]) == (["001", "003", "005"], ["1", "2", "3"])
    assert str(audit.entries[-1]) == "sheet: 3 categories are in cage (1: 1, 2: 1, 3: 1)"


def test_a_no_break_space_makes_no_new_category(tmp_path):
    text = "sample,subject,day,diet\n1,a,0,low fat\n2,a,1,low\xa0fat\n"
    assert set(sheet_of(saved(tmp_path, text), covariates="diet").covariates["diet"]) == {"low fat"}


def test_samples_that_the_sheet_tells_apart_are_not_averaged_unasked(tmp_path, sheet):
    other = sheet.assign(sample=sheet["sample"] + "b", site="mouth")
    both = pd.concat([sheet.assign(site="gut"), other])
    with pytest.raises(mg.InputError, match="differ in 'site'"):
        init(tmp_path, both)
    gut = init(tmp_path, both, **{"samples.select.site": "gut"})
    np.testing.assert_array_equal(gut.values, init(tmp_path, sheet).values)
    assert len(init(tmp_path, both, **{"samples.subject": ["site", "subject"]}).subjects) == 16
    assert len(init(tmp_path, both, **{"samples.replicates": "site"}).time) == 48
    assert len(init(tmp_path, both.rename(columns={"site": "replicate"})).time) == 48


def test_columns_of_the_sheet_and_failed_samples_are_left_out(sheet):
    table = counts(sheet).assign(dose=range(48))
    table.iloc[0] = [2, 0, 0, 0, 0, 0, 0]
    series, audit = series_of(sheet.assign(Dose=range(48)), {"taxa": table})
    assert "dose" not in series["variable"] and series.time.count() == 47
    assert [names for what, names in audit.items() if "reads" in what] == [["s00.000"]]
    assert series_of(sheet, {"taxa": table}, options={"min_reads": 0})[0].time.count() == 48


def test_presence_and_absence_are_no_abundances(sheet):
    with pytest.raises(mg.InputError, match="only presence and absence"):
        series_of(sheet, {"taxa": counts(sheet) % 2})


def test_numbered_samples_of_one_table_are_no_feature(sheet):
    wide = sheet.join(counts(sheet), on="sample").assign(sample=range(48))
    wide = wide.rename(columns={"sample": "tube"})
    assert list(series_of(wide, {"taxa": wide})[0]["variable"].values) == list(counts(sheet))


def test_one_table_without_ids_holds_the_sheet_and_two_layers(tmp_path, sheet):
    taxa, acids = counts(sheet), counts(sheet, 3, seed=1).add_prefix("acid_")
    wide = sheet.join(taxa, on="sample").join(acids, on="sample").drop(columns="sample")
    wide.to_csv(path := tmp_path / "all.csv", index=False)
    layers, out = {"taxa": path, "metabolites": path}, tmp_path / "study.toml"
    with pytest.raises(mg.InputError, match="Say which columns are its own"):
        mg.init(path, layers, out)
    columns = {"layers.taxa.columns": list(taxa), "layers.metabolites.columns": "acid_*"}
    apart = {"samples": {"file": sheet, "subject": "subject", "time": "day"}}
    apart["layers"] = {"taxa": {"file": taxa}, "metabolites": {"file": acids}}
    series = mg.init(path, layers, out, settings=columns).series["unaligned"]
    expected = mg.plan(mg.load_study(apart)).series["unaligned"]
    np.testing.assert_array_equal(series.values, expected.values)
    assert list(series.sheet) == []  # no hidden factor may be said to resemble a feature


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("layers.taxa.values=absolute", "absolute"),
        ("layers.taxa.worksheet=2024", "2024"),
        ("layers.taxa.keep=[a b, 12]", ["a b", "12"]),
        ("methods.dbn.max_parents=[2,3]", [2, 3]),
        ("preprocess.step = 3.5", 3.5),
        ("samples.exclude.day=2024-01-31", "2024-01-31"),
    ],
)
def test_a_setting_is_read_as_a_shell_leaves_it(typed, value):
    assert parse_setting(typed)[1] == value


def test_the_remedy_that_init_names_can_be_given_to_it(tmp_path, sheet):
    sheet.to_csv(tmp_path / "s.csv", index=False)
    np.log(counts(sheet) / 1000).to_csv(tmp_path / "t.csv")
    refused = command("init", "s.csv", "taxa=t.csv", cwd=tmp_path).stderr
    assert "transformed" in refused and "--set" in refused
    settings = ["--set", "layers.taxa.values=transformed", "--set", "methods.tsgfci.bootstraps=7"]
    assert command("init", "s.csv", "taxa=t.csv", *settings, cwd=tmp_path).returncode == 0
    study = mg.load_study(tmp_path / "study.toml")
    assert study.tables["taxa"].values == "transformed" and "tsgfci" in study.methods


@pytest.mark.parametrize("seed", range(20))
def test_the_audit_counts_every_sample_and_feature_once(seed):
    rng = np.random.default_rng(seed)
    sheet = sheet_for(10, range(8))

    def few(length=80):
        return rng.random(length) < 0.08

    table = counts(sheet, 40, seed).astype(float)
    table.loc[few()] = 0
    table.loc[few()] //= 1500
    table.loc[:, few(40)] = np.nan
    table.iloc[10:, few(40)] = 0
    odd = ["Others", "Others", "K1|g__a.s__b", "K1|g__a.s__b", "", "arm"]
    table.columns = [rng.choice(odd) if k % 4 == 0 else name for k, name in enumerate(table)]
    table = table.assign(note="text")[~few()]
    sheet = sheet.assign(
        stool=sheet["sample"].mask(few()),
        subject=sheet.subject.mask(few()),
        day=sheet.day.mask(few()),
        arm=["out", *rng.choice(["in", "out"], 79, p=[0.9, 0.1])],
    )
    samples = {"file": sheet, "subject": "subject", "time": "day", "exclude": {"arm": "out"}}
    layers = {"taxa": {"file": table, "id": "stool", "max_features": 12}}
    audit = Audit()
    series = load_series(mg.load_study({"samples": samples, "layers": layers}), audit)["unaligned"]
    said = {(entry.scope, entry.what): entry.number for entry in audit.entries}

    def total(scope, starts, *but):
        lines = (key for key in said if key[0] == scope and key[1].startswith(starts))
        return sum(said[key] for key in lines if not key[1].endswith(but))

    assert total("sheet", "samples ", "every layer") == said["sheet", "samples"] == 80
    fates = ("samples of", "samples are", "samples have")
    assert total("taxa", fates, "matched") == said["sheet", "samples are in use"]
    assert said["taxa", "samples are kept"] == len(series.time)
    fates = ("features", "rows", "annotations")
    assert total("taxa", fates, "read") == said["taxa", "features are read"] == table.shape[1]
    assert said["taxa", "features are kept"] == len(series.names)
