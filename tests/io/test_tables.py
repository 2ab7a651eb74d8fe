"""Sheets and tables as people save them, and as they get them wrong."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import LayerTable, SamplesTable
from metalica_grid.io.abundances.abundances import read_abundances
from metalica_grid.io.sheet.sheet import read_sheet

IDS = {"001", "002", "010"}
TABLE = "sample,a,b c\n010,0.5,NA\n001,1.25,7\n002,0,3\n"
ACROSS = "name,010,001,002\na,0.5,1.25,0\nb c,NA,7,3\n"
SHEET = "sample,subject,day\n001,07,0\n002,07,30.5\n010,x,31\n"


def saved(tmp_path, content):
    if not isinstance(content, str):
        return content
    (tmp_path / "t.csv").write_bytes(content.encode())
    return tmp_path / "t.csv"


def table_of(source, audit=None, ids=IDS, **options):
    return read_abundances(LayerTable(file=source, **options), "taxa", ids, audit or Audit())


def sheet_of(source, audit=None, **options):
    settings = SamplesTable(file=source, **{"subject": "subject", "time": "day"} | options)
    return read_sheet(settings, {"taxa": None}, audit or Audit())


def assert_is_the_table(table):
    assert (table.samples, table.features) == (["001", "002", "010"], ["a", "b c"])
    np.testing.assert_array_equal(table.values, [[1.25, 7], [0, 3], [0.5, np.nan]])


def as_saved(text):
    """The same table, as different programs and people write it."""
    yield text
    yield "\ufeff" + text.replace("\n", "\r\n")
    yield text.replace(",", "\t").rstrip()
    yield text.replace(",", ";").replace(".", ",")
    yield "Exported in May,,\n\n" + text.replace("\n", ",\n,,\n")
    yield "# a comment\n" + text.replace(",", " , ")
    yield re.sub(r"([^,\n]+)", r'"\1"', text)
    yield text.partition(",")[2]  # R's header, one field short
    yield "," + text.partition(",")[2]


@pytest.mark.parametrize(
    "content",
    [
        *as_saved(TABLE),
        *as_saved(ACROSS),
        TABLE.replace("010", "010_profile")
        .replace("001", "001_Abundance-RPKs")
        .replace("002", "X002"),
        "a,group,sample,b c\n0.5,ill,010,\n1.25,well,001,7\n0,ill,002,3\n9,ill,blank,9\n",
        ",name,mz,010,001,002,class\n0,a,12.5,0.5,1.25,0,acid\n1,b c,80.1,,7,3,sugar\n",
        "010,name,001,002\n0.5,a,1.25,0\n,b c,7,3\n0.5,Total,8.25,3\n",
        '"",sample,a,b c\n1,010,0.5,NA\n2,001,1.25,7\n3,002,0,3\n',
        pd.DataFrame({"a": [0.5, 1.25, 0], "b c": [None, 7, 3]}, ["010", "001", "002"]),
        pd.DataFrame({"a": [0.5, 1.25, 0], "b c": [None, 7, 3]}, ["010", "001", "002"]).T,
        pd.DataFrame({"id": ["010", "001", "002"], "a": [0.5, 1.25, 0], "b c": [None, 7, 3]}),
    ],
)
def test_every_form_of_a_table_gives_the_same_values(tmp_path, content):
    assert_is_the_table(table_of(saved(tmp_path, content)))


def test_gzipped_text_and_workbooks(tmp_path):
    (tmp_path / "t.tsv.gz").write_bytes(gzip.compress(TABLE.replace(",", "\t").encode()))
    assert_is_the_table(table_of(tmp_path / "t.tsv.gz"))
    frame = pd.read_csv(saved(tmp_path, TABLE), dtype={"sample": str})
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        frame.to_excel(book, sheet_name="counts", index=False, startrow=2, startcol=1)
        pd.DataFrame({"read me": ["hello"]}).to_excel(book, sheet_name="notes")
    assert_is_the_table(table_of(tmp_path / "t.xlsx"))
    with pd.ExcelWriter(tmp_path / "t.xlsx", "openpyxl", mode="a") as book:
        frame.to_excel(book, sheet_name="again", index=False)
    assert_is_the_table(table_of(tmp_path / "t.xlsx", worksheet="counts"))
    with pytest.raises(mg.InputError, match=r"which worksheet.*counts, again"):
        table_of(tmp_path / "t.xlsx")


def test_row_numbers_are_never_taken_for_numeric_sample_ids(tmp_path):
    table = table_of(saved(tmp_path, '"",id,A\n1,3,10\n2,1,20\n3,2,30\n'), ids={"1", "2", "3"})
    assert (table.features, table.values.ravel().tolist()) == (["A"], [20, 30, 10])
    sheet = sheet_of(saved(tmp_path, '"",id,subject,day\n1,3,a,0\n2,1,a,1\n3,2,a,2\n'))
    assert sheet.ids["taxa"] == ["3", "1", "2"]


def test_numeric_feature_ids_are_found_in_any_column(tmp_path):
    table = table_of(saved(tmp_path, "001,Feature,002\n10.5,1,7\n3.2,2,9\n"))
    assert (table.features, table.values.tolist()) == (["1", "2"], [[10.5, 3.2], [7, 9]])


def test_metaphlan_ranks_are_told_apart_after_passing_through_r(tmp_path):
    text = "id,k__B,k__B.g__E,k__B.g__E.s__E_coli,k__B.g__E.s__E_sp._1\n001,100,100,60,40\n"
    table = table_of(saved(tmp_path, text))
    assert (table.features, table.values.tolist()) == (["s__E_coli", "s__E_sp._1"], [[60, 40]])


def test_what_is_left_out_of_a_table_is_audited(tmp_path):
    audit = Audit()
    text = "sample,a,group,UNMAPPED,a|g__x.s__y,age\n001,1,ill,1,1,30\nblank,2,ill,1,1,40\n"
    assert table_of(saved(tmp_path, text), audit, ignore="age").features == ["a"]
    named = [entry.names for entry in audit.entries if entry.names]
    assert named == [["blank"], ["a|g__x.s__y"], ["age", "group"], ["UNMAPPED"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("1.25", "-1.25"), "line 3, column 'a': -1.25 is negative"),
        (ACROSS.replace(",7", ",-7"), "line 3, column '001': -7 is negative"),
        (TABLE.replace("1.25", "lost"), "line 3, column 'a': 'lost' is not a number"),
        (TABLE.replace("002", "010"), "line 2 and line 4 are both the sample '010'"),
        (ACROSS.replace("b c", "a"), "line 2 and line 3 are both the feature 'a'"),
        (
            ACROSS.replace("00", "x").replace("010", "y"),
            "Its rows are a, b c; its columns are y, x1, x2; and the sheet has 001, 002, 010",
        ),
        (TABLE.partition("\n")[2], "has no header"),
        (TABLE.replace(",3\n", "\n"), "line 4 has 2 cells under 3 headers"),
        ("id,001,002\n001,1,2\n002,3,4\n", "samples_in"),
        ("sample,a|g__x.s__y\n001,1\n", "one organism's part of a community total"),
        ("id;A;B\n001;1.234;856\n002;12.050;990\n", "line 2, column 'A': the point in '1.234'"),
        ("id,twin,a\n001,002,1\n002,001,2\n", "'id', 'twin' could each be the sample IDs"),
        ("001,002\n0.5,1\n0.7,2\n", "no column of feature names"),
        ("", "holds no table"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    with pytest.raises(mg.InputError, match=r"t\.csv.*" + re.escape(message)):
        table_of(saved(tmp_path, text))


def dated(*dates):
    rows = zip(("001,07", "002,07", "010,x"), dates, strict=True)
    return "sample,subject,day\n" + "".join(f'{start},"{date}"\n' for start, date in rows)


@pytest.mark.parametrize(
    "content",
    [
        *as_saved(SHEET),
        SHEET.replace("subject,day", "Subject,DAY"),
        SHEET.replace("day\n", "day\n#q2:types,categorical,numeric\n"),
        dated("2024-01-31", "2024-03-01 12:00", "2024-03-02"),
        dated("31.01.2024 00:00", "01.03.2024 12:00", "02.03.2024 00:00"),
        dated("1/31/2024 0:00", "3/1/2024 12:00", "3/2/2024 0:00"),
    ],
)
def test_every_form_of_a_sheet_gives_the_same_visits(tmp_path, content):
    sheet = sheet_of(saved(tmp_path, content))
    assert (sheet.ids["taxa"], sheet.subject) == (["001", "002", "010"], ["07", "07", "x"])
    assert sheet.time.tolist() == [0, 30.5, 31]


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        (("31.01.2024", "01.03.2024", "02.03.2024"), {}),
        (("20240131", "20240301", "20240302"), {}),
        (("31-Jan-24", "1-Mar-24", "2-Mar-24"), {}),
        (("Jan 31, 2024", "Mar 1, 2024", "Mar 2, 2024"), {}),
        (("01/04/2024", "01/05/2024", "02/05/2024"), {"date_format": "%d/%m/%Y"}),
    ],
)
def test_dates_become_days(tmp_path, dates, options):
    assert sheet_of(saved(tmp_path, dated(*dates)), **options).time.tolist() == [0, 30, 31]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (dated("01/04/2024", "01/05/2024", "02/05/2024"), {}, "more than one date"),
        (dated("2024-01-31", "45", "2024-03-02"), {}, "line 3, column 'day': '45' is not a date"),
        (SHEET.replace("31", "week 4"), {}, "line 4, column 'day': 'week 4' is neither"),
        (SHEET.replace("002,07", "002,\uff58"), {}, "differ only in the form of a character"),
        (SHEET.replace("002,07", "002,X"), {}, "line 4, column 'subject': 'x' and 'X' differ only"),
        (SHEET.replace("002", "001"), {}, "lines 2 and 3 both have the sample ID '001'"),
        (
            SHEET,
            {"time": "days"},
            "no column 'days', which [samples] time names. Did you mean 'day'",
        ),
        (SHEET, {"select": {"subject": "y"}}, "no sample has subject = 'y'"),
        (SHEET, {"exclude": {"subject": ["07", "x"]}}, "all samples are excluded by subject"),
    ],
)
def test_a_bad_sheet_is_explained(tmp_path, text, options, message):
    with pytest.raises(mg.InputError, match=r"t\.csv.*" + re.escape(message)):
        sheet_of(saved(tmp_path, text), **options)


def test_samples_are_selected_and_the_undated_are_audited(tmp_path):
    audit = Audit()
    sheet = sheet_of(saved(tmp_path, SHEET + "011,X,\n"), audit, select={"subject": "x"})
    assert (sheet.ids["taxa"], sheet.known_ids["taxa"]) == (["010"], IDS | {"011"})
    assert [(entry.number, entry.names) for entry in audit.entries[1:3]] == [(2, []), (1, ["011"])]


def test_the_sheets_other_columns_are_numbers_however_they_are_written(tmp_path):
    rows = [f"s{k};p{k % 4};{k};{k},5;note {k}" for k in range(24)]
    sheet = sheet_of(saved(tmp_path, "\n".join(["id;subject;day;weight;remark", *rows])))
    assert list(sheet.others) == ["weight"] and sheet.others["weight"][3] == 3.5
