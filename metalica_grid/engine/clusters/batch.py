"""The five batch systems: their dask-jobqueue classes, and asking their queues about our jobs."""

import re
import shlex
import shutil
import signal
import subprocess
import threading
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import ClusterError
from metalica_grid.io.folder import Folder

_COMMAND_SECONDS = 120


@dataclass(frozen=True)
class BatchSystem:
    """Commands are templates, split like a shell's before `{name}` or `{id}` is filled in."""

    job_class: str
    log_directives: tuple[str, ...]
    submit_command: str  # of a script on standard input; the name outranks any in the script
    submitted_pattern: str
    list_command: str  # the queued and running jobs with a name
    id_pattern: str
    why_command: str  # why a job has not started
    why_pattern: str
    cancel_command: str
    test_command: str | None = None  # checks a script on standard input, and submits nothing
    none_found: str | None = None  # what `list_command` says when it fails for want of jobs

    def job(self) -> Any:
        """Load the job class, undoing dask-jobqueue's habit of making Ctrl-C exit with status 0."""
        if threading.current_thread() is not threading.main_thread():
            raise ClusterError("dask-jobqueue needs the main thread. Call run from there.")
        handler = signal.getsignal(signal.SIGINT)
        module, _, name = self.job_class.partition(".")
        try:
            return getattr(import_module(f"dask_jobqueue.{module}"), name)
        finally:
            signal.signal(signal.SIGINT, handler)

    def submit(self, script: str, name: str) -> str:
        """Return the new job's id. dask-jobqueue's own submission can hang, and hides errors."""
        answer = call(self.submit_command, stdin=script, name=name)
        if not (match := re.search(self.submitted_pattern, answer, re.MULTILINE)):
            raise ClusterError(f"there is no job id in the answer '{answer.strip()}'")
        return match[1]

    def queued(self, name: str) -> set[str]:
        """Return the ids of the jobs with this name. Raises ClusterError if the queue is mute."""
        try:
            listing = call(self.list_command, name=name)
        except ClusterError as error:
            if self.none_found and self.none_found in str(error):
                return set()
            raise
        return set(re.findall(self.id_pattern, listing, re.MULTILINE))

    def why_waiting(self, job_id: str) -> str:
        try:
            match = re.search(self.why_pattern, call(self.why_command, id=job_id))
        except ClusterError:  # it has just ended
            match = None
        return match[1].strip() if match else "no reason given"

    def cancel(self, job_ids: Collection[str]) -> None:
        if job_ids:
            call(f"{self.cancel_command} {shlex.join(sorted(job_ids))}")


SYSTEMS = {
    "slurm": BatchSystem(
        "slurm.SLURMJob",
        log_directives=("--output={log}",),
        submit_command="sbatch --job-name {name}",
        submitted_pattern=r"batch job (\d+)",
        list_command="squeue --all --noheader --name {name} --format %i",
        id_pattern=r"^\d+",
        why_command="squeue --noheader --jobs {id} --format '%T: %r'",
        why_pattern=r"(.+?)(?:: None)?\n",
        cancel_command="scancel",
        test_command="sbatch --test-only",
    ),
    "pbs": BatchSystem(
        "pbs.PBSJob",
        log_directives=("-j oe", "-o {log}"),
        submit_command="qsub -N {name}",
        submitted_pattern=r"^(\d+)",
        list_command="qselect -N {name} -s EHQRSTW",
        id_pattern=r"^\d+",
        why_command="qstat -f {id}",
        why_pattern=r"comment = (.+)",
        cancel_command="qdel",
    ),
    "sge": BatchSystem(
        "sge.SGEJob",
        log_directives=("-o {log}",),
        submit_command="qsub -terse -N {name}",
        submitted_pattern=r"^(\d+)",
        list_command="qstat -j {name}",
        id_pattern=r"^job_number:\s+(\d+)",
        why_command="qstat -j {id}",
        why_pattern=r"(?:error reason[^:]*|scheduling info):\s+(.+)",
        cancel_command="qdel",
        test_command="qsub -verify",
        none_found="do not exist",
    ),
    "lsf": BatchSystem(
        "lsf.LSFJob",
        log_directives=("-o {log}",),
        submit_command="bsub -J {name}",
        submitted_pattern=r"Job <(\d+)>",
        list_command="bjobs -noheader -J {name} -o jobid",
        id_pattern=r"^\d+",
        why_command="bjobs -noheader -o 'stat pend_reason' {id}",
        why_pattern=r"(.+)",
        cancel_command="bkill",
        none_found="not found",
    ),
    "htcondor": BatchSystem(
        "htcondor.HTCondorJob",
        log_directives=(),  # its directives are a table, which `Profile` fills in
        submit_command="condor_submit",
        submitted_pattern=r"to cluster (\d+)",
        list_command="""condor_q -constraint 'JobBatchName == "{name}"' -af:j JobStatus""",
        id_pattern=r"^\d+",
        why_command="""condor_q {id} -af 'HoldReason ?: "idle"'""",
        why_pattern=r"(.+)",
        cancel_command="condor_rm",
        test_command="condor_submit -dry-run /dev/null",
    ),
}


def clear_jobs(folder: Folder) -> int:
    """Cancel the jobs of a folder's runs, count them, and delete their keys. Hold its lock."""
    shutil.rmtree(folder.keys, ignore_errors=True)
    cancelled = 0
    for launch in folder.launches.glob("mg-*"):
        system, origin = SYSTEMS[launch.suffix[1:]], Path(launch.read_text("utf-8"))
        if origin.is_absolute() and origin.exists() and not origin.samefile(launch):
            launch.unlink()  # this folder is a copy, and the jobs are the original's
            continue
        try:
            job_ids = system.queued(launch.stem)
            system.cancel(job_ids)
        except ClusterError as error:
            warnings.warn(f"Jobs named {launch.stem} may be left: {error}", stacklevel=1)
        else:
            cancelled += len(job_ids)
            launch.unlink()
    return cancelled


def call(template: str, *, stdin: str = "", **fields: str) -> str:
    """Run one of the batch system's commands, out of reach of the terminal's Ctrl-C."""
    words = [word.format(**fields) for word in shlex.split(template)]
    try:
        done = subprocess.run(
            words,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise ClusterError(f"there is no {words[0]} command here; use a login node") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{words[0]} gave no answer in {_COMMAND_SECONDS} s") from None
    if done.returncode:
        raise ClusterError(f"{words[0]} says: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout
