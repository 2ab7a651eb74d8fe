"""Whole runs on real Dask clusters."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cohorts import assert_same_cube, loaded, write_study
from simple_series import SimulatedSeries, simulate_series

import metalica_grid as mg
from metalica_grid.engine.saving import stores
from metalica_grid.exports import tables
from metalica_grid.io.folder.layout import Folder
from metalica_grid.networks.learners.dbn import Dbn
from metalica_grid.networks.learners.registry import LEARNERS

GRID = """
[grid]
omics = ["T", "TM"]
[methods.dbn]
max_parents = [2, 3]
bootstraps = 60
[methods.pcmci]
alpha = [0.01, 0.1]
"""


@pytest.fixture
def run(tmp_path, client):
    def run_study(settings=GRID, out="out", **options):
        study = mg.load_study(write_study(tmp_path / "in", settings, **options))
        return mg.run(study, tmp_path / out, client=client, quiet=True)

    return run_study


def saved(results):
    """Every task file, with what would change if it were written again."""
    return {path.name: path.stat().st_mtime_ns for path in Folder(results.path).tasks.iterdir()}


def edited(change, **size):
    cohort = simulate_series(**{"subjects": 6, "visits": 16, "per_layer": 4} | size)
    return SimulatedSeries(change(cohort.table), cohort.truth)


@pytest.mark.filterwarnings("error")
def test_the_cube_opens_in_plain_xarray_and_tells_no_answer_from_no_edge(run):
    results = run()
    cube = xr.open_datatree(results.path / "cube.zarr", engine="zarr")
    dbn = cube["dbn"].to_dataset()
    assert dbn.support.dims == (
        "alignment",
        "omics",
        "max_parents",
        "constraint",
        "lag",
        "source",
        "target",
    )
    assert (dbn.status == "done").all()
    assert (dbn.replicates == 60).all()
    assert (cube["pcmci"].replicates == 6).all()
    assert cube["pcmci"].mark_support.dims == ("mark", *cube["pcmci"].support.dims)
    assert cube.attrs["format_version"] == 2
    assert cube.attrs["settings"]["dbn"]["max_parents"] == [2, 3]

    tm = dbn.sel(omics="TM", max_parents=3).squeeze()
    assert tm.support.sel(source="gene_1").isnull().all()
    forbidden = tm.sel(source="taxon_1", target="taxon_2", lag=1)
    assert (forbidden.support, forbidden.allowed) == (0, False)
    assert (tm.weight.notnull() == (tm.support > 0)).all()
    assert tm.allowed.where(tm.support > 0, True).all()
    series = xr.open_zarr(results.path / "series.zarr")
    assert series.value.sizes == {"alignment": 1, "subject": 6, "visit": 16, "variable": 13}


def test_support_and_weight_average_the_replicates(run):
    results = run()
    plan = mg.plan(mg.load_study(results.path.parent / "in" / "study.toml"))
    for experiment in (plan.experiments[1], plan.experiments[-1]):
        problem, replicates = (
            experiment.problem,
            [r for b in experiment.replicates.values() for r in b],
        )
        panel = plan.given(problem)
        weights = np.ma.masked_all((len(replicates), problem.allowed.size))
        learned = experiment.learner.learn(
            panel, problem.allowed, [experiment.settings], replicates, 1
        )
        for row, (edges,) in enumerate(learned):
            weights[row, edges.position] = edges.weight
        cell = results.cube[experiment.learner.name].to_dataset().sel(experiment.cell)
        cell = cell.isel(source=problem.variables, target=problem.variables)
        np.testing.assert_array_equal(cell.support.values.ravel(), (~weights.mask).mean(axis=0))
        np.testing.assert_allclose(cell.weight.values.ravel(), weights.mean(axis=0).filled(np.nan))


def test_widening_computes_only_the_new_blocks_and_equals_a_fresh_run(run):
    before = saved(run())
    wider = GRID.replace("[0.01, 0.1]", "[0.01, 0.1, 0.05]").replace("= 60", "= 110")
    results = run(wider)
    after = saved(results)
    assert before.items() <= after.items()
    # Two subsets: six subjects at the new alpha, and two more blocks for each max_parents.
    assert len(after) - len(before) == 2 * (6 + 2 * 2)
    assert_same_cube(results, run(wider, out="fresh"))


def test_a_rerun_with_nothing_to_do_starts_no_cluster(run, capsys):
    first = run()
    again = mg.run(mg.load_study(first.path.parent / "in" / "study.toml"), first.path)
    assert "0 tasks to run" in (printed := capsys.readouterr().err)
    assert "Dashboard" not in printed
    assert_same_cube(first, again)


def nudged(table):
    table.loc[5, "metabolite_1$metabolite"] += 0.01
    return table


def test_changed_input_is_never_answered_from_old_results(run):
    first = run()
    before, old = saved(first), loaded(run(out="copy"))
    changed = run(cohort=edited(nudged))
    kept = saved(changed).items() & before.items()
    assert 0.4 < len(kept) / len(before) < 0.6  # T holds no metabolite, and is reused
    assert_same_cube(changed, run(out="fresh", cohort=edited(nudged)))
    assert not loaded(changed)["dbn"].weight.equals(old["dbn"].weight)
    # Results that were opened earlier still give the earlier answer.
    xr.testing.assert_identical(loaded(first)["dbn"], old["dbn"])


def test_another_seed_mask_or_step_is_computed_anew(run, client, tmp_path):
    dbn = '[grid]\nomics = "T"\n[methods.dbn]\nbootstraps = 5\nconstraint = "a"\n[constraints.a]\n'
    study = write_study(tmp_path / "in", dbn)
    study.write_text("seed = 2\n" + study.read_text())
    other_seed, gap = mg.load_study(study), edited(lambda table: table.drop(index=7))
    runs = [
        run(dbn),
        run(dbn + 'lagged = ["taxa -> taxa"]'),
        mg.run(other_seed, tmp_path / "out", client=client),
        run(dbn, cohort=gap),
        run(dbn + "[preprocess]\nstep = 1.5", cohort=gap),
    ]
    assert len({results.cube["dbn"].fingerprint.item() for results in runs}) == len(runs)


def test_the_order_of_rows_and_columns_changes_nothing(run):
    shuffled = edited(lambda table: table.sample(frac=1, random_state=0).iloc[:, ::-1])
    first, second = run(), run(out="shuffled", cohort=shuffled)
    assert (first.path / "edges.csv").read_bytes() == (second.path / "edges.csv").read_bytes()


def test_a_damaged_task_file_is_computed_again(run):
    first = run()
    truncated, flipped, *_ = sorted(Folder(first.path).tasks.iterdir())
    truncated.write_bytes(truncated.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[content.index(b".npy") + 40] ^= 0xFF  # in an array: an archive also has unused bytes
    flipped.write_bytes(content)
    before, again = saved(first), run()
    assert {name for name, _ in saved(again).items() - before.items()} == {
        truncated.name,
        flipped.name,
    }
    assert_same_cube(first, again)


def degenerate(table):
    subject = table["subject$id"].str[1:].astype(int)
    return table.assign(
        **{
            "age$clinical": 30 + subject,
            "day$clinical": 7 * table["week$clinical"],
            "absent$taxa": 0.0,
            "flat$metabolite": 0.1,
            "twin$taxa": 3 * table["taxon_1$taxa"],
            "sum$metabolite": table["taxon_2$taxa"] + table["metabolite_2$metabolite"],
            "private$taxa": table["taxon_3$taxa"] ** 2 * (subject == 1),
            "once$taxa": (table.index == 20) * 1.0,
        }
    )


def test_constant_and_collinear_variables_crash_no_learner(run):
    settings = """
    [grid]
    omics = ["T", "TM"]
    [methods.dbn]
    max_parents = 6
    constraint = ["skeleton", "free"]
    [methods.tsgfci]
    ci_test = ["fisher_z", "positive_corr"]
    search_score = ["fisher_z", "bic"]
    constraint = ["skeleton", "free"]
    bootstraps = 5
    [methods.fci]
    bootstraps = 2
    [methods.pcmci]
    ci_test = ["parcorr", "gpdc", "cmiknn", "RobustParCorr", "ParCorrWLS", "ParCorrMult",
               "RegressionCI", "PairwiseMultCI"]
    pooled = [false, true]
    [constraints.free]
    same_time = ["clinical -> taxa", "taxa -> taxa", "taxa -> metabolites", "metabolites -> taxa"]
    lagged = ["clinical -> taxa", "taxa -> taxa"]
    """
    results = run(settings, cohort=edited(degenerate, subjects=4))
    assert results.failures == {}
    edges = results.edges(min_support=0.01)
    assert set(edges.method) == {"dbn", "tsgfci", "fci", "pcmci"}
    assert np.isfinite(edges.weight).all()
    assert not {"absent", "flat"} & {*edges.source, *edges.target}


class Raising(Dbn):
    def learn(self, panel, allowed, settings, replicates, seed):
        for replicate, networks in zip(
            replicates, super().learn(panel, allowed, settings, replicates, seed), strict=True
        ):
            if replicate == 55 and len(allowed[0]) > 5 and 3 in [s.max_parents for s in settings]:
                raise ArithmeticError("no luck")
            yield networks


def test_a_failed_experiment_is_named_has_no_answer_and_is_retried(run, monkeypatch):
    monkeypatch.setitem(LEARNERS, "dbn", Raising())
    name = "dbn alignment=unaligned omics=TM max_parents=3 constraint=skeleton"
    with pytest.warns(mg.FailedExperimentsWarning, match=name):
        results = run()
    assert (
        results.failures == mg.status(results.path).failures == {name: "ArithmeticError: no luck"}
    )
    cell = results.cube["dbn"].sel(omics="TM", max_parents=3)
    assert cell.support.isnull().all()
    assert (cell.status.item(), cell.replicates.item()) == ("failed", 0)
    assert set(results.unrollings(method="dbn").max_parents) == {2}
    assert set(results.ranked_unrollings(method="dbn").settings_possible) == {1}
    assert results.experiments().status.value_counts().to_dict() == {"done": 7, "failed": 1}
    with pytest.raises(mg.InputError, match="no luck"):
        results.network(method="dbn", omics="TM", max_parents=3)

    monkeypatch.undo()
    assert_same_cube(run(), run(out="fresh"))


class Dying(Dbn):
    def learn(self, *arguments):
        os._exit(1)


def test_a_worker_that_dies_costs_at_most_its_own_experiment(tmp_path, monkeypatch, capsys):
    def dying_once(*arguments, write=stores._write_series):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return write(*arguments)

    monkeypatch.setitem(LEARNERS, "dbn", Dying())
    monkeypatch.setattr(stores, "_write_series", dying_once)
    study = write_study(tmp_path, '[grid]\nomics = "T"\n[methods.dbn]\n[methods.pcmci]')
    with pytest.warns(mg.FailedExperimentsWarning, match="worker died"):
        results = mg.run(mg.load_study(study), tmp_path / "out", workers=1)
    assert results.experiments().status.tolist() == ["failed", "done"]
    assert (tmp_path / "died").exists() and "takes over" not in capsys.readouterr().err
    assert mg.status(results.path).state == "finished"
    assert not any(Folder(results.path).work.glob("*.partial"))


def test_a_folder_that_holds_something_else_is_left_alone(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "edges.csv").write_text("mine")
    with pytest.raises(mg.InputError, match=r"holds other things \(edges.csv\)"):
        run()
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_a_folder_in_use_is_refused(run, tmp_path):
    with Folder(tmp_path / "out").claimed(), pytest.raises(mg.InputError, match="Another run"):
        run()


def test_a_copied_folder_opens_and_resumes(run, tmp_path):
    first = run()
    shutil.copytree(first.path, tmp_path / "copy")
    assert_same_cube(first, mg.open_results(tmp_path / "copy"))
    assert_same_cube(first, run(out="copy"))


def test_a_newer_format_is_refused_by_readers_and_by_runs(run):
    results = run()
    metadata = results.path / "cube.zarr" / "zarr.json"
    content = json.loads(metadata.read_text())
    content["attributes"]["format_version"] += 1
    metadata.write_text(json.dumps(content))
    with pytest.raises(mg.InputError, match=r"format version 3.*Upgrade"):
        mg.open_results(results.path)
    with pytest.raises(mg.InputError, match=r"format version 3.*Upgrade"):
        run()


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


def test_queries_select_and_explain_wrong_labels(run):
    results = run()
    graph = results.network(method="dbn", omics="TM", max_parents=3, min_support=0.5)
    edges = results.edges(omics="TM", max_parents=3, min_support=0.5)
    assert set(graph.edges(keys=True)) == set(
        zip(edges.source, edges.target, edges.lag, strict=True)
    )
    assert dict(graph.nodes(data="layer"))["week"] == "clinical"
    assert len(graph) == 9
    every = results.edges(omics="mt", max_parents=results.cube["dbn"].max_parents.values)
    assert every.equals(results.edges(omics="TM", method="dbn"))
    with pytest.raises(mg.InputError, match=r"Choose max_parents from \[2, 3\]"):
        results.network(method="dbn", omics="TM")
    with pytest.raises(mg.InputError, match=r"no method 'dnb'.*dbn, pcmci"):
        results.unrollings(method="dnb")
    with pytest.raises(mg.InputError, match="Did you mean 'max_parents'"):
        results.edges(maxparents=3)


def test_having_nothing_to_compare_is_not_reported_as_finding_nothing(run):
    assert "Nothing was compared" in run('[grid]\nomics = ["T", "G"]').summary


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


def test_a_query_of_a_large_cube_reads_only_its_own_chunks(run, monkeypatch):
    results = run()
    expected = results.edges(method="dbn", omics="TM", max_parents=3)
    for chunk in (results.path / "cube.zarr").glob("*/*/c.*"):
        if not (chunk.parts[-3] == "dbn" and chunk.name.startswith("c.0.1.1.")):
            chunk.write_bytes(bytes(chunk.stat().st_size))
    monkeypatch.setattr("metalica_grid.io.stores.store._HELD_BYTES", 0)
    again = mg.open_results(results.path)
    assert again.edges(method="dbn", omics="TM", max_parents=3).equals(expected)
    with pytest.raises(mg.InputError, match="has been changed"):
        again.edges(method="dbn", omics="TM", max_parents=2)
