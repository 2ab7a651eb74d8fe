"""A results folder gives the right answer or a clear error, whatever has happened to it."""

import errno
import shutil
import zipfile
from importlib import import_module
from itertools import count
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from cohorts import answers, raw_study
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import command

import metalica_grid as mg
from metalica_grid.api.publish import stage
from metalica_grid.cli.text import status_text
from metalica_grid.data import paths
from metalica_grid.exports import formats
from metalica_grid.io.stores import store

COHORT = mg.simulate(
    subjects=14, visits=10, taxa=6, genes=4, metabolites=4, chains=2, confounders=0
)
DBN = {"max_parents": 3, "bootstraps": 10}


def study(**sections):
    return raw_study(
        COHORT, **{"grid": {"omics": ["T", "TGM"]}, "methods": {"dbn": DBN}} | sections
    )


@pytest.fixture(scope="module")
def finished(client, tmp_path_factory):
    results = mg.run(study(), tmp_path_factory.mktemp("finished") / "out", client=client)
    return results.path, answers(results)


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "out")


@pytest.fixture
def rerun(out, client):
    return lambda **sections: mg.run(study(**sections), out, client=client)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def shown(folder):
    return {name: data for name, data in files_in(folder).items() if not name.startswith("work/")}


@settings(max_examples=60)
@given(data=st.data(), harm=st.sampled_from(["remove", "truncate", "alter"]), held=st.booleans())
def test_damage_gives_the_right_answer_or_an_error_that_names_it(finished, data, harm, held):
    folder, expected = finished
    by_part = {}
    for name, content in sorted(files_in(folder).items()):
        by_part.setdefault(name.partition("/")[0], []).extend([name] if content else [])
    name = data.draw(st.sampled_from(list(by_part.values())).flatmap(st.sampled_from))
    path, whole = folder / name, (folder / name).read_bytes()
    at = data.draw(st.integers(0, len(whole) - 2))
    altered = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    try:
        if harm == "remove":
            path.unlink()
        else:
            path.write_bytes(whole[:at] if harm == "truncate" else altered)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(store, "_HELD_BYTES", 1e9 if held else 0)
            try:
                assert answers(mg.open_results(folder)) == expected
                assert ".zarr" not in name or (harm == "alter" and not held)
            except mg.InputError as error:
                assert name in str(error)
        if not name.startswith("work/") and (name, harm) != ("report.html", "alter"):
            assert name in status_text(mg.status(folder))
    finally:
        path.write_bytes(whole)


def test_a_lost_chunk_stops_the_commands_and_a_rerun_mends_it(out, rerun, finished):
    (chunk := next(out.glob("cube.zarr/dbn/support/c*"))).unlink()
    for name in ("report", "status"):
        done = command(name, out)
        assert done.returncode == 1 and f"{chunk} is missing" in done.stdout + done.stderr
    assert answers(rerun()) == finished[1]


def test_stores_of_two_runs_are_never_read_as_one(out, rerun, finished):
    rerun(seed=2)
    shutil.rmtree(out / "evidence.zarr")
    shutil.copytree(finished[0] / "evidence.zarr", out / "evidence.zarr")
    with pytest.raises(mg.InputError, match=r"evidence\.zarr is of another run"):
        mg.open_results(out)


def test_open_results_answer_from_their_own_run_or_say_to_open_again(
    out, rerun, finished, monkeypatch
):
    small = mg.open_results(out)
    with monkeypatch.context() as patch:
        patch.setattr(store, "_HELD_BYTES", 0)
        large = mg.open_results(out)
    rerun()
    assert large.edges().equals(small.edges())
    for seed in (2, 3):
        rerun(seed=seed)
    assert answers(small) == finished[1] != answers(mg.open_results(out))
    for act in (large.edges, lambda: mg.write_report(small), lambda: mg.export(small)):
        with pytest.raises(mg.InputError, match="Open the results again"):
            act()


def test_a_run_that_fails_late_leaves_the_last_one_whole(out, rerun, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = shown(out)
    monkeypatch.setattr("metalica_grid.api.publish._write_report", full)
    with pytest.raises(OSError, match="The disk is full"):
        rerun(seed=2)
    assert shown(out) == before and not any((out / "work").glob("*.partial"))
    text = status_text(mg.status(out))
    assert "Free some space" in text and "same command" not in text


def test_a_handover_that_is_cut_off_anywhere_still_opens_and_is_finished(
    out, rerun, finished, tmp_path, monkeypatch
):
    staged = {}

    def staging_once(folder, parts, *share):
        seed = parts["series.zarr"].args[0].study.seed
        if seed not in staged:
            staged[seed] = stage(folder, parts, *share)
            shutil.copytree(folder.next, tmp_path / f"staged{seed}")
        shutil.copytree(tmp_path / f"staged{seed}", folder.next, dirs_exist_ok=True)
        return staged[seed]

    monkeypatch.setattr(import_module("metalica_grid.api.run"), "stage", staging_once)
    expected, rename = [finished[1], answers(rerun(seed=2))], Path.rename
    for renames in count():
        rerun()
        done = count()

        def failing(path, target, renames=renames, done=done):
            if next(done) == renames:
                raise KeyboardInterrupt
            return rename(path, target)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "rename", failing)
            try:
                rerun(seed=2)
                break
            except KeyboardInterrupt:
                assert answers(mg.open_results(out)) == expected[renames > 0]
    assert renames > 10 and shown(out).keys() == shown(finished[0]).keys()


