"""Whether links differ between groups of subjects."""

from itertools import combinations

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools
from metalica_grid.data.constraints import rows_by_rule
from metalica_grid.data.grades import Grade
from metalica_grid.data.series import Series
from metalica_grid.question.tasks import Answer
from metalica_grid.stats.estimates import difference, with_interval
from metalica_grid.stats.fdr import gated_q
from metalica_grid.stats.moderation import IMPRECISION, tested_slopes


def link_differences(series: Series, _allowed: Bools, rated: Answer) -> Answer:
    """Compare each pair of groups by Welch's test, from the links' fits within each group.

    The links that are direct in the whole cohort are a family apart. Whether they are says nothing
    of a difference that is not there, so they may have the lighter correction.
    """
    if not (fits := rated["groups"]):
        return {}
    links, groups = rated["links"], range(len(series.design.groups))
    families = list(rows_by_rule(links, series.layer).values())
    each = []
    for group in groups:
        own = {name: values[:, group] for name, values in fits.items()}
        tested = tested_slopes(own, families, IMPRECISION)
        each.append(with_interval(own["slope"], tested["se"], tested["df"]))
    pairs = _side_by_side([difference(*pair) for pair in combinations(each, 2)])
    alone, p = _side_by_side(each), pairs["p"]
    cells, strong = np.arange(p.size).reshape(p.shape), links["grade"] >= Grade.SET
    families = [cells[own[part[own]]].ravel() for own in families for part in (strong, ~strong)]
    return {
        **{key: links[key] for key in ("source", "target", "lag")},
        "difference": pairs.pop("effect"),
        **pairs,
        "q": gated_q(p.ravel(), [families]).reshape(p.shape),
        "effect": alone["effect"],
        "effect_low": alone["low"],
        "effect_high": alone["high"],
    }


def _side_by_side(estimates: list[Arrays]) -> Arrays:
    return {name: np.column_stack([one[name] for one in estimates]) for name in estimates[0]}
