"""Cluster profiles, and the job scripts that dask-jobqueue makes of them."""

import inspect
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from dask.utils import parse_bytes
from pydantic import Field

from metalica_grid.clusters.base import LOOPBACK, ONE_THREAD
from metalica_grid.clusters.batch import SYSTEMS, BatchSystem
from metalica_grid.errors import InputError, suggest
from metalica_grid.learners.protocol import Settings
from metalica_grid.readers.text import read_toml, user_path
from metalica_grid.study.schema import OneOrMany, Table, validated

# Options of dask-jobqueue that we set ourselves, or that it has renamed.
_NOT_FOR_USERS = {
    *("self", "scheduler", "name", "job_name", "protocol", "security", "log_directory"),
    *("base_class_kwargs", "extra", "job_extra", "env_extra", "header_skip"),
}
_LEAST_WORKER_BYTES = 5e8


class ProfileFile(Settings):
    scheduler: Literal["slurm", "pbs", "sge", "lsf", "htcondor"]
    max_jobs: Annotated[int, Field(ge=1, le=10_000)] = 10
    poll_seconds: Annotated[float, Field(ge=0.5)] = 10
    driver_interface: str | None = None
    driver_host: str | None = None
    job: Table


class JobTable(Settings):
    """The options that we read or add to. All others pass through."""

    cores: Annotated[int, Field(ge=1)]
    memory: str
    processes: Annotated[int, Field(ge=1)] | None = None
    python: str = sys.executable
    job_extra_directives: OneOrMany[str] = Field(default_factory=list)
    job_directives_skip: OneOrMany[str] = Field(default_factory=list)
    job_script_prologue: OneOrMany[str] = Field(default_factory=list)
    worker_extra_args: OneOrMany[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Launch:
    """What the jobs of one run have in common."""

    name: str
    address: str  # of the Dask scheduler
    keys: Path
    logs: Path

    @property
    def certificate(self) -> Path:
        return self.keys / "certificate.pem"

    @property
    def key(self) -> Path:
        return self.keys / "key.pem"

    def log(self, number: int) -> Path:
        return self.logs / f"{self.name}-{number}.log"


@dataclass(frozen=True)
class Profile:
    """How to ask a batch system for workers. Make one with `load_profile`."""

    path: Path
    file: ProfileFile
    known: JobTable

    @property
    def system(self) -> BatchSystem:
        return SYSTEMS[self.file.scheduler]

    @property
    def processes(self) -> int:
        return self.known.processes or self.known.cores

    @property
    def network(self) -> dict[str, Any]:
        """Where the scheduler listens. By default that is everywhere, as Dask has it."""
        interface = self.file.driver_interface or self.file.job.get("interface")
        if self.file.driver_host or not interface:
            return {"host": self.file.driver_host or "0.0.0.0"}
        return {"interface": interface}

    def job(self, launch: Launch, number: int) -> Any:
        """Return the dask-jobqueue job that starts a set of workers."""
        if not str(launch.logs).isprintable():
            raise InputError(f"A job script cannot name {str(launch.logs)!r}. Rename the folder.")
        certificate, key = shlex.quote(str(launch.certificate)), shlex.quote(str(launch.key))
        limits = " ".join(f"{name}={value}" for name, value in ONE_THREAD.items())
        options = self.file.job | {
            "processes": self.processes,
            "python": shlex.quote(str(user_path(self.known.python))),
            "job_name": launch.name,
            "job_directives_skip": self.known.job_directives_skip,
            "job_extra_directives": self._directives(launch, number),
            "job_script_prologue": [*self.known.job_script_prologue, f"export {limits}"],
            "worker_extra_args": [
                *self.known.worker_extra_args,
                f"--protocol tls --tls-ca-file {certificate} --tls-cert {certificate}",
                f"--tls-key {key} --no-dashboard --dashboard-address {LOOPBACK}:0",
            ],
        }
        try:
            return self.system.job()(launch.address, name=f"{launch.name}-{number}", **options)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{self.path}: dask-jobqueue rejects [job]: {error}") from None

    def _directives(self, launch: Launch, number: int) -> list[str] | dict[str, str]:
        log, given = str(launch.log(number)), self.known.job_extra_directives
        if self.file.scheduler == "htcondor":
            own = {
                key.strip(): value.strip() for key, _, value in (x.partition("=") for x in given)
            }
            return {**own, "batch_name": launch.name, "Output": f"{log}.out", "Error": log}
        if self.file.scheduler == "slurm":
            log = log.replace("%", "%%")
        return [*given, *(one.format(log=shlex.quote(log)) for one in self.system.log_directives)]


def load_profile(path: str | PathLike[str]) -> Profile:
    """Read and validate a cluster profile. Raises InputError, naming the key at fault."""
    path = user_path(path)
    document = read_toml(path)
    try:
        file = validated(ProfileFile, document, "")
        return Profile(path, file, _job_table(file.job, SYSTEMS[file.scheduler]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _job_table(table: Mapping[str, Any], system: BatchSystem) -> JobTable:
    classes = system.job().__mro__[:2]
    options = {name for one in classes for name in inspect.signature(one.__init__).parameters}
    for key in table:
        if key not in options - _NOT_FOR_USERS:
            choices = suggest(key, sorted(options - _NOT_FOR_USERS))
            raise InputError(f"[job] unknown setting '{key}'. {choices}")
    known = validated(
        JobTable, {k: v for k, v in table.items() if k in JobTable.model_fields}, "job"
    )
    if (known.processes or 1) > known.cores:
        raise InputError("[job] has more processes than cores. Leave processes out.")
    try:
        each = parse_bytes(known.memory) / (known.processes or known.cores)
    except ValueError:
        each = 0
    if each < _LEAST_WORKER_BYTES:
        raise InputError(
            f"[job] memory = '{known.memory}' is not enough for each process, or is no size. Give "
            'the whole job 1 GB or more for each, like "16GB".'
        )
    return known
