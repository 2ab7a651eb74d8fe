"""Timing small pieces of a plan's own tasks, on its own data and on this machine."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NoReturn

import numpy as np
from threadpoolctl import threadpool_limits

from metalica_grid.core.arrays import Ints
from metalica_grid.core.pieces import performing_by
from metalica_grid.data.facts import Knowledge
from metalica_grid.engine.planning.in_process import in_process
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.networks.learning import LearnerJob
from metalica_grid.question.tasks import Task

_SAMPLES, _SAMPLE_SECONDS = 12, 0.15  # of each kind of learner's tasks; as they are sized
_MOST_SECONDS = 8.0  # after which no more samples of a kind are started
_MOST_FEATURES, _MOST_LINK_VISITS = 150, 4e7  # of each layer, and of each rule


def timed_seconds(plan: Plan, tasks: Sequence[Task]) -> float:
    """Scale the rough size of each kind of task by what a sample of that kind really takes."""
    kinds: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        kinds[task.job.label if isinstance(task.job, LearnerJob) else ""].append(task)
    with threadpool_limits(1):
        return sum(
            _size(own) * (_pace_of_learning(plan, own) if kind else _pace_of_testing(plan))
            for kind, own in kinds.items()
        )


def _size(tasks: Iterable[Task]) -> float:
    return sum(task.seconds for task in tasks)


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _pace_of_learning(plan: Plan, tasks: Sequence[Task]) -> float:
    rng, ends = np.random.default_rng(0), np.cumsum([task.seconds for task in tasks])
    places = np.searchsorted(ends, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * ends[-1])
    samples = [_piece(plan, tasks[at], rng) for at in rng.permutation(places)]
    min(samples, key=lambda one: one[1])[0]()  # so that no time goes on compiling
    deadline = time.process_time() + _MOST_SECONDS
    paces = [_seconds(work) / size for work, size in samples if time.process_time() < deadline]
    return float(np.mean(paces))


def _piece(plan: Plan, task: Task, rng: np.random.Generator) -> tuple[Callable[[], object], float]:
    """Take a few of a task's replicates. If even one is long, take only some of its targets."""
    job, panel, allowed = task.job, plan.given(task.problem), task.problem.allowed
    assert isinstance(job, LearnerJob)
    replicates = rng.permutation(list(chain.from_iterable(job.blocks))).tolist()
    each = task.seconds / len(replicates)
    replicates = sorted(replicates[: max(int(_SAMPLE_SECONDS / each), 1)])
    if each > 4 * _SAMPLE_SECONDS:
        links = np.flatnonzero(allowed)
        by_target = np.argsort(rng.permutation(allowed.shape[1])[links % allowed.shape[1]])
        kept = links[by_target[: max(int(len(links) * 4 * _SAMPLE_SECONDS / each), 2)]]
        allowed = np.isin(np.arange(allowed.size), kept).reshape(allowed.shape)
        each *= len(kept) / len(links)

    def learn() -> None:
        with suppress(Exception), performing_by(_cut_short):  # the run will report a failure
            list(job.learner.learn(panel, allowed, job.settings, replicates, job.seed))

    return learn, each * len(replicates)


def _cut_short(_pieces: object) -> NoReturn:
    """A rare subject that needs pieces must not stand for a twelfth of them all, nor hold us up."""
    raise TimeoutError


def _pace_of_testing(plan: Plan) -> float:
    visits = max(len(one.subject) for one in plan.series.values())
    most = int(np.clip(np.sqrt(_MOST_LINK_VISITS / visits), 30, _MOST_FEATURES))
    _test_some(plan, 8)  # so that no time goes on compiling
    return _test_some(plan, most)


def _test_some(plan: Plan, most: int) -> float:
    """Test the largest subset on up to `most` features of each layer, without any swap."""
    members = [np.flatnonzero(plan.whole.layer == layer) for layer in plan.whole.layers]
    variables: Ints = np.sort(np.concatenate([own[:: -(-len(own) // most)] for own in members]))
    series = {name: one.take(variables) for name, one in plan.series.items()}
    omics = (max(plan.omics, key=len),)
    small = replace(plan, series=series, omics=omics, swaps=range(0), knowledge=Knowledge())
    small = small.asking([one for one in plan.questions if one.name != "networks"])
    return _seconds(partial(in_process, small)) / _size(small.tasks())
