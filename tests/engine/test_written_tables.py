"""The CSV files that a run writes."""

from dataclasses import replace

import numpy as np
import pandas as pd
from grid_runs import edited

from metalica_grid.exports import tables


def test_names_stay_text(run):
    names = {"taxon_1": "=1+1", "taxon_2": 'a"b,c [/red] é', "metabolite_1": "NA"}
    headers = {
        f"{old}${kind}": f"{new}${kind}"
        for old, new in names.items()
        for kind in ("taxa", "metabolite")
    }
    results = run(cohort=edited(lambda table: table.rename(columns=headers)))
    assert set(names.values()) <= set(results.edges().source)
    assert "NA" in set(results.unrollings().via)
    for name in ("edges", "unrollings"):
        table = pd.read_csv(results.path / f"{name}.csv", keep_default_na=False)
        assert {"'=1+1", names["taxon_2"]} <= set(table.source)


def test_tables_written_a_page_at_a_time_equal_the_queries(run, monkeypatch):
    monkeypatch.setattr(tables, "_PAGE_ROWS", 7)
    monkeypatch.setattr("metalica_grid.io.stores.cube._GATHERED_BYTES", 0)
    monkeypatch.setattr("metalica_grid.api.publish._LOADED_BYTES", 0)
    grid = "[grid]\nmin_support = 0.02\n[methods.dbn]\nmax_parents = 6\nconstraint = 'augmented'"
    by_workers = {path: path.read_bytes() for path in run(grid).path.iterdir() if path.is_file()}
    results = run(grid)  # in this process, which takes the cube and the tables for large ones
    assert by_workers and by_workers == {path: path.read_bytes() for path in by_workers}
    queries = (results.edges, results.ranked_unrollings, results.ranked_deconfoundings)
    for name, query in zip(("edges", "unrollings", "deconfoundings"), queries, strict=True):
        assert (results.path / f"{name}.csv").read_text() == query().to_csv(index=False)
    assert (results.ranked_deconfoundings().deconfounded_by != "").sum() > 7


def test_a_long_table_keeps_what_was_found_and_the_best_of_the_rest(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_PAGE_ROWS", 7)
    results = demo[0]
    links, unrollings = results.links(), results.ranked_unrollings()
    for name, whole, found in (
        ("links", links, links["grade"] != ""),
        ("unrollings", unrollings, unrollings["q"] <= 0.1),
    ):
        expected = whole[found | (whole.index < 10)]
        assert 10 < len(expected) < len(whole)
        table = replace(results.tables[name], most_noise=10)
        note = tables.write_table(table, table.rows(results), tmp_path)
        assert (tmp_path / f"{name}.csv").read_text() == expected.to_csv(index=False)
        assert f"{name}.csv has all that was found" in note
    assert not results.shortened


def test_a_csv_file_is_what_pandas_would_write(tmp_path):
    frame = pd.DataFrame(
        {
            "a,b": ['say "x"', "two\nlines", None, "", "é"],
            "double": [0.0, -0.0, np.nan, 1e-5, -np.inf],
            "single": np.float32([0.1, 1e20, np.nan, 3, 3]),
            "whole": pd.array([1, None, -3, 1, 2], "Int64"),
            "flag": pd.array([True, None, False, True, True], "boolean"),
        }
    )
    tables.write_csv([frame[:0], frame[:2], frame[2:]], tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_bytes() == frame.to_csv(index=False).encode()
