"""Whether links differ between groups of subjects."""

from itertools import combinations

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools
from metalica_grid.core.schema import Array, declared, labels
from metalica_grid.data.constraints import rows_by_rule
from metalica_grid.data.grades import LEVEL, Grade
from metalica_grid.data.layers import richest
from metalica_grid.data.series import Series
from metalica_grid.io.stores.evidence import round_noise
from metalica_grid.links.difference_queries import TABLES
from metalica_grid.links.fit.blocks import lined_up
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Answer, Reader, Work
from metalica_grid.stats.estimates import difference, estimate_arrays, half_width
from metalica_grid.stats.fdr import gated_q
from metalica_grid.stats.moderation import IMPRECISION, tested_slopes

_VERSION = 4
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


class Differences(Question):
    name, needs, tables = "differences", ("links",), TABLES

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        found = []
        for links in earlier["links"] if len(setup.whole.design.groups) > 1 else ():
            if links.cell["omics"] in richest(setup.omics):
                found.append(
                    Work(self.name, links.cell, links.problem, _VERSION, bulky=links.bulky)
                )
                _, *fits, rated = links.blocks
                found[-1].step(link_differences, (), links.tasks[-1].seconds, [rated, *fits])
        return found

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        groups = setup.whole.design.groups
        pairs = labels(f"{a} vs {b}" for a, b in combinations(groups, 2)) if groups[1:] else ()
        for work, answer in ((work, answer) for work, answer in answered if answer):
            if work.bulky:
                round_noise(answer, ~(answer["q"] <= 2 * LEVEL).any(axis=1))
            names = setup.whole.ends.names[setup.ends_of(work.problem)]
            names = names.astype("T") if work.bulky else names  # xarray would copy each object
            answer |= {end: names[answer[end]] for end in ("source", "target")}
            node = declared(DIFFERENCE_ARRAYS, answer, group=labels(groups), groups=pairs)
            yield f"{work.cell['omics']}/differences", node


def link_differences(series: Series, allowed: Bools, rated: Reader, *blocks: Reader) -> Answer:
    """Compare each pair of groups by Welch's test, from the links' fits within each group.

    The links that are direct in the whole cohort are a family apart. Whether they are says nothing
    of a difference that is not there, so they may have the lighter correction.
    """
    links, (_, _, fits, _), _ = lined_up(allowed, blocks, lambda part, _: part == "groups")
    if not fits:
        return {}
    families = list(rows_by_rule(links, series.layer).values())
    each = []
    for group in range(len(series.design.groups)):
        tested = tested_slopes({k: one[:, group] for k, one in fits.items()}, families, IMPRECISION)
        each.append({"effect": fits["slope"][:, group], "se": tested["se"], "df": tested["df"]})
    slopes = fits["slope"]
    del fits, tested
    pairs = _side_by_side([difference(*pair) for pair in combinations(each, 2)])
    half, p = np.column_stack([half_width(one["se"], one["df"]) for one in each]), pairs["p"]
    del each
    grade = rated(lambda _, name: name == "grade")["links"]["grade"]
    cells, strong = np.arange(p.size).reshape(p.shape), grade >= Grade.SET
    families = [cells[own[part[own]]].ravel() for own in families for part in (strong, ~strong)]
    return {
        **{key: links[key] for key in ("source", "target", "lag")},
        "difference": pairs.pop("effect"),
        **pairs,
        "q": gated_q(p.ravel(), [families]).reshape(p.shape),
        "effect": slopes,
        "effect_low": slopes - half,
        "effect_high": slopes + half,
    }


def _side_by_side(estimates: list[Arrays]) -> Arrays:
    return {name: np.column_stack([one.pop(name) for one in estimates]) for name in [*estimates[0]]}
