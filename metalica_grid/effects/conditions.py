"""The design as one layer's visits see it: who was under which condition, and when."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.data.design import Inoculum, Treatment, Windows, is_during, phases, runs
from metalica_grid.data.series import Series
from metalica_grid.effects.slots import time_slots

MOST_PAIRED = 8  # levels, up to which each dose has a row, and treatments meet each other
PER_UNIT, INOCULUM, PRESENT = "per unit", "the inoculum", "present"


@dataclass(frozen=True, eq=False)
class Condition:
    """One level of a cause."""

    cause: str
    level: str
    amount: Floats  # (visit,): 0 or 1, or a dose
    windows: Windows
    phase: Floats  # (visit,), against those
    late: bool = False  # its visits all come after those

    @cached_property
    def on(self) -> Bools:
        return np.asarray(self.amount != 0)


@dataclass(frozen=True, eq=False)
class Cause:
    """An event, a column of treatments, or the groups."""

    name: str
    kind: str  # "event", "treatment" or "group"
    control: str  # the name of the level that has no condition
    levels: tuple[Condition, ...]
    pauses: Bools  # (visit, kind): at no level, since that is not known, or in a washout
    trend: Condition | None = None  # of doses
    events: tuple[str, ...] = ()  # at which links start: one for the trend, or else for each level

    @property
    def terms(self) -> tuple[Condition, ...]:
        """What stands for it while another cause is estimated."""
        return self.levels if self.levels or not self.trend else (self.trend,)

    @cached_property
    def unknown(self) -> Bools:
        return np.asarray(self.pauses.any(axis=1))

    @cached_property
    def spared(self) -> Bools:
        return np.asarray(~np.any([self.unknown, *(one.on for one in self.terms)], axis=0))


@dataclass(frozen=True)
class Visits:
    """One layer's visits, and what was set at them."""

    subject: Ints
    cluster: Ints
    time: Floats
    enrolled: Floats  # (subject,), or 0 for all if they began together
    step: float
    covariates: dict[str, Floats]  # by column, `[visit, term]`
    causes: tuple[Cause, ...]
    control: Cause | None  # the event that the others are compared with
    in_clusters: bool
    inoculum: Inoculum | None = None

    @classmethod
    def of(cls, series: Series, layer: str) -> Self:
        rows, step = series.has(layer), series.step_of(layer)
        design, subject, time = (
            series.design.of_visits(rows),
            series.subject[rows],
            series.time[rows],
        )
        enrolled = np.zeros(len(series.subjects))
        if np.std(time - series.elapsed[rows]) > step:
            enrolled[series.subject] = series.time - series.elapsed
        bare = cls(subject, design.cluster, time, enrolled, step, {}, (), None, False)
        causes = [bare._event(series, name) for name in design.listed]
        causes += [bare._treatment(series, name, one) for name, one in design.treatments.items()]
        if design.groups:  # the last is the control, so that pairs are in the order of their names
            order = (design.groups[-1], *design.groups[-2::-1])
            level = np.where(design.group < 0, -1, len(order) - 1 - design.group)
            grouping = bare._treatment(series, design.grouped_by, Treatment(order, level))
            causes.append(replace(grouping, kind="group", events=()))
        columns = np.array([name for name, _ in design.terms], dtype=object)
        adjusted = [one for one in dict.fromkeys(columns) if one not in {k.name for k in causes}]
        covariates = {name: design.covariates[:, columns == name] for name in adjusted}
        if design.inoculum:
            covariates[INOCULUM] = design.inoculum.present[:, design.inoculum.varied].astype(float)
        return replace(
            bare,
            covariates=covariates,
            inoculum=design.inoculum,
            causes=tuple(one for one in causes if one.terms),
            control=next((one for one in causes if one.name == design.control), None),
            in_clusters=bool(design.clustered_by),
        )

    def _event(self, series: Series, name: str) -> Cause:
        windows, table = series.events[name], series.design.windows
        whole = self._condition(name, name, series.sampled_first(name))
        whole = replace(whole, windows=windows)
        phase = whole.phase
        unknown = np.zeros((len(phase), 1), dtype=bool)
        doses = table.loc[table["event"] == name, "dose"].to_numpy()
        if not np.ptp(doses) > 0:
            return Cause(name, "event", "untreated", (whole,), unknown, events=(name,))
        given = whole.amount * doses[self._latest(windows)]

        def level(dose: float) -> Condition:
            own = Windows(*(one[doses == dose] for one in windows))
            own_phase = np.where(doses[self._latest(windows)] == dose, phase, -1)
            return Condition(name, f"{dose:.12g}", (given == dose) * 1.0, own, own_phase)

        levels = tuple(map(level, np.unique(doses))) if len(set(doses)) < MOST_PAIRED else ()
        trend = replace(whole, level=PER_UNIT, amount=given)
        return Cause(name, "event", "0", levels, unknown, trend, (name,))

    def _condition(self, cause: str, level: str, windows: Windows) -> Condition:
        """A layer that was sampled only after all windows shows what is left at the next visit."""
        phase = phases(windows, self.subject, self.time, self.step)
        late = not is_during(phase).any() and (phase > 1).any()
        if late:
            waited = (
                pd.Series(self.since(windows)[phase > 1]).groupby(self.subject[phase > 1]).min()
            )
            phase = phases(windows, self.subject, self.time, waited.max())
        return Condition(cause, level, is_during(phase).astype(float), windows, phase, bool(late))

    def _treatment(self, series: Series, name: str, treatment: Treatment) -> Cause:
        names, level, doses, idle = treatment
        known = level >= 0

        def condition(label: str, amount: Floats) -> Condition:
            if not amount.any() and not doses[2:] and label in names:
                elsewhere = series.events.get(treatment.event_of(name, names.index(label)))
                if elsewhere:
                    return self._condition(name, label, elsewhere)
            windows = runs(amount[known] != 0, self.subject[known], self.time[known])
            phase = phases(windows, self.subject, self.time, self.step)
            return Condition(name, label, amount, windows, phase)

        listed = range(1, len(names)) if not doses or len(names) <= MOST_PAIRED else range(0)
        given = [at for at in listed if at not in idle]
        levels = tuple(condition(names[at], (level == at) * 1.0) for at in given)
        pauses = np.column_stack([~known, *(level == at for at in idle)])
        cause = Cause(name, "treatment", names[0], levels, pauses)
        if len(doses) > 2:
            trend = condition(PER_UNIT, known * (np.take(doses, level) - doses[0]))
            return replace(cause, trend=trend, events=(name,))
        return replace(cause, events=tuple(treatment.event_of(name, at) for at in given))

    def _latest(self, windows: Windows) -> Ints:
        """Find each visit's latest window, or else its subject's first, or else -1."""
        latest = np.full(len(self.time), -1)
        for at, (who, start) in enumerate(zip(windows.subject, windows.start, strict=True)):
            own = slice(*np.searchsorted(self.subject, [who, who + 1]))
            latest[own] = np.where((latest[own] < 0) | (self.time[own] >= start), at, latest[own])
        return latest

    def since(self, windows: Windows) -> Floats:
        """Give the time since the start of that window."""
        return np.asarray(self.time - np.append(windows.start, np.nan)[self._latest(windows)])

    def once(self) -> Self:
        """Give each subject one visit, with all that it ever had: for what is measured once."""
        first = np.flatnonzero(np.diff(self.subject, prepend=-1))

        def ever(one: Condition) -> Condition:
            largest = pd.Series(np.abs(one.amount)).groupby(self.subject).idxmax().to_numpy()
            return replace(one, amount=one.amount[largest], phase=np.full(len(first), -1.0))

        causes = {
            one: replace(
                one,
                levels=tuple(map(ever, one.levels)),
                pauses=np.logical_and.reduceat(one.pauses, first),
                trend=one.trend and ever(one.trend),
            )
            for one in self.causes
        }
        sizes = np.diff(first, append=len(self.subject))[:, None]
        return replace(
            self,
            subject=self.subject[first],
            cluster=self.cluster[first],
            time=np.zeros(len(first)),
            enrolled=np.zeros(len(self.enrolled)),
            covariates={
                k: np.add.reduceat(own, first) / sizes for k, own in self.covariates.items()
            },
            causes=tuple(causes.values()),
            control=self.control and causes[self.control],
            inoculum=self.inoculum and self.inoculum.of_visits(first),
        )

    @cached_property
    def elapsed(self) -> Floats:
        return np.asarray(self.time - self.enrolled[self.subject])

    @cached_property
    def conditions(self) -> list[Condition]:
        return [one for cause in self.causes for one in cause.terms]

    def ever(self, marked: Bools) -> Bools:
        """Mark all visits of the subjects that have a marked one."""
        return np.isin(self.subject, self.subject[marked])

    @cached_property
    def changing(self) -> list[Condition]:
        """The conditions that start or end while subjects are followed."""
        same = np.diff(self.subject) == 0
        return [one for one in self.conditions if np.diff(one.amount)[same].any()]

    @cached_property
    def slots(self) -> list[Ints]:
        """Number the times that subjects share: on the calendar, and since they were enrolled."""
        clocks = [np.zeros(len(self.enrolled)), *([self.enrolled] if self.enrolled.any() else [])]
        return [
            time_slots(
                time := self.time - zero[self.subject],
                self.subject,
                list(self._periods(time, zero)),
            )
            for zero in clocks
        ]

    def _periods(self, time: Floats, zero: Floats) -> Iterator[Bools]:
        """Mark the times before and in each window that many share. No slot may straddle those."""
        listed = {one.name for one in self.causes if one.kind == "event"}
        for one in self.changing:
            who, start, end = one.windows
            # A column's windows are its visits' own days, which a few subjects share by chance.
            least = len(who) / (MOST_PAIRED if one.cause in listed else 2)
            edges = np.column_stack([start, end]) - zero[who, None]
            edges, sharing = np.unique(edges, axis=0, return_counts=True)
            for first, last in edges[sharing >= max(least, 2)]:
                yield from (time >= first, time > last)

    def period(self, condition: Condition) -> Ints:
        """Number the periods of a crossover. It is -1 between them, and in any other design.

        There are several apart, but no more than one for each condition and the control, unless
        those repeat. Most of those treated in one are seen untreated in another.
        """
        who, start, end = condition.windows
        period, zero = np.full(len(self.time), -1), self.enrolled[who]
        if not len(order := np.argsort(start - zero)):
            return period
        start, end = (start - zero)[order], np.maximum.accumulate((end - zero)[order])
        opens = np.append(True, start[1:] > end[:-1])
        time, closes = self.elapsed, np.append(opens[1:], True)
        for at, (first, last) in enumerate(zip(start[opens], end[closes], strict=True)):
            period[(time >= first) & (time <= last)] = at
        crossed = np.intersect1d(who, self.subject[(period >= 0) & ~condition.on])
        most = (len(self.changing) + 1) * max(round(len(who) / len(set(who))), 1)
        if not 2 <= opens.sum() <= most or 2 * len(crossed) < len(set(who)):
            period[:] = -1
        return period

    def recovering(self, condition: Condition) -> Bools:
        """Mark the visits after a subject's last window, which may still show its effect.

        A crossover takes that effect to have washed out by its next period.
        """
        last = np.full(len(self.enrolled), -np.inf)
        np.maximum.at(last, condition.windows.subject, condition.windows.start)
        after = (condition.phase > 1) & (self.time > last[self.subject]) & ~condition.on
        return np.asarray(after & (self.period(condition) < 0))


def patterns_of(marks: list[Bools], size: int) -> Ints:
    """Number the combinations of some marks."""
    code = np.zeros(size, dtype=np.int64)
    for one in marks:
        code = np.unique(2 * code + one, return_inverse=True)[1]
    return code
