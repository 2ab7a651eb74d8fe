"""The learners' tasks: blocks of replicates, each saved as a tally of its edges."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalica_grid.core.arrays import Bools
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.engine.planning.plan import Experiment, Plan
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.engine.tasks import Outcome, Task, describe_error
from metalica_grid.networks.learners.protocol import DIRECTED_MARKS, MARKS, Edges, Learner

# Long enough to hide the scheduler's overhead, and short enough to spread over many workers.
TASK_SECONDS = 3.0

# One record for each edge and mark that some replicate found. `position` is a flat index into
# (lag, source, target), and `weight` is summed over the `found` replicates.
RECORD = np.dtype([("position", "<i4"), ("mark", "i1"), ("found", "<i4"), ("weight", "<f8")])
Tally = NDArray[Any]


def tally(networks: Sequence[Edges]) -> Tally:
    """Count the edges of a block's replicates."""
    keys = [
        edges.position.astype(np.int64) * len(MARKS) + (0 if edges.mark is None else edges.mark)
        for edges in networks
    ]
    distinct, which, found = np.unique(
        np.concatenate(keys), return_inverse=True, return_counts=True
    )
    records = np.empty(len(distinct), dtype=RECORD)
    records["position"], records["mark"] = np.divmod(distinct, len(MARKS))
    records["found"] = found
    records["weight"] = np.bincount(which, np.concatenate([edges.weight for edges in networks]))
    return records


@dataclass(frozen=True)
class LearnerJob:
    """Settings that are computed together, over some blocks of replicates."""

    learner: Learner[Any]
    settings: tuple[Settings, ...]
    blocks: tuple[range, ...]
    files: tuple[tuple[str, ...], ...]  # by block, then by setting
    seed: int
    needs = ()

    @property
    def label(self) -> str:
        return self.learner.label(self.settings[0])

    def only(self, setting: int) -> "LearnerJob":
        files = tuple((names[setting],) for names in self.files)
        return LearnerJob(self.learner, (self.settings[setting],), self.blocks, files, self.seed)

    def unsaved(self, files: TaskFiles) -> "LearnerJob":
        """Leave out what an earlier try saved before its worker was lost."""
        todo = [at for at, names in enumerate(self.files) if not all(map(files.has, names))]
        blocks, names = tuple(self.blocks[at] for at in todo), tuple(self.files[at] for at in todo)
        return LearnerJob(self.learner, self.settings, blocks, names, self.seed)

    @property
    def names(self) -> list[str]:
        return list(chain.from_iterable(self.files))

    def perform(self, data: Panel, allowed: Bools, files: TaskFiles) -> Outcome:
        """Learn and save the blocks. A setting that fails does not take the others with it."""
        outcome = Outcome()
        attempts = [self]
        while attempts:
            attempt = attempts.pop().unsaved(files)
            try:
                _learn_and_save(attempt, data, allowed, files, outcome)
            except Exception as error:
                if len(attempt.settings) > 1:
                    attempts += map(attempt.only, range(len(attempt.settings)))
                else:
                    outcome.errors |= dict.fromkeys(attempt.names, describe_error(error))
        return outcome


def learning_tasks(plan: Plan, finished: Collection[str] = ()) -> list[Task]:
    """Batch every block that is not finished into tasks."""
    families: dict[Hashable, list[Experiment]] = defaultdict(list)
    for experiment in plan.everything:
        learner = experiment.learner
        key = (learner.name, experiment.problem.digest, learner.family(experiment.settings))
        families[key].append(experiment)
    return [task for family in families.values() for task in _batch(plan, family, finished)]


def _batch(plan: Plan, family: list[Experiment], finished: Collection[str]) -> Iterator[Task]:
    wanted: dict[range, dict[str, Settings]] = defaultdict(dict)
    for experiment in family:
        for name, block in experiment.blocks.items():
            if name not in finished:
                wanted[block].setdefault(name, experiment.settings)
    blocks_of: dict[tuple[Settings, ...], list[range]] = defaultdict(list)
    for block, files in wanted.items():
        blocks_of[tuple(files.values())].append(block)

    learner, problem = family[0].learner, family[0].problem
    for settings, blocks in blocks_of.items():
        panel = plan.panel(problem)
        each = learner.cost(panel, problem.allowed, settings)
        size = max(1, int(TASK_SECONDS / (each * len(blocks[0]))))
        for first in range(0, len(blocks), size):
            batch = tuple(blocks[first : first + size])
            names = tuple(tuple(wanted[block]) for block in batch)
            job = LearnerJob(learner, settings, batch, names, plan.study.seed)
            yield Task(job, problem, each * sum(map(len, batch)))


def _learn_and_save(
    job: LearnerJob, panel: Panel, allowed: Bools, files: TaskFiles, outcome: Outcome
) -> None:
    replicates = list(chain.from_iterable(job.blocks))
    learned = job.learner.learn(panel, allowed, job.settings, replicates, job.seed)
    for block, names in zip(job.blocks, job.files, strict=True):
        rows = list(islice(learned, len(block)))
        if len(rows) < len(block):
            raise RuntimeError("the learner skipped a replicate")
        for name, networks in zip(names, zip(*rows, strict=True), strict=True):
            records = tally(networks)
            _check(job.learner, records, allowed)
            outcome.save(files, name, {"tally": records})


def _check(learner: Learner[Any], records: Tally, allowed: Bools) -> None:
    directed = is_directed(learner)[records["mark"]]
    if not allowed.ravel()[records["position"][directed]].all():
        raise RuntimeError("the learner returned an edge that the constraint forbids")


def is_directed(learner: Learner[Any]) -> Bools:
    """Say, for each of a learner's mark numbers, whether it counts as a directed edge."""
    return np.isin(learner.marks or "-->", DIRECTED_MARKS).reshape(-1)
