"""Replication between two halves of the subjects, as a question."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from metalica_grid.core.arrays import joined
from metalica_grid.core.schema import table_node
from metalica_grid.data.layers import richest
from metalica_grid.data.stretches import FEWEST_SUBJECTS
from metalica_grid.data.swaps import Half
from metalica_grid.effects.question import TOTALS
from metalica_grid.links import planning, steps
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question, Table
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Work
from metalica_grid.replication import halves

_TITLE = "Findings of half the subjects, in the other half"


class Replication(Question):
    name, needs = "replication", ("links", "effects")
    tables = (Table("replication", halves.REPLICATION_ARRAYS, title=_TITLE),)

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        if not _is_done(setup):
            return []
        both, found = [Half(setup.study.seed, side) for side in range(2)], []
        for real in (one for one in earlier["effects"] if one.kind == TOTALS):
            found.append(work := Work("replication/effects", {}, real.problem, real.version))
            work.step(
                halves.effects_beside, [work.step(halves.effects_in_half, half=k) for k in both]
            )
        for real in (one for one in earlier["links"] if one.cell["omics"] in richest(setup.omics)):
            found.append(work := Work("replication/links", real.cell, real.problem, real.version))
            rated = []
            for half in both:
                first = len(work.blocks)
                planning.add_fits(setup, work, steps.fit, half)
                blocks = work.blocks[first:]
                rated.append(planning.add_rating(setup, work, halves.links_in_half, blocks, 1 / 6))
            work.step(halves.links_beside, rated)
        return found

    def remarks(self, setup: Setup, work: Sequence[Work]) -> Iterator[str]:
        if setup.study.replicate and not work:
            yield f"replication needs {2 * FEWEST_SUBJECTS} subjects, or clusters of them"

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        return {"replicated": bool(work)}

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        if table := joined(answer for _, answer in answered if answer):
            yield self.name, table_node(halves.REPLICATION_ARRAYS, table)


def _is_done(setup: Setup) -> bool:
    clusters = len(np.unique(setup.whole.design.cluster))
    return setup.study.replicate and clusters >= 2 * FEWEST_SUBJECTS
