"""What stratified tables measured, and the mechanisms that knowledge suggests, as a question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.schema import table_node
from metalica_grid.data.series import Series
from metalica_grid.knowledge.mechanisms import mechanisms, shown_links
from metalica_grid.knowledge.queries import MEASURED_ARRAYS, MECHANISM_ARRAYS, TABLES
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Answer, Work

_VERSION = 1


class Mechanisms(Question):
    name, needs, tables = "mechanisms", ("links",), TABLES

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        if not setup.knowledge.priors:
            return []
        subsets = sorted(earlier["links"], key=lambda one: len(one.cell["omics"]), reverse=True)
        work = Work(self.name, {}, setup.problem(np.arange(len(setup.whole.names))), _VERSION)
        work.step(
            _suggest,
            [one.blocks[-1] for one in subsets],
            places=[one.problem.variables for one in subsets],
            genes=setup.knowledge.genes,
            exchanges=setup.knowledge.exchanges,
        )
        return [work]

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        return {"circular": setup.knowledge.circular}

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        if len(strata := setup.strata):
            strata = strata.assign(predicted=strata["layer"].isin(setup.whole.predicted))
            yield "measured", table_node(MEASURED_ARRAYS, strata)
        for _, answer in answered:
            if answer and len(answer["source"]):
                yield "mechanisms", table_node(MECHANISM_ARRAYS, answer)


def _suggest(
    series: Series, _allowed: Bools, *rated: Answer, places: Sequence[Ints], **tables: pd.DataFrame
) -> Answer:
    subsets = [
        one["links"] | {end: own[one["links"][end]] for end in ("source", "target")}
        for one, own in zip(rated, places, strict=True)
    ]
    table = mechanisms(shown_links(subsets, series.layer), names=series.names, **tables)
    return {name: np.array(own.tolist()) for name, own in table.items()}
