"""A whole question in one file: how much does each variable vary?"""

import numpy as np

from metalica_grid.core.schema import Array, table_node
from metalica_grid.question.protocol import Question, Table
from metalica_grid.question.tasks import Work

ARRAYS = {
    "target": Array(("row",), "the variable", ""),
    "spread": Array(("row",), "its standard deviation over all visits"),
}


def spreads(series, _allowed):
    return {"target": series.names, "spread": np.nanstd(series.values, axis=0)}


class Spreads(Question):
    name = "spreads"
    tables = (Table("spreads", ARRAYS, title="How much each variable varies"),)

    def work(self, setup, earlier):
        work = Work(self.name, {}, setup.problem(np.arange(len(setup.whole.names))))
        work.step(spreads)
        return [work]

    def nodes(self, setup, answered):
        for _, answer in answered:
            if answer:
                yield "spreads", table_node(ARRAYS, answer)
