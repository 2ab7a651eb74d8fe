"""A sheet's clock, and the windows of events on it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import DatedTable, EventsTable, SamplesTable
from metalica_grid.io.sheet.times import (
    DAY,
    Times,
    are_dates,
    clock_seconds,
    has_clock,
    label_of,
    parse_times,
    without_serials,
)
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.side import words_in
from metalica_grid.io.tables.text import is_missing

is_another_time = re.compile(
    r"stor|extract|sequenc|process|prep|freez|frozen|ship|receiv|transit|retention|"
    r"(birth|run).?date|date.?of.?birth",
    re.IGNORECASE,
).search


_UNITS = {one: one for one in ("minute", "hour", "day", "week", "month", "year")}
_UNITS |= {"h": "hour", "hr": "hour", "d": "day", "w": "week", "wk": "week", "mo": "month"}


class Clock(NamedTuple):
    name: str
    cells: list[str]  # as each sample's time is written
    times: Times
    timed: bool  # its dates have hours
    table: SamplesTable

    def elapsed(self, values: Floats) -> Floats:
        """Dates become days since the earliest."""
        return (values - np.nanmin(self.times.values)) / DAY if self.times.form else values


def times_in(cells: Cells, column: int) -> list[str]:
    is_dated = "date" in words_in(cells.header.cells[column])
    return without_serials(cells.values(column)) if is_dated else cells.values(column)


def read_clock(cells: Cells, columns: Sequence[int], samples: SamplesTable) -> Clock:
    """Read a column of times, one of days and one of clocks, or a year, a month and a day."""
    first, written = columns[0], times_in(cells, columns[0])
    if len(columns) == 3:
        parts = zip(*map(cells.categories, columns), strict=True)
        first, written, columns = columns[2], ["/".join(k) * all(k) for k in parts], columns[2:]
    values, form = parse_times(written, lambda row: cells.place(row, first), samples, samples.times)
    for column in columns[1:]:
        seconds = clock_seconds(clocks := cells.values(column))
        for row in (at for at, one in enumerate(clocks) if np.isnan(seconds[at])):
            if not is_missing(clocks[row]):
                raise InputError(
                    f"{cells.place(row, column)}: '{clocks[row]}' is no time of day. Write it "
                    "like 14:30."
                )
        # A sample without a clock was most likely taken at the usual hour.
        seconds = np.nan_to_num(pd.Series(seconds).fillna(pd.Series(seconds).median()))
        values = values + (seconds if form else seconds / DAY)
    timed = len(columns) > 1 or any(map(has_clock, written))
    return Clock(cells.header.cells[first], written, Times(values, form), timed, samples)


def window_times(
    events: Cells, ends: Sequence[int], table: EventsTable, sheet: Cells, clock: Clock, who: Ints
) -> Floats:
    """Give each row's `[row, subject, start or end]` on the clock. `who` numbers the subjects.

    Windows may be in the terms of another of the sheet's columns, such as dates beside days.
    """
    written = [row.cells[at] for row in events.rows for at in ends]
    if clock.times.form or np.nanmax(clock.times.values) < 10_000:
        written = without_serials(written)

    def place(at: int) -> str:
        return events.place(at // 2, ends[at % 2]) if at < len(written) else sheet.name

    dated = bool(table.date_format) or are_dates(written)
    titles = events.header.cells
    beside = [events.rows[0].cells[at] for at, one in enumerate(titles) if "unit" in one.lower()]
    unit = "" if dated else _unit(label_of(written), titles[ends[0]], *beside)
    other = _clock_of_windows(table, sheet, clock, dated, unit, place(0))
    times = _on(other, written, place, table)
    if dated and other.timed:  # a date alone then lasts until midnight
        times[:, 1] += [0 if has_clock(one) else (1 - 1e-6) * DAY for one in written[1::2]]
    if other is clock:
        return np.broadcast_to(clock.elapsed(times)[:, None], (len(times), who.max() + 1, 2))
    visits = pd.DataFrame({"who": who, "x": other.times.values, "y": clock.elapsed(clock.times[0])})
    visits = visits.dropna().groupby(["who", "x"])["y"].agg(["min", "max"]).reset_index()
    steps = visits.groupby("who").diff()
    slope, found = (
        (steps["min"] / steps["x"]).median(),
        np.full((len(times), who.max() + 1, 2), np.nan),
    )
    for subject, own in visits.groupby("who"):
        beyond = slope * (times - times.clip(own["x"].min(), own["x"].max()))
        within = [np.interp(times[:, k], own["x"], own[y]) for k, y in enumerate(("min", "max"))]
        found[:, subject] = np.transpose(within) + beyond
    return found


def _clock_of_windows(
    table: EventsTable, sheet: Cells, clock: Clock, dated: bool, unit: str, place: str
) -> Clock:
    titles, own_unit = sheet.header.cells, _unit(label_of(clock.cells), clock.name)
    if table.time:
        columns = [sheet.column(table.time, "[events] time")]
    elif dated == bool(clock.times.form) and (not unit or own_unit in ("", unit)):
        return clock
    else:
        columns = [
            at
            for at, name in enumerate(titles)
            if (are_dates(times_in(sheet, at)) == dated and not is_another_time(name))
            and (dated or _unit(name) == (unit or _unit(name) or "day"))
        ]
    if len(columns) != 1:
        raise InputError(
            f"{place}: the events are in "
            f"{'dates' if dated else unit + 's' if unit else 'numbers'}, "
            f"and the sheet's '{clock.name}' is not. Write them as that column does, or name one "
            f"that has each sample's time in their terms, with {table.setting('time = ...')}"
            + (f": {some(titles[at] for at in columns)}." if columns else ".")
        )
    if titles[columns[0]] == clock.name:
        return clock
    own: dict[str, object] = {
        "times": {},
        "date_format": clock.table.date_format if dated else None,
    }
    return read_clock(sheet, columns, clock.table.model_copy(update=own))


def _unit(*texts: str) -> str:
    """Give the first unit of time that any of them names."""
    words = (word.removesuffix("s") for text in texts for word in sorted(words_in(text)))
    return next((_UNITS[one] for one in words if one in _UNITS), "")


def _on(clock: Clock, written: list[str], place: Callable[[int], str], table: DatedTable) -> Floats:
    """Read `[row, start or end]` in the clock's own terms."""
    first, last = np.nanmin(clock.times.values), np.nanmax(clock.times.values)

    def likely(readings: list[Times]) -> list[Times]:
        """Windows lie in the study, and where that leaves doubt, are written as the sheet is."""
        starts_and_ends = ((one, one.values[::2], one.values[1::2]) for one in readings)
        within = [k for k, a, b in starts_and_ends if ((a <= b) & (a <= last) & (first <= b)).all()]
        return [one for one in within if one.form == clock.times.form] or within or readings[:1]

    if clock.times.form:
        stated = table.model_copy(
            update={"date_format": table.date_format or clock.table.date_format}
        )
        try:
            times = parse_times(written, place, stated, {})
        except InputError:
            times = parse_times(written, place, table, {}, likely)
    else:  # labels mean something only beside the sheet's
        is_bare = (
            all(map(is_number, clock.cells)) and _unit(label_of(written)) == _unit(clock.name) != ""
        )
        beside = [] if is_bare or all(map(is_number, written)) else clock.cells
        times = parse_times([*written, *beside], place, table, clock.table.times if beside else {})
    if bool(times.form) != bool(clock.times.form):
        raise InputError(f"{place(0)}: give times as the sheet's '{clock.name}' does.")
    return times.values[: len(written)].reshape(-1, 2)
