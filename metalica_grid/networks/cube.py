"""Reducing the experiments' saved blocks into the cube."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.data.twins import twins_among
from metalica_grid.io.folder.layout import CUBE
from metalica_grid.io.stores import cube
from metalica_grid.networks.experiments import Experiment
from metalica_grid.networks.learners.protocol import is_directed
from metalica_grid.networks.learning import Tally
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Saved


def cube_parts(
    setup: Setup, experiments: Sequence[Experiment], saved: Saved, errors: Mapping[str, str]
) -> dict[str, Callable[[Path], None]]:
    """Give what writes each node, and the root, by its place in the folder."""
    held = setup.whole.variables.take(setup.panels.variables)
    layer_of, skipped = dict(zip(held.names, held.layer, strict=True)), setup.panels.skipped
    twins = {k: twins_among(one.values, one.layer) for k, one in setup.panels.complete.items()}

    def write(node: cube.CubeNode, own: Sequence[Experiment], path: Path) -> None:
        cells = (_cell(one, twins[one.cell["alignment"]], saved, errors) for one in own)
        cube.write_node(path, node, cells, layer_of, skipped)

    parts: dict[str, Callable[[Path], None]] = {}
    for node in _nodes(setup, {one.kind for one in experiments}):
        own = [one for one in experiments if one.kind == node.name]
        parts[f"{CUBE}/{node.name}"] = partial(write, node, own)
    return parts | {CUBE: partial(cube.write_root, attributes=_root(setup, experiments))}


def _nodes(setup: Setup, kinds: Collection[str]) -> Iterator[cube.CubeNode]:
    shared = {"alignment": setup.study.alignments, "omics": setup.omics}
    for name, grid in setup.study.methods.items():
        if (control := f"{name}/{cube.SWAPPED}") in kinds:
            axes = {**shared, **grid.axes, "swap": list(setup.swaps)}
            yield cube.CubeNode(control, axes, grid.fixed, arrays=["support"])
        yield cube.CubeNode(name, {**shared, **grid.axes}, grid.fixed, grid.learner.marks)


def _root(setup: Setup, experiments: Sequence[Experiment]) -> dict[str, Any]:
    study = setup.study
    # The settings that a learner took from the real data: method, alignment, key and value.
    derived = {
        (one.kind, one.cell["alignment"], key, value): None
        for one in experiments
        for key, value in one.settings
        if one.kind in study.methods
        and value != {**study.methods[one.kind].fixed, **one.cell}.get(key, value)
    }
    return {
        "seed": study.seed,
        "min_support": study.min_support,
        "letters": dict(setup.letters),
        "settings": {name: {**one.axes, **one.fixed} for name, one in study.methods.items()},
        "derived": list(map(list, derived)),
        "constraints": {
            name: {"rules": sorted(one.rules), "project": one.project}
            for name, one in study.constraints.items()
        },
        "input_sha256": setup.provenance["input_sha256"],
    }


def _cell(
    experiment: Experiment, twins: list[Ints], saved: Saved, errors: Mapping[str, str]
) -> cube.Cell:
    """An experiment that lacks any block is failed, and has no support at all."""
    problem = experiment.problem
    edges: dict[str, Any] = {"allowed": problem.allowed}
    facts: dict[str, Any] = {"fingerprint": experiment.fingerprint}
    tallies = []
    for name in experiment.replicates:
        if (block := saved.get(name)) is None:
            facts |= {"status": cube.FAILED, "error": errors.get(name, "a task file is missing")}
            break
        tallies.append(block["tally"])
    else:
        replicates = sum(map(len, experiment.replicates.values()))
        averages = _averages(experiment, np.concatenate(tallies), replicates)
        for own in twins:
            _share(averages, np.isin(problem.variables, own))
        edges |= averages
        facts |= {"status": cube.DONE, "replicates": replicates}
        for task in experiment.tasks:
            facts["skill"] = (saved.get(task.job.names[0]) or {}).get("skill", np.nan)
    return cube.Cell(experiment.cell, problem.variables, edges, facts)


def _share(averages: dict[str, Any], twins: Bools) -> None:
    """Give all twins the edges of the one that has most, which only came first in a tie."""
    cells = (..., *np.ix_(twins, ~twins))
    for axis in (-2, -1) if twins.any() else ():  # as sources, and as targets
        views = {name: own.swapaxes(axis, -2) for name, own in averages.items()}
        strongest = views["support"][cells].argmax(-2, keepdims=True)
        for name, own in views.items():
            best = strongest if name == "weight" else own[cells].argmax(-2, keepdims=True)
            own[cells] = np.take_along_axis(own[cells], best, -2)


def _averages(experiment: Experiment, records: Tally, replicates: int) -> dict[str, Any]:
    allowed = experiment.problem.allowed

    def total(chosen: Tally, field: str) -> Any:
        return np.bincount(chosen["position"], chosen[field], allowed.size).reshape(allowed.shape)

    directed = records[is_directed(experiment.learner)[records["mark"]]]
    found = total(directed, "found")
    weight = total(directed, "weight") / np.where(found > 0, found, np.nan)
    averages = {"support": found / replicates, "weight": weight}
    if marks := experiment.learner.marks:
        by_mark = [total(records[records["mark"] == mark], "found") for mark in range(len(marks))]
        averages["mark_support"] = np.array(by_mark) / replicates
        possible = experiment.learner.possible_marks(experiment.settings)
        averages["mark_support"][~np.isin(marks, possible)] = np.nan
    return averages
