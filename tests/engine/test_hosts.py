"""A sweep through a real Slurm whose nodes are hosts with their own networks."""

import re

import pytest
from cohorts import assert_same_cube, write_study
from processes import PATIENCE, started, wait_until
from queues import QUEUES, says
from simple_series import simulate_series

import metalica_grid as mg
from metalica_grid.io.folder.layout import Folder

STUDY = '[methods.dbn]\n[methods.pcmci]\nalpha = [0.001, 0.1]\nci_test = ["parcorr", "cmiknn"]'
PROFILE = """scheduler = "slurm"\nmax_jobs = 2\npoll_seconds = 1
[job]\ncores = 1\nmemory = "4GB"\ninterface = "cluster0"
"""


@pytest.fixture
def on(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("NODES", "2")
    with QUEUES["slurm"].running(folder := tmp_path_factory.mktemp("hosts")):  # short, for sockets
        yield lambda host: (folder / "on", host)


@pytest.mark.slurm
def test_a_sweep_across_hosts_gives_the_local_cube_though_one_is_cut_off(on, client, tmp_path):
    says(*on("node1"), "sh", "-c", "touch $TMPDIR/mine")
    seen = [
        says(*on(one), "sh", "-c", "hostname; ls $TMPDIR").split() for one in ("node1", "node2")
    ]
    assert seen == [["node1", "mine"], ["node2"]]
    study = write_study(tmp_path, STUDY, cohort=simulate_series(subjects=8, visits=30, per_layer=8))
    local = mg.run(study, tmp_path / "local", client=client, quiet=True)
    (profile := tmp_path / "profile.toml").write_text(PROFILE)
    out, log = Folder(tmp_path / "out"), tmp_path / "driver.log"

    def connected():
        assert driver.poll() is None, log.read_text()
        said = "".join(one.read_text() for one in out.logs.glob("*.log"))
        return said.count("Registered to") == 2 and set(
            re.findall(r"worker at: +tls://(.*):", said)
        )

    arguments = ["run", study, "--out", out.path, "--cluster", profile]
    with started(log, *arguments, through=on("login")) as driver:
        assert wait_until(connected) == {"10.0.0.1", "10.0.0.2"}
        wait_until(lambda: len(list(out.tasks.glob("*.npz"))) > 10)
        says(*on("login"), "ip", "link", "set", "node1", "down")
        assert (status := mg.status(out.path)).saved_blocks < status.blocks
        assert driver.wait(PATIENCE) == 0, log.read_text()
    assert "Traceback" not in log.read_text()
    assert_same_cube(found := mg.open_results(out.path), local)
    assert not found.failures and found.links().equals(local.links())
