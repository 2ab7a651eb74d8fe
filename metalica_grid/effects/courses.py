"""Each effect at each time: the model of the design, with a term for every time of a condition."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import COURSE_ARRAYS, KEY, MEAN_ARRAYS, as_matrices, by_point
from metalica_grid.effects.before import before_model, followed_up
from metalica_grid.effects.comparisons import BEFORE, CROSSOVER, ROUNDING, THEIR_SUM, Comparison
from metalica_grid.effects.conditions import PRESENT, Condition, Visits
from metalica_grid.effects.means import arm_means, arm_table
from metalica_grid.effects.members import ABSENT
from metalica_grid.effects.model import Model, design_model
from metalica_grid.effects.scale import against_the_typical
from metalica_grid.effects.slots import shown_times
from metalica_grid.effects.targets import Targets, all_targets
from metalica_grid.effects.totals import steadied
from metalica_grid.question.tasks import Answer


def over_time(series: Series, _allowed: Bools) -> Answer:
    targets = list(all_targets(series))
    courses = [
        frame
        for own in targets
        for one in own.comparisons
        if np.ptp(own.visits.time) and not one.obstacle and one.cause.control != THEIR_SUM
        for frame in course(own, one, series.clock)
    ]
    courses += [frame for own in targets for frame in _of_members(own, series.clock)]
    means = [arm_means(own, series.clock) for own in targets if own.visits.causes]
    return {
        "courses": as_matrices(COURSE_ARRAYS, courses),
        "means": as_matrices(MEAN_ARRAYS, means),
        "arms": arm_table([own.visits for own in targets], series.subjects),
    }


def course(targets: Targets, comparison: Comparison, unit: str) -> Iterator[pd.DataFrame]:
    """Give the times before a condition against their own mean, and the others against that."""
    visits, tested, model = comparison.visits, comparison.tested, _model(comparison)
    clock, time = _clock(comparison, model.rows)
    on = np.array([one.on[model.rows] for one in tested])
    if comparison.basis == BEFORE:
        acting = pd.Series(on[0]).groupby(model.stratum).cummax().to_numpy()[None]
        earlier = ~acting
    else:
        acting = on | [visits.recovering(one) for one in tested]
        earlier = np.array([visits.ever(one.on) & (one.phase < 0) for one in tested]) & ~on
        earlier &= comparison.within and comparison.basis != CROSSOVER
    size = np.array([_amounts(visits, one)[model.rows] for one in tested])
    subject = visits.subject[model.rows]
    for marked, is_baseline in ((earlier, True), (acting, False)):
        if not marked[0].any():
            continue
        ended = [time[marked] > time[on].max()]
        slot = np.full(marked.shape, -1)
        slot[marked] = shown_times(
            time[marked], np.broadcast_to(subject, marked.shape)[marked], ended
        )
        slots = np.unique(slot[0, marked[0]])
        at = slot[:, :, None] == np.arange(slot.max() + 1)  # [condition, row, slot]
        contrasts = np.eye(at.shape[2])[slots]
        terms = np.hstack(at * size[:, :, None])
        if is_baseline:
            contrasts -= at[0].sum(axis=0) / at[0].sum()
        contrasts = np.hstack([contrasts, -contrasts][: len(tested)])
        timed = replace(model, tested=terms, contrasts=contrasts)
        if is_baseline:  # later visits must have no say in it
            timed = timed.of_rows(~acting.any(axis=0))
        if is_baseline and len(slots) < 2:
            continue
        own = at[0][:, slots].T
        during = np.where(own @ (2.0 * on[0] - 1) >= 0, "during", "after")
        points = pd.DataFrame(
            dict(zip(KEY, comparison.key, strict=False)), range(len(slots))
        ).assign(
            clock=f"{unit}{clock}",
            time=[time[0, rows].mean().round(6) for rows in own],
            phase="before" if is_baseline else during,
            subjects=[len(set(subject[rows])) for rows in own],
        )
        rows = by_point(points, targets.names, _estimates(targets, comparison, timed))
        yield rows[rows["effect"].notna()]


def _of_members(targets: Targets, unit: str) -> Iterator[pd.DataFrame]:
    """Each time of a designed community is a regression of its own."""
    if not (members := targets.members) or not np.ptp((visits := targets.visits).time):
        return
    clock = f"{unit} since the start" if visits.enrolled.any() else unit
    for rows in (visits.slots[-1] == one for one in np.unique(visits.slots[-1])):
        time = visits.elapsed[rows].mean().round(6)
        wells = [len(set(visits.subject[rows & (one > 0)])) for one in members.model.tested.T]
        points = pd.DataFrame({"cause": members.names, "level": PRESENT, "versus": ABSENT})
        points = points.assign(clock=clock, time=time, phase="during", subjects=wells)
        found = by_point(points, targets.names, members.fit(targets.measured, rows))
        yield found[found["se"] > ROUNDING]


def _model(comparison: Comparison) -> Model:
    visits, cause, tested = comparison.visits, comparison.cause, comparison.tested
    if comparison.basis == BEFORE:
        model = before_model(visits, tested[0], followed_up(visits, comparison.episodes))
    else:
        model = design_model(visits, cause, tested, within=comparison.within, lasting=False)
    return replace(model, weight=np.ones(len(model.rows)))


def _clock(comparison: Comparison, rows: Ints) -> tuple[str, Floats]:
    """Give `[condition, row]` times: the sheet's, if all subjects began together."""
    visits, tested = comparison.visits, comparison.tested
    if not comparison.within:
        since = " since enrolment" if visits.enrolled.any() else ""
        return since, np.array([visits.elapsed[rows] for _ in tested])
    if np.concatenate([one.windows.start for one in tested]).std() <= visits.step / 2:
        return "", np.array([visits.time[rows] for _ in tested])
    return " since the start", np.array([visits.since(one.windows)[rows] for one in tested])


def _amounts(visits: Visits, condition: Condition) -> Floats:
    """Give each visit its amount, or else its subject's latest, or else its first."""
    given = pd.Series(condition.amount).where(condition.on).groupby(visits.subject).ffill()
    return np.asarray(given.groupby(visits.subject).bfill().fillna(0))


def _estimates(targets: Targets, comparison: Comparison, model: Model) -> Arrays:
    found = model.fit(targets.measured.values[model.rows])
    detected = comparison.detected(targets.measured)
    if targets.measured.relative:
        found = against_the_typical(found, detected.mean(axis=0))
    each = [
        steadied(dict(zip(found, one, strict=True)), detected)
        for one in zip(*found.values(), strict=True)
    ]
    return {key: np.array([one[key] for one in each]) for key in found}
