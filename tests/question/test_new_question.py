"""A new question needs one file, and one line in the registry."""

import pandas as pd
import pytest
import xarray as xr
from cohorts import write_study
from dask.utils import key_split
from distributed import get_task_stream
from simple_series import simulate_series
from toy_question import Spreads, spreads

import metalica_grid as mg
from metalica_grid import registry
from metalica_grid.question.tasks import Problem, Work


@pytest.fixture
def registered(client):
    """Workers have their own copy of the registry, and so get the line too."""

    def everywhere(change):
        change()
        client.run(change)

    everywhere(lambda: registry.QUESTIONS.append(Spreads()))
    yield
    everywhere(lambda: registry.QUESTIONS.pop())


def test_it_runs_on_dask_resumes_is_stored_and_is_exported(registered, client, tmp_path):
    cohort, out = simulate_series(subjects=6, visits=16, per_layer=4), tmp_path / "out"
    study = write_study(tmp_path, '[grid]\nomics = "T"', cohort=cohort)

    def tasks_of_a_run():
        with get_task_stream(client) as stream:
            mg.run(study, out, client=client)
        return [key_split(task["key"]) for task in stream.data].count("spreads")

    assert (tasks_of_a_run(), tasks_of_a_run()) == (1, 0)

    cohort.table.columns = cohort.table.columns.str.replace("taxon_4", "taxon_5")
    cohort.write(tmp_path / "series.tsv")
    assert tasks_of_a_run() == 1

    table = mg.open_results(out).spreads()
    assert "taxon_5" in set(table["target"])
    expected = cohort.table.filter(like="$taxa").std(ddof=0).to_numpy()
    found = table.set_index("target")["spread"].filter(like="taxon")
    assert found.to_numpy() == pytest.approx(expected, rel=1e-5)
    stored = xr.open_datatree(out / "evidence.zarr", engine="zarr")["spreads"]["spread"]
    assert stored.values.tolist() == table["spread"].tolist() and stored.description

    mg.export(out, tmp_path / "exported", formats=["xlsx"])
    for written in (
        pd.read_csv(out / "spreads.csv"),
        pd.read_excel(tmp_path / "exported" / "findings.xlsx", "spreads"),
        mg.test(study).spreads(),
    ):
        pd.testing.assert_frame_equal(written, table, check_dtype=False)
    assert "How much each variable varies" in (out / "report.html").read_text(encoding="utf-8")


def test_steps_of_the_same_name_in_two_files_are_saved_apart():
    def namesake(series, allowed):
        return {}

    namesake.__qualname__ = spreads.__qualname__
    work = Work("spreads", {}, Problem(None, None, None, "the same data"))
    assert work.step(spreads) != work.step(namesake)
