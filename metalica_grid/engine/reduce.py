"""Reducing a plan's task files into its stores."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from metalica_grid.data.schema import DONE, FAILED
from metalica_grid.engine.learning import Tally, is_directed
from metalica_grid.engine.planning.plan import Experiment, Plan
from metalica_grid.engine.reduce_evidence import reduce_to_evidence
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.io.folder.layout import CUBE, EVIDENCE, SERIES
from metalica_grid.io.stores.cube import SWAPPED, Cell, CubeNode, write_node, write_root
from metalica_grid.io.stores.formats import format_attributes
from metalica_grid.io.stores.series import series_dataset


def store_parts(
    plan: Plan, files: TaskFiles, errors: Mapping[str, str]
) -> dict[str, Callable[[Path], None]]:
    """Give what writes each store, or each node of the cube, by its place in the folder."""
    nodes = {
        f"{CUBE}/{node.name}": partial(_write_node, plan, files, errors, node)
        for node in _nodes(plan)
    }
    return {
        EVIDENCE: partial(_write_evidence, plan, files, errors),
        **nodes,
        SERIES: partial(_write_series, plan),
        CUBE: partial(_write_root, plan),
    }


def _write_series(plan: Plan, path: Path) -> None:
    series = series_dataset(plan.series)
    series.attrs = format_attributes("series") | dict(plan.facts)
    series.to_zarr(path, consolidated=False)


def _write_evidence(plan: Plan, files: TaskFiles, errors: Mapping[str, str], path: Path) -> None:
    reduce_to_evidence(plan, files, errors).to_zarr(path, consolidated=False)


def _write_node(
    plan: Plan, files: TaskFiles, errors: Mapping[str, str], node: CubeNode, path: Path
) -> None:
    """An experiment that lacks any block is failed, and has no support at all."""
    cells = (_cell(one, files, errors) for one in plan.everything if one.node == node.name)
    layer_of = dict(zip(plan.names[plan.networked], plan.layer_of[plan.networked], strict=True))
    write_node(path, node, cells, layer_of, plan.skipped)


def _nodes(plan: Plan) -> Iterator[CubeNode]:
    shared = {"alignment": plan.study.alignments, "omics": plan.omics}
    controls = {one.node for one in plan.controls}
    for name, grid in plan.study.methods.items():
        if (control := f"{name}/{SWAPPED}") in controls:
            axes = {**shared, **grid.axes, "swap": list(plan.swaps)}
            yield CubeNode(control, axes, grid.fixed, arrays=["support"])
        yield CubeNode(name, {**shared, **grid.axes}, grid.fixed, grid.learner.marks)


def _write_root(plan: Plan, path: Path) -> None:
    study = plan.study
    constraints = {
        name: {"rules": sorted(constraint.rules), "project": constraint.project}
        for name, constraint in study.constraints.items()
    }
    write_root(
        path,
        attributes={
            "seed": study.seed,
            "min_support": study.min_support,
            "letters": dict(plan.letters),
            "settings": {name: {**one.axes, **one.fixed} for name, one in study.methods.items()},
            "derived": _derived(plan),
            "constraints": constraints,
            "input_sha256": plan.facts["input_sha256"],
        },
    )


def _derived(plan: Plan) -> list[list[Any]]:
    """List the settings that a learner took from the data: method, alignment, key and value."""
    rows = {
        (one.learner.name, one.cell["alignment"], key, value): None
        for one in plan.experiments
        for key, value in one.settings
        if value != {**plan.study.methods[one.learner.name].fixed, **one.cell}.get(key, value)
    }
    return [list(row) for row in rows]


def _cell(experiment: Experiment, files: TaskFiles, errors: Mapping[str, str]) -> Cell:
    problem = experiment.problem
    edges: dict[str, Any] = {"allowed": problem.allowed}
    facts: dict[str, Any] = {"fingerprint": experiment.fingerprint}
    tallies = []
    for name in experiment.blocks:
        if (saved := files.read(name)) is None:
            facts |= {"status": FAILED, "error": errors.get(name, "a task file is missing")}
            break
        tallies.append(saved["tally"])
    else:
        replicates = sum(map(len, experiment.blocks.values()))
        edges |= _averages(experiment, np.concatenate(tallies), replicates)
        facts |= {"status": DONE, "replicates": replicates}
    return Cell(experiment.cell, problem.variables, edges, facts)


def _averages(experiment: Experiment, records: Tally, replicates: int) -> dict[str, Any]:
    allowed = experiment.problem.allowed

    def total(chosen: Tally, field: str) -> Any:
        return np.bincount(chosen["position"], chosen[field], allowed.size).reshape(allowed.shape)

    directed = records[is_directed(experiment.learner)[records["mark"]]]
    found = total(directed, "found")
    averages = {
        "support": found / replicates,
        "weight": total(directed, "weight") / np.where(found > 0, found, np.nan),
    }
    if marks := experiment.learner.marks:
        by_mark = [total(records[records["mark"] == mark], "found") for mark in range(len(marks))]
        averages["mark_support"] = np.array(by_mark) / replicates
        possible = experiment.learner.possible_marks(experiment.settings)
        averages["mark_support"][~np.isin(marks, possible)] = np.nan
    return averages
