"""Handing tasks to Dask, and collecting how they end."""

import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask
from dask.delayed import delayed
from distributed import KilledWorker, as_completed

from metalica_grid.core.errors import ClusterError
from metalica_grid.engine.clusters.base import Cluster
from metalica_grid.engine.clusters.checks import Expected
from metalica_grid.engine.plan import Plan
from metalica_grid.engine.progress import Monitor
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.engine.tasks import Outcome, Task, describe_error
from metalica_grid.io.folder import Folder

_DIED = "its worker died each time it ran, probably for lack of memory or time"
_TEND_SECONDS, _NAP_SECONDS, _FETCH_SECONDS = 1.0, 0.05, 10.0


class _Opaque:
    """Keeps Dask from searching a value, field by field, for other tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _perform(order: _Opaque, inputs: _Opaque, *_earlier: Outcome) -> Outcome:
    job, problem_number, files, expected = order.value
    expected.check()  # a worker can join at any time
    data, problems = inputs.value
    problem = problems[problem_number]
    return job.perform(data[problem.view].take(problem.variables), problem.allowed, files)


class Execution:
    """One run's tasks on one cluster."""

    def __init__(
        self, plan: Plan, folder: Folder, expected: Expected, cluster: Cluster, monitor: Monitor
    ) -> None:
        self._plan, self._folder, self._expected = plan, folder, expected
        self._files = TaskFiles(folder.tasks, Path(expected.token))
        self._cluster, self._monitor = cluster, monitor
        self._next_tending = 0.0

    def complete(self, tasks: Sequence[Task]) -> None:
        """Run tasks in the given order of priority, and tell the monitor as each ends."""
        while not self._cluster.workers():
            self._pause({})
        self._cluster.check_workers(self._expected)
        self._monitor.start_clock()
        # Dask blames every task that waited on a worker when it died. Alone, only one fails.
        for suspect in self._attempt(tasks):
            if self._attempt([suspect]):
                self._monitor.ended(suspect, Outcome(dict.fromkeys(suspect.job.names, _DIED)))

    def _attempt(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks whose workers kept dying."""
        client, suspects = self._cluster.client, []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Sending large graph")
            futures = client.compute(self._graph(tasks), optimize_graph=False)
        open_tasks = {future.key: task for future, task in zip(futures, tasks, strict=True)}
        arrivals = as_completed(futures, loop=client.loop)
        try:
            while open_tasks:
                self._pause(open_tasks)
                for future in arrivals.next_batch(block=False):
                    try:
                        outcome = _outcome(future, open_tasks[future.key])
                    except TimeoutError:  # its worker has just gone, and only we can replace that
                        arrivals.add(future)
                        continue
                    task = open_tasks.pop(future.key)
                    if outcome is None:
                        suspects.append(task)
                    else:
                        self._monitor.ended(task, outcome)
        finally:
            # Held until now, since the dashboard stops counting a task that is let go.
            with suppress(OSError, RuntimeError):  # the scheduler may be gone
                client.cancel(futures)
        return [task for task in tasks if any(task is one for one in suspects)]

    def _graph(self, tasks: Sequence[Task]) -> list[Any]:
        run = uuid.uuid4().hex  # or a long-lived cluster could answer from an earlier run
        # One input for all tasks reaches each worker once, and leaves the order to priority.
        problems = {id(task.problem): task.problem for task in tasks}
        inputs = delayed(_Opaque((self._plan.data, problems)), name=f"series-{run}")
        graph: list[Any] = []
        writers: dict[str, Any] = {}
        for rank, task in enumerate(tasks):
            order = _Opaque((task.job, id(task.problem), self._files, self._expected))
            # Dask hands out a group's tasks as workers come free, instead of all at the start.
            label = f"{task.job.label}_swapped" if task.problem.view.swap else task.job.label
            earlier = [writers[name] for name in task.job.needs if name in writers]
            with dask.annotate(priority=-rank):
                key = (f"{label}-{run}", rank)
                graph.append(delayed(_perform)(order, inputs, *earlier, dask_key_name=key))
            writers |= dict.fromkeys(task.job.names, graph[-1])
        return graph

    def _pause(self, open_tasks: Mapping[Any, Task]) -> None:
        time.sleep(_NAP_SECONDS)
        if time.monotonic() >= self._next_tending:
            self._folder.confirm()  # or a run that wakes would submit jobs again
            news = self._cluster.tend(self._monitor.remaining)
            keys = [key for own in self._cluster.workers().values() for key in own]
            self._monitor.update([open_tasks[key] for key in keys if key in open_tasks], news)
            self._next_tending = time.monotonic() + _TEND_SECONDS


def _outcome(future: Any, task: Task) -> Outcome | None:
    try:
        return future.result(timeout=_FETCH_SECONDS)
    except KilledWorker:
        return None
    except (ClusterError, TimeoutError):
        raise
    except CancelledError:
        raise ClusterError(
            "The cluster dropped a task. Finished work is kept; run again."
        ) from None
    except Exception as error:
        return Outcome(dict.fromkeys(task.job.names, describe_error(error)))
