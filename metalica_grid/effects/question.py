"""The effects of events, and the differences between groups, as a question."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import xarray as xr

from metalica_grid.core.arrays import Arrays
from metalica_grid.core.schema import Array, declared, labels
from metalica_grid.data.layers import Role, Variables, richest
from metalica_grid.effects.differences import link_differences
from metalica_grid.effects.events import event_effects
from metalica_grid.effects.queries import TABLES
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Work
from metalica_grid.stats.estimates import estimate_arrays

_EVENT = ("event", "target")
EVENT_ARRAYS = {
    **estimate_arrays(_EVENT, "the target's change in the windows, beyond its own course"),
    "q": Array(_EVENT, "the false discovery rate of the claim that the event moves the target"),
    "subjects": Array(_EVENT, "subjects with visits both before and in a window", 0),
}
_PAIR, _GROUP = ("link", "groups"), ("link", "group")
DIFFERENCE_ARRAYS = {
    "source": Array(("link",), "the link's source", ""),
    "target": Array(("link",), "the link's target", ""),
    "lag": Array(("link",), "the link's lag", -1),
    **estimate_arrays(_PAIR, "the first group's direct slope, less the second's", "difference"),
    "q": Array(_PAIR, "the false discovery rate of the claim that the link differs"),
    "effect": Array(_GROUP, "the direct slope within the group's subjects"),
    "effect_low": Array(_GROUP, "the lower end of its 95% interval"),
    "effect_high": Array(_GROUP, "the upper end of its 95% interval"),
}
EVENT_WORK = "events"
_VERSION = 2


class Effects(Question):
    name, needs, tables = "effects", ("links",), TABLES

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        found = []
        for links in (one for one in earlier["links"] if one.cell["omics"] in richest(setup.omics)):
            if setup.whole.events:
                problem = setup.problem(links.problem.variables)
                found.append(Work(EVENT_WORK, links.cell, problem, _VERSION))
                found[-1].step(event_effects)
            if len(setup.whole.design.groups) > 1:
                found.append(Work("differences", links.cell, links.problem, _VERSION))
                found[-1].step(link_differences, links.blocks[-1:], links.tasks[-1].seconds)
        return found

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        for work, answer in answered:
            if answer:
                ends = setup.whole.ends.take(setup.ends_of(work.problem))
                groups = setup.whole.design.groups
                is_events = work.kind == EVENT_WORK
                node = _events(answer, ends) if is_events else _differences(answer, ends, groups)
                yield f"{work.cell['omics']}/{work.kind}", node


def _events(effects: Arrays, ends: Variables) -> xr.Dataset:
    """Lay out every event against every target. A pair that is not among the `effects` has none."""
    targets, events = np.split(ends.names, [np.argmax(ends.having(Role.EVENT))])
    arrays = {}
    for name, array in EVENT_ARRAYS.items():
        arrays[name] = np.full((len(events), len(targets)), array.no_answer)
        arrays[name][effects["source"] - len(targets), effects["target"]] = effects[name]
    return declared(EVENT_ARRAYS, arrays, event=events, target=targets)


def _differences(differences: Arrays, ends: Variables, groups: Sequence[str]) -> xr.Dataset:
    named = {end: ends.names[differences[end]] for end in ("source", "target")}
    pairs = labels(f"{first} vs {second}" for first, second in combinations(groups, 2))
    return declared(DIFFERENCE_ARRAYS, differences | named, group=labels(groups), groups=pairs)
