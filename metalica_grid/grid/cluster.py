"""The local Dask cluster that runs a sweep unless the user brings another."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

import dask
from distributed import Client, LocalCluster

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_LOOPBACK = "127.0.0.1"


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """Start single-threaded worker processes that only this process can command."""
    settings = {
        # Set outright: an exported thread count would otherwise win, and slow workers 100-fold.
        "distributed.nanny.pre-spawn-environ": {
            **{f"{library}_NUM_THREADS": 1 for library in _THREAD_LIMITS},
            "PYTHONHASHSEED": 1,
        },
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        _main_not_imported_by_workers(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            security=True,  # everyone on a login node shares loopback
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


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
