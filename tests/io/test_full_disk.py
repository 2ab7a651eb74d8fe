"""A full disk or quota gets advice, wherever it strikes."""

import errno
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from cohorts import write_study
from grid_runs import network_blocks
from places import skip_outside_ci

import metalica_grid as mg
from metalica_grid.cli.commands import main
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.io.folder.layout import Folder
from metalica_grid.question.tasks import Step

SMALL = '[grid]\nomics = ["T", "TM"]\n[methods.dbn]'


@pytest.fixture
def disk(tmp_path):
    """A real file system of 4 MB."""
    (path := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", path]).returncode:
        skip_outside_ci("mounting a small disk needs root on Linux")
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk, *, leaving=0):
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


@pytest.fixture(scope="module")
def small(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    mg.run(write_study(folder, SMALL), folder / "out", client=client)
    cohort = mg.simulate(subjects=8, visits=6, taxa=6, chains=1, confounders=0)
    cohort.write(folder / "raw")
    return folder


@pytest.mark.parametrize(
    "words",
    [
        "demo --out {disk}/new",
        "run study.toml --out {disk}/new",
        "init raw/samples.tsv taxa=raw/taxa.tsv --out {disk}/study.toml",
        "miic raw/samples.tsv --ignore sample --shuffles 1 --out {disk}/edges.csv",
        "report {disk}/out",
        *(f"export {{disk}}/out --format {name}" for name in ("graphml", "csv", "xlsx", "netcdf")),
    ],
)
def test_each_command_names_the_place_and_the_remedy(disk, small, words, monkeypatch, capsys):
    shutil.copytree(small / "out", disk / "out")
    fill(disk, leaving=24_576 if "netcdf" in words else 0)  # HDF5 copes only with a first write
    monkeypatch.chdir(small)
    monkeypatch.setattr(sys, "argv", ["metalica-grid", *words.format(disk=disk).split()])
    with pytest.raises(SystemExit, match="1"):
        main()
    said = capsys.readouterr().err
    assert said.startswith(f"Error: The disk is full at {disk}") and "Free some space" in said
    assert mg.status(disk / "out").state == "finished" and not (disk / "study.toml").exists()


def test_a_run_that_fills_the_disk_says_so_and_resumes(disk, small, client):
    study, out = small / "study.toml", disk / "out"
    fill(disk, leaving=6 * os.statvfs(disk).f_bsize)
    with pytest.raises(OSError, match=f"^The disk is full at {out}\\. Free") as raised:
        mg.run(study, out, client=client)
    assert raised.value.errno == errno.ENOSPC
    (disk / "filler").unlink()
    assert mg.run(study, out, client=client).edges().equals(mg.open_results(small / "out").edges())


def test_a_disk_that_the_workers_fill_with_results_keeps_the_last_ones(disk, small, client):
    out = shutil.copytree(small / "out", disk / "out")
    (block := network_blocks(small / "study.toml", out)[0]).unlink()
    fill(disk, leaving=200_000)
    with pytest.raises(OSError, match=f"^The disk is full at {out}\\. Free"):
        mg.run(small / "study.toml", out, client=client)
    assert block.exists() and not any(Folder(out).work.glob("*.partial"))
    assert mg.open_results(out).edges().equals(mg.open_results(small / "out").edges())


def test_a_worker_that_cannot_save_gives_the_advice_as_its_reason(disk, client):
    def save():
        job = Step("step", ("block",), (), lambda *_: {"values": np.zeros(9)}, 0)
        return TaskFiles(disk).perform(job, None, None)["block"]

    fill(disk)
    assert f"saved: The disk is full at {disk}. Free some space" in client.submit(save).result()


def test_a_full_quota_is_told_from_a_full_disk(tmp_path):
    with pytest.raises(OSError, match=r"^Your disk quota is used up"), Folder(tmp_path).claimed():
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
