"""Profiles, local and existing clusters, and what can go wrong on them."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from cohorts import assert_same_cube, write_study
from dask.utils import key_split
from distributed import Client, Security, get_task_stream
from places import ROOT, skip_outside_ci
from processes import COMMAND, PATIENCE, command, is_alive, listeners, started, wait_until

import metalica_grid as mg
from metalica_grid.engine.clusters.base import Cluster
from metalica_grid.engine.clusters.checks import Expected, versions
from metalica_grid.engine.clusters.jobs import job_script
from metalica_grid.engine.clusters.profile import load_profile
from metalica_grid.io.folder.layout import Folder
from metalica_grid.results.results import declared_tables

CLUSTER = ROOT / "cluster"
SMALL = '[grid]\nomics = ["T", "TM"]'
LONG = '[methods.tsgfci]\nbootstraps = 100000\n[grid]\nomics = ["T", "TM"]'


@pytest.mark.parametrize(
    ("scheduler", "expected", "dropped"),
    [
        (
            "slurm",
            [
                "#SBATCH -A my-lab",
                "#SBATCH -p normal",
                "#SBATCH --qos=short",
                "#SBATCH --output='{log}'",
            ],
            "--mem=",
        ),
        ("pbs", ["#PBS -A my-lab", "#PBS -q normal", "#PBS -m n", "#PBS -o '{log}'"], "select="),
        (
            "sge",
            [
                "#$ -P my-lab",
                "#$ -q normal",
                "#$ -pe smp 8",
                "#$ -S /bin/bash",
                "exec > '{log}' 2>&1",
            ],
            "-cwd",
        ),
        (
            "lsf",
            ['#BSUB -P "my-lab"', "#BSUB -q normal", "#BSUB -W 01:00", "#BSUB -o '{log}'"],
            "#BSUB -M",
        ),
        (
            "htcondor",
            ["batch_name = mg-NAME", "accounting_group = my-lab", "Error = {log}"],
            "RequestDisk",
        ),
    ],
)
def test_each_profile_gives_a_script_with_the_sites_options(tmp_path, scheduler, expected, dropped):
    folder, shipped = Folder(tmp_path / "my out"), CLUSTER / f"{scheduler}.toml"
    assert dropped in job_script(load_profile(shipped), folder)
    uncommented = re.sub(r"^# (\w+ = )", r"\1", shipped.read_text(), flags=re.MULTILINE)
    (tmp_path / "site.toml").write_text(uncommented)
    script = job_script(load_profile(tmp_path / "site.toml"), folder)
    log = folder.logs / "mg-NAME-1.log"
    assert {line.format(log=log) for line in expected} <= set(script.splitlines())
    assert dropped not in script
    order = [
        "module load",
        "OMP_NUM_THREADS=1",
        "nodes/bin/python -m",
        "--nthreads 1",
        "--nworkers 8",
    ]
    assert re.search(
        ".*".join([*order, "--tls-key .*my out/work/keys", "--interface ib0"]), script, re.DOTALL
    )
    if scheduler != "htcondor":
        subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_a_dry_run_prints_the_script_and_writes_nothing(tmp_path):
    arguments = ["--out", tmp_path / "out", "--cluster", CLUSTER / "slurm.toml", "--dry-run"]
    done = command("run", write_study(tmp_path), *arguments)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "#!/usr/bin/env bash")
    assert "#SBATCH --cpus-per-task=8" in done.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"slurm"\n', '"slrum"\n', "Did you mean 'slurm'"),
        ("# queue", "qeue", "unknown setting 'qeue'. Did you mean 'queue'"),
        (
            '# job_extra_directives = ["--qos=short"',
            'job_extra_directives = ["-M b"',
            "hide our jobs",
        ),
        ('# interface = "ib0"', 'interface = "nowhere0"', "Set driver_interface"),
        ("cores = 8", "", "cores is missing"),
        ("cores = 8", "cores = 2\nprocesses = 4", "more processes than cores"),
        ('"16GB"', '"16 gigs"', "is no size"),
        ('"16GB"', '"16"', "not enough for each process"),
    ],
)
def test_a_bad_profile_is_explained(tmp_path, old, new, message):
    (tmp_path / "p.toml").write_text((CLUSTER / "slurm.toml").read_text().replace(old, new))
    with pytest.raises(mg.InputError, match=f"p.toml.*{message}"):
        load_profile(tmp_path / "p.toml").driver_host()


@pytest.mark.parametrize("credentials", ["none", "another"])
def test_a_client_without_the_certificate_is_refused(client, credentials):
    address, security = client.scheduler.address, Security.temporary()
    # It trusts the scheduler, so that only the scheduler can be the one to refuse.
    security.tls_ca_file = client.security.tls_ca_file
    if credentials == "none":
        address, security = address.replace("tls://", "tcp://"), None
    with pytest.raises(OSError, match=r"Timed out|closed|SSL"):
        Client(address, security=security, timeout=2, set_as_default=False)
    with Client(client.scheduler.address, security=client.security, set_as_default=False) as other:
        assert len(other.nthreads()) == 2


def test_task_groups_are_named_by_method_and_test(tmp_path, client):
    settings = SMALL + '\n[methods.dbn]\n[methods.pcmci]\nci_test = ["parcorr", "gpdc"]'
    with get_task_stream(client) as stream:
        mg.run(write_study(tmp_path, settings, swaps=3), tmp_path / "out", client=client)
    groups = Counter(key_split(task["key"]) for task in stream.data)
    assert groups.pop("links_swapped") > 3 and groups.pop("links") > 3 and groups.pop("chains") == 1
    assert groups.pop("links_shuffled") == 3 and groups.pop("levels") == 1
    last = {name: groups.pop(name) for name in ("stores", "indexes", "tables", "report")}
    assert last == {
        "stores": 6,
        "indexes": 3,
        "tables": len(declared_tables()),
        "report": 1,
    }
    assert groups == {"dbn": 2, "dbn_swapped": 3, "pcmci_parcorr": 2, "pcmci_gpdc": 2}


def test_workers_have_one_thread_of_everything(client):
    def limits():
        import numba

        return numba.get_num_threads(), os.environ["OPENBLAS_NUM_THREADS"]

    assert set(client.run(limits).values()) == {(1, "1")}
    assert set(client.nthreads().values()) == {1}


def test_a_local_cluster_leaves_the_callers_threads_alone():
    script = """
