"""Times, missing values, subjects and the layouts of side tables, as labs write them."""

import zipfile

import biom
import numpy as np
import pandas as pd
import pytest
from places import FILES, reference_data
from sheets import sheet_for
from test_sheets_of_labs import counts
from test_tables import saved, sheet_of, table_of

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import KnowledgeFile, LayerTable
from metalica_grid.io.abundances.abundances import read_abundances
from metalica_grid.io.knowledge.facts import read_facts
from metalica_grid.io.knowledge.pairs import read_labels, read_synonyms

SHEET = sheet_for(6, [0, 7, 14, 21])


def started(folder, sheet, table=None, **settings):
    sheet.to_csv(folder / "s.csv", index=False)
    (counts(SHEET) if table is None else table).to_csv(folder / "t.csv")
    (folder / "study.toml").unlink(missing_ok=True)
    return mg.init(
        folder / "s.csv", {"taxa": folder / "t.csv"}, folder / "study.toml", settings=settings
    )


def three(**columns):
    return pd.DataFrame({"sample": ["a", "b", "c"], "subject": "x", "day": [0, 1, 2]} | columns)


@pytest.mark.parametrize(
    "clocks",
    [
        ["06:00", "18:00:00", "0:00"],
        ["6 am", "6:00 PM", "12:00 a.m."],
        ["6h00", "18h00", "0h00"],
        ["600", "1800", "0000"],
        ["6", "18", "0"],
        ["0.25", "0.75", "0"],
        ["1899-12-30 06:00:00", "1899-12-30 18:00:00", "1899-12-30 00:00:00"],
    ],
)
@pytest.mark.parametrize("days", [["31/01/2024", "31/01/2024", "02/02/2024"], [0, 0, 2]])
def test_a_day_and_its_clock_are_joined(days, clocks):
    time = sheet_of(three(day=days, clock=clocks), time=["day", "clock"]).time
    np.testing.assert_allclose(time - time[0], [0, 0.5, 1.75])


@pytest.mark.parametrize(
    "dates",
    [
        ["1/31/2024 6:00 AM", "1/31/2024 6:00 PM", "2/2/2024"],
        ["31JAN2024:06:00", "Wed, 31st January 2024 18:00", "2024-02-02"],
        ["2024-01-31T07:00+01:00", "2024-01-31T18:00Z", "2024-02-02T00:00Z"],
    ],
)
def test_dates_with_clocks(dates):
    np.testing.assert_allclose(sheet_of(three(day=dates)).time, [0, 0.5, 1.75])


@pytest.mark.parametrize("day", ["2024-06-31", "30/02/2024", "31 Apr 2024"])
def test_an_impossible_date_is_called_that(day):
    with pytest.raises(mg.InputError, match=f"line 4, column 'day': the date '{day}' does not"):
        sheet_of(three(day=["2024-06-01", "2024-06-02", day]))


def test_init_joins_a_clock_and_takes_a_step_that_visits_have(tmp_path):
    sheet = SHEET.assign(date="2024-03-04", time=["02:00", "08:00", "14:00", "20:00"] * 6)
    assert started(tmp_path, sheet.drop(columns="day")).whole.step == 0.25
    assert (
        started(tmp_path, sheet_for(8, [0, 7, 90]), counts(sheet_for(8, range(3)))).whole.step == 7
    )


@pytest.mark.parametrize(
    "cell", ["-999", "\u221299", "-9", "missing: control sample", "Not_Collected", "QNS", "unknown"]
)
def test_what_says_missing_is_no_number(cell):
    found = sheet_of(three(score=["1", "7", cell]), covariates="score").covariates["score"]
    np.testing.assert_array_equal(found, [1, 7, np.nan])
    table = table_of(pd.DataFrame({"id": ["001", "002", "010"], "a": ["1", "7e5", cell]}))
    np.testing.assert_array_equal(table.values[:, 0], [1, 7e5, np.nan])


def test_a_far_999_is_asked_about_and_both_answers_work():
    sheet = three(score=[1, 7, 999])
    with pytest.raises(mg.InputError, match=r"line 4, column 'score'.*missing = 999"):
        sheet_of(sheet, covariates="score")
    for stated, last in ((999, np.nan), ([], 999)):
        found = sheet_of(sheet, covariates="score", missing=stated).covariates["score"]
        np.testing.assert_array_equal(found, [1, 7, last])
    assert sheet_of(three(day=[-9, 0, 99])).time.tolist() == [-9, 0, 99]
    assert table_of(three(n=[0, 3, 999])[["sample", "n"]], ids={*"abc"}).values.max() == 999


