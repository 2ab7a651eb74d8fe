"""Workers in a batch system's jobs: submitting, replacing and cancelling them."""

import math
import re
import secrets
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client

from metalica_grid.core.errors import ClusterError, InputError
from metalica_grid.engine.clusters.batch import clear_jobs
from metalica_grid.engine.clusters.local import OwnCluster, own_client
from metalica_grid.engine.clusters.profile import Launch, Profile
from metalica_grid.engine.clusters.signals import uninterrupted
from metalica_grid.io.folder.layout import Folder

MOST_FAILED_STARTS = 3  # in a row
# Dask gives up on a task that has killed four workers, and we then try it alone. That comes first.
MOST_FRUITLESS_ROUNDS = 10
_MUTE_QUEUE_SECONDS = 1800  # without workers
_ORPHAN_SECONDS = 60  # that a job may live on after losing all its workers
_MOST_POLLS_HELD = 3  # in a row; some sites hold each new job for a moment
_MOST_ASKED_WHY = 3
_LOG_LINES = 15


@dataclass
class _Job:
    id: str
    number: int
    last_connected: float | None = None  # None until one of its workers has
    polls_held: int = 0

    def is_stuck(self, now: float) -> bool:
        orphaned = now - (self.last_connected or now) > _ORPHAN_SECONDS
        return orphaned or self.polls_held >= _MOST_POLLS_HELD


@dataclass
class _Record:
    """How the jobs have fared since things last went well."""

    remaining: int = 0
    failed_starts: int = 0
    fruitless_rounds: float = 0.0  # each job's end is its share of a round
    last_words: str = ""
    news: list[str] = field(default_factory=list)


class JobPool(OwnCluster):
    """Keeps as many jobs as the remaining tasks can use.

    Dask's own adaptive scaling is not used. It cannot tell that a job has ended, and so stalls
    when one with several processes expires, or resubmits for ever one that cannot start.
    """

    def __init__(self, client: Client, profile: Profile, launch: Launch) -> None:
        super().__init__(client)
        self._profile, self._launch, self._system = profile, launch, profile.system
        self._jobs: dict[int, _Job] = {}
        self._submitted = 0
        self._record = _Record()
        self._next_poll, self._last_sign_of_life = 0.0, time.monotonic()

    def tend(self, remaining: int) -> list[str]:
        record, now, busy = self._record, time.monotonic(), self._busy_by_job()
        if remaining < record.remaining:
            record.fruitless_rounds = 0
        record.remaining = remaining
        for number in busy.keys() & self._jobs.keys():
            if self._jobs[number].last_connected is None:
                record.failed_starts = 0
            self._jobs[number].last_connected = self._last_sign_of_life = now
        if now >= self._next_poll:
            self._next_poll = now + self._profile.file.poll_seconds
            record.news = self._poll(remaining, busy, now)
        return record.news

    def _busy_by_job(self) -> dict[int, bool]:
        busy: dict[int, bool] = {}
        for name, tasks in self.workers().items():
            if match := re.match(rf"{self._launch.name}-(\d+)", name):
                busy[int(match[1])] = busy.get(int(match[1]), False) or bool(tasks)
        return busy

    def _poll(self, remaining: int, busy: dict[int, bool], now: float) -> list[str]:
        jobs, name = list(self._jobs.values()), self._launch.name
        try:
            queued = self._system.queued(name)
            held = self._system.held(name, [job.id for job in jobs if job.number not in busy])
        except ClusterError as error:
            if now - self._last_sign_of_life > _MUTE_QUEUE_SECONDS:
                raise ClusterError(f"The queue cannot be read: {error}") from None
            return [f"Cannot read the queue just now: {error}"]
        self._last_sign_of_life = now
        for job in jobs:
            job.polls_held = job.polls_held + 1 if job.id in held else 0
        over = [job for job in jobs if job.id not in queued or job.is_stuck(now)]
        news = [self._bury(job, share=1 / len(jobs)) for job in over]
        self._cancel([job for job in over if job.id in queued])
        self._give_up_if_hopeless()
        work = remaining + self.pieces()
        wanted = min(self._profile.file.max_jobs, math.ceil(work / self._profile.processes))
        while len(self._jobs) < wanted and self._record.failed_starts < MOST_FAILED_STARTS:
            if refusal := self._submit():
                news.append(refusal)
                break
        idle = [job for job in self._jobs.values() if not busy.get(job.number)]
        idle.sort(key=lambda job: (job.number in busy, -job.number))  # those still queued first
        self._cancel(idle[: max(0, len(self._jobs) - wanted)])
        return news + self._waiting()

    def _bury(self, job: _Job, *, share: float) -> str:
        del self._jobs[job.number]
        record, log = self._record, self._launch.log(job.number)
        if job.polls_held:
            reason = self._system.why_waiting(job.id)
            cause = record.last_words = f"The queue held job {job.id}: {reason}"
        else:
            cause, record.last_words = f"Its log is {log}", f"The end of {log}:\n{_tail(log)}"
        if job.last_connected is None:
            record.failed_starts += 1
            return f"Job {job.id} ended before its workers started. {record.last_words}"
        record.failed_starts = 0  # this one showed that the profile can work
        record.fruitless_rounds += share
        return f"Job {job.id} has ended. {cause}"

    def _give_up_if_hopeless(self) -> None:
        record = self._record
        if record.failed_starts >= MOST_FAILED_STARTS and not self._jobs:
            raise ClusterError(
                f"{record.failed_starts} jobs in a row ended before their workers started. Mend "
                f"[job] in {self._profile.path}. {record.last_words}"
            )
        if record.fruitless_rounds >= MOST_FRUITLESS_ROUNDS:
            raise ClusterError(
                f"{MOST_FRUITLESS_ROUNDS} rounds of jobs ended before any task did. Raise walltime "
                f"or memory in {self._profile.path}. {record.last_words}"
            )

    def _submit(self) -> str | None:
        """Submit one job. Where a site's limit refuses it, the jobs that we have carry on."""
        self._submitted += 1
        script = self._profile.job(self._launch, self._submitted).job_script()
        try:
            job_id = self._system.submit(script, self._launch.name)
        except ClusterError as error:
            if not self._jobs:
                raise ClusterError(f"A job of {self._profile.path} was refused: {error}") from None
            return f"A further job was refused: {error}"
        self._jobs[self._submitted] = _Job(job_id, self._submitted)
        return None

    def _cancel(self, jobs: list[_Job]) -> None:
        for job in jobs:
            self._jobs.pop(job.number, None)
        with suppress(ClusterError):  # some systems complain of a job that has already gone
            self._system.cancel([job.id for job in jobs])

    def _waiting(self) -> list[str]:
        waiting = [job for job in self._jobs.values() if job.last_connected is None]
        asked = waiting[:_MOST_ASKED_WHY]
        reasons = dict.fromkeys(self._system.why_waiting(job.id) for job in asked)
        summary = f"Waiting for {len(waiting)} of {len(self._jobs)} jobs ({'; '.join(reasons)})"
        return [summary] if waiting else []


