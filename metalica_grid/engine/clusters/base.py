"""What a run needs of any cluster."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from distributed import Client, Security
from distributed.comm import connect

from metalica_grid.core.errors import ClusterError
from metalica_grid.engine.clusters.checks import Expected
from metalica_grid.io.folder.layout import Folder

LOOPBACK = "127.0.0.1"
PIECES = "pieces"  # the name of those that a task hands out
WORKER_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    # Or glibc would hand each large array back to the system, which clears it again for the next.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # or pandas's text could not reuse what glibc has kept
}


class Cluster:
    """A cluster that someone else looks after. Those that we start also replace lost workers."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def greeting(self, folder: Folder, *, on_screen: bool) -> list[str]:
        return [f"Dashboard: {self.client.dashboard_link}"]

    def tend(self, remaining: int) -> list[str]:
        """Keep workers going for the remaining tasks. Return what the user should know now.

        It is called about once a second. Raises ClusterError if the work cannot go on.
        """
        return [] if self.workers() else ["Waiting for a worker to connect"]

    def workers(self) -> dict[str, list[str]]:
        """Return the keys of the tasks that each worker is running, by the worker's name."""

        def running(dask_scheduler: Any) -> dict[str, list[str]]:
            workers = dask_scheduler.workers.values()
            return {str(one.name): [task.key for task in one.executing] for one in workers}

        if self.client.status != "running":
            raise ClusterError("The Dask scheduler has gone. Finished work is kept; run again.")
        return dict(self.client.run_on_scheduler(running))

    def helped(self) -> set[Any]:
        """Return the keys of the running tasks that have handed out pieces."""

        def keys(dask_scheduler: Any) -> list[Any]:
            workers = dask_scheduler.workers.values()
            return [task.key for one in workers for task in one.long_running]

        return set(self.client.run_on_scheduler(keys))

    def pieces(self) -> int:
        """Count those that tasks have handed out, and that are not done yet."""

        def count(dask_scheduler: Any) -> int:
            prefix = dask_scheduler.task_prefixes.get(PIECES)
            return (
                sum(prefix.states.get(one, 0) for one in ("queued", "processing")) if prefix else 0
            )

        return int(self.client.run_on_scheduler(count))

    def check_workers(self, expected: Expected) -> None:
        # A nested function travels by value, and so also reaches a worker without the package.
        def check(**fields: Any) -> None:
            from metalica_grid.engine.clusters.checks import Expected

            Expected(**fields).check()

        for address, error in self.client.run(check, on_error="return", **asdict(expected)).items():
            if isinstance(error, ClusterError):
                raise error
            if isinstance(error, ImportError):
                raise ClusterError(
                    f"The worker at {address} lacks a package ({error}). Start the workers in the "
                    "same environment as this command."
                )


@contextmanager
def cluster_at(address: str) -> Iterator[Cluster]:
    """Connect to a running scheduler. TLS files come from Dask's own configuration."""

    async def knock() -> None:
        comm = await connect(address, 15, **Security().get_connection_args("client"))
        await comm.close()

    try:
        # A Client that fails to connect hangs as it is collected. A notebook's loop is in use.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, knock()).result()
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot connect to a Dask scheduler at {address} ({error}). Check the address, and "
            "for tls:// the certificates in your Dask configuration."
        ) from None
    with Client(address, set_as_default=False) as client:
        yield Cluster(client)
