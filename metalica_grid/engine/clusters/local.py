"""A Dask scheduler in this process, and the worker processes of a local run."""

import getpass
import logging
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import Client, Nanny, Security, SpecCluster

from metalica_grid.core.errors import ClusterError, writing_to
from metalica_grid.engine.clusters.base import LOOPBACK, WORKER_ENVIRONMENT, Cluster
from metalica_grid.engine.clusters.dashboard import GuardedScheduler, WorkerWithoutHttp
from metalica_grid.engine.clusters.signals import uninterrupted
from metalica_grid.io.folder.layout import Folder

# Dask sets these in the driver, for workers to inherit. numba's is set only in the workers, since
# numba refuses to compile once it has changed under running threads.
_INHERITED = {key: value for key, value in WORKER_ENVIRONMENT.items() if "NUMBA" not in key}
_INHERITED["PYTHONHASHSEED"] = "1"
_SETTINGS = {
    # Set outright: an exported thread count would otherwise win, and slow workers 100-fold.
    "distributed.nanny.pre-spawn-environ": _INHERITED,
    "distributed.nanny.environ": WORKER_ENVIRONMENT,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",  # the usual 20 keep every idle process busy
    "distributed.scheduler.work-stealing-interval": "200ms",
}
_PRELOADS = (
    "from metalica_grid.core.garbage import collect_seldom\ncollect_seldom()",
    # Or the others would start on it only when the first is done.
    "metalica_grid.engine.running.execute",
)
_RESTART_SECONDS = 5  # that Dask gets to restart a worker by itself
_GIVE_UP_SECONDS = 300


class OwnCluster(Cluster):
    """A cluster whose scheduler we started, with its dashboard on loopback."""

    def greeting(self, folder: Folder, *, on_screen: bool) -> list[str]:
        """Only a screen gets the link. Any other output may end in a log that others can read."""
        scheduler = self.client.cluster.scheduler
        port, login = scheduler.http_server.port, f"{getpass.getuser()}@{socket.gethostname()}"
        link = f"http://{LOOPBACK}:{port}{scheduler.status_path}"
        folder.write(folder.dashboard, "", private=True)
        if not folder.dashboard.stat().st_mode & 0o077:  # some file systems ignore permissions
            folder.write(folder.dashboard, f"{link}\n", private=True)
            hint = f"its link is in {folder.dashboard}, which only you can read"
        else:
            hint = f"its link is shown only on a terminal, as no file in {folder.path} is private"
        return [
            f"Dashboard: {link if on_screen else hint}",
            f"  From another computer, first: ssh -N -L {port}:{LOOPBACK}:{port} {login}",
        ]


class LocalWorkers(OwnCluster):
    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._last_whole = self._last_working = time.monotonic()

    def tend(self, remaining: int) -> list[str]:
        """Dask restarts a worker that dies, but not one that dies while it is starting."""
        cluster, now = self.client.cluster, time.monotonic()
        nannies = dict(cluster.workers)
        dead = [name for name, nanny in nannies.items() if not nanny.is_alive()]
        if not dead and len(nannies) == len(cluster.worker_spec):
            self._last_whole = now
        elif now - self._last_whole > _RESTART_SECONDS:
            for name in dead:
                cluster.loop.add_callback(cluster.workers.pop(name).close)
            cluster.scale(len(cluster.worker_spec))
            self._last_whole = now
        if self.workers():
            self._last_working = now
        elif now - self._last_working > _GIVE_UP_SECONDS:
            raise ClusterError(
                "The worker processes keep dying as they start. Try fewer --workers."
            )
        return []


@contextmanager
def own_client(workers: int, *, host: str) -> Iterator[Client]:
    """Start a scheduler that only holders of its temporary TLS key can command.

    Even loopback needs that, since everyone on a login node shares it.
    """
    stack = ExitStack()
    try:
        stack.enter_context(dask.config.set(_SETTINGS))
        stack.enter_context(_environment_restored())
        stack.enter_context(_main_not_imported_by_workers())
        scratch = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        with uninterrupted(), _children_deaf_to_ctrl_c(), writing_to(f"{scratch} (TMPDIR)"):
            cluster = stack.enter_context(_start(workers, host))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client
    finally:
        with uninterrupted():
            stack.close()


def _start(workers: int, host: str) -> SpecCluster:
    security = Security.temporary()
    shared = {"host": host, "protocol": "tls://", "security": security}
    scheduler = {"port": 0, "dashboard": True, "dashboard_address": f"{LOOPBACK}:0"}
    nanny = {
        "worker_class": WorkerWithoutHttp,
        "nthreads": 1,
        "memory_limit": 0,  # a worker that paused at its share would wait for ever
        "silence_logs": logging.CRITICAL,
        "preload": list(_PRELOADS),
    }
    worker: dict[str, Any] = {"cls": Nanny, "options": shared | nanny}
    return SpecCluster(
        scheduler={"cls": GuardedScheduler, "options": shared | scheduler},
        workers=dict.fromkeys(range(workers), worker),
        worker=worker,
        security=security,
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalWorkers]:
    """Start single-threaded worker processes on this machine."""
    with own_client(workers, host=LOOPBACK) as client:
        yield LocalWorkers(client)


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Spare the programs that the user starts afterwards our single thread."""
    before = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    try:
        yield
    finally:
        for key in _INHERITED:
            os.environ.pop(key, None)
        os.environ.update(before)


@contextmanager
def _main_not_imported_by_workers() -> Iterator[None]:
    """Let a script call `run` at its top level: spawned workers would otherwise run it again."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too. Only the driver should act on it."""
    resource_tracker.ensure_running()  # now, because starting it unblocks the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
