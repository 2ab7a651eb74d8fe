"""Whether an event acts on a feature directly, or only through the feature's parents."""

import numpy as np

from metalica_grid.core.arrays import Arrays, Floats, joined
from metalica_grid.core.schema import unanswered
from metalica_grid.data.grades import Basis, Grade, Reason, grade_of
from metalica_grid.data.series import Series
from metalica_grid.effects.events import Comparison, comparisons, families_of, most_cautious
from metalica_grid.links.adjust.adjusted import Adjusted
from metalica_grid.links.arrays import LINK_ARRAYS
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.links.fit.parents import controls_of, least_squares
from metalica_grid.stats.fdr import gated_q, local_fdr

# A noisy parent's slope is too small, so it passes on more than it seems to. A direct effect must
# exceed what it seems to pass on by this factor.
_MARGIN = 2


def event_links(series: Series, adjusted: Adjusted, whole: Arrays) -> Arrays:
    """Grade the pairs of the `whole` effects as links. Such an effect counts as an association."""
    slopes = {layer: _parents_slopes(adjusted, layer) for layer in series.layers}
    tests = joined(_beyond_parents(one, slopes[one.layer]) for one in comparisons(series))
    direct = most_cautious(tests, families := families_of(tests, series), shown=1)
    direct["effect"][np.isnan(whole["effect"])] = np.nan  # of what is absent throughout
    links = unanswered(LINK_ARRAYS, count := len(whole["q"])) | direct
    links |= {key: whole[key] for key in ("source", "target", "subjects")}
    links |= {"lag": np.zeros(count, dtype=np.int32), "association_effect": whole["effect"]}
    links["association_q"] = whole["q"]
    links["q"] = np.maximum(gated_q(direct["joint_p"], [families]), whole["q"])
    for own in (one[np.isfinite(direct["joint_p"][one])] for one in families):
        links["local_fdr"][own] = local_fdr(direct["joint_p"][own])
    grade = grade_of(links)
    passed_on = (grade == Grade.ASSOCIATED) & (tests["passed_by"] >= 0)
    reasons = {
        Reason.NONE: grade == Grade.DIRECT,
        Reason.VARIABLE: passed_on,
        Reason.NO_ASSOCIATION: whole["joint_p"] > 0.5,
    }
    return links | {
        "grade": grade,
        "within_effect": np.where(grade == Grade.DIRECT, direct["effect"], whole["effect"]),
        "rests_on": np.where(grade == Grade.NONE, Basis.NONE, Basis.WITHIN),
        "why_not_direct": np.select(list(reasons.values()), list(reasons), Reason.TOO_LITTLE_DATA),
        "explained_by": np.where(passed_on, tests["passed_by"], -1),
    }


def _parents_slopes(adjusted: Adjusted, layer: str) -> Floats:
    """Give `[lag * variables + variable, target]`, from series without the events."""
    series, factors, _, parents = adjusted
    targets = np.flatnonzero(series.layer == layer)
    slopes = np.zeros((2 * len(parents), len(targets)))
    if plain := model_matrix(series, layer):
        table = plain.given(factors, series, layer).table[:, : len(plain.visits)]
        for own, columns in controls_of(targets[parents[targets, 0] >= 0], parents):
            places = np.searchsorted(targets, own)[:, None]
            slopes[columns, places] = least_squares(table, columns, own)
    return slopes


def _beyond_parents(comparison: Comparison, slopes: Floats) -> Arrays:
    """Test the whole effect, the direct one, and the direct one less its margin."""
    series, layer, values = comparison.series, comparison.layer, comparison.values
    targets, moved = comparison.targets, comparison.moved
    table = np.hstack([values, _earlier(series, layer, values)])[series.has(layer)]
    own_past = len(moved) + targets, np.arange(len(targets))
    kept = table[:, own_past[0]] * slopes[own_past]
    passed = table @ slopes - kept
    direct = table[:, targets] - kept - passed
    tests = comparison.tests(direct, direct - _MARGIN * passed)
    shares = slopes * np.tile(moved, 2)[:, None] * np.sign(moved[targets])
    shares[own_past] = 0
    # As for any link, parents explain an effect only if they take at least half of it.
    explained = shares.sum(axis=0) > tests["slope"][:, 1, 1] * np.sign(moved[targets])
    passed_by = np.where(explained & shares.any(axis=0), shares.argmax(axis=0) % len(moved), -1)
    return tests | {"passed_by": passed_by}


def _earlier(series: Series, target: str, values: Floats) -> Floats:
    """Each variable a step before each visit. What was not measured is at its subject's level."""
    earlier = np.empty(values.shape)
    for layer, (visit, weight) in series.past(target).items():
        own = series.layer == layer
        earlier[:, own] = values[np.ix_(visit, own)] * weight[:, None]
    return earlier
