"""What a fresh run of a plan will cost. Seconds are those of one AMD EPYC core."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations
from math import prod

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.layers import nested_pairs
from metalica_grid.engine.plan import Experiment, Plan
from metalica_grid.engine.tasks import Task

_IDLE_PROCESS_BYTES = 350e6
_START_SECONDS = 12.0  # importing the libraries, in the driver and two workers
_TASK_SECONDS, _FILE_SECONDS, _EXPERIMENT_SECONDS = 0.01, 0.002, 0.012
_CUBE_CELL_SECONDS = 5e-8  # to write it, and to read it for each table
_FINDING_SECONDS, _FINDING_BYTES = 1.5e-5, 200.0
_LINK_BYTES = 400.0


@dataclass(frozen=True)
class Estimate:
    cpu_seconds: float  # without compiling the kernels, which happens once for each install
    worker_bytes: float
    driver_bytes: float
    files: int


def estimate(plan: Plan, tasks: Sequence[Task]) -> Estimate:
    cells = 2 * len(plan.networked) ** 2
    blocks = sum(len(task.job.names) for task in tasks)
    findings = sum(_findings(plan))
    seconds = _START_SECONDS + sum(task.seconds + _TASK_SECONDS for task in tasks)
    links = sum(one.tasks[0].problem.allowed.sum() for one in plan.assessments if not one.swap)
    seconds += blocks * _FILE_SECONDS + findings * _FINDING_SECONDS
    seconds += len(plan.everything) * (_EXPERIMENT_SECONDS + cells * _CUBE_CELL_SECONDS)
    learning = max(
        (
            one.learner.memory(panel)
            for one in plan.study.methods.values()
            for panel in plan.panels.values()
        ),
        default=0.0,
    )
    analysing = findings * _FINDING_BYTES + cells * (60 + 10 * len(plan.omics))
    analysing += links * _LINK_BYTES
    chunks = sum(4 if experiment.learner.marks else 3 for experiment in plan.experiments)
    chunks += len(plan.controls)
    return Estimate(
        cpu_seconds=seconds,
        worker_bytes=_IDLE_PROCESS_BYTES + learning,
        driver_bytes=_IDLE_PROCESS_BYTES
        + analysing
        + 3 * sum(one.values.nbytes for one in plan.series.values()),
        files=blocks + chunks + 40 * len(plan.study.methods) + 60 * len(plan.omics) + 40,
    )


def _findings(plan: Plan) -> Iterator[float]:
    """Expect each comparison's chains, as if a learner's edges fell at random on its candidates."""
    layer_of = plan.layer_of[plan.networked]
    members = np.array([layer_of == layer for layer in plan.letters], dtype=float)
    sizes, letters = members.sum(axis=1), list(plan.letters.values())

    def chance_by_layer(experiment: Experiment) -> Floats:
        problem, learner = experiment.problem, experiment.learner
        panel = plan.panel(problem)
        own = members[:, problem.variables]
        open_share = own @ problem.allowed.any(axis=0) @ own.T / np.outer(sizes, sizes)
        return open_share * learner.density(panel, problem.allowed, experiment.settings)

    settings: dict[str, list[Experiment]] = defaultdict(list)
    for one in plan.experiments:
        settings[str((one.learner.name, {**one.cell, "omics": None}))].append(one)
    for experiments in settings.values():
        chance = [chance_by_layer(one) for one in experiments]
        for base, richer in nested_pairs(plan.omics):
            added = [letters.index(x) for x in plan.omics[richer] if x not in plan.omics[base]]
            for via in permutations(added):
                step = chance[richer]
                middle = prod(step[edge] for edge in pairwise(via)) * sizes[list(via)].prod()
                ends = np.outer(sizes * step[:, via[0]], sizes * step[via[-1]])
                yield float((chance[base] * ends).sum() * middle)
