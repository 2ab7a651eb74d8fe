"""Handing tasks to Dask, and collecting how they end."""

import uuid
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import dask
from dask.delayed import delayed
from distributed import Client, KilledWorker, as_completed

from metalica_grid.grid.plan import Plan
from metalica_grid.grid.task_files import TaskFiles
from metalica_grid.grid.tasks import Outcome, Task, describe_error, perform


class _Opaque:
    """Keeps Dask from searching a value, field by field, for other tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _perform(job: _Opaque, panel: _Opaque, problem: _Opaque, files: TaskFiles) -> Outcome:
    return perform(job.value, panel.value, problem.value.variables, problem.value.allowed, files)


def execute(
    plan: Plan, tasks: Sequence[Task], files: TaskFiles, client: Client
) -> Iterator[tuple[Task, Outcome]]:
    """Run tasks in the given order of priority, and yield each as it ends."""
    # A long-lived cluster must not answer with what it remembers of an earlier run.
    run = uuid.uuid4().hex

    def shared(kind: str, values: Any) -> dict[str, Any]:
        """Put values in the graph once each, so that they reach each worker once."""
        return {
            key: delayed(_Opaque(value), name=f"{kind}-{uuid.uuid4().hex}", traverse=False)
            for key, value in values.items()
        }

    panels = shared("series", plan.panels)
    problems = shared("mask", {id(task.problem): task.problem for task in tasks})
    graph = []
    for rank, task in enumerate(tasks):
        inputs = (panels[task.problem.alignment], problems[id(task.problem)])
        with dask.annotate(priority=-rank):
            key = f"{task.key}-{run}"
            graph.append(delayed(_perform)(_Opaque(task.job), *inputs, files, dask_key_name=key))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Sending large graph")
        futures = client.compute(graph, optimize_graph=False)
    task_of = dict(zip(futures, tasks, strict=True))
    try:
        for future in as_completed(futures, loop=client.loop):
            yield task_of[future], _outcome(future, task_of[future])
    finally:
        client.cancel(futures)


def _outcome(future: Any, task: Task) -> Outcome:
    try:
        return future.result()
    except KilledWorker:
        reason = "its worker died each time it ran, probably for lack of memory"
    except Exception as error:
        reason = describe_error(error)
    return Outcome(dict.fromkeys(task.job.names, reason))
