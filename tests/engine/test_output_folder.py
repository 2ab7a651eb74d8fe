"""Which folders a run takes, and which it refuses."""

import json
import shutil

import pytest
from cohorts import assert_same_cube

import metalica_grid as mg
from metalica_grid.io.folder.layout import Folder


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
