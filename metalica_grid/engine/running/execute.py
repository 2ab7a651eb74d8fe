"""Handing tasks to Dask, and collecting how they end."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import dask
from dask.delayed import delayed
from distributed import KilledWorker, as_completed

from metalica_grid.core.errors import ClusterError, describe_error
from metalica_grid.engine.clusters.base import PIECES, Cluster
from metalica_grid.engine.clusters.checks import Expected
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.running.compiling import freed_after_compiling
from metalica_grid.engine.running.helping import timed_with_help
from metalica_grid.engine.running.outlook import Help
from metalica_grid.engine.running.parcels import Parcel, parcel_of, unpacked
from metalica_grid.engine.running.progress import Monitor
from metalica_grid.engine.running.projection import TaskTime
from metalica_grid.engine.running.stopwatch import Stopwatch, Timed, timed
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.io.folder.layout import Folder
from metalica_grid.question.tasks import Task

_DIED = "its worker died each time it ran, probably for lack of memory or time"
_TEND_SECONDS, _NAP_SECONDS, _FETCH_SECONDS = 1.0, 0.05, 10.0


class _Opaque:
    """Keeps Dask from searching a value, field by field, for other tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _perform(order: _Opaque, *_earlier: Timed) -> Timed:
    job, inputs, problem_number, files, expected = order.value
    expected.check()  # a worker can join at any time
    data, problems = unpacked(inputs)
    problem = problems[problem_number]
    given = data[problem.view].take(problem.variables)
    with freed_after_compiling():
        return timed_with_help(expected, files.perform, job, given, problem.allowed)


def _perform_step(order: _Opaque) -> Timed:
    name, steps, expected = order.value
    expected.check()
    return timed(unpacked(steps)[name])


