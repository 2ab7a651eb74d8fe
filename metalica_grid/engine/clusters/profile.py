"""Cluster profiles, and the job scripts that dask-jobqueue makes of them."""

import inspect
import re
import shlex
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from dask.utils import parse_bytes
from distributed.utils import get_ip_interface
from pydantic import Field

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import OneOrMany, Settings
from metalica_grid.engine.clusters.base import WORKER_ENVIRONMENT
from metalica_grid.engine.clusters.batch import SYSTEMS, BatchSystem
from metalica_grid.io.files import UserPath, user_path
from metalica_grid.io.tables.text import read_toml
from metalica_grid.study.schema import Table, validated

# Options of dask-jobqueue that we set ourselves, or that it has renamed.
_NOT_FOR_USERS = {
    *("self", "scheduler", "name", "job_name", "protocol", "security", "log_directory"),
    *("base_class_kwargs", "extra", "job_extra", "env_extra", "header_skip"),
    *("submit_command_extra", "cancel_command_extra", "use_stdin"),
}
_LEAST_WORKER_BYTES = 5e8
# A worker that pauses for memory would wait for ever, as ours has nothing to spill.
_NEVER_PAUSE = {"DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False"}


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

    def driver_host(self) -> str:
        """Return the address that the scheduler listens on. By default it is all, as in Dask."""
        interface = self.file.driver_interface or self.file.job.get("interface")
        try:
            host = self.file.driver_host or (
                get_ip_interface(interface) if interface else "0.0.0.0"
            )
            socket.create_server((host, 0)).close()
        except (ValueError, OSError) as error:
            raise InputError(
                f"{self.path}: the driver cannot listen there ({error}). Set driver_interface or "
                "driver_host to one that this machine has."
            ) from None
        return str(host)

    def job(self, launch: Launch, number: int) -> Any:
        """Return the dask-jobqueue job that starts a set of workers."""
        if not str(launch.logs).isprintable():
            raise InputError(f"A job script cannot name {str(launch.logs)!r}. Rename the folder.")
        certificate, key = shlex.quote(str(launch.certificate)), shlex.quote(str(launch.key))
        options = self.file.job | {
            "processes": self.processes,
            "python": shlex.quote(str(user_path(self.known.python))),
            "job_name": launch.name,
            "job_directives_skip": self.known.job_directives_skip,
            "job_extra_directives": self._directives(launch, number),
            "job_script_prologue": self._prologue(launch, number),
            "worker_extra_args": [
                *self.known.worker_extra_args,
                f"--protocol tls --tls-ca-file {certificate} --tls-cert {certificate}",
                f"--tls-key {key} --no-dashboard",
                "--worker-class metalica_grid.engine.clusters.dashboard.WorkerWithoutHttp",
            ],
        }
        try:
            return self.system.job()(launch.address, name=f"{launch.name}-{number}", **options)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{self.path}: dask-jobqueue rejects [job]: {error}") from None

    def _prologue(self, launch: Launch, number: int) -> list[str]:
        limits = " ".join(
            f"{name}={value}" for name, value in (WORKER_ENVIRONMENT | _NEVER_PAUSE).items()
        )
        lines = [*self.known.job_script_prologue, f"export {limits}"]
        if self.file.scheduler == "sge":  # its -o cannot name a path with any of , : # ' " $
            return [f"exec > {shlex.quote(str(launch.log(number)))} 2>&1", *lines]
        return lines

    def _directives(self, launch: Launch, number: int) -> list[str] | dict[str, str]:
        log, given = str(launch.log(number)), self.known.job_extra_directives
        if self.file.scheduler == "htcondor":
            pairs = (setting.partition("=") for setting in given)
            own = {key.strip(): value.strip() for key, _, value in pairs}
            return {**own, "batch_name": launch.name, "Output": f"{log}.out", "Error": log}
        if self.file.scheduler == "slurm":
            log = log.replace("%", "%%")
        return [*given, *(one.format(log=shlex.quote(log)) for one in self.system.directives)]


def load_profile(path: UserPath) -> Profile:
    """Read and validate a cluster profile. Raises InputError, naming the key at fault."""
    path = user_path(path)
    document = read_toml(path)
    try:
        file = validated(ProfileFile, document, "")
        known = _job_table(file.job, SYSTEMS[file.scheduler])
        elsewhere = (re.match(r"-M|--cluster", one) for one in known.job_extra_directives)
        if file.scheduler == "slurm" and any(elsewhere):
            raise InputError("--clusters would hide our jobs. Run from that cluster's login node.")
        return Profile(path, file, known)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _job_table(table: Mapping[str, Any], system: BatchSystem) -> JobTable:
    classes = system.job().__mro__[:2]
    options = {name for one in classes for name in inspect.signature(one.__init__).parameters}
    for key in table:
        if key not in options - _NOT_FOR_USERS:
            choices = suggest(key, sorted(options - _NOT_FOR_USERS))
            raise InputError(f"[job] unknown setting '{key}'. {choices}")
    ours = {key: value for key, value in table.items() if key in JobTable.model_fields}
    known = validated(JobTable, ours, "job")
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
