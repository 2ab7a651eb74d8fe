"""The commands, as separate processes."""

import os
import signal
import subprocess
import sys
import tomllib

import pandas as pd
import psutil
import pytest
from cohorts import answers, assert_same_cube, write_study
from places import ROOT
from processes import COMMAND, command, is_alive, started, wait_until

import metalica_grid as mg
from metalica_grid.io.folder.layout import Folder


def test_demo_finds_the_planted_chains_and_confounders(tmp_path):
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    out = tmp_path / "demo-results"
    assert "Dashboard" not in done.stderr  # it is too small for a cluster
    found = pd.read_csv(out / "chains.csv").query("q <= 0.1")
    planted = pd.read_csv(out / "demo" / "chains.csv")
    assert len(planted.merge(found)) == len(planted) == len(found) == 4
    assert done.stdout.splitlines()[-1].startswith("4 chains and")
    best = pd.read_csv(out / "deconfoundings.csv").iloc[0]
    truth = pd.read_csv(out / "demo" / "confounded.csv").set_index("confounder")
    assert truth.loc[best.confounder, ["first", "second"]].tolist() == sorted(
        [best.source, best.target]
    )
    assert "lagged pairs are usable" in (out / "audit.csv").read_text()
    assert command("status", out).stdout.splitlines()[-1].split() == ["total", "108", "0", "0", "0"]
    assert "total" in command("plan", out / "demo" / "study.toml").stdout


@pytest.fixture(scope="module")
def unbroken(client, tmp_path_factory):
    study = write_study(
        folder := tmp_path_factory.mktemp("unbroken"),
        "[methods.dbn]\nmax_parents = [2, 3]\n[methods.tsgfci]\nbootstraps = 30\n"
        '[methods.pcmci]\nalpha = [0.001, 0.1]\nci_test = ["gpdc", "cmiknn"]',
        swaps=1,
    )
    return mg.run(mg.load_study(study), folder / "out", client=client, quiet=True)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_run_resumes_to_the_same_cube(tmp_path, unbroken, workers):
    study = unbroken.path.parent / "study.toml"
    out, tasks = tmp_path / "out", Folder(tmp_path / "out").tasks
    arguments = ["run", str(study), "--out", str(out), "--workers", str(workers)]
    driver = psutil.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(list(tasks.glob("*.npz"))) >= 10)
        assert mg.status(out).state == "running"
        children = driver.children(recursive=True)
    finally:
        driver.kill()
        driver.wait()
    wait_until(lambda: not any(map(is_alive, children)))

    stopped = mg.status(out)
    assert stopped.state == "stopped"
    assert 10 <= stopped.saved_blocks < stopped.blocks
    before = {path: path.stat().st_mtime_ns for path in tasks.glob("*.npz")}
    assert command(*arguments).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert_same_cube(mg.open_results(out), unbroken)
    assert (out / "unrollings.csv").read_bytes() == (unbroken.path / "unrollings.csv").read_bytes()


def test_a_run_killed_during_the_link_tests_resumes_to_the_same_tables(tmp_path, client):
    study = mg.simulate(subjects=20).write(tmp_path / "in")
    study.write_text(study.read_text() + "bootstraps = 5\n")
    tests = {name for one in mg.plan(mg.load_study(study)).work["links"] for name in one.blocks}
    unbroken, out = mg.run(study, tmp_path / "unbroken", client=client), tmp_path / "out"

    def saved():
        paths = Folder(out).tasks.glob("*.npz")
        return {path: path.stat().st_mtime_ns for path in paths if path.stem in tests}

    with started(tmp_path / "log", "run", study, "--out", out, "--workers", 1) as driver:
        wait_until(lambda: len(saved()) >= 3)
        os.killpg(driver.pid, signal.SIGSTOP)
        children = driver.children(recursive=True)
        for process in (driver, *children):
            process.kill()
    wait_until(lambda: not any(map(is_alive, children)))
    before = saved()
    assert len(before) < len(tests)
    assert answers(mg.run(study, out, client=client)) == answers(unbroken)
    assert before.items() < saved().items()
    after = saved()
    assert "0 tasks to run" in command("run", study, "--out", out).stderr and saved() == after


def test_a_script_may_call_run_at_its_top_level(tmp_path):
    write_study(tmp_path, '[grid]\nomics = "T"')
    script = 'import metalica_grid as mg\nprint(mg.run(mg.load_study("study.toml"), "out"))'
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stdout.count("0 failed")) == (0, 1), done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plan absent.toml", "absent.toml: No such file"),
        ("run study.toml --out .", "holds other things"),
        ("run study.toml --out series.tsv", "is a file"),
        ("status .", "holds no run"),
        ("power --subjects 9 --visits 9 --taxa 3", "needs 16 taxa"),
        ("analyze a.graphml --out new", "is not SUBSET=FILE"),
        ("analyze T=series.tsv TM=series.tsv --out new", "series.tsv is not valid GraphML"),
    ],
)
def test_bad_input_gets_one_plain_line(tmp_path, arguments, message):
    write_study(tmp_path)
    done = command(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["series.tsv", "study.toml"]


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert mg.__version__ == project["project"]["version"]
    assert command("--version").stdout == f"metalica-grid {mg.__version__}\n"


def test_help_imports_none_of_the_numerical_stack():
    arguments = [sys.executable, "-X", "importtime", "-m", "metalica_grid", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "dask", "numba", "xarray"}
