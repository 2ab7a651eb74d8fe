"""What a fresh run of a plan will cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations
from math import prod

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.data.layers import nested_pairs
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.planning.trial import timed_seconds
from metalica_grid.networks.experiments import Experiment
from metalica_grid.question.tasks import Task

_IDLE_PROCESS_BYTES, _FINDING_BYTES, _LINK_BYTES = 350e6, 200.0, 400.0
_LINKS_FOR_EACH_CHUNK = 6_000  # of the evidence, over all of its arrays
# Starting, saving and publishing are not timed. They are most of a short run, and little of a long.
_START_SECONDS, _FILE_SECONDS, _FINDING_SECONDS, _LINK_SECONDS = 4.0, 0.003, 1e-5, 2e-6


@dataclass(frozen=True)
class Estimate:
    cpu_seconds: float  # without compiling the kernels, which happens once for each install
    worker_bytes: float
    driver_bytes: float
    files: int


def estimate(plan: Plan, tasks: Sequence[Task]) -> Estimate:
    """This times a few small tasks, and so takes some seconds."""
    findings, links = sum(_findings(plan)), sum(_links(plan))
    files = sum(len(task.job.names) for task in tasks) + len(plan.controls)
    files += sum(4 if experiment.learner.marks else 3 for experiment in plan.experiments)
    files += 40 * len(plan.study.methods) + 100 * len(plan.omics) + 40
    files += links // _LINKS_FOR_EACH_CHUNK
    seconds = _START_SECONDS + files * _FILE_SECONDS + findings * _FINDING_SECONDS
    seconds += links * _LINK_SECONDS + timed_seconds(plan, tasks)
    edges = 2 * len(plan.panels.variables) ** 2
    analysing = findings * _FINDING_BYTES + edges * (60 + 10 * len(plan.omics))
    return Estimate(
        cpu_seconds=seconds,
        worker_bytes=max(worker_bytes(plan), _held(plan) + analysing),
        driver_bytes=_held(plan) + links * _LINK_BYTES / 2,  # if it has to write the results
        files=files,
    )


def worker_bytes(plan: Plan) -> float:
    """Estimate the memory of the largest task."""
    learners = (one.learner for one in plan.study.methods.values())
    real = [plan.panels[view] for view in plan.panels.views if not view.swap]
    learning = (one.memory(panel) for one in learners for panel in real)
    return _held(plan) + max(*learning, 0.0, max(_links(plan)) * _LINK_BYTES)


def _held(plan: Plan) -> float:
    return _IDLE_PROCESS_BYTES + 4 * sum(one.values.nbytes for one in plan.series.values())


def _links(plan: Plan) -> list[int]:
    return [one.problem.links for one in plan.work["links"]]


def _findings(plan: Plan) -> Iterator[float]:
    """Expect each comparison's chains, as if a learner's edges fell at random on its candidates."""
    layer_of = plan.whole.layer[plan.panels.variables]
    members = np.array([layer_of == layer for layer in plan.letters], dtype=float)
    sizes, letters = members.sum(axis=1), list(plan.letters.values())

    def chance_by_layer(experiment: Experiment) -> Floats:
        problem, learner = experiment.problem, experiment.learner
        panel = plan.given(problem)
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
