"""mg.test gives the answers of mg.run, from files and from DataFrames."""

import pickle

import pandas as pd
import pytest
from cohorts import write_study
from pages import opened
from places import reference_data
from simple_series import simulate_series

import metalica_grid as mg

OF_NETWORKS = ["score", "settings_share", "methods_share", "found_by", "base", "richer"]


def assert_same_tests(tested, ran):
    assert set(tested.tables) >= {"links", "chains"}
    for name in tested.tables:
        first, second = (getattr(one, name)() for one in (tested, ran))
        pd.testing.assert_frame_equal(
            *(one.drop(columns=OF_NETWORKS, errors="ignore") for one in (first, second)), rtol=1e-9
        )
    assert tested.verdict == ran.verdict


@pytest.mark.parametrize("given", [str, lambda path: pd.read_csv(path, sep="\t")])
def test_the_communities_give_the_tables_of_their_run(communities, given, tmp_path, monkeypatch):
    folder = reference_data("bench/venturelli")
    study = {
        "samples": {"file": given(folder / "samples.tsv"), "subject": "subject", "time": "hour"},
        "layers": {
            one: {"file": given(folder / f"{one}.tsv"), "values": "absolute"}
            for one in ("taxa", "metabolites")
        },
    }
    monkeypatch.chdir(tmp_path)
    assert_same_tests(mg.test(study), communities)
    assert not any(tmp_path.iterdir())


@pytest.fixture(scope="module")
def tested():
    sizes = {"taxa": 8, "genes": 5, "metabolites": 5, "chains": 2, "confounders": 0}
    design = {"events": 1, "outcomes": 1, "groups": 2, "loads": True}
    study = mg.simulate(subjects=6, visits=60, **sizes, **design).study()
    return mg.test(study | {"grid": {"omics": ["T", "TGM"]}, "evidence": {"swaps": 1}})


def test_events_and_differences_are_those_of_the_run_too(tested, designed):
    assert {"events", "differences"} < set(tested.tables)
    assert_same_tests(tested, designed)


def test_its_results_can_be_drawn_reported_and_exported(tested, browser, tmp_path):
    chain = tested.chains().iloc[0]
    assert mg.plot.chain(tested, chain).axes and mg.plot.forest(tested).axes
    with opened(browser, mg.write_report(tested, tmp_path / "report.html")) as page:
        assert tested.verdict.headline in page.inner_text("#verdict")
        page.locator("#chains tbody tr").first.click()
        assert chain["source"].replace("_", " ") in page.inner_text("dialog")
    networks, workbook = mg.export(tested, tmp_path)
    assert any(networks.glob("*.graphml")) and "events" in pd.ExcelFile(workbook).sheet_names


def test_what_needs_networks_or_a_folder_says_so(tested):
    with pytest.raises(mg.InputError, match="no networks"):
        tested.unrollings()
    with pytest.raises(mg.InputError, match="Name where to write"):
        mg.write_report(tested)


def test_ready_series_and_a_matrix_may_be_dataframes(tmp_path):
    rules = '[constraints.own]\nsame_time = "taxa -> genes"\nlagged = "genes -> taxa"'
    path = write_study(tmp_path, f'{rules}\n[methods.dbn]\nconstraint = "own"')
    path.write_text('evidence.constraint = "own"\n' + path.read_text())
    series = pd.read_csv(tmp_path / "series.tsv", sep="\t")
    matrix = pd.DataFrame([[2, 1], [1, 3]], ["genes", "taxa"], ["taxa", "genes"])
    for table in (series, series.set_index("subject$id"), series[::-1]):
        study = {
            "series": {"unaligned": table},
            "constraints": {"own": {"file": matrix}},
            "evidence": {"constraint": "own", "swaps": 0},
        }
        pd.testing.assert_frame_equal(mg.test(study).links(), mg.test(path).links())


def test_a_fault_in_a_dataframe_of_series_is_named():
    series = simulate_series(subjects=3, visits=4, per_layer=4).table
    with pytest.raises(mg.InputError, match=r"the unaligned series, lines 2 and 3 are both"):
        mg.test({"series": {"unaligned": series.iloc[[0, *range(12)]]}})


def test_its_results_can_be_pickled_after_a_query(tested):
    chains = tested.chains()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(tested)).chains(), chains)


def test_a_sheet_may_be_indexed_by_several_columns():
    cohort = mg.simulate(subjects=6, taxa=6, genes=5, metabolites=5, chains=1, confounders=0)
    study = cohort.study()
    study["samples"]["file"] = cohort.samples.set_index(["sample", "subject", "day"])
    assert mg.test(study).links().equals(mg.test(cohort.study()).links())
