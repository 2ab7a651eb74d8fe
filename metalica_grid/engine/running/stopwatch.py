"""Timing a run: each of its tasks, and the driver's work alone."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import psutil

from metalica_grid.engine.running.projection import RunTimes, TaskTime
from metalica_grid.question.tasks import Task, Work

_WHOLE_PROCESS = ContextVar("whole_process", default=False)


class Timed(NamedTuple):
    value: Any
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    rounds: Sequence[Sequence[float]] = ()  # as in a TaskTime


def timed(function: Callable[..., Any], *arguments: Any) -> Timed:
    cpu, wall = time.process_time(), time.monotonic()  # Zarr works in threads of its own
    value = function(*arguments)
    return Timed(value, time.process_time() - cpu, time.monotonic() - wall)


@contextmanager
def from_process_start() -> Iterator[None]:
    """A command's run includes its imports. A notebook's does not include the hours before it."""
    token = _WHOLE_PROCESS.set(True)
    try:
        yield
    finally:
        _WHOLE_PROCESS.reset(token)


def _process_age() -> float:
    started = psutil.Process().create_time()
    if hasattr(time, "CLOCK_BOOTTIME"):  # Linux counts from a boot time that it rounds to seconds
        return float(time.clock_gettime(time.CLOCK_BOOTTIME) - (started - psutil.boot_time()))
    return float(time.time() - started)


class Stopwatch:
    """Nodes' clocks differ, so a task is taken to have ended when the driver hears of it."""

    def __init__(self) -> None:
        self._start = time.monotonic() - (_process_age() if _WHOLE_PROCESS.get() else 0)
        self._tasks: dict[tuple[int, int], TaskTime] = {}
        self._spans: list[tuple[float, float]] = []

    def ended(self, place: int, task: TaskTime, wall_seconds: float) -> None:
        """`place` is the task's among those of its stage."""
        self._tasks[task.stage, place] = task
        now = time.monotonic()
        self._spans.append((now - wall_seconds, now))

    def recorder(
        self, work: Sequence[Work], tasks: Sequence[Task]
    ) -> Callable[[Task, Timed], None]:
        """Give what notes the end of any of these tasks."""
        titles = {name: one.name for one in work[::-1] for name in one.blocks}
        places = {name: at for at, task in enumerate(tasks) for name in task.job.names}

        def record(task: Task, answer: Timed) -> None:
            first, after = task.job.names[0], [places[k] for k in task.job.needs if k in places]
            spent = TaskTime(titles[first], answer.cpu_seconds, 0, after, answer.rounds)
            self.ended(places[first], spent, answer.wall_seconds)

        return record

    def times(self) -> RunTimes:
        now, alone, busy_until = time.monotonic(), 0.0, self._start
        for start, end in [*sorted(self._spans), (now, now)]:
            alone += max(start - busy_until, 0)
            busy_until = max(busy_until, end)
        return RunTimes(now - self._start, alone, [task for _, task in sorted(self._tasks.items())])
