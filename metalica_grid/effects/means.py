"""Each arm's mean at each time, as a paper's first figure shows it."""

from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Names
from metalica_grid.data.stretches import FEWEST_SUBJECTS
from metalica_grid.effects.arrays import ARM_ARRAYS, by_point
from metalica_grid.effects.conditions import MOST_PAIRED, Cause, Condition, Visits
from metalica_grid.effects.slots import shown_times
from metalica_grid.effects.targets import Targets


def arm_means(targets: Targets, unit: str) -> pd.DataFrame:
    """Each cluster counts once. Of many arms, only the largest are shown."""
    visits, arm = targets.visits, arms(targets.visits)
    sizes = pd.Series(visits.subject).groupby(arm).nunique().nlargest(MOST_PAIRED)
    kept = np.isin(arm, sizes.index)
    slot = visits.slots[-1]
    if sizes.sum() < MOST_PAIRED:
        slot = shown_times(visits.elapsed, visits.subject, [])
    keys = [arm[kept], slot[kept]]
    clusters = pd.DataFrame(targets.measured.values[kept]).groupby([*keys, visits.cluster[kept]])
    cells = clusters.mean().groupby(level=[0, 1])
    subjects = pd.Series(visits.subject[kept]).groupby(keys).nunique()
    time = pd.Series(visits.elapsed).groupby(slot).mean().round(6)
    points = pd.DataFrame(
        {
            "arm": subjects.index.get_level_values(0),
            "clock": f"{unit} since enrolment" if visits.enrolled.any() else unit,
            "time": time[subjects.index.get_level_values(1)].to_numpy(),
            "subjects": subjects.to_numpy(),
        }
    )
    freedom = cells.count() - 1
    arrays = {"mean": cells.mean(), "se": cells.sem(), "df": freedom.where(freedom > 0)}
    rows = by_point(
        points, targets.names, {key: own.to_numpy(float) for key, own in arrays.items()}
    )
    # One stray visit would pass for the mean of a whole arm.
    is_stray = (rows["subjects"] == 1) & (rows["arm"].map(sizes) >= FEWEST_SUBJECTS)
    return rows[rows["mean"].notna() & ~is_stray]


def arm_table(layers: list[Visits], subjects: Names) -> Arrays:
    """List who was given what and when, as the layer with the most visits of each shows it."""
    rows: list[tuple[Any, ...]] = []
    for visits in sorted(layers, key=lambda own: -len(own.time)) if layers[0].causes else ():
        listed = {row[0] for row in rows}
        arm = dict(zip(visits.subject.tolist(), arms(visits), strict=True))
        windows = [
            (who, _name(cause, one), start, end)
            for cause in visits.causes
            for one in (cause.terms if cause.kind != "group" else ())
            for who, start, end in zip(*one.windows, strict=True)
        ]
        windows += [
            (who, "", np.nan, np.nan) for who in sorted(arm.keys() - {k[0] for k in windows})
        ]
        own = ((subjects[who], arm[who], *window) for who, *window in windows if who in arm)
        rows += [row for row in own if row[0] not in listed]
    return dict(zip(ARM_ARRAYS, map(np.array, zip(*rows, strict=True)), strict=False))


def arms(visits: Visits) -> Names:
    """Name each visit's arm by all that its subject was given."""
    given: dict[int, list[str]] = {subject: [] for subject in visits.subject.tolist()}
    for cause in visits.causes:
        for one in cause.terms:
            period = visits.period(one)
            for subject, first in (
                pd.Series(period[one.on]).groupby(visits.subject[one.on]).max().items()
            ):
                given[subject].append(_name(cause, one) + f" in period {first + 1}" * (first >= 0))
        if cause.kind != "event":
            spared = cause.spared & ~visits.ever(np.any([one.on for one in cause.terms], axis=0))
            for subject in set(visits.subject[spared].tolist()):
                given[subject].append(f"{cause.name}: {cause.control}")
    names = {subject: " + ".join(own) or "untreated" for subject, own in given.items()}
    return np.array([names[subject] for subject in visits.subject.tolist()], dtype=object)


def _name(cause: Cause, condition: Condition) -> str:
    plain = condition is cause.trend or condition.level == cause.name
    return cause.name if plain else f"{cause.name}: {condition.level}"