import os, numba
from metalica_grid.engine.clusters.local import local_cluster
numba.get_num_threads()  # starts its threads, as any parallel library would
with local_cluster(1):
    assert numba.njit(lambda: 1)() == 1
assert os.environ["OMP_NUM_THREADS"] == "2" and "MKL_NUM_THREADS" not in os.environ
"""
    others = {key: value for key, value in os.environ.items() if "THREADS" not in key}
    threads = {"NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], env=others | threads, check=True)


def test_a_local_run_listens_on_loopback_reports_its_status_and_stops_on_ctrl_c(tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"
    arguments = ["run", write_study(tmp_path, LONG), "--out", out, "--workers", 2]
    with started(log, *arguments) as driver:
        wait_until(lambda: any(Folder(out).tasks.glob("*.npz")))
        family = [driver, *driver.children(recursive=True)]
        sockets = listeners(family)
        secret = Folder(out).dashboard.read_text().split("/")[3]
        assert Folder(out).dashboard.stat().st_mode & 0o777 == 0o600
        assert not any(secret in str([one.cmdline(), one.environ()]) for one in family)
        wait_until(lambda: mg.status(out).experiments["tsgfci"]["running"])
        wait_until(lambda: mg.status(out).seconds_left)
        with pytest.raises(mg.InputError, match="Another run"):
            mg.run(tmp_path / "study.toml", out)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(PATIENCE) == 130
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert not any(secret.encode() in path.read_bytes() for path in files)
    assert len(sockets) >= 4
    assert {host for host, _ in sockets} == {"127.0.0.1"}
    assert log.read_text().splitlines()[-1].startswith("Stopped. Finished work is kept. To resume")
    assert "Traceback" not in log.read_text()
    wait_until(lambda: not any(map(is_alive, family)))
    assert mg.status(out).state == "stopped"


def test_ctrl_c_while_the_workers_start_is_clean_too(tmp_path):
    arguments = ["run", write_study(tmp_path, LONG), "--out", tmp_path / "out", "--workers", 1]
    with started(tmp_path / "log", *arguments) as driver:
        wait_until(lambda: len(driver.children()) >= 2)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(PATIENCE) == 130
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_an_existing_cluster_is_reached_by_its_address(tmp_path, client):
    study = write_study(tmp_path, SMALL)
    for name in ("cert", "key"):
        (tmp_path / name).write_text(getattr(client.security, f"tls_client_{name}"))
    files = {"CA_FILE": "cert", "CLIENT__CERT": "cert", "CLIENT__KEY": "key"}
    tls = {
        f"DASK_DISTRIBUTED__COMM__TLS__{key}": str(tmp_path / name) for key, name in files.items()
    }
    arguments = ["run", study, "--out", tmp_path / "out", "--scheduler", client.scheduler.address]
    refused = command(*arguments)
    assert (refused.returncode, refused.stderr.splitlines()[-1][:21]) == (
        1,
        "Error: Cannot connect",
    )
    assert command(*arguments, env=os.environ | tls).returncode == 0
    assert_same_cube(
        mg.open_results(tmp_path / "out"), mg.run(study, tmp_path / "b", client=client)
    )


def test_workers_must_see_the_folder_and_run_the_same_versions(tmp_path, client):
    (tmp_path / "token").touch()
    check = Cluster(client).check_workers
    check(Expected(versions(), str(tmp_path / "token")))
    with pytest.raises(mg.ClusterError, match="cannot see or write to"):
        check(Expected(versions(), str(tmp_path / "absent")))
    with pytest.raises(mg.ClusterError, match=r"numpy [\d.]+ there, 1.0 here"):
        check(Expected(versions() | {"numpy": "1.0"}, str(tmp_path / "token")))


def test_a_result_that_cannot_be_saved_costs_only_its_experiment(tmp_path, client):
    study = write_study(tmp_path, '[grid]\nomics = ["T", "TGM"]\n[methods.dbn]')
    whole = mg.run(study, tmp_path / "whole", client=client)
    blocks = mg.plan(mg.load_study(study)).experiments[0].blocks
    largest = max((Folder(whole.path).tasks / f"{name}.npz").stat().st_size for name in blocks)
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (largest, limit[1]))
    try:
        with pytest.warns(mg.FailedExperimentsWarning, match="could not be saved"):
            results = mg.run(study, tmp_path / "out", client=client)
    finally:
        client.run(resource.setrlimit, resource.RLIMIT_FSIZE, limit)
    assert results.experiments().status.tolist() == ["done", "failed"]
    assert results.verdict.headline.startswith("Not tested, because the link tests of TGM failed")
    assert not list(Folder(results.path).tasks.glob("*.partial"))
    assert_same_cube(mg.run(study, tmp_path / "out", client=client), whole)


def test_a_read_only_install_with_a_read_only_home_works(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        Path(mg.__file__).parent, tmp_path / "install" / "metalica_grid", ignore=ignored
    )
    (tmp_path / "install" / "home").mkdir()
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "install"], check=True)
    before = sorted((tmp_path / "install").rglob("*"))
    obeying_permissions = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            skip_outside_ci("root ignores permissions, and setpriv is absent")
        obeying_permissions = [
            "setpriv",
            "--bounding-set=-dac_override",
            "--inh-caps=-dac_override",
        ]
    arguments = ["run", write_study(tmp_path, SMALL), "--out", tmp_path / "out", "--workers", "1"]
    done = subprocess.run(
        [*obeying_permissions, *COMMAND, *arguments],
        cwd=tmp_path / "install",  # so that this copy is the one that is imported
        env={"HOME": str(tmp_path / "install" / "home"), "PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert sorted((tmp_path / "install").rglob("*")) == before
    subprocess.run(["chmod", "-R", "u+w", tmp_path / "install"], check=True)
