"""Real jobs on real one-node batch systems. `.ci/queues` runs those of SGE and HTCondor."""

import json
import os
import shutil
import signal
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
from cohorts import assert_same_cube, write_study
from grid_runs import network_blocks
from processes import PATIENCE, command, is_alive, listeners, started, wait_until
from queues import CLUSTER, QUEUES, says
from simple_series import simulate_series

import metalica_grid as mg
from metalica_grid.engine.clusters.batch import SYSTEMS, clear_jobs
from metalica_grid.io.folder.layout import Folder

STUDY = '[methods.dbn]\n[methods.pcmci]\nalpha = [0.001, 0.1]\nci_test = ["parcorr", "cmiknn"]'


def on(name, *values):
    return pytest.param(name, *values, marks=getattr(pytest.mark, name))


def cases(names, *rows):
    """Give a test these rows. Each begins with the batch system that it is for."""
    return pytest.mark.parametrize(
        ["queue", *names.split()], [on(*row) for row in rows], indirect=["queue"], scope="module"
    )


@pytest.fixture(scope="module", params=list(map(on, QUEUES)))
def queue(request, tmp_path_factory):
    with QUEUES[request.param].running(tmp_path_factory.mktemp(request.param)) as running:
        yield running


@pytest.fixture(scope="module")
def local(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("local")
    study = write_study(folder, STUDY, cohort=simulate_series(subjects=8, visits=30, per_layer=8))
    return mg.run(study, folder / "out", client=client, quiet=True)


@pytest.fixture
def sweep(tmp_path, local, queue):
    yield Sweep(tmp_path, local, queue)
    assert not queue.jobs()


class Sweep:
    """The local fixture's study, set up to run in jobs."""

    def __init__(self, folder, local, queue):
        self.out, self.log = folder / "Crohn's, part: #1; 100%", folder / "driver.log"
        self.queue, self.profile = queue, folder / "profile.toml"
        self.without_cluster = ["run", local.path.parent / "study.toml", "--out", self.out]
        self.arguments = [*self.without_cluster, "--cluster", self.profile]

    def write_profile(self, job="", *, cores=1, max_jobs=2):
        # Jobs may not inherit a choice of OpenBLAS's kernels, and others round differently.
        blas = [f"export {key}={os.environ[key]}" for key in os.environ if "OPENBLAS" in key]
        table = {"cores": cores, "memory": "4GB", "interface": "lo", "job_script_prologue": blas}
        table |= tomllib.loads(self.queue.site.format(cores=cores)) | tomllib.loads(job)
        self.profile.write_text(
            f'scheduler = "{self.queue.name}"\nmax_jobs = {max_jobs}\npoll_seconds = 1\n[job]\n'
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        )

    def started(self, job="", **sizes):
        self.write_profile(job, **sizes)
        return started(self.log, *self.arguments, env=os.environ | self.queue.habits)

    def finished(self, job, **sizes):
        self.write_profile(job, **sizes)
        return command(*self.arguments, env=os.environ | self.queue.habits)

    def saved(self):
        return len(list(Folder(self.out).tasks.glob("*.npz")))

    def logs(self):
        return list(Folder(self.out).logs.glob("*.log"))

    def wait_to_say(self, text):
        wait_until(lambda: text in self.log.read_text())

    def workers(self):
        """The Python processes of the jobs."""
        key = str(Folder(self.out).keys / "key.pem")
        everyone = psutil.process_iter(["cmdline"])
        nannies = [one for one in everyone if key in (one.info["cmdline"] or [])]
        assert nannies
        return [*nannies, *(child for one in nannies for child in one.children(recursive=True))]


def test_a_sweep_equals_the_local_one(queue, sweep, local):
    with sweep.started() as driver:
        wait_until(sweep.saved)
        assert len(queue.jobs()) == 2
        assert Folder(sweep.out).keys.stat().st_mode & 0o777 == 0o700
        hosts = {host for host, _ in listeners([driver, *sweep.workers()])}
        assert {one.environ().get("NUMBA_NUM_THREADS") for one in sweep.workers()} == {"1"}
        assert driver.wait(PATIENCE) == 0, sweep.log.read_text()
    assert hosts == {"127.0.0.1"}
    assert "ssh -N -L" in sweep.log.read_text()
    assert "may be left" not in sweep.log.read_text()
    assert not Folder(sweep.out).keys.exists()
    assert_same_cube(mg.open_results(sweep.out), local)


def slurm_jobs(states):
    return says("squeue", "--noheader", "--states", states, "--format", "%i").split()


def cancel(sweep, job):
    sweep.queue.cancel(job)


def expire(sweep, job):
    """Slurm's shortest walltime is a minute. Stall the workers, and bring its end forward."""
    for process in sweep.workers():
        process.suspend()
    says("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    wait_until(lambda: job in slurm_jobs("TIMEOUT"))


def hold(sweep, job):
    """HTCondor does this to a job that takes more than its memory."""
    says("condor_hold", "-reason", "too much memory", job)
    sweep.wait_to_say(f"The queue held job {job}: too much memory")


@cases("end", *((name, cancel) for name in QUEUES), ("slurm", expire), ("htcondor", hold))
def test_a_lost_job_of_several_processes_is_replaced(queue, sweep, local, end):
    with sweep.started(cores=2, max_jobs=1) as driver:
        wait_until(sweep.saved)
        (job,) = queue.jobs()
        end(sweep, job)
        assert driver.wait(PATIENCE) == 0, sweep.log.read_text()
    assert f"Job {job} has ended" in sweep.log.read_text()
    assert len(sweep.logs()) == 2
    assert_same_cube(mg.open_results(sweep.out), local)


@cases(
    "job cause most_logs",
    ("slurm", 'queue = "nowhere"', "invalid partition specified: nowhere", 0),
    ("sge", 'queue = "nowhere"', 'unknown queue "nowhere"', 0),
    ("htcondor", 'job_extra_directives = ["universe = nowhere"]', "'nowhere' universe", 0),
    *((name, 'python = "/no/such/python"', "/no/such/python: ", 5) for name in QUEUES),
    ("slurm", 'job_extra_directives = ["--hold"]', "JobHeldUser", 0),
    ("sge", 'job_extra_directives = ["-h"]', "Job is in hold state", 0),
    ("htcondor", 'job_extra_directives = ["hold = true"]', "submitted on hold", 0),
    ("sge", 'job_extra_directives = ["-wd /no/such"]', "can't chdir to /no/such", 0),
    ("htcondor", """job_extra_directives = ['+Iwd = "/no/such"']""", "directory /no/such", 5),
)
def test_jobs_that_cannot_start_end_the_run_with_the_cause(queue, sweep, job, cause, most_logs):
    done = sweep.finished(job, max_jobs=3)
    assert done.returncode == 1
    assert cause in done.stderr.partition("Error: ")[2]
    assert "Traceback" not in done.stderr
    assert len(sweep.logs()) <= most_logs


@cases("directive", ("slurm", "#SBATCH -d afterok:{job}"), ("sge", "#$ -hold_jid {job}"))
def test_a_job_that_waits_for_another_is_not_taken_for_held(queue, directive):
    system = SYSTEMS[queue.name]
    says("sh", "-c", queue.bystander)
    (first,) = queue.jobs()
    second = system.submit(f"#!/bin/sh\n{directive.format(job=first)}\ntrue\n", "mg-test")
    assert system.queued("mg-test") == {second}
    assert not system.held("mg-test", [second])
    system.cancel([first, second])


@pytest.mark.parametrize("name", [on("sge"), on("htcondor")])  # Slurm would retry for long
def test_a_queue_that_is_down_is_not_taken_for_empty(name, tmp_path, monkeypatch):
    with QUEUES[name].running(tmp_path):
        assert not SYSTEMS[name].queued("mg-test")
        environment = dict(os.environ)
    monkeypatch.setattr(os, "environ", environment)
    with pytest.raises(mg.ClusterError, match="says: "):
        SYSTEMS[name].queued("mg-test")


@cases("", ("slurm",))
def test_workers_with_other_code_are_refused_before_any_work(queue, sweep, tmp_path):
    other = shutil.copytree(Path(mg.__file__).parent, tmp_path / "other" / "metalica_grid")
    (other / "data/layers.py").write_text((other / "data/layers.py").read_text() + "# changed\n")
    done = sweep.finished(f'job_script_prologue = ["cd {other.parent}"]', max_jobs=1)
    assert (done.returncode, sweep.saved()) == (1, 0)
    assert "runs other versions: metalica-grid source" in done.stderr


def test_ctrl_c_leaves_no_job_and_keeps_finished_work(sweep):
    with sweep.started() as driver:
        saved = wait_until(sweep.saved)
        workers = sweep.workers()
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(PATIENCE) == 130
    wait_until(lambda: not any(map(is_alive, workers)))
    assert "To resume, run: metalica-grid run" in sweep.log.read_text()
    assert "Traceback" not in sweep.log.read_text()
    assert mg.status(sweep.out).saved_blocks >= saved


def test_pending_jobs_show_their_reason_and_sigterm_cancels_them(queue, sweep):
    with sweep.started(queue.stuck) as driver:
        waiting = f"Waiting for 2 of 2 jobs ({queue.stuck_reason})"
        sweep.wait_to_say(waiting)
        wait_until(lambda: waiting in mg.status(sweep.out).news)
        driver.terminate()
        assert driver.wait(PATIENCE) == 143


def test_the_next_run_cancels_the_jobs_of_a_killed_one_and_no_others(queue, sweep, local, tmp_path):
    says("sh", "-c", queue.bystander)
    (bystander,) = queue.jobs()
    with sweep.started(queue.stuck) as driver:
        sweep.wait_to_say("Waiting for 2 of 2 jobs")
        driver.kill()
    assert clear_jobs(Folder(shutil.copytree(sweep.out, tmp_path / "copy"))) == 0
    assert len(queue.jobs()) == 3
    shutil.copytree(Folder(local.path).tasks, Folder(sweep.out).tasks, dirs_exist_ok=True)
    done = command(*sweep.without_cluster, env=os.environ | queue.habits)
    assert "Cancelled 2 jobs" in done.stderr
    assert queue.jobs() == [bystander]
    assert not Folder(sweep.out).keys.exists()
    queue.cancel(bystander)


@cases("script", ("slurm", "one_allocation"), ("slurm", "driver"))
def test_the_driver_can_be_a_job_itself(queue, sweep, local, script):
    sweep.write_profile(max_jobs=1)
    # All but one block is done, so that this tests the launch and not the sweep again.
    shutil.copytree(Folder(local.path).work, Folder(sweep.out).work)
    network_blocks(local.path.parent / "study.toml", sweep.out)[0].unlink()
    arguments = sweep.arguments if script == "driver" else sweep.without_cluster
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    words = ["sbatch", "--parsable", f"--output={sweep.log}", CLUSTER / f"{script}.sbatch"]
    job = says("env", f"PATH={path}", *words, *arguments[1:]).strip()
    wait_until(lambda: job in slurm_jobs("COMPLETED,FAILED"))
    assert job in slurm_jobs("COMPLETED"), sweep.log.read_text()
    assert_same_cube(mg.open_results(sweep.out), local)


@cases("", ("slurm",))
def test_the_pieces_of_a_task_reach_other_jobs(queue, sweep, client, tmp_path):
    dense = '[grid]\nomics = "TM"\n[methods.pcmci]\nci_test = "cmiknn"\nalpha = 0.9\npooled = true'
    study = write_study(tmp_path, dense, cohort=simulate_series(subjects=8, visits=30, per_layer=6))
    sweep.arguments[1] = study
    assert (done := sweep.finished("")).returncode == 0, done.stderr
    assert any(task.rounds for task in mg.status(sweep.out).projection.recorded.tasks)
    whole = mg.run(study, tmp_path / "whole", client=client, quiet=True)
    assert_same_cube(mg.open_results(sweep.out), whole)