class Execution:
    """One run's tasks on one cluster, and then the steps that write its results."""

    def __init__(
        self,
        plan: Plan,
        folder: Folder,
        expected: Expected,
        cluster: Cluster,
        monitor: Monitor,
        stopwatch: Stopwatch,
    ) -> None:
        self._plan, self._folder, self._expected = plan, folder, expected
        self._files = TaskFiles(folder.tasks, Path(expected.token))
        self._cluster, self._monitor, self._stopwatch = cluster, monitor, stopwatch
        self._next_tending, self._stage, self._workers = 0.0, 0, 1

    def complete(self, tasks: Sequence[Task]) -> None:
        """Run tasks in the given order of priority, and tell the monitor as each ends."""
        while not self._cluster.workers():
            self._pause({})
        self._cluster.check_workers(self._expected)
        record = self._stopwatch.recorder(self._plan.everything, tasks)
        suspects: list[Task] = []

        def ended(task: Task, answer: Timed | Exception, *, alone: bool = False) -> None:
            if isinstance(answer, KilledWorker) and not alone:
                suspects.append(task)
                return
            if isinstance(answer, Exception):
                answer = Timed(dict.fromkeys(task.job.names, _reason(answer)))
            record(task, answer)
            # One that waited for its pieces says nothing of the pace of the others.
            seconds = answer.cpu_seconds if answer.rounds else answer.wall_seconds
            self._monitor.ended(task, answer.value, seconds)

        problems = {id(task.problem): task.problem for task in tasks}
        data = {one.view: self._plan.data(one.view) for one in problems.values()}
        with parcel_of((data, problems), self._folder.work) as inputs:
            self._collect(self._graph(tasks, inputs), tasks, ended)
            # Dask blames every task that waited on a worker when it died. Alone, only one fails.
            for suspect in (task for task in tasks if any(task is one for one in suspects)):
                self._collect(self._graph([suspect], inputs), [suspect], partial(ended, alone=True))

    def share(self, label: str, steps: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        """Give each step's value. One that fails on the workers is done here, or raises here."""
        self._stage += 1
        group, names, answers = f"{label}-{uuid.uuid4().hex}", list(steps), {}

        def ended(name: str, answer: Timed | Exception) -> None:
            answers[name] = answer
            if isinstance(answer, Timed):
                spent = TaskTime(name, answer.cpu_seconds, self._stage)
                self._stopwatch.ended(names.index(name), spent, answer.wall_seconds)

        with parcel_of(steps, self._folder.work) as parcel:
            orders = (_Opaque((name, parcel, self._expected)) for name in names)
            graph = [_ranked(_perform_step, group, *own) for own in enumerate(orders)]
            self._collect(graph, names, ended)
        values = {}
        for name in names:
            if isinstance(answer := answers[name], Timed):
                values[name] = answer.value
            else:
                self._monitor.update([], [f"The driver takes over {name}: {_reason(answer)}"])
                values[name] = steps[name]()
        return values

    def everywhere(self, function: Callable[[], None]) -> None:
        self._cluster.client.run(function, on_error="ignore")

    def _collect(
        self, graph: Sequence[Any], items: Sequence[Any], ended: Callable[[Any, Any], None]
    ) -> None:
        """Compute a node for each item, and call `ended` with the item and its value or error."""
        client = self._cluster.client
        futures = client.compute(graph, optimize_graph=False)
        waiting = {future.key: item for future, item in zip(futures, items, strict=True)}
        arrivals = as_completed(futures, loop=client.loop)
        try:
            while waiting:
                self._pause({} if self._stage else waiting)
                for future in arrivals.next_batch(block=False):
                    try:
                        answer = _answer(future)
                    except TimeoutError:  # its worker has just gone, and only we can replace that
                        arrivals.add(future)
                        continue
                    ended(waiting.pop(future.key), answer)
        finally:
            # Held until now, since the dashboard stops counting a task that is let go.
            with suppress(OSError, RuntimeError):  # the scheduler may be gone
                client.cancel(futures)

    def _graph(self, tasks: Sequence[Task], inputs: Parcel) -> list[Any]:
        run = uuid.uuid4().hex  # or a long-lived cluster could answer from an earlier run
        graph: list[Any] = []
        writers: dict[str, Any] = {}
        for rank, task in enumerate(tasks):
            order = _Opaque((task.job, inputs, id(task.problem), self._files, self._expected))
            earlier = [writers[name] for name in task.job.needs if name in writers]
            group = f"{task.job.label}-{run}"
            graph.append(_ranked(_perform, group, rank, order, *earlier))
            writers |= dict.fromkeys(task.job.names, graph[-1])
        return graph

    def _pause(self, open_tasks: Mapping[Any, Task]) -> None:
        time.sleep(_NAP_SECONDS)
        if time.monotonic() >= self._next_tending:
            self._folder.confirm()  # or a run that wakes would submit jobs again
            # The last steps keep the workers that there are, but are not worth queuing for more.
            news = self._cluster.tend(self._monitor.remaining or self._workers)
            workers = self._cluster.workers()
            self._workers = max(1, len(workers))
            keys = [key for own in workers.values() for key in own]
            running = [open_tasks[key] for key in keys if key in open_tasks]
            helped = [open_tasks[key] for key in self._cluster.helped() if key in open_tasks]
            helpers = sum(str(key).startswith(PIECES) for key in keys)
            self._monitor.update(running, news, len(workers), Help(helped, helpers))
            self._next_tending = time.monotonic() + _TEND_SECONDS


def _ranked(function: Callable[..., Timed], group: str, rank: int, *arguments: Any) -> Any:
    with dask.annotate(priority=-rank):
        return delayed(function)(*arguments, dask_key_name=(group, rank))


def _answer(future: Any) -> Timed | Exception:
    try:
        return future.result(timeout=_FETCH_SECONDS)
    except (ClusterError, TimeoutError):
        raise
    except CancelledError:
        raise ClusterError(
            "The cluster dropped a task. Finished work is kept; run again."
        ) from None
    except Exception as error:
        return error


def _reason(error: Exception) -> str:
    return _DIED if isinstance(error, KilledWorker) else describe_error(error)
