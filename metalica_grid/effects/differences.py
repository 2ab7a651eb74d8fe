"""Whether links differ between groups of subjects."""

from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from metalica_grid.core.arrays import Bools
from metalica_grid.data.constraints import rows_by_rule
from metalica_grid.data.grades import Grade
from metalica_grid.data.series import Series
from metalica_grid.question.tasks import Answer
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
    tests = [
        tested_slopes({name: own[:, one] for name, own in fits.items()}, families, 0.0)
        for one in groups
    ]
    error, freedom = (
        np.column_stack([one[key] for one in tests]) for key in ("steady_error", "freedom")
    )
    error, slope = np.hypot(error, IMPRECISION * fits["unit"]), fits["slope"]
    first, second = np.transpose(list(combinations(groups, 2)))
    difference, total = (
        slope[:, first] - slope[:, second],
        np.hypot(error[:, first], error[:, second]),
    )
    parts = error**4 / freedom
    shared = total**4 / (parts[:, first] + parts[:, second])
    p = 2 * stdtr(shared, -np.abs(difference) / total)
    cells, strong = np.arange(p.size).reshape(p.shape), links["grade"] >= Grade.SET
    families = [
        cells[own[strong[own] == kind]].ravel() for own in families for kind in (True, False)
    ]
    half, own_half = total * stdtrit(shared, 0.975), error * stdtrit(freedom, 0.975)
    return {key: links[key] for key in ("source", "target", "lag")} | {
        "difference": difference,
        "low": difference - half,
        "high": difference + half,
        "p": p,
        "q": gated_q(p.ravel(), [families]).reshape(p.shape),
        "effect": slope,
        "effect_low": slope - own_half,
        "effect_high": slope + own_half,
    }
