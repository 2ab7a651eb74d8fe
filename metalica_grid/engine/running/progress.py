"""Telling the user, and `status`, how a run is going."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from metalica_grid.engine.running.outlook import NO_HELP, Help, Outlook
from metalica_grid.engine.running.status import RunRecord
from metalica_grid.engine.saving.spending import Spending
from metalica_grid.engine.saving.task_files import Errors
from metalica_grid.question.tasks import Task

_SECONDS_BETWEEN_LOG_LINES = 30


def plain_console(*, quiet: bool = False) -> Console:
    """Return a console that prints users' names as they are, and never breaks a path."""
    return Console(
        stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Monitor:
    """Follows a run's tasks. A terminal gets a bar, and a log file a line now and then."""

    def __init__(
        self, console: Console, record: RunRecord, tasks: Sequence[Task], spending: Spending
    ) -> None:
        self._spending, self._outlook = spending, Outlook(tasks)
        self.remaining = self._tasks = len(tasks)
        self.console, self._record = console, record
        self._work, self._work_done = sum(task.seconds for task in tasks), 0.0
        self._live = console.is_terminal or console.is_jupyter
        columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        text = TextColumn("{task.description}")
        self._bar = Progress(*columns, text, console=console, disable=not self._live)
        self._row = self._bar.add_task("", total=self._work)
        self._last_line = time.monotonic()
        self._left: float | None = None  # renewed by `update`, since it takes a pass over all tasks
        self._news: Sequence[str] = ()
        self._doing: Sequence[str] = ()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def announce(self, doing: str) -> None:
        """Say what follows the tasks."""
        self.__exit__()
        self._doing = [doing]
        self.console.print(doing)
        self._record.beat([], None, self._doing)

    def ended(self, task: Task, errors: Errors, seconds: float) -> None:
        self._record.add(errors)
        self._outlook.ended(task, seconds)
        if not errors:
            self._spending.succeeded(task)
        self.remaining -= 1
        self._work_done += task.seconds
        self._show()

    def update(
        self, running: Sequence[Task], news: Sequence[str], workers: int = 1, help: Help = NO_HELP
    ) -> None:
        self._outlook.observe(running, workers, time.monotonic(), help)
        for line in news:
            if line not in self._news:
                self.console.print(line)
        self._news = news
        names = [name for task in running for name in task.job.names]
        self._left = self._outlook.seconds_left() if self.remaining else None
        self._record.beat(names, self._left, [*self._doing, *news])
        if self.remaining:
            self._show()

    def _show(self) -> None:
        text, now = f"{self._tasks - self.remaining}/{self._tasks} tasks", time.monotonic()
        if self.remaining and self._left is not None:
            text += f", about {duration(self._left)} left"
        self._bar.update(self._row, completed=self._work_done, description=text)
        due = not self.remaining or now - self._last_line > _SECONDS_BETWEEN_LOG_LINES
        if due and not self._live:
            self.console.print(text)
            self._last_line = now
