"""Whether an event acts on a feature directly, or only through the feature's parents."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from metalica_grid.core.arrays import Arrays, Floats, Ints, joined
from metalica_grid.core.schema import unanswered
from metalica_grid.data.grades import Basis, Grade, Reason, grade_of
from metalica_grid.data.series import Series
from metalica_grid.data.trends import subject_means
from metalica_grid.effects.arrays import EFFECT_ARRAYS, as_rows
from metalica_grid.effects.comparisons import Comparison
from metalica_grid.effects.model import less_covariates
from metalica_grid.effects.scale import Measured
from metalica_grid.effects.targets import Targets
from metalica_grid.effects.totals import most_cautious
from metalica_grid.links.adjust.adjusted import Adjusted
from metalica_grid.links.arrays import LINK_ARRAYS
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.links.fit.parents import controls_of, least_squares
from metalica_grid.stats.fdr import gated_q, local_fdr

# A noisy parent's slope is too small, so it passes on more than it seems to. A direct effect must
# exceed what it seems to pass on by this factor.
_MARGIN = 2
_ESTIMATE = ("effect", "se", "df", "low", "high", "p")


def event_links(
    series: Series, layers: list[Targets], adjusted: Adjusted, effects: Arrays
) -> Arrays:
    """Grade the events' `effects` as links. A whole effect counts as an association."""
    slopes = {one.layer: _parents_slopes(adjusted, one.layer) for one in layers}
    steady = _steady(series, layers)
    tests = joined(k for one in series.events for k in _tests(series, layers, one, steady, slopes))
    if not tests:
        return {}
    ends = [series.ends.names[tests[end]] for end in ("source", "target")]
    rows = as_rows(EFFECT_ARRAYS, effects).query("event != ''").set_index(["event", "target"])
    whole = {key: own.to_numpy() for key, own in rows.loc[pd.MultiIndex.from_arrays(ends)].items()}
    agreed = np.sign(tests["effect"]) == np.sign(whole["effect"])
    direct = {key: np.where(np.isnan(whole["effect"]), np.nan, tests[key]) for key in _ESTIMATE}
    direct["joint_p"] = np.maximum(np.maximum(tests["joint_p"], whole["joint_p"]), ~agreed)
    keys = [tests["source"], series.layer[tests["target"]]]
    families = list(pd.Series(agreed).groupby(keys).indices.values())
    links = unanswered(LINK_ARRAYS, count := len(agreed)) | direct
    links |= {"source": tests["source"], "target": tests["target"], "subjects": whole["subjects"]}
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
        "rests_on": np.where(grade == Grade.NONE, Basis.NONE, tests["rests_on"]),
        "why_not_direct": np.select(list(reasons.values()), list(reasons), Reason.TOO_LITTLE_DATA),
        "explained_by": np.where(passed_on, tests["passed_by"], -1),
    }


def _parents_slopes(adjusted: Adjusted, layer: str) -> csc_array:
    """Give `[lag * variables + variable, target]`, from series without the events."""
    series, factors, _, parents = adjusted
    targets = np.flatnonzero(series.layer == layer)
    slopes = csc_array((2 * len(parents), len(targets)))
    if plain := model_matrix(series, layer):
        table = plain.given(factors, series, layer).table[:, : len(plain.visits)]
        for own, columns in controls_of(targets[parents[targets, 0] >= 0], parents):
            places = np.broadcast_to(np.searchsorted(targets, own)[:, None], columns.shape)
            fitted = least_squares(table, columns, own).ravel()
            slopes += csc_array((fitted, (columns.ravel(), places.ravel())), slopes.shape)
    return slopes


def _steady(series: Series, layers: list[Targets]) -> tuple[Floats, Floats]:
    """Give `[visit, variable]` levels of the subjects, and how far each visit is from those."""
    values = np.full(series.values.shape, np.nan)
    for one in layers:
        cells = np.ix_(series.has(one.layer), series.layer == one.layer)
        is_once = len(one.visits.time) < len(cells[0])
        own = series.values[cells] if is_once else less_covariates(one.visits, one.measured.values)
        values[cells] = own - np.ma.masked_invalid(own).mean(axis=0).filled(0)
    levels = np.nan_to_num(subject_means(values, series.subject))[series.subject]
    return levels, np.nan_to_num(values - levels)


def _tests(
    series: Series,
    layers: list[Targets],
    event: str,
    steady: tuple[Floats, Floats],
    slopes: dict[str, csc_array],
) -> Iterator[Arrays]:
    levels, changes = steady[0], steady[1].copy()
    compared = [(own, k) for own in layers for k in own.comparisons if k.event == event]
    moved = np.zeros(len(series.layer))
    for own, one in compared:
        members = series.layer == own.layer
        moved[members] = np.nan_to_num(one.readings(own.measured)[""]["effect"])
        if own.measured.relative:  # shares are read against the typical feature
            plain = one.readings(own.measured._replace(relative=False))[""]["effect"]
            typical = np.nan_to_num(plain) - moved[members]
            changes[np.ix_(series.has(own.layer), members)] -= np.outer(
                one.condition.amount, typical
            )
    for own, one in compared:
        earlier = levels + _earlier(series, own.layer, changes)
        rows = series.has(own.layer)
        table = np.hstack([levels + changes, earlier])[rows]
        if len(own.visits.time) < len(table):  # an outcome that describes the subject
            table = subject_means(table, series.subject[rows])[own.visits.subject]
        targets = np.flatnonzero(series.layer == own.layer)
        found = _beyond_parents(own, one, table, targets, slopes[own.layer], moved)
        basis = Basis.WITHIN if one.within else Basis.BETWEEN
        labels = {"source": series.ends.place[event], "rests_on": basis}
        yield found | {key: np.full(len(targets), value) for key, value in labels.items()}


def _beyond_parents(
    layer: Targets,
    comparison: Comparison,
    table: Floats,
    targets: Ints,
    slopes: csc_array,
    moved: Floats,
) -> Arrays:
    """Test the direct effect, and the direct one less its margin."""
    own_past = len(moved) + targets, np.arange(len(targets))
    persistence = csc_array((slopes[own_past], own_past), slopes.shape)
    kept, passed = table @ persistence, table @ (others := slopes - persistence)
    left = np.where(np.isnan(layer.measured.values), np.nan, table[:, targets] - kept - passed)
    detected = comparison.detected(layer.measured)
    direct, beyond = (
        most_cautious(
            [*comparison.readings(Measured(own, layer.measured.seen, False)).values()], detected
        )
        for own in (left, left - _MARGIN * passed)
    )
    opposed = np.sign(direct["effect"]) != np.sign(beyond["effect"])
    joint_p = np.maximum(np.maximum(direct["joint_p"], beyond["joint_p"]), opposed)
    shares = csc_array(others * np.tile(moved, 2)[:, None] * np.sign(moved[targets]))
    # As for any link, parents explain an effect only if they pass on more than is left.
    explained = shares.sum(axis=0) > direct["effect"] * np.sign(moved[targets])
    explained &= (shares > 0).sum(axis=0) > 0
    passed_by = np.where(explained, shares.argmax(axis=0) % len(moved), -1)
    return direct | {"joint_p": joint_p, "passed_by": passed_by, "target": targets}


def _earlier(series: Series, target: str, values: Floats) -> Floats:
    """Each variable a step before each visit. What was not measured is at its subject's level."""
    earlier = np.empty(values.shape)
    for layer, (visit, weight) in series.past(target).items():
        own = series.layer == layer
        earlier[:, own] = values[np.ix_(visit, own)] * weight[:, None]
    return earlier
