"""Real jobs on a real one-node Slurm."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from cohorts import assert_same_cube, write_study
from conftest import skip_outside_ci
from processes import PATIENCE, command, is_alive, listeners, started, wait_until
from simple_series import simulate_series

import metalica_grid as mg
from metalica_grid.engine.clusters.batch import clear_jobs
from metalica_grid.io.folder import Folder

pytestmark = pytest.mark.slurm

CLUSTER = Path(__file__).parents[1] / "cluster"
STUDY = '[methods.dbn]\n[methods.pcmci]\nalpha = [0.001, 0.1]\nci_test = ["parcorr", "cmiknn"]'


@pytest.fixture(scope="module", autouse=True)
def slurm(tmp_path_factory):
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(
        shutil.which(name, path=path) for name in ("slurmctld", "slurmd", "sbatch", "munged")
    ):
        skip_outside_ci("Slurm is absent; install slurmctld, slurmd, slurm-client and munge")
    if os.geteuid() != 0:
        skip_outside_ci("starting Slurm needs root")
    folder = tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        try:
            subprocess.run([CLUSTER / "test-slurm", "start", folder], check=True)
            yield
        finally:
            subprocess.run([CLUSTER / "test-slurm", "stop", folder], check=True)


@pytest.fixture(autouse=True)
def no_job_is_left(slurm):
    yield
    assert not jobs("PENDING,RUNNING")


@pytest.fixture(scope="module")
def local(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("local")
    study = write_study(folder, STUDY, cohort=simulate_series(subjects=8, visits=30, per_layer=8))
    return mg.run(study, folder / "out", client=client, quiet=True)


def slurm_says(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def jobs(states):
    return slurm_says("squeue", "--noheader", "--states", states, "--format", "%i").split()


class Sweep:
    """The local fixture's study, set up to run in jobs."""

    def __init__(self, folder, local, job="", *, cores=1, max_jobs=2):
        self.out, self.log = folder / "my results; 100%", folder / "driver.log"
        (folder / "profile.toml").write_text(
            f'scheduler = "slurm"\nmax_jobs = {max_jobs}\npoll_seconds = 1\n'
            f'[job]\ncores = {cores}\nmemory = "4GB"\ninterface = "lo"\n{job}'
        )
        self.without_cluster = ["run", local.path.parent / "study.toml", "--out", self.out]
        self.arguments = [*self.without_cluster, "--cluster", folder / "profile.toml"]

    def started(self):
        return started(self.log, *self.arguments)

    def saved(self):
        return len(list(Folder(self.out).tasks.glob("*.npz")))

    def wait_to_say(self, text):
        wait_until(lambda: text in self.log.read_text())


def processes_of(job):
    rows = slurm_says("scontrol", "listpids", job).splitlines()[1:]
    return [psutil.Process(int(row.split()[0])) for row in rows if row.split()[0] != "-1"]


def test_a_sweep_equals_the_local_one(tmp_path, local):
    sweep = Sweep(tmp_path, local)
    with sweep.started() as driver:
        wait_until(sweep.saved)
        running = jobs("PENDING,RUNNING")
        assert len(running) == 2
        assert Folder(sweep.out).keys.stat().st_mode & 0o777 == 0o700
        hosts = {host for host, _ in listeners([driver, *processes_of(min(running))])}
        assert driver.wait(PATIENCE) == 0, sweep.log.read_text()
    assert hosts == {"127.0.0.1"}
    assert "ssh -N -L" in sweep.log.read_text()
    assert not Folder(sweep.out).keys.exists()
    assert_same_cube(mg.open_results(sweep.out), local)


def cancel(job):
    slurm_says("scancel", job)


