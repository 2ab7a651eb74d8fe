"""What the experimenter set or recorded, and where visits lie against the windows of events."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints, Names
from metalica_grid.data.course import hats

# In lengths of the window, since its start. An effect builds up, fades after 1, and may last.
_DURING, _AFTER = (0, 1 / 3, 1), (1, 1.5, 2.5, 4)
_VISITS_FOR_A_RESPONSE = 5  # that a subject needs for each size of its own, during or after
EVENTS = "event windows"  # stands for a layer in the rules of links that start at an event


class Windows(NamedTuple):
    """One event's windows, sorted by subject and then by time. They do not overlap."""

    subject: Ints
    start: Floats
    end: Floats


def phases(windows: Windows, subject: Ints, time: Floats, step: float) -> Floats:
    """Place each visit against its subject's latest window, which runs from 0 to 1.

    It is -1 before the first. A visit that comes within a step of a window that holds none, such
    as that of a single dose, counts as inside it.
    """
    phase = np.full(len(time), -1.0)
    for who, start, end in zip(*windows, strict=True):
        if len(later := np.flatnonzero((subject == who) & (time >= start))):
            end = max(end, time[later[0]]) if time[later[0]] <= end + step else end
            during = (time[later] - start) / (end - start or 1.0)
            after = 1 + (time[later] - end) / max(end - start, step)
            phase[later] = np.where(time[later] <= end, during, after)
    return phase


def is_during(phase: Floats) -> Bools:
    return np.asarray((phase >= 0) & (phase <= 1))


def event_terms(phase: Floats) -> Floats:
    """A linear spline for the course that an event takes in all of its subjects."""
    parts = ((_DURING, is_during(phase)), (_AFTER, phase > 1))
    return np.hstack([rows[:, None] * hats(phase, knots) for knots, rows in parts])


def less_own_responses(values: Floats, phase: Floats, subject: Ints) -> tuple[Floats, int]:
    """Remove how much more or less each subject responds to the events. Count the freedom used.

    Otherwise two taxa that one drug hits would be linked by the subjects that got more of it.
    `phase` is `[visit, event]`.
    """
    values, spent = values.copy(), 0
    responses = np.hstack([is_during(phase), np.where(phase > 1, (2.5 - phase).clip(0), 0)])
    for rows in np.split(np.arange(len(subject)), np.flatnonzero(np.diff(subject)) + 1):
        own = responses[rows] - responses[rows].mean(axis=0)
        if 0 < own.any(axis=0).sum() <= len(rows) / _VISITS_FOR_A_RESPONSE:
            changes = np.nan_to_num(values[rows] - values[rows[0]])
            weights, _, rank, _ = np.linalg.lstsq(own, changes)
            values[rows] -= own @ weights
            spent += int(rank)
    return values, spent


@dataclass(frozen=True)
class Design:
    covariates: Floats  # (visit, term); a category is one term
    group: Ints  # (visit,): its subject's position in `groups`, or -1
    terms: tuple[str, ...] = ()  # the covariates' names
    groups: tuple[str, ...] = ()
    # Rows of `event`, `subject`, `start` and `end`, in that order.
    windows: pd.DataFrame = field(default_factory=pd.DataFrame)

    def of_visits(self, rows: Bools) -> Self:
        return replace(self, covariates=self.covariates[rows], group=self.group[rows])

    def events(self, subjects: Names) -> dict[str, Windows]:
        place = pd.Index(subjects).get_indexer
        return {
            name: Windows(place(own["subject"]), own["start"].to_numpy(), own["end"].to_numpy())
            for name, own in (self.windows.groupby("event") if len(self.windows) else ())
        }
