"""What each treatment did, as a question."""

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Arrays, Names
from metalica_grid.core.schema import declared, labels, table_node
from metalica_grid.data.layers import Role, richest
from metalica_grid.effects.arrays import (
    ARM_ARRAYS,
    EFFECT_ARRAYS,
    EVENT_ARRAYS,
    MATRICES,
    PREDICTOR_ARRAYS,
    as_rows,
    matrix_node,
)
from metalica_grid.effects.courses import over_time
from metalica_grid.effects.predictors import who_responds
from metalica_grid.effects.queries import TABLES, with_intervals
from metalica_grid.effects.totals import total_effects
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Work

TOTALS = "effects"
_VERSION = 4


class Effects(Question):
    name, needs, tables = "effects", ("links",), TABLES

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        design, found = setup.whole.design, []
        tested = [one for one in earlier["links"] if one.cell["omics"] in richest(setup.omics)]
        if design.has_causes:
            problem = setup.problem(
                np.unique(np.concatenate([k.problem.variables for k in tested]))
            )
            found = [Work(kind, {}, problem, _VERSION) for kind in (TOTALS, "courses", "responses")]
            totals = found[0].step(total_effects)
            found[1].step(over_time)
            found[2].step(who_responds, [totals])
        return found

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        for work, answer in ((work, answer) for work, answer in answered if answer):
            for name, arrays in ({TOTALS: answer} if work.kind == TOTALS else answer).items():
                if arrays and name in MATRICES:
                    yield name, matrix_node(MATRICES[name], arrays)
                elif arrays:
                    yield (
                        name,
                        table_node(ARM_ARRAYS if name == "arms" else PREDICTOR_ARRAYS, arrays),
                    )
            for subset in (
                richest(setup.omics) if work.kind == TOTALS and setup.whole.events else ()
            ):
                own = setup.whole.names[setup.variables_of(subset, Role.OUTCOME)]
                yield f"{subset}/events", _events(answer, labels(setup.whole.events), own)


def _events(effects: Arrays, events: Names, targets: Names) -> xr.Dataset:
    """Lay out the whole effect behind each link from an event, beside a subset's links."""
    rows = with_intervals(as_rows(EFFECT_ARRAYS, effects)).query("event != ''")
    rows = rows.set_index(["event", "target"]).reindex(
        pd.MultiIndex.from_product([events, targets])
    )
    rows["subjects"] = rows["subjects"].fillna(0).astype(int)
    arrays = {name: rows[name].to_numpy().reshape(len(events), -1) for name in EVENT_ARRAYS}
    return declared(EVENT_ARRAYS, arrays, event=events, target=targets)