def _tail(log: Path) -> str:
    try:
        with log.open(errors="replace") as lines:
            return "".join(f"  {line}" for line in deque(lines, _LOG_LINES)).rstrip() or "  (empty)"
    except OSError:
        return "  (There is none. The job was cancelled, or its node cannot see that folder.)"


def job_script(profile: Profile, folder: Folder) -> str:
    """Return the script that a run would submit, with stand-ins for its name and address."""
    launch = Launch("mg-NAME", "tls://DRIVER:PORT", folder.keys, folder.logs)
    return str(profile.job(launch, 1).job_script())


@contextmanager
def job_cluster(profile: Profile, folder: Folder) -> Iterator[JobPool]:
    """Start a scheduler here. Its jobs are submitted when it is tended, and cancelled on exit."""
    name, script = f"mg-{secrets.token_hex(4)}", job_script(profile, folder)
    try:
        profile.system.test(script, name)
    except ClusterError as error:
        raise ClusterError(f"{profile.path} fails the batch system's test: {error}") from None
    with own_client(0, host=profile.driver_host()) as client:
        launch = Launch(name, client.scheduler.address, folder.keys, folder.logs)
        try:
            for place in (folder.launches, folder.logs):
                place.mkdir(exist_ok=True)
            # Noted before any job exists, so that a later run can find them all by name.
            note = folder.launches / f"{name}.{profile.file.scheduler}"
            note.write_text(str(note.resolve()), "utf-8")
            launch.keys.mkdir(mode=0o700)
            launch.certificate.write_text(client.security.tls_worker_cert)
            launch.key.touch(mode=0o600)
            launch.key.write_text(client.security.tls_worker_key)
            yield JobPool(client, profile, launch)
        finally:
            with uninterrupted():
                try:
                    clear_jobs(folder)
                except InputError:  # the folder is another run's now, but these jobs are ours
                    profile.system.cancel_all(name)
                    raise
