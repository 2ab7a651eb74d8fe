"""Forecasts and their skill, as a question. It is asked only if the study has a [forecast]."""

from collections.abc import Sequence

import numpy as np

from metalica_grid.core.arrays import Arrays
from metalica_grid.core.schema import declared, table_node
from metalica_grid.forecast import steps
from metalica_grid.forecast.arrays import MODEL_ARRAYS, SKILL_ARRAYS, held_out_node
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question, Table
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Work

_VERSION = 1


class Forecasts(Question):
    name = "forecast"
    tables = (Table("forecast", SKILL_ARRAYS, title="Skill of the forecasts, in unseen subjects"),)

    def work(self, setup: Setup, earlier: Earlier) -> Sequence[Work]:
        if not setup.study.forecast:
            return []
        series, folds = setup.whole, steps.count_folds(setup.whole, setup.study.forecast.folds)
        problem = setup.problem(np.arange(len(series.names)))
        model, skill = (
            Work(kind, {}, problem, _VERSION) for kind in ("forecast/model", "forecast/folds")
        )
        seconds = min(len(series.names), 30) * min(len(series.time), 1500) / 4000
        model.step(steps.fit_all, (), seconds)
        options = {"folds": folds, "seed": setup.study.seed}
        skill.step(
            steps.judge,
            [skill.step(steps.fit_fold, (), seconds, (), fold=k, **options) for k in range(folds)],
        )
        return [model, skill]

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        for _, answer in answered:
            if answer and "skill" in answer:
                yield self.name, table_node(SKILL_ARRAYS, answer["skill"])
                yield "held_out", held_out_node(_as_stored(answer["held_out"]))
            elif answer:
                yield "model", declared(MODEL_ARRAYS, _as_stored(answer))


def _as_stored(arrays: Arrays) -> Arrays:
    """Task files give text of a fixed width, which Zarr has no standard for."""
    return {
        key: own.astype(object) if own.dtype.kind == "U" else own for key, own in arrays.items()
    }
