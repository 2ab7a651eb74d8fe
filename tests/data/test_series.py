"""Reading series files, and pairing their visits."""

import numpy as np
import pytest
import xarray as xr

from metalica_grid import InputError
from metalica_grid.core.audit import Audit
from metalica_grid.data.layers import LETTERS
from metalica_grid.data.panel import panel_of
from metalica_grid.data.series import Series
from metalica_grid.io.metalica.typed_series import read_typed_series
from metalica_grid.io.stores.series import series_dataset
from metalica_grid.preprocess.visit_audit import audit_visits

CLEAN = """\
who$id\tweek$clinical\tb$taxa\ta b$gene
010\t2\t0.25\t-1.5e-3
002\t1\t1.125\t4
010\t1\t0\t7
"""


def read(tmp_path, text, step=None):
    path = tmp_path / "s.tsv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Series.of(*read_typed_series(path, str(path), LETTERS), step)


def series_of(tmp_path, text):
    return series_dataset({"unaligned": read(tmp_path, text)})


def test_values_are_sorted_by_subject_time_and_variable(tmp_path):
    series = series_of(tmp_path, CLEAN).sel(alignment="unaligned")
    assert series.subject.values.tolist() == ["002", "010"]
    assert series["variable"].values.tolist() == ["a b", "b", "week"]
    assert series.layer.values.tolist() == ["genes", "taxa", "clinical"]
    np.testing.assert_array_equal(series.time, [[1, np.nan], [1, 2]])
    expected = [[[4, 1.125, 1], [np.nan] * 3], [[7, 0, 1], [-0.0015, 0.25, 2]]]
    np.testing.assert_array_equal(series.value, expected)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ", "),
        CLEAN.replace("\t", ";").replace(".", ","),
        CLEAN.replace(".", ","),
        CLEAN.replace("\n", "\t\t\n\t\t\n\n"),
        '"Cohort 2, exported in May\n\n' + CLEAN,
        CLEAN.replace("$id", "$ID").replace("$gene", " $ Genes "),
        CLEAN.replace("-1.5e", "−1.5E"),
        "\n".join(f'"{line}"'.replace("\t", '","') for line in CLEAN.splitlines()),
        "".join("\t" + line for line in CLEAN.splitlines(keepends=True)),
        "\n".join("\t".join(line.split("\t")[::-1]) for line in CLEAN.splitlines()),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    xr.testing.assert_identical(series_of(tmp_path, text), series_of(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1.125", "high"), "line 3, column 'b': 'high' is not a number"),
        (CLEAN.replace("1.125", "inf"), "line 3, column 'b': 'inf' is not a number"),
        (CLEAN.replace("1.125", "1e999"), "line 3, column 'b': 1e999 is too large"),
        (CLEAN.replace("1.125", "1,125"), "line 3, column 'b': the comma in '1,125'"),
        ("s$id;t$clinical;a$taxa\nx;1;1,125", "line 2, column 'a': the comma"),
        (CLEAN.replace("\t4", ""), "line 3 has 3 cells under 4 headers"),
        (CLEAN.replace("\t4", "\t4\t5"), "line 3 has 5 cells"),
        (CLEAN.replace("010\t1", "010\t2.0"), "lines 2 and 4 are both subject '010'"),
        (CLEAN.replace("002", ""), "line 3 has no subject"),
        (CLEAN.replace("002\t1", "002\tNA"), "line 3 has no time in 'week'"),
        (
            CLEAN.replace("$taxa", "$txa"),
            "column 3: 'txa' is not a known type. Did you mean 'taxa'",
        ),
        (CLEAN.replace("$taxa", ""), "column 3: 'b' is not name"),
        (CLEAN.replace("a b$gene", "b$taxa"), "2 taxa columns named 'b'"),
        (CLEAN.replace("$clinical", "$taxa"), "no time column"),
        (CLEAN.splitlines()[0], "no rows"),
        ("s$id,bmi$clinical,day$clinical,a$taxa\nx,2,1,0\nx,1,2,0\nx,3,3,0", "order of 'day'"),
        (CLEAN + "Total\t9\t9\t9\n", "line 5: 'Total' is no subject"),
        ("", "no header row"),
        (b"\x81\x8d\x00", "is not text"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=f"s.tsv.*{message}"):
        series_of(tmp_path, text)


def test_a_name_used_in_two_layers_stays_two_variables(tmp_path):
    series = series_of(tmp_path, CLEAN.replace("a b$", "b$"))
    assert series["variable"].values.tolist() == ["genes:b", "taxa:b", "week"]


def test_pairs_are_consecutive_complete_visits_of_one_subject_about_a_step_apart(tmp_path):
    visits = [("a", t, 1) for t in (0, 7, 14, 17.5, 28, 42, 44, 51)]
    visits += [("b", 58, 1), ("b", 65, "NA"), ("b", 72, 1), ("b", 79, 1)]
    text = "s$id,day$clinical,x$taxa\n" + "\n".join(",".join(map(str, row)) for row in visits)
    series = read(tmp_path, text)
    panel = panel_of(series.complete())
    assert series.step == 7
    assert panel.values[panel.windows(1), 0].tolist() == [7, 14, 17.5, 28, 51, 79]
    assert panel.values[panel.windows(2), 0].tolist() == [14, 17.5, 28]
    audit = Audit()
    audit_visits(series, "unaligned", panel, audit)
    assert [str(entry).removeprefix("unaligned: ") for entry in audit.entries] == [
        "1 visit lacks taxa, and is in no network",
        "2 subjects have complete visits",
        "1 subject has 5 or more complete visits",
        "11 visits are complete",
        "7 units of 'day' make one time step",
        "6 lagged pairs are usable",
        "3 gaps are not 0.5 to 1.5 steps long, and give no pair",
        "1 variable is constant, or only follows the design, and gets no edges (x)",
    ]
    longer = panel_of(read(tmp_path, text, step=20).complete())
    assert longer.values[longer.windows(1), 0].tolist() == [28, 42, 72]
