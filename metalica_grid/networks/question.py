"""The grid of learners, as a question."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError
from metalica_grid.data.layers import Variables, nested_pairs
from metalica_grid.networks.cube import cube_parts
from metalica_grid.networks.experiments import Experiment, experiments_of
from metalica_grid.networks.finding_queries import TABLES
from metalica_grid.networks.learning import learning_tasks
from metalica_grid.question.protocol import Earlier, Question
from metalica_grid.question.setup import Request, Setup
from metalica_grid.question.tasks import Saved, Task, Work

MOST_IN_NETWORKS, MOST_EXPERIMENTS = 2_000, 50_000


class Networks(Question):
    name, tables = "networks", TABLES

    def check(self, study: Request, variables: Variables, subsets: Mapping[str, list[str]]) -> None:
        sizes = Counter(variables.layer[variables.learned])
        tables = study.tables.items()
        most = {name: max(table.most_in_networks, len(table.keep)) for name, table in tables}
        held = sum(min(size, most.get(name, size)) for name, size in sizes.items())
        if held > MOST_IN_NETWORKS:
            raise InputError(
                f"{study.path}: the networks would have {held:,} variables, and the limit is "
                f"{MOST_IN_NETWORKS:,}. Lower network_features. Ready series have no such setting, "
                "so give those fewer columns, or give the raw tables."
            )
        settings = sum(prod(map(len, method.axes.values())) for method in study.methods.values())
        if (experiments := settings * len(subsets) * len(study.alignments)) > MOST_EXPERIMENTS:
            raise InputError(
                f"{study.path}: the grid has {experiments:,} experiments, and the limit is "
                f"{MOST_EXPERIMENTS:,}. Sweep fewer values, or split the study."
            )

    def work(self, setup: Setup, earlier: Earlier) -> list[Experiment]:
        return list(experiments_of(setup))

    def remarks(self, setup: Setup, work: Sequence[Any]) -> Iterator[str]:
        for name, why in setup.panels.skipped.items():
            yield f"{name}: no network is learned, because {why}"
        if not nested_pairs(setup.omics):
            yield "no subset contains another, so no edge can be unrolled or de-confounded"
        for one in (one for one in work if one.cell["omics"] == setup.omics[0]):
            said = one.learner.remarks(setup.panels[one.problem.view], one.settings)
            yield from (f"{one.learner.name}: {remark}" for remark in said)

    def tasks(self, setup: Setup, work: Sequence[Any], finished: Collection[str]) -> list[Task]:
        return [*learning_tasks(setup, work, finished), *super().tasks(setup, work, finished)]

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        return {"skipped": dict(setup.panels.skipped)}

    def parts(
        self, setup: Setup, work: Sequence[Any], saved: Saved, errors: Mapping[str, str]
    ) -> dict[str, Callable[[Path], None]]:
        return cube_parts(setup, work, saved, errors)
