"""The five batch systems: their dask-jobqueue classes, and asking their queues about our jobs."""

import os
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
from metalica_grid.io.folder.layout import Folder

_COMMAND_SECONDS = 120
_CONDOR_JOBS = """condor_q -constraint 'JobBatchName == "{name}"' -af:j JobStatus"""


@dataclass(frozen=True)
class BatchSystem:
    """Commands are templates, split like a shell's before `{name}` or `{id}` is filled in."""

    job_class: str
    directives: tuple[str, ...]  # these follow the user's, and so outrank them
    submit_command: str  # of a script on standard input; the name outranks any in the script
    submitted_pattern: str
    list_command: str  # the queued and running jobs with a name
    id_pattern: str
    held_command: str
    held_pattern: str  # finds the ids of the jobs that will not start until someone steps in
    why_command: str  # why a job has not started
    why_pattern: str
    cancel_command: str
    test_command: str | None = None  # checks a script on standard input, and submits nothing
    other_list_command: str | None = None  # for a dialect that refuses `list_command`
    none_found: str | None = None  # a pattern of what a listing says if it fails for want of jobs
    dependent: str | None = None  # what `why_command` says of a hold that another job will lift
    unset: str | None = None  # a pattern of the variables that would upset these commands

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

    def test(self, script: str, name: str) -> None:
        """Raise ClusterError if the script is refused or the queue cannot be read."""
        if self.test_command:
            self._call(self.test_command, stdin=script)
        self.queued(name)

    def submit(self, script: str, name: str) -> str:
        """Return the new job's id. dask-jobqueue's own submission can hang, and hides errors."""
        answer = self._call(self.submit_command, stdin=script, name=name)
        if not (match := re.search(self.submitted_pattern, answer, re.MULTILINE)):
            raise ClusterError(f"there is no job id in the answer '{answer.strip()}'")
        return match[1]

    def queued(self, name: str) -> set[str]:
        """Return the ids of the jobs with this name. Raises ClusterError if the queue is mute."""
        try:
            return self._listed(self.list_command, self.id_pattern, name)
        except ClusterError:
            if not self.other_list_command:
                raise
            return self._listed(self.other_list_command, self.id_pattern, name)

    def held(self, name: str, among: Collection[str]) -> set[str]:
        """Return those of these jobs that are on hold, or in an error state."""
        if not among:
            return set()
        held = self._listed(self.held_command, self.held_pattern, name).intersection(among)
        return {one for one in held if not (self.dependent and self.dependent in self._why(one))}

    def why_waiting(self, job_id: str) -> str:
        match = re.search(self.why_pattern, self._why(job_id))
        return match[1].replace("\n\t", "").strip() if match else "no reason given"

    def cancel(self, job_ids: Collection[str]) -> None:
        if job_ids:
            self._call(f"{self.cancel_command} {shlex.join(sorted(job_ids))}")

    def cancel_all(self, name: str) -> int:
        """Cancel the jobs with this name, and count them."""
        job_ids = self.queued(name)
        try:
            self.cancel(job_ids)
        except ClusterError:  # some systems complain of a job that has just gone
            if self.queued(name):
                raise
        return len(job_ids)

    def _listed(self, command: str, pattern: str, name: str) -> set[str]:
        try:
            listing = self._call(command, name=name)
        except ClusterError as error:
            if self.none_found and re.search(self.none_found, str(error)):
                return set()
            raise
        return set(re.findall(pattern, listing, re.MULTILINE))

    def _why(self, job_id: str) -> str:
        try:
            return self._call(self.why_command, id=job_id)
        except ClusterError:  # it has just ended
            return ""

    def _call(self, template: str, *, stdin: str = "", **fields: str) -> str:
        """Run one of the batch system's commands, out of reach of the terminal's Ctrl-C."""
        words = [word.format(**fields) for word in shlex.split(template)]
        kept = (key for key in os.environ if not (self.unset and re.fullmatch(self.unset, key)))
        try:
            done = subprocess.run(
                words,
                input=stdin,
                capture_output=True,
                text=True,
                errors="replace",
                env={key: os.environ[key] for key in kept},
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


SYSTEMS = {
    "slurm": BatchSystem(
        "slurm.SLURMJob",
        directives=("--output={log}",),
        submit_command="sbatch --job-name {name}",
        submitted_pattern=r"batch job (\d+)",
        list_command="squeue --all --noheader --name {name} --format %i",
        id_pattern=r"^\d+",
        held_command="squeue --all --noheader --name {name} --states PENDING --format '%i %Q %r'",
        held_pattern=r"^(\d+) (?:0 |\d+ DependencyNeverSatisfied)",  # a hold is priority 0
        why_command="squeue --noheader --jobs {id} --format '%T: %r'",
        why_pattern=r"(.+?)(?:: None)?\n",
        cancel_command="scancel",
        test_command="sbatch --test-only",
        # Other SBATCH_ variables, such as the account, are how many sites give their defaults.
        unset=r"SQUEUE_.*|SCANCEL_.*|SBATCH_(ARRAY_INX|CLUSTERS|ERROR|OUTPUT|WAIT)",
    ),
    "pbs": BatchSystem(
        "pbs.PBSJob",
        directives=("-j oe", "-o {log}"),
        submit_command="qsub -N {name}",
        submitted_pattern=r"^(\d+)",
        list_command="qselect -N {name} -s EHQRSTUW",
        # Torque refuses the two suspended states. Without -s, it would list finished jobs too.
        other_list_command="qselect -N {name} -s EHQRTW",
        id_pattern=r"^\d+",
        held_command="qselect -N {name} -s H",
        held_pattern=r"^\d+",
        why_command="qstat -f {id}",
        why_pattern=r"comment = (.+(?:\n\t.+)*)",  # it wraps long lines, in mid-word
        cancel_command="qdel",
        dependent="depend = ",
        unset=r"PBS_DPREFIX|PBS_QSTAT_.*",
    ),
    "sge": BatchSystem(
        "sge.SGEJob",
        # It ignores the shebang, and many queues run csh. `Profile` has the script open its log.
        directives=("-S /bin/bash", "-o /dev/null"),
        submit_command="qsub -terse -N {name}",
        submitted_pattern=r"^(\d+)",
        list_command="qstat -j {name}",  # with -xml, it would succeed while the queue is down
        id_pattern=r"^job_number:\s+(\d+)",
        # SGE fills in $user. These options outrank the defaults in a .sge_qstat file.
        held_command="qstat -s p -u $user",
        held_pattern=r"^ *(\d+) .* [Eh][hR]*w?qw? +\d",  # Eqw, hqw, hRq and their like
        why_command="qstat -j {id}",
        # The scheduler's last line is about the job, and those before it about the queues.
        why_pattern=r"(?:error reason[^:]*:|scheduling info:(?:.*\n(?= ))*)\s+(.+)",
        cancel_command="qdel",
        test_command="qsub -verify",
        none_found="do not exist",
        dependent="jid_predecessor_list:",
    ),
    "lsf": BatchSystem(
        "lsf.LSFJob",
        directives=("-o {log}",),
        submit_command="bsub -J {name}",
        submitted_pattern=r"Job <(\d+)>",
        list_command="bjobs -noheader -J {name} -o jobid",
        id_pattern=r"^\d+",
        held_command="bjobs -noheader -J {name} -o 'jobid stat'",
        held_pattern=r"^(\d+) +PSUSP",
        why_command="bjobs -noheader -o 'stat pend_reason' {id}",
        why_pattern=r"(.+)",
        cancel_command="bkill",
        none_found=r"Job <.*> is not found|No (unfinished )?job found",
        unset=r"LSB_BJOBS_.*|BSUB_(BLOCK|QUIET|STDERR)",
    ),
    "htcondor": BatchSystem(
        "htcondor.HTCondorJob",
        directives=(),  # its directives are a table, which `Profile` fills in
        submit_command="condor_submit",
        submitted_pattern=r"to cluster (\d+)",
        list_command=_CONDOR_JOBS,
        id_pattern=r"^(\d+)\.0 [^34]",  # 3 is removed, and 4 completed
        held_command=_CONDOR_JOBS,
        held_pattern=r"^(\d+)\.0 5",
        why_command="""condor_q {id} -af 'HoldReason ?: "idle"'""",
        why_pattern=r"(.+)",
        cancel_command="condor_rm",
        test_command="condor_submit -dry-run /dev/null -",  # "-" would change a real one's answer
    ),
}


def clear_jobs(folder: Folder) -> int:
    """Cancel the jobs of a folder's runs, count them, and delete their keys. Claim it first."""
    shutil.rmtree(folder.keys, ignore_errors=True)
    cancelled = 0
    for launch in folder.launches.glob("mg-*"):
        system, origin = SYSTEMS[launch.suffix[1:]], Path(launch.read_text("utf-8"))
        if origin.is_absolute() and origin.exists() and not origin.samefile(launch):
            launch.unlink()  # this folder is a copy, and the jobs are the original's
            continue
        try:
            cancelled += system.cancel_all(launch.stem)
        except ClusterError as error:
            warnings.warn(f"Jobs named {launch.stem} may be left: {error}", stacklevel=1)
        else:
            launch.unlink()
    return cancelled