def expire(job):
    """Slurm's shortest walltime is a minute. Stall the workers, and bring its end forward."""
    for process in processes_of(job):
        if "python" in process.name():
            process.suspend()
    slurm_says("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    wait_until(lambda: job in jobs("TIMEOUT"))


@pytest.mark.parametrize("end", [cancel, expire])
def test_a_lost_job_of_several_processes_is_replaced(tmp_path, local, end):
    sweep = Sweep(tmp_path, local, cores=2, max_jobs=1)
    with sweep.started() as driver:
        wait_until(sweep.saved)
        (job,) = jobs("RUNNING")
        end(job)
        assert driver.wait(PATIENCE) == 0, sweep.log.read_text()
    assert f"Job {job} has ended" in sweep.log.read_text()
    assert len(list(Folder(sweep.out).logs.iterdir())) == 2
    assert_same_cube(mg.open_results(sweep.out), local)


@pytest.mark.parametrize(
    ("job", "cause", "most_jobs"),
    [
        ('queue = "nowhere"', "invalid partition specified: nowhere", 0),
        ('python = "/no/such/python"', "/no/such/python: No such file", 4),
    ],
)
def test_a_cluster_that_cannot_work_ends_the_run_with_the_cause(
    tmp_path, local, job, cause, most_jobs
):
    sweep = Sweep(tmp_path, local, job)
    done = command(*sweep.arguments)
    assert done.returncode == 1
    assert cause in done.stderr.partition("Error: ")[2]
    assert "Traceback" not in done.stderr
    assert len(list(Folder(sweep.out).logs.glob("*"))) <= most_jobs


def test_workers_with_other_code_are_refused_before_any_work(tmp_path, local):
    other = shutil.copytree(Path(mg.__file__).parent, tmp_path / "other" / "metalica_grid")
    (other / "core/layers.py").write_text((other / "core/layers.py").read_text() + "# changed\n")
    sweep = Sweep(tmp_path, local, f'job_script_prologue = ["cd {other.parent}"]', max_jobs=1)
    done = command(*sweep.arguments)
    assert (done.returncode, sweep.saved()) == (1, 0)
    assert "runs other versions: metalica-grid source" in done.stderr


def test_ctrl_c_leaves_no_job_and_keeps_finished_work(tmp_path, local):
    sweep = Sweep(tmp_path, local)
    with sweep.started() as driver:
        saved = wait_until(sweep.saved)
        workers = processes_of(min(jobs("RUNNING")))
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(PATIENCE) == 130
    wait_until(lambda: not any(map(is_alive, workers)))
    assert "To resume, run: metalica-grid run" in sweep.log.read_text()
    assert "Traceback" not in sweep.log.read_text()
    assert mg.status(sweep.out).saved_blocks >= saved


def test_pending_jobs_show_their_reason_and_sigterm_cancels_them(tmp_path, local):
    sweep = Sweep(tmp_path, local, 'queue = "stuck"\njob_extra_directives = ["-J mine"]')
    with sweep.started() as driver:
        sweep.wait_to_say("Waiting for 2 of 2 jobs (PENDING: PartitionDown)")
        wait_until(lambda: "PartitionDown" in str(mg.status(sweep.out).news))
        driver.terminate()
        assert driver.wait(PATIENCE) == 143


def test_the_next_run_cancels_the_jobs_of_a_killed_one_and_no_others(tmp_path, local):
    bystander = slurm_says("sbatch", "--parsable", "--partition=stuck", "--wrap=true").strip()
    sweep = Sweep(tmp_path, local, 'queue = "stuck"')
    with sweep.started() as driver:
        sweep.wait_to_say("Waiting for 2 of 2 jobs")
        driver.kill()
    assert clear_jobs(Folder(shutil.copytree(sweep.out, tmp_path / "copy"))) == 0
    assert len(jobs("PENDING")) == 3
    shutil.copytree(Folder(local.path).tasks, Folder(sweep.out).tasks, dirs_exist_ok=True)
    assert "Cancelled 2 jobs" in command(*sweep.without_cluster).stderr
    assert jobs("PENDING") == [bystander]
    assert not Folder(sweep.out).keys.exists()
    cancel(bystander)


@pytest.mark.parametrize("script", ["one_allocation", "driver"])
def test_the_driver_can_be_a_job_itself(tmp_path, local, script):
    sweep = Sweep(tmp_path, local, max_jobs=1)
    # All but one block is done, so that this tests the launch and not the sweep again.
    tasks = shutil.copytree(Folder(local.path).work, Folder(sweep.out).work) / "tasks"
    min(tasks.iterdir()).unlink()
    arguments = sweep.arguments if script == "driver" else sweep.without_cluster
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    words = ["sbatch", "--parsable", f"--output={sweep.log}", CLUSTER / f"{script}.sbatch"]
    job = slurm_says("env", f"PATH={path}", *words, *arguments[1:]).strip()
    wait_until(lambda: job in jobs("COMPLETED,FAILED"))
    assert job in jobs("COMPLETED"), sweep.log.read_text()
    assert_same_cube(mg.open_results(sweep.out), local)
