"""Expanding a study into experiments, each with the names of its saved blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from metalica_grid.core.arrays import Bools, Ints, Names
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.core.names import labels_for
from metalica_grid.core.settings import Settings
from metalica_grid.data.autocorrelation import looks_smoothed
from metalica_grid.data.facts import Knowledge
from metalica_grid.data.layers import (
    CLINICAL,
    every_subset,
    layers_in,
    nested_pairs,
    richest,
    subset_named,
)
from metalica_grid.data.panel import Panel
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import all_stretches
from metalica_grid.data.trends import detrended
from metalica_grid.engine.assessments import assessments, count_links
from metalica_grid.engine.planning.panels import learners_cohorts
from metalica_grid.engine.task_files import digest
from metalica_grid.engine.tasks import Problem, View
from metalica_grid.engine.testing import Assessment
from metalica_grid.io.stores.cube import SWAPPED, experiment_name
from metalica_grid.knowledge.enrichment import known_pairs
from metalica_grid.knowledge.joining import knowledge_for
from metalica_grid.networks.learners.protocol import Learner
from metalica_grid.preprocess.inputs import load_series, provenance
from metalica_grid.study import MethodGrid, Study

MOST_VARIABLES, MOST_IN_NETWORKS = 12_000, 2_000
MOST_LINKS = 20_000_000  # in one subset; rating each takes about 400 bytes
MOST_EXPERIMENTS = 50_000
MOST_BLOCKS = 500_000  # each is a file, and there are never more tasks than blocks

_CONTROL_METHOD = "dbn"


@dataclass(frozen=True)
class Experiment:
    """One cell of the grid. Cells that must give the same network have the same blocks."""

    learner: Learner[Any]
    cell: Mapping[str, Any]  # its label on each of the cube's grid dimensions
    settings: Settings
    problem: Problem
    blocks: Mapping[str, range]  # replicates, by the name of the file that saves them

    @property
    def node(self) -> str:
        """Its place in the cube."""
        return f"{self.learner.name}/{SWAPPED}" if self.problem.view.swap else self.learner.name

    @property
    def name(self) -> str:
        return experiment_name(self.node, self.cell)

    @property
    def fingerprint(self) -> str:
        return digest(list(self.blocks))


@dataclass(frozen=True)
class Plan:
    """Everything that a study would run. Get one from `plan` or `init`.

    Attributes
    ----------
    study : Study
        The study that was planned.
    omics : tuple of str
        The subsets of layers, such as "TGM".
    experiments : tuple
        One experiment for each cell of the grid. Each has a `name`, and its settings in `cell`.
    controls : tuple
        The DBN's experiments on the swapped cohorts of the negative control.
    skipped : dict
        The reason, for each alignment that gets no networks.
    remarks : tuple of str
        The audit of the input, and notes on how the learners will use the data.
    """

    study: Study
    series: Mapping[str, Series]  # by alignment
    facts: Mapping[str, Any]  # about the series: their files, preparation, labels, audit, warnings
    letters: Mapping[str, str]  # of the layers in the series
    omics: tuple[str, ...]
    networked: Ints  # the variables that the panels and the cube hold
    panels: Mapping[View, Panel]
    smoothed: bool
    assessments: tuple[Assessment, ...]
    experiments: tuple[Experiment, ...]
    controls: tuple[Experiment, ...]
    skipped: Mapping[str, str]
    swaps: range
    known: Bools | None  # [source, target]
    knowledge: Knowledge
    strata: pd.DataFrame
    remarks: tuple[str, ...]

    @property
    def layer_of(self) -> Names:
        return next(iter(self.series.values())).layer

    @property
    def names(self) -> Names:
        return next(iter(self.series.values())).names

    @property
    def everything(self) -> tuple[Experiment, ...]:
        return self.experiments + self.controls

    @property
    def work(self) -> tuple[Experiment | Assessment, ...]:
        return self.everything + self.assessments

    @property
    def data(self) -> dict[View, Panel | Series]:
        """What workers need."""
        whole = {View(name, complete=False): one for name, one in self.series.items()}
        return {**self.panels, **whole}

    def panel(self, problem: Problem) -> Panel:
        return self.panels[problem.view].take(problem.variables)


@threadpool_limits.wrap(1)  # on a busy machine, BLAS's threads make small fits 20 times as slow
def plan(study: Study) -> Plan:
    """Read a study's data and list its experiments, without running or writing anything.

    Raises InputError if the data cannot be read, or cannot support the study's settings.

    Parameters
    ----------
    study : Study
        The study, from `load_study`.

    Returns
    -------
    Plan

    Examples
    --------
    >>> len(mg.plan(mg.load_study("study.toml")).experiments)
    16
    """
    audit = Audit()
    series = load_series(study, audit)
    layer_of, names = (first := next(iter(series.values()))).layer, first.names.tolist()
    letters = {layer: letter for layer, letter in study.letters.items() if layer in layer_of}
    omics = _subsets(study, letters)
    _check_size(study, layer_of, omics, letters)
    swappable = 1 < len(letters) <= all_stretches(first).max() + 1
    swaps = range(1, 1 + study.swaps) if swappable else range(0)
    steady = detrended(series["unaligned"]) if "unaligned" in series else None
    smoothed = study.preprocess.recipe == "paper" or (steady is not None and looks_smoothed(steady))
    panels, networked, skipped = learners_cohorts(
        study, series, steady, list(letters), swaps, audit
    )
    _check_networks(study, len(networked))
    if not (_CONTROL_METHOD in study.methods and nested_pairs(omics)):
        panels = {view: panel for view, panel in panels.items() if not view.swap}
    remarks = [f"{name}: no network is learned, because {why}" for name, why in skipped.items()]
    if study.preprocess.recipe == "paper":
        remarks.append("resampled splines are not observations, and make noise look stable")
    labels = labels_for(names, study.labels)
    if study.labels:
        audit.count("labels", len(labels), f"of the {len(names)} variables have one")
    known = None if study.known is None else known_pairs(study.known, names, labels, audit)
    knowledge, strata = (
        knowledge_for(first, study.facts, study.synonyms, labels, known, audit),
        first.strata,
    )
    series = {name: replace(one, strata=strata[:0]) for name, one in series.items()}  # for workers
    remarks += _unconnected_layers(study, letters)
    notices = [*map(str, audit.entries)]
    if study.constraints.keys() != study.tested.keys():
        notices.append(
            f"links are tested under the constraint {' and '.join(study.tested)}, whichever the "
            "networks use; to choose another, set constraint under [evidence]"
        )
    if not nested_pairs(omics):
        remarks.append("no subset contains another, so no edge can be unrolled or de-confounded")

    tests = tuple(assessments(study, series, letters, omics, swaps, smoothed, knowledge, networked))
    remarks += [
        f"{one.omics} has too many links, and is tested on the networks' features alone; "
        f'[grid] omics = "{one.omics}" in a study of its own would test them all'
        for one in tests
        if one.narrowed
    ]
    problems = _problems(
        study, layer_of[networked], {one: layers_in(one, letters) for one in omics}, panels
    )

    experiments, block_count = [], 0
    for method, (view, whole) in product(study.methods.values(), panels.items()):
        learner, panel = (
            method.learner,
            whole.take(np.flatnonzero(np.isin(networked, first.learned))),
        )
        if view.swap and learner.name != _CONTROL_METHOD:
            continue
        for point, asked in _settings(method):
            settings = learner.for_cohort(panel, asked)
            blocks = _blocks(study, learner, view.alignment, panel, settings)
            _check_blocks(study, block_count := block_count + len(blocks) * len(omics))
            remarks += [f"{learner.name}: {remark}" for remark in learner.remarks(panel, settings)]
            identity = [learner.name, learner.identity(settings), study.seed]
            for subset in omics:
                problem = problems[view, subset, point["constraint"]]
                stem = digest(identity, problem.digest)
                named = {digest(stem, [block.start, block.stop]): block for block in blocks}
                cell = {"alignment": view.alignment, "omics": subset, **point}
                cell |= {"swap": view.swap} if view.swap else {}
                experiments.append(Experiment(learner, cell, settings, problem, named))
    remarks = list(dict.fromkeys(remarks))
    return Plan(
        study,
        series,
        provenance(study) | {"labels": labels, "audit": audit.entries, "warnings": remarks},
        letters,
        omics,
        networked,
        panels,
        smoothed,
        tests,
        experiments=tuple(one for one in experiments if not one.problem.view.swap),
        controls=tuple(one for one in experiments if one.problem.view.swap),
        skipped=skipped,
        swaps=swaps,
        known=known,
        knowledge=knowledge,
        strata=strata,
        remarks=(*notices, *remarks),
    )


def _problems(
    study: Study, layer_of: Any, subsets: Mapping[str, list[str]], panels: Mapping[View, Panel]
) -> dict[tuple[View, str, str], Problem]:
    problems = {}
    for subset, layers in subsets.items():
        variables = np.flatnonzero(np.isin(layer_of, layers))
        masks = {
            name: rules.mask(list(layer_of[variables])) for name, rules in study.constraints.items()
        }
        for view, panel in panels.items():
            data = digest(panel.values[:, variables], panel.subject, panel.follows, panel.stretch)
            for name, allowed in masks.items():
                problem = Problem(view, variables, allowed, digest(data, allowed))
                problems[view, subset, name] = problem
    return problems


def _subsets(study: Study, letters: Mapping[str, str]) -> tuple[str, ...]:
    try:
        asked = study.omics or every_subset(letters.values())
        return tuple(dict.fromkeys(subset_named(word, letters) for word in asked))
    except InputError as error:
        raise InputError(f"{study.path}: [grid] omics: {error}") from None


def _check_networks(study: Study, variables: int) -> None:
    if variables > MOST_IN_NETWORKS:
        raise InputError(
            f"{study.path}: the networks would have {variables:,} variables, and the limit is "
            f"{MOST_IN_NETWORKS:,}. Lower network_features. Ready series have no such setting, so "
            "give those fewer columns, or give the raw tables."
        )


def _check_size(
    study: Study, layer_of: Names, omics: Sequence[str], letters: Mapping[str, str]
) -> None:
    advice = "Raise min_prevalence or set max_features for the largest layer, or use a higher rank."
    if len(layer_of) > MOST_VARIABLES:
        raise InputError(
            f"{study.path}: the series have {len(layer_of):,} variables, and the limit is "
            f"{MOST_VARIABLES:,}. {advice}"
        )
    _check_networks(study, 0 if study.tables else len(layer_of))
    for own in (layers_in(one, letters) for one in richest(omics)):
        if (links := count_links(study, layer_of[np.isin(layer_of, own)])) > MOST_LINKS:
            raise InputError(
                f"{study.path}: there are {links:,} links to test, and the limit is "
                f"{MOST_LINKS:,}. {advice}"
            )
    settings = sum(prod(map(len, method.axes.values())) for method in study.methods.values())
    experiments = settings * len(omics) * len(study.alignments)
    if experiments > MOST_EXPERIMENTS:
        raise InputError(
            f"{study.path}: the grid has {experiments:,} experiments, and the limit is "
            f"{MOST_EXPERIMENTS:,}. Sweep fewer values, or split the study."
        )


def _check_blocks(study: Study, blocks: int) -> None:
    if blocks > MOST_BLOCKS:
        raise InputError(
            f"{study.path}: the grid needs over {MOST_BLOCKS:,} task files, which is the limit. "
            "Use fewer bootstraps or settings, pool PCMCI's subjects, or split the study."
        )


def _unconnected_layers(study: Study, letters: Mapping[str, str]) -> Iterator[str]:
    for name, constraint in {**study.constraints, **study.tested}.items():
        rules = constraint.rules_on([CLINICAL, *letters])
        connected = {layer for rule in rules for layer in (rule.source, rule.target)}
        for layer in letters:
            if layer not in connected:
                yield f"constraint {name} has no rule for {layer}, which get only their own lags"


def _settings(method: MethodGrid) -> Iterator[tuple[dict[str, Any], Settings]]:
    for values in product(*method.axes.values()):
        point = dict(zip(method.axes, values, strict=True))
        swept = {key: value for key, value in point.items() if key != "constraint"}
        yield point, method.learner.settings(**method.fixed, **swept)


def _blocks(
    study: Study, learner: Learner[Any], alignment: str, panel: Panel, settings: Settings
) -> list[range]:
    try:
        return learner.blocks(panel, settings)
    except InputError as error:
        where = f"{study.path}: [methods.{learner.name}] on {study.source(alignment)}"
        raise InputError(f"{where}: {error}") from None
