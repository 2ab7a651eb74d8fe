"""The batch systems that the tests can start on one node, and what each calls things."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from places import ROOT, skip_outside_ci

CLUSTER = ROOT / "cluster"


def says(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@dataclass(frozen=True)
class Queue:
    name: str
    programs: tuple[str, ...]
    advice: str  # on getting them
    listing: str  # prints the ids of all jobs that are waiting, held or running
    cancelling: str
    bystander: str  # submits a job that waits for ever
    site: str  # what [job] needs here, given the {cores}
    stuck: str  # what in [job] makes jobs wait for ever
    stuck_reason: str
    habits: dict[str, str]  # a user's variables, which would hide jobs or their logs

    def jobs(self):
        return says("sh", "-c", self.listing).split()

    def cancel(self, job):
        says(self.cancelling, job)

    @contextmanager
    def running(self, folder):
        path = f"{os.environ['PATH']}:/usr/sbin"
        if not all(shutil.which(program, path=path) for program in self.programs):
            skip_outside_ci(f"{self.name} is absent; {self.advice}")
        if self.name == "slurm" and os.geteuid() != 0:
            skip_outside_ci("starting Slurm needs root")
        script = CLUSTER / f"test-{self.name}"
        with pytest.MonkeyPatch.context() as patch:
            try:
                subprocess.run([script, "start", folder], check=True)
                for line in (folder / "environment").read_text().splitlines():
                    patch.setenv(*line.split("=", 1))
                yield self
            finally:
                subprocess.run([script, "stop", folder], check=True)


QUEUES = {
    "slurm": Queue(
        "slurm",
        programs=("slurmctld", "slurmd", "sbatch", "munged"),
        advice="install slurmctld, slurmd, slurm-client and munge",
        listing="squeue --noheader --states PENDING,RUNNING --format %i",
        cancelling="scancel",
        bystander="sbatch --partition stuck --wrap true",
        site="",
        stuck='queue = "stuck"\njob_extra_directives = ["-J mine"]',
        stuck_reason="PENDING: PartitionDown",
        habits={
            "SQUEUE_STATES": "SUSPENDED",
            "SQUEUE_PARTITION": "other",
            "SCANCEL_PARTITION": "other",
            "SBATCH_OUTPUT": os.devnull,
            "SBATCH_ERROR": os.devnull,
            "SBATCH_ARRAY_INX": "1-2",
            "SBATCH_WAIT": "1",
        },
    ),
    "sge": Queue(
        "sge",
        programs=("sge_qmaster", "sge_execd", "qsub"),
        advice="use .ci/queues",
        listing="qstat -s prs -u '*' | awk 'NR > 2 && $5 !~ /d/ {print $1}'",
        cancelling="qdel",
        bystander="echo true | qsub -q stuck",
        site='resource_spec = "h_vmem=2G"\n'
        'job_extra_directives = ["-pe smp {cores}", "-S /bin/csh"]',
        stuck='queue = "stuck"\njob_extra_directives = ["-N mine"]',
        stuck_reason='queue instance "stuck@localhost" dropped because it is disabled',
        habits={},  # SGE has a file for them, which cluster/test-sge writes
    ),
    "htcondor": Queue(
        "htcondor",
        programs=("condor_master", "condor_submit"),
        advice="use .ci/queues",
        listing="condor_q -constraint 'JobStatus != 3 && JobStatus != 4' -af ClusterId",
        cancelling="condor_rm",
        bystander="printf '%s\\n' executable=/bin/true hold=true queue | condor_submit",
        site='disk = "100MB"',
        stuck='job_extra_directives = ["requirements = false", "batch_name = mine"]',
        stuck_reason="idle",
        habits={},
    ),
}