def test_limits_and_units_mean_what_they_say():
    sheet = sheet_for(1, range(4)).assign(crp=["<5 mg/L", "8 mg/L", "20 mg/L", ">ULOQ"])
    assert sheet_of(sheet, outcomes="crp").outcomes["crp"].tolist() == [4, 8, 20, 20]
    long = pd.DataFrame(
        {
            "Tube": [901, 902, 903, 904, 905] * 2,
            "Client Sample ID": [1, 2, 3, 4, 5] * 2,
            "Analyte": ["a"] * 5 + ["b"] * 5,
            "Results": ["2", "8", "N/Q", "N/Q", "QNS", *"12345"],
            "Comments": ["", "", "ALOQ", "BLOQ", ""] + [""] * 5,
        }
    )
    table = table_of(long, ids={f"JH-00{k}" for k in range(1, 6)})
    np.testing.assert_array_equal(table.values[:, 0], [2, 8, 8, 0, np.nan])


@pytest.mark.parametrize(
    ("cells", "decimal"),
    [
        (["1,234", "856", "12,050"], "."),
        (["1.234", "856", "12.050"], ","),
        (["1,234.0", "856", "12,050"], None),
        (["1.234,0", "856", "12.050"], None),
        (["1 234", "856", "12'050"], None),
    ],
)
def test_thousands(cells, decimal):
    frame = pd.DataFrame({"id": ["001", "002", "010"], "a": cells})
    assert table_of(frame, decimal=decimal).values[:, 0].tolist() == [1234, 856, 12050]
    if decimal:
        with pytest.raises(mg.InputError, match=f'set decimal = "{decimal}"'):
            table_of(frame)


@pytest.mark.parametrize("subject", ["MiceID", "host_subject_id", "Animal #", "PID", "SubjID"])
@pytest.mark.parametrize("time", ["Day", "Age", "dpi", "Time_point", "Sampling Day (d)"])
def test_init_finds_the_subject_and_the_time_in_any_order(tmp_path, subject, time):
    sheet = SHEET.assign(host_sex="f", host_taxid=10090)[
        ["day", "host_sex", "host_taxid", "subject", "sample"]
    ]
    series = started(tmp_path, sheet.rename(columns={"subject": subject, "day": time})).whole
    assert (series.named_by, series.clock, len(series.subjects)) == (subject, time, 6)


def test_one_id_for_two_bodies_is_pointed_out(tmp_path):
    sheet = SHEET.assign(who=["mother", "infant"] * 12)
    assert len(started(tmp_path, sheet).whole.subjects) == 12
    said = started(tmp_path, sheet, **{"samples.subject": "subject"}).remarks
    assert any("6 subjects have more than one who" in one for one in said)


def test_the_sheets_measurements_are_a_layer_and_its_other_columns_are_named(tmp_path):
    acids = counts(SHEET, 2, seed=1).set_axis(["acetate", "pH"], axis=1) / 64
    sheet = SHEET.join(acids, on="sample").assign(freezer="A")
    assert any(
        "layers.metabolites.columns=[acetate,pH]" in k for k in started(tmp_path, sheet).remarks
    )
    planned = started(tmp_path, sheet, **{"layers.metabolites.columns": [*acids]})
    np.testing.assert_allclose(np.exp(planned.whole.values[:, 0]), acids["acetate"])
    assert "sheet: 1 column is not used (freezer)" in planned.remarks


def test_each_table_is_found_in_a_workbook_of_several(tmp_path):
    tables = {
        "read me": pd.DataFrame({"note": ["hello"]}),
        "samples": SHEET,
        "events": pd.DataFrame({"name": ["diet"], "start": 7, "end": 14}),
        "known": pd.DataFrame({"target": ["t1"], "source": "t0", "effect": "raises"}),
        "names": pd.DataFrame({"synonym": ["t0"], "note": "renamed", "name": "old"}),
        "qPCR": SHEET[["sample"]].assign(copies=1e9 * np.arange(1, 25)),
    }
    with pd.ExcelWriter(path := tmp_path / "all.xlsx") as book:
        for name, table in tables.items():
            table.to_excel(book, sheet_name=name, index=False)
    counts(SHEET).to_csv(tmp_path / "t.csv")
    keys = ("events.file", "knowledge.files", "knowledge.synonyms", "layers.taxa.load")
    settings = dict.fromkeys(keys, path)
    planned = mg.init(path, {"taxa": tmp_path / "t.csv"}, tmp_path / "s.toml", settings=settings)
    assert [*planned.whole.events] == ["diet"] and ("old", "t0") in planned.study.synonyms
    assert planned.study.facts == [("t0", "t1", "raises", False)]
    np.testing.assert_allclose(np.exp(planned.whole.loads["taxa"]), tables["qPCR"]["copies"])


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        (
            "ko:K1\tec:1.1.1.1\nko:K2\tec:1.1.1.2\n",
            [("ko:K1", "ec:1.1.1.1"), ("ko:K2", "ec:1.1.1.2")],
        ),
        (
            "## v2\n#query\tKEGG_ko\tEC\ng1\tko:K1,ko:K2\t1.1\ng2\t-\t1.2\n",
            [("ko:K1", "1.1"), ("ko:K2", "1.1")],
        ),
        ("Equation\tChEBI name\tEC number\na = b\ta;b\tEC:1\n", [("EC:1", "a"), ("EC:1", "b")]),
        ('"target","source"\n"1","b","a"\n', [("a", "b")]),
    ],
)
def test_knowledge_as_its_sources_publish_it(tmp_path, text, pairs):
    facts = read_facts(KnowledgeFile(file=saved(tmp_path, text)), Audit())
    assert [one[:2] for one in facts] == pairs


