"""Studies with so many links that their blocks are given up, and their noise is rounded."""

import numpy as np
import pandas as pd
import pytest

import metalica_grid as mg
from metalica_grid.engine.saving.spending import Spending
from metalica_grid.io.files import read_json
from metalica_grid.io.folder.layout import Folder
from metalica_grid.links import planning, question


@pytest.fixture(scope="module")
def study():
    sizes = {"subjects": 24, "visits": 10, "taxa": 20, "genes": 20, "metabolites": 20}
    study = mg.simulate(**sizes, groups=2, events=1).study()
    return mg.load_study(study | {"grid": {"omics": ["TGM"]}, "evidence": {"swaps": 1}})


@pytest.fixture(scope="module")
def whole(study, client, tmp_path_factory):
    return mg.run(study, tmp_path_factory.mktemp("whole"), client=client, quiet=True)


@pytest.fixture(autouse=True)
def bulky(whole, monkeypatch):
    monkeypatch.setattr(planning, "_FEW_LINKS", 100)


def saved_bytes(results):
    return sum(one.stat().st_size for one in Folder(results.path).tasks.iterdir())


def assert_alike(results, whole):
    for name, keys in (("links", ["lag"]), ("differences", ["lag", "groups"])):
        keys = ["source", "target", *keys]
        found, expected = (
            getattr(k, name)().set_index(keys).sort_index() for k in (results, whole)
        )
        pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=0)
        assert not found.equals(expected)
    assert len(whole.links(max_q=0.1)) and results.links(max_q=0.1).equals(whole.links(max_q=0.1))
    assert results.chains(max_q=0.1).equals(whole.chains(max_q=0.1))
    pd.testing.assert_frame_equal(results.chains(), whole.chains(), rtol=1e-4, atol=0)


def test_findings_stay_exact_and_a_second_run_does_the_work_again(study, whole, client, tmp_path):
    for _ in range(2):
        assert_alike(results := mg.run(study, tmp_path, client=client, quiet=True), whole)
        assert saved_bytes(results) < saved_bytes(whole) / 2
        assert (status := mg.status(tmp_path)).state == "finished" and not status.failures


def test_links_that_several_workers_write_make_the_same_store(study, client, tmp_path, monkeypatch):
    def written(name):
        results = mg.run(study, tmp_path / name, client=client, quiet=True)
        writers = [
            one for one in mg.status(results.path).projection.recorded.tasks if one.stage == 1
        ]
        return len(writers), read_json(results.path / "evidence.zarr" / "contents.json")

    writers, contents = written("alone")
    monkeypatch.setattr(question, "LINKS_FOR_EACH_WRITER", 400)
    assert written("shared") == (writers + 3, contents)


def test_a_run_resumes_after_it_has_given_up_blocks(study, whole, tmp_path, monkeypatch):
    succeeded = Spending.succeeded

    def until_one_is_given_up(self, task):
        succeeded(self, task)
        if not all(one.stat().st_size for one in Folder(tmp_path).tasks.glob("*.npz")):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Spending, "succeeded", until_one_is_given_up)
        mg.run(study, tmp_path, quiet=True)
    assert_alike(mg.run(study, tmp_path, quiet=True), whole)


def test_one_features_links_are_read_alone_as_they_are_among_all(whole):
    every = whole.links()
    for name in np.random.default_rng(1).choice(whole.variables.names, 6):
        expected = every[(every["source"] == name) | (every["target"] == name)]
        found = mg.open_results(whole.path).links(variable=name)
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True))
