"""Performing a plan's tasks in this process, with no files."""

from collections import Counter
from collections.abc import Iterable, Iterator

from threadpoolctl import threadpool_limits

from metalica_grid.engine.planning.plan import Plan
from metalica_grid.question.tasks import Answer, Saved, Wanted, only


class _Memory(Saved):
    """Lets each answer go to its last reader, since they can be large. Readers may empty them."""

    def __init__(self, reads: Iterable[str]) -> None:
        self.held, self.reads = dict[str, Answer](), Counter(reads)

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)

    def __contains__(self, name: object) -> bool:
        return name in self.held

    def part(self, name: str, wanted: Wanted) -> Answer:
        found = only(self.held[name], wanted)
        if self.reads[name] == 1:
            self.held[name] = only(self.held[name], lambda *key: not wanted(*key))
        return found


@threadpool_limits.wrap(1)  # as on the workers, whose sums then have the same rounding
def in_process(plan: Plan) -> Saved:
    """Give the answer of each piece of work, to be read once. Errors are raised."""
    tasks, answers = plan.tasks(), [name for one in plan.everything for name in one.blocks[-1:]]
    saved = _Memory([*answers, *(name for task in tasks for name in task.job.needs)])
    for job, problem, _ in tasks:
        for name, answer in job.run(plan.given(problem), problem.allowed, saved):
            if isinstance(answer, Exception):
                raise answer
            saved.held[name] = answer
        saved.reads.subtract(job.needs)
        for name in (one for one in job.needs if not saved.reads[one]):
            del saved.held[name]
    return saved
