"""Performing a plan's tasks in this process, with no files."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from threadpoolctl import threadpool_limits

from metalica_grid.engine.planning.plan import Plan
from metalica_grid.question.tasks import Answer, Saved


class _Memory(dict[str, Answer]):
    """Lets each answer go to its last reader, since they can be large. Readers may empty them."""

    def __init__(self, reads: Iterable[str]) -> None:
        self._reads = Counter(reads)

    def get(self, name: str, _default: Any = None) -> Any:
        self._reads[name] -= 1
        return _copied(self[name]) if self._reads[name] else self.pop(name)


def _copied(answer: Answer) -> Answer:
    return {key: _copied(own) if isinstance(own, dict) else own for key, own in answer.items()}


@threadpool_limits.wrap(1)  # as on the workers, whose sums then have the same rounding
def in_process(plan: Plan) -> Saved:
    """Give the answer of each piece of work, to be read once. Errors are raised."""
    tasks, answers = plan.tasks(), [name for one in plan.everything for name in one.blocks[-1:]]
    saved = _Memory([*answers, *(name for task in tasks for name in task.job.needs)])
    for job, problem, _ in tasks:
        for name, answer in job.run(plan.given(problem), problem.allowed, saved):
            if isinstance(answer, Exception):
                raise answer
            saved[name] = answer
    return saved
