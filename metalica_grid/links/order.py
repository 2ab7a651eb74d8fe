"""The negative control of lagged links: the same tests, with each subject's visits shuffled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Bools
from metalica_grid.core.schema import Array, table_node
from metalica_grid.data.grades import Grade
from metalica_grid.data.layers import richest
from metalica_grid.data.series import Series
from metalica_grid.data.swaps import Shuffle
from metalica_grid.links import planning, steps
from metalica_grid.links.fit.blocks import lined_up
from metalica_grid.links.rate.grading import graded
from metalica_grid.links.rate.interpretation import is_graded_by
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Answer, Reader, Work

SHUFFLED_ARRAYS = {
    "n_lagged": Array(("row",), "lagged links of any grade, with each subject's visits shuffled", 0)
}


class OrderInTime(Question):
    name, needs, tables = "shuffled", ("links",), ()

    def work(self, setup: Setup, earlier: Earlier) -> Sequence[Work]:
        found = []
        for real in earlier["links"] if setup.study.swaps else ():
            work = Work("links/shuffled", real.cell, real.problem, planning.VERSION)
            planning.add_fits(setup, work, steps.fit_to_count, Shuffle(setup.study.seed))
            if real.cell["omics"] in richest(setup.omics) and len(work.tasks) > 1:
                planning.add_rating(setup, work, count_lagged, work.blocks, 1 / 8)
                found.append(work)
        return found

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        for work, answer in answered:
            if answer:
                yield f"{work.cell['omics']}/shuffled", table_node(SHUFFLED_ARRAYS, answer)


def count_lagged(
    series: Series, allowed: Bools, adjusted: Answer, *blocks: Reader, **known: Any
) -> Answer:
    lagged = allowed & (np.arange(2) == 1)[:, None, None]
    links, fits, _ = lined_up(lagged, blocks, is_graded_by)
    grade = graded(links, fits, series.variables, adjusted["persistent"], **known)["grade"]
    return {"n_lagged": np.array([np.count_nonzero(grade > Grade.NONE)])}
