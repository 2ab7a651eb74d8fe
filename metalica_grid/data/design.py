"""What the experimenter set or recorded, and where visits lie against the windows of events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints, Names
from metalica_grid.data.course import hats

# In lengths of the window, since its start. An effect builds up, fades after 1, and may last.
SETTLED = 4
_DURING, _AFTER = (0, 1 / 3, 1), (1, 1.5, 2.5, SETTLED)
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
    return np.hstack([is_during(phase)[:, None] * hats(phase, _DURING), recovery_terms(phase)])


def recovery_terms(phase: Floats) -> Floats:
    return np.asarray((phase > 1)[:, None] * hats(phase, _AFTER))


def runs(on: Bools, subject: Ints, time: Floats) -> Windows:
    """Give a window for each unbroken run of visits that are `on`."""
    follows = np.append(False, on[1:] & on[:-1] & (np.diff(subject) == 0))
    first, last = on & ~follows, on & ~np.append(follows[1:], False)
    return Windows(subject[first], time[first], time[last])


def remove_own_responses(values: Floats, phase: Floats, subject: Ints) -> int:
    """Remove how much more or less each subject responds to the events. Count the freedom used.

    Otherwise two taxa that one drug hits would be linked by the subjects that got more of it.
    `phase` is `[visit, event]`.
    """
    spent = 0
    responses = np.hstack([is_during(phase), np.where(phase > 1, (_AFTER[-2] - phase).clip(0), 0)])
    for rows in np.split(np.arange(len(subject)), np.flatnonzero(np.diff(subject)) + 1):
        own = responses[rows] - responses[rows].mean(axis=0)
        if own.any():
            changes = np.nan_to_num(values[rows] - values[rows[0]])
            weights, _, rank, _ = np.linalg.lstsq(own, changes)
            values[rows] -= responses[rows] @ weights  # from the subject's level too
            spent += int(rank)
    return spent


class Treatment(NamedTuple):
    """A column of the sheet that says what each sample or visit was given."""

    levels: tuple[str, ...]  # the control comes first
    level: Ints  # -1 where it is not known
    doses: tuple[float, ...] = ()  # of each level, if they are numbers
    idle: tuple[int, ...] = ()  # the levels that only name a time without any, such as a washout

    def event_of(self, column: str, level: int) -> str:
        """Name the windows of a level, at which links start. All doses share theirs."""
        return column if self.doses or len(self.levels) == 2 else f"{column}: {self.levels[level]}"


class Inoculum(NamedTuple):
    """Which species were put into each visit's subject."""

    layer: str
    species: Names
    present: Bools  # (visit, species)
    grown: Bools  # (visit,): it comes after a first sample that says what was put in
    varied: Bools  # (species,): it is a cause, since it is not in all wells of each treatment alike
    by_condition: bool  # the clusters are the conditions, since the study names none
    shares: bool  # the species are measured as shares of a sample

    def of_visits(self, rows: Bools | Ints) -> "Inoculum":
        return self._replace(present=self.present[rows], grown=self.grown[rows])


@dataclass(frozen=True)
class Design:
    covariates: Floats  # (visit, term); a category is one term
    group: Ints  # (visit,): its subject's position in `groups`, or -1
    cluster: Ints  # (visit,): its subject's cage or household, or else the subject
    terms: tuple[tuple[str, str], ...] = ()  # each covariate's column and category
    groups: tuple[str, ...] = ()
    grouped_by: str = ""  # the column, as is the next
    clustered_by: str = ""
    treatments: Mapping[str, Treatment] = field(default_factory=dict)
    # Rows of `event`, `subject`, `start`, `end` and `dose`, in that order. A treatment that changes
    # within subjects has its windows here too.
    windows: pd.DataFrame = field(default_factory=pd.DataFrame)
    listed: tuple[str, ...] = ()  # the events that come from the table of events
    control: str = ""  # the event that the others are compared with
    inoculum: Inoculum | None = None

    @classmethod
    def plain(cls, subject: Ints) -> Self:
        return cls(np.empty((len(subject), 0)), np.full(len(subject), -1), subject)

    def of_visits(self, rows: Bools) -> Self:
        arrays = {key: getattr(self, key)[rows] for key in ("covariates", "group", "cluster")}
        given = {name: one._replace(level=one.level[rows]) for name, one in self.treatments.items()}
        arrays["inoculum"] = self.inoculum and self.inoculum.of_visits(rows)
        return replace(self, treatments=given, **arrays)

    def with_terms(self, terms: Mapping[tuple[str, str], Floats | Bools]) -> Self:
        covariates = np.column_stack([self.covariates, *terms.values()]).astype(float)
        return replace(self, covariates=covariates, terms=(*self.terms, *terms))

    @property
    def has_causes(self) -> bool:
        return bool(self.listed or self.treatments or self.groups or self.inoculum)

    def contents(self) -> list[object]:
        return [getattr(self, one.name) for one in fields(self)]

    def events(self, subjects: Names) -> dict[str, Windows]:
        place, windows = pd.Index(subjects).get_indexer, self.windows
        listed = windows[windows["subject"].isin(subjects)].groupby("event") if len(windows) else ()
        return {
            name: Windows(place(own["subject"]), own["start"].to_numpy(), own["end"].to_numpy())
            for name, own in listed
        }