def test_knowledge_without_a_usable_row_says_so(tmp_path):
    read_facts(
        KnowledgeFile(file=saved(tmp_path, "source,target,pmid\n,a,1\n,b,2\n")), audit := Audit()
    )
    assert list(map(str, audit.entries)) == [
        "knowledge: 1 column is not used (pmid)",
        "knowledge: 1 table is read (t.csv)",
        "knowledge: 2 rows of t.csv lack a source or a target, so that none of it is usable",
    ]


def test_synonyms_and_labels_pass_over_remarks(tmp_path):
    assert ("a", "b") in read_synonyms(saved(tmp_path, "note,x,y\nsee 2020,a,b\n"), Audit())
    text = "Feature ID\tTaxon\tConfidence\nf1\td__B; g__Alba; s__\t0.9\n"
    assert read_labels(saved(tmp_path, text)) == {"f1": "Alba"}


def test_picrust_is_known_by_its_header_or_its_provenance(tmp_path):
    def genes(source, ids=("a", "b")):
        return read_abundances(LayerTable(file=source), "genes", ids, Audit())

    assert genes(saved(tmp_path, "function,description,a,b\nK1,x,1,2\nK2,y,3,4\n")).predicted
    split = genes(saved(tmp_path, "function,sequence,a,b\nK1,7,1,2\nK1,8,3,4\n"))
    assert split.values.tolist() == [[4], [6]] and [*split.strata["source"]] == ["7", "8"]
    lacking = genes(saved(tmp_path, "gene,a,b\nK1,2,2\nK1|unclassified.t__SGB1,2,2\n"))
    assert lacking.features == ["K1"] and lacking.strata.empty
    for plugin in ("picrust2", "dada2"):
        with zipfile.ZipFile(tmp_path / "t.qza", "w") as artifact:
            artifact.write(FILES / "formats/sparse.biom", "id/data/feature-table.biom")
            artifact.writestr("id/provenance/action/action.yaml", f"plugin: 'plugins:{plugin}'")
        ids = biom.load_table(FILES / "formats/sparse.biom").ids().tolist()
        assert genes(tmp_path / "t.qza", ids).predicted == (plugin == "picrust2")


@pytest.mark.parametrize(
    ("folder", "sheet", "layers", "found"),
    [
        ("baxter", "metadata_original.txt", ["16S_relative_abundance.xlsx"], ("Time_point", 175)),
        ("infants", "metadata.tsv", ["genera.counts.tsv", "mtb.tsv"], ("Age", 80)),
        ("cdiff", "metadata.txt", ["counts.txt"], ("measurementid", 5)),
        (
            "yogurt",
            "Metadata.xlsx",
            ["merged_abundance_table_ALL_species.txt", "FREI-0301-21TASA CDT.xlsx"],
            ("Timepoint", 110),
        ),
    ],
)
def test_init_takes_published_studies_as_they_are(tmp_path, folder, sheet, layers, found):
    files = [reference_data(f"bench/{folder}/{name}") for name in (sheet, *layers)]
    tables = dict(zip(("taxa", "metabolites"), files[1:], strict=False))
    series = mg.init(files[0], tables, tmp_path / "study.toml").whole
    assert (series.clock, len(series.subjects)) == found and series.whole.mean() > 0.99


def test_the_subject_is_the_mouse_and_not_its_donor(tmp_path):
    sheet = SHEET.assign(mouse_id=SHEET["subject"]).drop(columns="subject")
    sheet = sheet.assign(patient=np.repeat(["a", "b"], 12), year=2024, month=[3, 3, 3, 4] * 6)
    series = started(tmp_path, sheet.assign(day=[15, 22, 29, 5] * 6)).whole
    assert series.named_by == "mouse_id" and series.time[:4].tolist() == [0, 7, 14, 21]


def test_a_lone_negative_number_far_below_the_others_is_a_code():
    for cells, last in (([22, 25, 27, -1], np.nan), ([0, 1, 2, -1], -1)):
        sheet = sheet_of(sheet_for(1, range(4)).assign(x=cells), covariates="x")
        np.testing.assert_array_equal(sheet.covariates["x"][-1], last)
