"""The cube of a whole run on a real Dask cluster, and its queries."""

import numpy as np
import pytest
import xarray as xr
from grid_runs import edited

import metalica_grid as mg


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


def test_the_order_of_rows_and_columns_changes_nothing(run):
    shuffled = edited(lambda table: table.sample(frac=1, random_state=0).iloc[:, ::-1])
    first, second = run(), run(out="shuffled", cohort=shuffled)
    assert (first.path / "edges.csv").read_bytes() == (second.path / "edges.csv").read_bytes()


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
