"""A folder has one writer, also among nodes that share neither locks nor a clock."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from cohorts import write_study
from processes import PATIENCE, started, wait_until

import metalica_grid as mg
from metalica_grid.engine.clusters.batch import clear_jobs
from metalica_grid.io.folder.handover import hand_over, settle, staging
from metalica_grid.io.folder.layout import Folder

NODE = """
import errno, fcntl, os, socket, time
def flock(*_):
    if {absent}:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
fcntl.flock, socket.gethostname = flock, lambda: "{name}"
time.time = lambda now=time.time: now() - 86400
"""
RIVAL = """
import pathlib, sys, time
from metalica_grid.io.folder.claim import Claim
claim = Claim(pathlib.Path("work/owner").absolute())
print("ready", flush=True)
input()
print("refused" if claim.take(float(sys.argv[1]), lambda: None) else "holding", flush=True)
input()
"""


def node(tmp_path, name, *, locks="local"):
    """The environment of a node with its own name and clock, whose locks no other process sees."""
    (site := tmp_path / name).mkdir()
    (site / "sitecustomize.py").write_text(NODE.format(name=name, absent=locks == "absent"))
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}


@contextmanager
def rivals(out, *environments, patience=PATIENCE):
    """Let processes claim a folder at the same moment. Give their answers, and then kill them."""
    (out / "work").mkdir(parents=True, exist_ok=True)
    (out / "work" / "metalica-grid.lock").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    words = [sys.executable, "-c", RIVAL, str(patience)]
    processes = [psutil.Popen(words, cwd=out, env=one, **pipes) for one in environments]
    try:
        assert {one.stdout.readline() for one in processes} == {"ready\n"}
        for one in processes:
            one.stdin.write("\n")
        yield {one: one.stdout.readline().strip() for one in processes}
    finally:
        for one in processes:
            one.kill()
            one.communicate()


@pytest.fixture
def impatient(monkeypatch):
    """Give a function after which silence soon counts as death."""

    def shorten():
        for name in ("TAKEOVER_SECONDS", "STATUS_SECONDS"):
            monkeypatch.setattr(f"metalica_grid.io.folder.layout.{name}", 0.25)

    return shorten


def state_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "owner")
    return {path: path.read_bytes() for path in files}


def test_a_run_on_another_node_is_respected_until_it_stalls_and_then_gives_way(
    tmp_path, client, impatient
):
    grid = '[grid]\nomics = ["T", "TM"]\n[methods.dbn]\n'
    out, log = tmp_path / "out", tmp_path / "log"
    long = write_study(tmp_path / "long", f"{grid}bootstraps = 3000")
    short = write_study(tmp_path / "short", grid)
    far = node(tmp_path, "far", locks="absent")
    with started(log, "run", long, "--out", out, "--workers", 1, env=far) as driver:
        wait_until(lambda: any(Folder(out).tasks.glob("*.npz")))
        for worker in driver.children():  # so that it cannot finish
            worker.suspend()
        try:
            assert mg.status(out).state == "running"
            with pytest.raises(mg.InputError, match=f"Another run .*process {driver.pid} on far"):
                mg.run(short, out, client=client)
            os.killpg(driver.pid, signal.SIGSTOP)
            impatient()
            assert mg.status(out).state == "stopped"
            mg.run(short, out, client=client)
            before = state_of(out)
        finally:
            os.killpg(driver.pid, signal.SIGCONT)
        assert driver.wait(PATIENCE) == 1
    assert log.read_text().splitlines()[-1].startswith(f"Error: This run has lost {out}.")
    assert state_of(out) == before
    assert mg.status(out).state == "finished"


def test_of_many_nodes_that_find_a_killed_run_exactly_one_takes_over(tmp_path):
    out = tmp_path / "out"
    with rivals(out, node(tmp_path, "killed")) as answers:
        assert list(answers.values()) == ["holding"]
    nodes = [node(tmp_path, f"n{n}", locks=["local", "absent"][n % 2]) for n in range(4)]
    with rivals(out, *nodes, patience=3) as answers:
        assert sorted(answers.values()) == ["holding", *["refused"] * 3]


def test_on_the_same_node_a_suspended_run_keeps_its_folder_and_a_killed_one_frees_it_at_once(
    tmp_path, impatient, monkeypatch
):
    impatient()
    folder = Folder(tmp_path / "out")
    with rivals(folder.path, os.environ) as (holder,):
        holder.suspend()
        with pytest.raises(mg.InputError, match="Another run"), folder.claimed():
            pass
        assert not Folder(shutil.copytree(folder.path, tmp_path / "copy")).is_claimed()
        monkeypatch.setattr("metalica_grid.io.folder.claim.time", None)  # any waiting now fails
        holder.kill()
        wait_until(lambda: holder.status() == psutil.STATUS_ZOMBIE)
        assert not folder.is_claimed()
    with folder.claimed():
        assert folder.is_claimed()
    assert sorted(path.name for path in folder.work.iterdir()) == ["metalica-grid.lock", "tasks"]


@pytest.mark.parametrize("fault", ["reused number", "damaged"])
def test_a_claim_that_names_no_living_holder_lapses(tmp_path, impatient, fault):
    impatient()
    folder = Folder(tmp_path / "out")
    with rivals(folder.path, os.environ):
        (claim,) = (folder.work / "owner").iterdir()
    reused = json.loads(claim.read_text()) | {"pid": os.getpid()}
    claim.write_text("{" if fault == "damaged" else json.dumps(reused))
    with folder.claimed():
        assert not claim.exists()


def test_a_run_that_lost_its_folder_leaves_the_new_owners_jobs_keys_and_results(tmp_path):
    old, new = Folder(tmp_path), Folder(tmp_path)
    lost = pytest.raises(mg.InputError, match="has lost")
    with lost, old.claimed(), staging(old) as fresh:
        (fresh / "edges.csv").write_text("old")
        shutil.rmtree(old.work / "owner")  # as a run on another node does after the silence
        with new.claimed():
            for place in (new.keys, new.launches, new.ready):
                place.mkdir()
                (place / "mg-1.slurm").write_text("new")
            new.record({"finished": False})
            before = state_of(tmp_path)
            for act in (clear_jobs, settle, lambda folder: folder.record({"finished": True})):
                with pytest.raises(mg.InputError, match="has lost"):
                    act(old)
            assert state_of(tmp_path) == before
        hand_over(old, "run", {}, {})
    assert not (tmp_path / "edges.csv").exists()
