"""Handing tasks to Dask, and collecting how they end."""

import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dask
from dask.delayed import delayed
from distributed import Client, KilledWorker, as_completed

from metalica_grid.grid.plan import Plan
from metalica_grid.grid.task_files import TaskFiles
from metalica_grid.grid.tasks import Outcome, Task, describe_error, perform

_DIED = "its worker died each time it ran, probably for lack of memory"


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
    suspects = []
    for task, outcome in _attempt(plan, tasks, files, client):
        if outcome is None:
            suspects.append(task)
        else:
            yield task, outcome
    # Dask blames every task that waited on a worker when it died. Alone, only the culprit fails.
    for suspect in suspects:
        for task, outcome in _attempt(plan, [suspect], files, client):
            yield task, outcome or Outcome(dict.fromkeys(task.job.names, _DIED))


def _attempt(
    plan: Plan, tasks: Sequence[Task], files: TaskFiles, client: Client
) -> Iterator[tuple[Task, Outcome | None]]:
    """The outcome is None for a task whose workers kept dying."""
    panels = _shared("series", plan.panels)
    problems = _shared("mask", {id(task.problem): task.problem for task in tasks})
    graph = []
    for rank, task in enumerate(tasks):
        inputs = (panels[task.problem.alignment], problems[id(task.problem)])
        with dask.annotate(priority=-rank):
            key = _key(task.job.learner.label(task.job.settings[0]))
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


def _shared(group: str, values: Mapping[Any, Any]) -> dict[Any, Any]:
    """Put values in the graph once each, so that they reach each worker once."""
    return {key: delayed(_Opaque(value), name=_key(group)) for key, value in values.items()}


def _key(group: str) -> str:
    """Keys are never reused, or a long-lived cluster could answer from an earlier run."""
    return f"{group}-{uuid.uuid4().hex}"


def _outcome(future: Any, task: Task) -> Outcome | None:
    try:
        return future.result()
    except KilledWorker:
        return None
    except Exception as error:
        return Outcome(dict.fromkeys(task.job.names, describe_error(error)))