def test_a_table_past_its_limit_costs_no_other(out, rerun, finished, monkeypatch):
    wide = {"omics": ["T", "TGM"], "min_support": 0.01}
    whole = rerun(grid=wide)
    sizes, expected = [len(whole.edges()), len(whole.ranked_unrollings())], shown(out)
    assert sizes[0] != sizes[1]
    longest = ["edges", "unrollings"][sizes[1] > sizes[0]]
    monkeypatch.setattr(paths, "MOST_FINDINGS", max(sizes) - 1)
    with pytest.warns(mg.LeftOutWarning, match=f"{longest}.csv was not written.*Raise min_support"):
        results = rerun(grid=wide)
    assert expected.keys() - shown(out).keys() == {f"{longest}.csv"}
    monkeypatch.setattr(paths, "MOST_FINDINGS", 20)
    with pytest.warns(mg.LeftOutWarning):
        results = rerun(grid=wide)
    for name in ("chains.csv", "links.csv", "unrolled_share.csv"):
        assert shown(out)[name] == expected[name]
    texts = results.summary, status_text(mg.status(out)), mg.write_report(out).read_text()
    assert all("unrollings.csv was not written" in text for text in texts)
    assert mg.status(out).state == "finished"


def test_a_finished_folder_is_ordinary_files_and_survives_a_zip(finished, tmp_path):
    assert not any(path.is_symlink() for path in finished[0].rglob("*"))
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        for name, data in shown(finished[0]).items():
            archive.writestr(name, data)
    shutil.unpack_archive(tmp_path / "sent.zip", tmp_path / "sent")
    assert answers(mg.open_results(tmp_path / "sent")) == finished[1]
    assert status_text(mg.status(tmp_path / "sent")) == "The run has finished."


def test_the_cube_alone_opens_and_says_what_it_lacks(finished, tmp_path):
    alone = mg.open_results(shutil.copytree(finished[0] / "cube.zarr", tmp_path / "cube.zarr"))
    assert alone.edges().to_csv() == finished[1]["edges"]
    lack = "came without series.zarr and evidence.zarr"
    with pytest.raises(mg.InputError, match=lack):
        alone.links()
    page = mg.write_report(alone).read_text()
    assert lack in alone.verdict.headline and lack in page and "elsewhere" not in page
    shutil.copytree(finished[0] / "series.zarr", tmp_path / "series.zarr")
    with pytest.raises(mg.InputError, match=r"evidence\.zarr is missing"):
        mg.open_results(tmp_path)


def test_nothing_of_an_excluded_subject_remains(out, rerun, client, tmp_path, monkeypatch):
    mg.export(out)
    fewer = {"file": COHORT.samples, "subject": "subject", "time": "day"}
    fewer["exclude"] = {"subject": "P01"}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("metalica_grid.api.run.publish", lambda *_: 1 / 0)
        rerun(samples=fewer)
    assert "P01" not in rerun(samples=fewer).series["subject"]
    fresh = mg.run(study(samples=fewer), tmp_path / "fresh", client=client)
    assert files_in(out).keys() == files_in(fresh.path).keys()
    assert not [name for name, data in shown(out).items() if b"P01" in data]


def test_a_rerun_clears_its_own_exports_and_keeps_the_users_files(out, rerun):
    mg.export(out)
    mg.export(out, out / "more", ["xlsx", "netcdf"])[0].write_text("edited")
    mine = ["enrichment.csv", "export/notes.txt", "export/networks/styled.graphml", "links.csv"]
    for name in mine:
        (out / name).write_text(name)
    rerun()
    assert (out / "export" / "cube.nc").exists()  # the results are the same
    rerun(seed=2)
    assert {name: data.decode() for name, data in shown(out).items() if "export" in name} == {
        "export/notes.txt": mine[1],
        "export/networks.old-1/styled.graphml": mine[2],
    }
    assert [path.name for path in (out / "more").iterdir()] == ["findings.old-1.xlsx"]
    assert (out / "enrichment.csv").read_text() == mine[0]
    rerun(evidence={"swaps": 0, "known": COHORT.links})
    assert len(pd.read_csv(out / "enrichment.csv")) == 2
    assert [path.read_text() for path in sorted(out.glob("*.kept-1.csv"))] == [mine[0], mine[3]]
    rerun()
    assert not (out / "enrichment.csv").exists()


def test_an_export_that_fails_leaves_nothing_in_the_way(out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setitem(formats._WRITERS, "xlsx", lambda *_: 1 / 0)
        mg.export(out)
    assert not any((out / "export").iterdir())
    assert len(mg.export(out)) == 4


def test_settings_with_like_names_get_files_of_their_own(out, rerun):
    names = ["a b", "a=b", "A b", "a/b", "é" * 99, "é" * 100]
    constraints = {name: {"lagged": "taxa -> taxa"} for name in names}
    rerun(constraints=constraints, methods={"dbn": DBN | {"constraint": names}})
    networks, tables = mg.export(out, formats=["graphml", "csv"])
    assert {nx.read_graphml(path).graph["constraint"] for path in networks.glob("T_dbn*")} == {
        *names
    }
    assert len({path.name.lower() for path in tables.iterdir()}) == len(names)
