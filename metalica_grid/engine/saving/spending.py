"""Giving up bulky blocks as soon as nothing needs them, since disks have quotas."""

from collections import Counter
from collections.abc import Sequence

from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.question.tasks import Task

_SMALL_BYTES = 100_000  # such an answer is kept, as the counts of a swapped cohort are


class Spending:
    def __init__(self, plan: Plan, tasks: Sequence[Task], files: TaskFiles) -> None:
        bulky = [one.blocks for one in plan.everything if one.bulky]
        self._answers = {blocks[-1] for blocks in bulky}
        self._steps = {name for blocks in bulky for name in blocks} - self._answers
        self._readers = Counter(name for task in tasks for name in task.job.needs)
        self._files = files

    def succeeded(self, task: Task) -> None:
        self._readers.subtract(task.job.needs)
        self._files.give_up(k for k in task.job.needs if k in self._steps and not self._readers[k])

    def published(self) -> None:
        """The stores now hold the answers."""
        large = (one for one in self._answers if self._files.size_of(one) > _SMALL_BYTES)
        self._files.give_up([*self._steps, *large])
