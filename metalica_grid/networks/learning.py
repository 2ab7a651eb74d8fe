"""The learners' tasks: blocks of replicates, each saved as a tally of its edges."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from metalica_grid.core.arrays import Bools
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.io.stores.cube import SWAPPED
from metalica_grid.networks.experiments import Experiment
from metalica_grid.networks.learners.protocol import MARKS, Edges, Learner, is_directed
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Answer, Saved, Task

# Long enough to hide the scheduler's overhead, and short enough to spread over many workers.
TASK_SECONDS = 1.5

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
    every = np.concatenate(keys)
    distinct, which, found = np.unique(every, return_inverse=True, return_counts=True)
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
    label: str
    needs = ()

    def only(self, setting: int) -> "LearnerJob":
        files = tuple((names[setting],) for names in self.files)
        return replace(self, settings=(self.settings[setting],), files=files)

    def unsaved(self, saved: Saved) -> "LearnerJob":
        """Leave out what an earlier try saved before its worker was lost."""
        todo = [at for at, names in enumerate(self.files) if any(one not in saved for one in names)]
        blocks, names = tuple(self.blocks[at] for at in todo), tuple(self.files[at] for at in todo)
        return replace(self, blocks=blocks, files=names)

    @property
    def names(self) -> list[str]:
        return list(chain.from_iterable(self.files))

    def run(
        self, data: Panel, allowed: Bools, saved: Saved
    ) -> Iterator[tuple[str, Answer | Exception]]:
        """A setting that fails does not take the others with it."""
        attempts = [self]
        while attempts:
            attempt = attempts.pop().unsaved(saved)
            try:
                yield from _learned(attempt, data, allowed)
            except Exception as error:
                if len(attempt.settings) > 1:
                    attempts += map(attempt.only, range(len(attempt.settings)))
                else:
                    yield from dict.fromkeys(attempt.names, error).items()


def learning_tasks(
    setup: Setup, experiments: Iterable[Experiment], finished: Collection[str]
) -> list[Task]:
    """Batch every block that is not finished into tasks.

    Those with the longest replicates come first, since one of those can run far over its estimate.
    """
    families: dict[Hashable, list[Experiment]] = defaultdict(list)
    for one in experiments:
        families[one.learner.name, one.problem.digest, one.learner.family(one.settings)].append(one)
    tasks = (task for family in families.values() for task in _batch(setup, family, finished))
    return sorted(tasks, key=_urgency)


def _urgency(task: Task) -> float:
    return -task.seconds / sum(map(len, cast(LearnerJob, task.job).blocks))


def _batch(setup: Setup, family: list[Experiment], finished: Collection[str]) -> Iterator[Task]:
    wanted: dict[range, dict[str, Settings]] = defaultdict(dict)
    for experiment in family:
        for name, block in experiment.replicates.items():
            if name not in finished:
                wanted[block].setdefault(name, experiment.settings)
    blocks_of: dict[tuple[Settings, ...], list[range]] = defaultdict(list)
    for block, files in wanted.items():
        blocks_of[tuple(files.values())].append(block)

    learner, problem = family[0].learner, family[0].problem
    for settings, blocks in blocks_of.items():
        each = learner.cost(setup.given(problem), problem.allowed, settings)
        # Dask hands out a group's tasks as workers come free, instead of all at the start.
        label = learner.label(settings[0]) + f"_{SWAPPED}" * bool(problem.view.swap)
        size = max(1, int(TASK_SECONDS / (each * len(blocks[0]))))
        for first in range(0, len(blocks), size):
            batch = tuple(blocks[first : first + size])
            names = tuple(tuple(wanted[block]) for block in batch)
            job = LearnerJob(learner, settings, batch, names, setup.study.seed, label)
            yield Task(job, problem, each * sum(map(len, batch)))


def _learned(job: LearnerJob, panel: Panel, allowed: Bools) -> Iterator[tuple[str, Answer]]:
    replicates = list(chain.from_iterable(job.blocks))
    learned = job.learner.learn(panel, allowed, job.settings, replicates, job.seed)
    for block, names in zip(job.blocks, job.files, strict=True):
        rows = list(islice(learned, len(block)))
        if len(rows) < len(block):
            raise RuntimeError("the learner skipped a replicate")
        for name, networks in zip(names, zip(*rows, strict=True), strict=True):
            records = tally(networks)
            _check(job.learner, records, allowed)
            yield name, {"tally": records}


def _check(learner: Learner[Any], records: Tally, allowed: Bools) -> None:
    directed = is_directed(learner)[records["mark"]]
    if not allowed.ravel()[records["position"][directed]].all():
        raise RuntimeError("the learner returned an edge that the constraint forbids")
