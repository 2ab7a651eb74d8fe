"""How long a run has left, by what each kind of task has really taken so far."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from metalica_grid.question.tasks import Task

_SHARE_BEFORE_A_FORECAST = 0.05  # the first tasks also compile the kernels
_TRUSTED_SECONDS = 3.0  # that a kind's estimates are worth, against its measured times
_WRITING_SECONDS, _WRITING_SHARE = 3.0, 0.02  # of the tasks' time; it is hardly shared out


class Help(NamedTuple):
    tasks: Sequence[Task]  # that have handed out pieces
    workers: int  # that are busy with those


NO_HELP = Help((), 0)


class Outlook:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._open = {task.job.names[0]: task for task in tasks}
        self._whole = sum(task.seconds for task in tasks)
        self._expected, self._taken = defaultdict[str, float](float), defaultdict[str, float](float)
        self._started: dict[str, float] = {}
        self._lent: dict[str, float] = {}  # the workers' time that a task's pieces have taken
        self._workers, self._now = 1, 0.0

    def ended(self, task: Task, seconds: float) -> None:
        self._open.pop(task.job.names[0], None)
        self._expected[task.job.label] += task.seconds
        self._taken[task.job.label] += seconds

    def observe(
        self, running: Sequence[Task], workers: int, now: float, help: Help = NO_HELP
    ) -> None:
        for name in (task.job.names[0] for task in help.tasks):
            share = (now - self._now) * help.workers / len(help.tasks)
            self._lent[name] = self._lent[name] + share if name in self._lent else 0.0
        names = (task.job.names[0] for task in running)
        self._started = {name: self._started.get(name, now) for name in names}
        self._workers, self._now = max(workers, 1), now

    def seconds_left(self) -> float | None:
        if (expected := sum(self._expected.values())) < _SHARE_BEFORE_A_FORECAST * self._whole:
            return None
        taken, left = sum(self._taken.values()), [0.0]
        shared = sum(spent / 2 for name, spent in self._lent.items() if name in self._open)
        # Until some of a kind have ended, they are taken to go at the pace of the others.
        usual = (taken + _TRUSTED_SECONDS) / (expected + _TRUSTED_SECONDS)
        for name, task in self._open.items():
            kind, run = task.job.label, self._now - self._started.get(name, self._now)
            if name in self._lent:  # it has mostly waited
                run = 0.0
            pace = (self._taken[kind] + usual * _TRUSTED_SECONDS) / (
                self._expected[kind] + _TRUSTED_SECONDS
            )
            # One that overruns is likely to go on for a good part of what it has run.
            left.append(max(task.seconds * pace - run, run / 2))
        writing = _WRITING_SECONDS + _WRITING_SHARE * (taken + sum(left))
        return max((sum(left) + shared) / self._workers, *left) + writing
