"""Choosing where a run's tasks are performed, and starting whatever that needs."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple, Self

from metalica_grid.core.errors import InputError
from metalica_grid.engine.clusters.checks import Expected, versions
from metalica_grid.engine.planning.estimate import worker_bytes
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.running.alone import Alone, is_small
from metalica_grid.engine.running.compiling import helped_to_compile
from metalica_grid.engine.running.progress import Monitor
from metalica_grid.engine.running.stopwatch import Stopwatch
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.io.files import UserPath
from metalica_grid.io.folder.layout import Folder
from metalica_grid.question.tasks import Task

# Dask is slow to import, and a small study has no need of it.
if TYPE_CHECKING:
    from distributed import Client

    from metalica_grid.engine.clusters.base import Cluster
    from metalica_grid.engine.clusters.profile import Profile
    from metalica_grid.engine.running.execute import Execution


class Place(NamedTuple):
    """Where the user wants the tasks to run. At most one of these is given."""

    workers: int | None
    profile: "Profile | None"
    scheduler: str | None
    client: "Client | None"

    @classmethod
    def chosen(
        cls,
        workers: int | None,
        cluster: UserPath | None,
        scheduler: str | None,
        client: "Client | None",
    ) -> Self:
        if sum(one is not None for one in (workers, cluster, scheduler, client)) > 1:
            raise InputError("Give only one of workers, cluster, scheduler and client.")
        if workers is not None and workers < 1:
            raise InputError(f"workers is {workers}. Give 1 or more.")
        if cluster is None:
            return cls(workers, None, scheduler, client)
        from metalica_grid.engine.clusters.profile import load_profile

        return cls(None, load_profile(cluster), None, None)


@contextmanager
def started(
    place: Place,
    plan: Plan,
    tasks: Sequence[Task],
    folder: Folder,
    monitor: Monitor,
    stopwatch: Stopwatch,
) -> Iterator["Alone | Execution"]:
    with folder.token() as token:
        if not tasks or (is_small(tasks) and all(one is None for one in place)):
            with helped_to_compile():
                yield Alone(plan, folder, TaskFiles(folder.tasks, token), monitor, stopwatch)
            return
        from metalica_grid.engine.running.execute import Execution
        from metalica_grid.engine.running.parcels import forget_parcels

        with _opened(place, plan, tasks, folder) as cluster:
            console = monitor.console
            console.print("\n".join(cluster.greeting(folder, on_screen=console.file.isatty())))
            expected = Expected(versions(), str(token))
            yield (execution := Execution(plan, folder, expected, cluster, monitor, stopwatch))
            execution.everywhere(forget_parcels)  # the cluster may live on


def _opened(
    place: Place, plan: Plan, tasks: Sequence[Task], folder: Folder
) -> "AbstractContextManager[Cluster]":
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    from metalica_grid.engine.clusters.base import Cluster, cluster_at
    from metalica_grid.engine.clusters.local import local_cluster

    if place.profile is not None:
        from metalica_grid.engine.clusters.jobs import job_cluster

        return job_cluster(place.profile, folder)
    if place.scheduler is not None:
        return cluster_at(place.scheduler)
    if place.client is not None:
        return nullcontext(Cluster(place.client))
    affordable = max(1, min(CPU_COUNT, int(MEMORY_LIMIT / max(worker_bytes(plan), 2**30))))
    return local_cluster(place.workers or min(affordable, len(tasks)))
