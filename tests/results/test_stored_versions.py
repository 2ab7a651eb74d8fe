"""What the releases of format versions 1 and 2 stored still opens, whole."""

import shutil
import tarfile
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from cohorts import answers
from places import FILES
from processes import command

import metalica_grid as mg

both = pytest.mark.parametrize("out", [1, 2], indirect=True)


@pytest.fixture
def out(tmp_path, request):
    with tarfile.open(FILES / f"version-{getattr(request, 'param', 1)}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("out", "found"), [(1, "1 chain and 9 direct"), (2, "2 chains and 7 direct")], indirect=["out"]
)
def test_it_gives_the_tables_that_were_written_with_it(out, found):
    results = mg.open_results(out)
    written = {path.stem for path in out.glob("*.csv")}
    assert written == set(results.tables) - {"effects"}
    assert results.effects()["effect"].equals(results.events()["effect"])
    for name in written - {"audit"}:
        stored = pd.read_csv(out / f"{name}.csv")
        now = pd.read_csv(
            StringIO(getattr(results, results.tables[name].query)().to_csv(index=False))
        )
        pd.testing.assert_frame_equal(now[list(stored)], stored)
    assert results.audit()["what"].tolist() == pd.read_csv(out / "audit.csv")["what"].tolist()
    assert found in results.verdict.headline
    assert bool(results.given_labels) == (out.parent / "study" / "labels.csv").exists()


@both
def test_the_errors_that_it_lacks_are_missing(out):
    results = mg.open_results(out)
    for table in (results.links(), results.events(), results.differences()):
        assert table[["se", "df"]].isna().all(axis=None)
    with pytest.warns(UserWarning, match="kept no errors"):
        compared = mg.compare(out, out)
    assert compared["difference_q"].isna().all() and compared["difference"].max() == 0


@both
def test_it_takes_status_report_export_and_a_rerun(out, client):
    had_export = (out / "export").exists()
    assert "has finished" in command("status", out).stdout
    assert command("report", out).returncode == 0
    assert command("export", out, "--out", out.parent / "exported").returncode == 0
    before, study = mg.open_results(out), out.parent / "study" / "study.toml"
    after = mg.run(study, out, client=client)
    fresh = mg.run(study, out.parent / "fresh", client=client)
    assert answers(after) == answers(fresh) and mg.status(out).state == "finished"
    assert len(before.links()) == len(after.links())
    names = [{path.relative_to(one.path) for path in one.path.rglob("*")} for one in (after, fresh)]
    exported = {"export", "export/findings.old-1.xlsx"} if had_export else set()
    assert {path.as_posix() for path in names[0] ^ names[1]} == {*exported, "report.kept-1.html"}
    assert not any(path.is_symlink() for path in out.rglob("*"))


@pytest.mark.parametrize("links", ["followed", "dropped", "as text"])
def test_it_opens_however_its_links_were_copied(out, links):
    copy = shutil.copytree(out, out.parent / "copy", symlinks=links != "followed")
    for link in filter(Path.is_symlink, list(copy.iterdir())):
        target = link.readlink()
        link.unlink()
        if links == "as text":
            link.write_text(str(target))
    assert answers(mg.open_results(copy)) == answers(mg.open_results(out))


def test_a_missing_or_truncated_piece_is_named(out):
    stores = (out / "cube.zarr").resolve().parent
    pieces = [path for path in sorted(stores.rglob("*")) if path.is_file()]
    # Without checksums, nothing tells a lost `known` from one without any known link.
    pieces = [path for path in pieces if not {"known", "referenced"} & {*path.parts}][::5]
    assert len(pieces) > 40
    for number, path in enumerate(pieces):
        whole = path.read_bytes()
        path.unlink()
        if number % 3 == 0:
            path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(mg.InputError, match=path.relative_to(stores).as_posix()):
            mg.open_results(out)
        path.write_bytes(whole)


def test_a_store_without_relative_values_is_not_taken_for_damaged(out):
    shutil.rmtree(out / "series.zarr" / "referenced" / "c")  # all False, and so never written
    assert len(mg.open_results(out).links())


def test_a_rerun_keeps_a_file_of_the_users_under_a_tables_name(out, client):
    (out / "links.csv").write_text("mine")
    mg.run(out.parent / "study" / "study.toml", out, client=client)
    assert [path.read_text() for path in out.glob("*.kept-*.csv")] == ["mine"]
