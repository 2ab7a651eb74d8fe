"""Expanding a study's grid into experiments, each with the names of its saved blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import Settings
from metalica_grid.data.layers import layers_in, nested_pairs
from metalica_grid.data.panel import Panel, View
from metalica_grid.data.stretches import FEWEST_SUBJECTS, folds_of, independent_clusters
from metalica_grid.io.stores.cube import SWAPPED
from metalica_grid.networks.learners.protocol import Learner
from metalica_grid.networks.skill import network_skill
from metalica_grid.question.setup import Request, Setup
from metalica_grid.question.tasks import Problem, Step, Task, Work, digest

MOST_BLOCKS = 500_000  # each is a file, and there are never more tasks than blocks
_CONTROL_METHOD = "dbn"  # which also learns the swapped cohorts


@dataclass(frozen=True)
class MethodGrid:
    learner: Learner[Any]
    axes: Mapping[str, tuple[Any, ...]]  # the swept settings, `constraint` last
    fixed: Mapping[str, Any]  # every other setting, defaults included


@dataclass(kw_only=True)
class Experiment(Work):
    """One cell of the grid, whose kind is its node of the cube.

    Cells that must give the same network have the same blocks.
    """

    learner: Learner[Any]
    settings: Settings
    replicates: Mapping[str, range]  # by the name of their block

    @property
    def blocks(self) -> list[str]:
        return [*self.replicates, *(name for task in self.tasks for name in task.job.names)]

    @property
    def fingerprint(self) -> str:
        return digest(list(self.replicates))


def experiments_of(setup: Setup) -> Iterator[Experiment]:
    study, count = setup.study, 0
    controlled = _CONTROL_METHOD in study.methods and nested_pairs(setup.omics)
    views = [view for view in setup.panels.views if controlled or not view.swap]
    problems = _problems(setup, views)
    for (name, method), view in product(study.methods.items(), views):
        if view.swap and name != _CONTROL_METHOD:
            continue
        learner, panel = method.learner, setup.panels[view]
        node, swap = (f"{name}/{SWAPPED}", {"swap": view.swap}) if view.swap else (name, {})
        for point, asked in _settings(method):
            settings = learner.for_cohort(panel, asked)
            blocks = _blocks(study, learner, view.alignment, panel, settings)
            if (count := count + len(blocks) * len(setup.omics)) > MOST_BLOCKS:
                raise InputError(
                    f"{study.path}: the grid needs over {MOST_BLOCKS:,} task files, which is the "
                    "limit. Use fewer bootstraps or settings, pool PCMCI's subjects, or split the "
                    "study."
                )
            for subset in setup.omics:
                problem = problems[view, subset, point["constraint"]]
                stem = digest([name, learner.identity(settings), study.seed], problem.digest)
                named = {digest(stem, [block.start, block.stop]): block for block in blocks}
                cell = {"alignment": view.alignment, "omics": subset, **point, **swap}
                found = Experiment(
                    node, cell, problem, learner=learner, settings=settings, replicates=named
                )
                if study.forecast and study.forecast.networks and not view.swap:
                    _add_skill(setup, found, stem)
                yield found


def _add_skill(setup: Setup, experiment: Experiment, stem: str) -> None:
    """Clusters stay on one side. Too few of them give no skill."""
    complete, problem = setup.panels.complete[experiment.problem.view.alignment], experiment.problem
    cluster = independent_clusters(complete)[np.diff(complete.subject, prepend=-1) != 0]
    if len(set(cluster)) >= FEWEST_SUBJECTS:
        learner, settings, study = experiment.learner, experiment.settings, setup.study
        fold = folds_of(cluster, FEWEST_SUBJECTS, study.seed)
        compute = partial(
            network_skill,
            learner,
            settings,
            fold=fold,
            min_support=study.min_support,
            seed=study.seed,
        )
        name = digest("skill", stem, fold, study.min_support)
        seconds = FEWEST_SUBJECTS * learner.cost(setup.given(problem), problem.allowed, [settings])
        experiment.tasks.append(
            Task(Step("network_skill", (name,), (), compute, 0), problem, seconds)
        )


def _problems(setup: Setup, views: Sequence[View]) -> dict[tuple[View, str, str], Problem]:
    problems, layer = {}, setup.whole.layer[setup.panels.variables]
    for subset in setup.omics:
        variables = np.flatnonzero(np.isin(layer, layers_in(subset, setup.letters)))
        constraints = setup.study.constraints.items()
        masks = {name: rules.mask(list(layer[variables])) for name, rules in constraints}
        for view in views:
            panel = setup.panels[view]
            data = digest(panel.values[:, variables], panel.subject, panel.follows, panel.stretch)
            for name, allowed in masks.items():
                problem = Problem(view, variables, allowed, digest(data, allowed))
                problems[view, subset, name] = problem
    return problems


def _settings(method: MethodGrid) -> Iterator[tuple[dict[str, Any], Settings]]:
    for values in product(*method.axes.values()):
        point = dict(zip(method.axes, values, strict=True))
        swept = {key: value for key, value in point.items() if key != "constraint"}
        yield point, method.learner.settings(**method.fixed, **swept)


def _blocks(
    study: Request, learner: Learner[Any], alignment: str, panel: Panel, settings: Settings
) -> list[range]:
    try:
        return learner.blocks(panel, settings)
    except InputError as error:
        where = f"{study.path}: [methods.{learner.name}] on {study.source(alignment)}"
        raise InputError(f"{where}: {error}") from None
