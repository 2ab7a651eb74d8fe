"""Running a small study in the driver, which is done before a cluster would have started."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.running.progress import Monitor
from metalica_grid.engine.running.projection import TaskTime
from metalica_grid.engine.running.stopwatch import Stopwatch, timed
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.io.folder.layout import Folder
from metalica_grid.question.tasks import Task

MOST_SECONDS = 6.0


def is_small(tasks: Sequence[Task]) -> bool:
    return sum(task.seconds for task in tasks) <= MOST_SECONDS


class Alone:
    """Does what an `Execution` does, one task after another."""

    def __init__(
        self, plan: Plan, folder: Folder, files: TaskFiles, monitor: Monitor, stopwatch: Stopwatch
    ) -> None:
        self._plan, self._folder, self._files = plan, folder, files
        self._monitor, self._stopwatch, self._stage = monitor, stopwatch, 0

    @threadpool_limits.wrap(1)  # as on the workers, whose sums then have the same rounding
    def complete(self, tasks: Sequence[Task]) -> None:
        record = self._stopwatch.recorder(self._plan.everything, tasks)
        for task in tasks:
            self._folder.confirm()
            self._monitor.update([task], [])
            job, problem, _ = task
            answer = timed(self._files.perform, job, self._plan.given(problem), problem.allowed)
            record(task, answer)
            self._monitor.ended(task, answer.value, answer.wall_seconds)

    def share(self, _label: str, steps: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        self._stage, values = self._stage + 1, dict[str, Any]()
        for place, (name, step) in enumerate(steps.items()):
            values[name], cpu, wall, _ = timed(step)
            self._stopwatch.ended(place, TaskTime(name, cpu, self._stage), wall)
        return values

    def everywhere(self, function: Callable[[], None]) -> None:
        function()
