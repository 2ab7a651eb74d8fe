"""The windows in which events, such as a diet or a drug, acted on the subjects."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Names
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import EventsTable
from metalica_grid.io.sheet.clocks import window_times
from metalica_grid.io.sheet.recipients import conditions, recipients
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.measures import holds_measures, read_measures
from metalica_grid.io.tables.side import (
    audit_unused,
    columns_for,
    one_column_each,
    read_side_table,
    words_in,
)
from metalica_grid.io.tables.text import Row, folded, is_missing

MOST_EVENTS = 50
_WHEN = "(date|time|hour|day|week|month|visit)s?"
_ROLES = {
    "name": ["name", r"(event|perturbation|intervention|treatment|drug|diet|exposure)( ?name)?"],
    "start": ["start", rf"({_WHEN} ?)?(start(ed)?|begin|from|first|onset)( ?{_WHEN})?"],
    "end": ["end", rf"({_WHEN} ?)?(end(ed)?|stop(ped)?|to|until|last|finish)( ?{_WHEN})?"],
}
_DOSES = frozenset({"dose", "dosage", "amount"})


def read_windows(table: EventsTable, sheet: Sheet, audit: Audit) -> tuple[pd.DataFrame, set[str]]:
    """List each `event` with its `subject`, `start`, `end` and `dose`. A dose of 0 is no window.

    Windows that overlap are joined. The sheet's columns that said who was treated are named too.
    """
    cells = read_side_table(table, "the table of events", _ROLES)
    cells = _with_clocks_joined(cells)
    name, *ends = columns = [*one_column_each(cells, _ROLES).values()]
    for row, (_, own) in enumerate(cells.rows):
        for column in (at for at in columns if is_missing(own[at])):
            raise InputError(
                f"{cells.place(row, column)} is empty. Every window needs a name, a start and an "
                "end, which may be the start again, or the last time of the study."
            )
    spelled = {folded(one): one.rstrip(".,;") for one in reversed(cells.values(name))}
    if len(spelled) > MOST_EVENTS:
        raise InputError(
            f"{cells.name} names {len(spelled):,} events, and the limit is {MOST_EVENTS}. Give "
            "all windows of one diet or drug the same name."
        )
    if table.control is not None and folded(table.control) not in spelled:
        raise InputError(
            f"{cells.place(0, name)} and below: no event is called '{table.control}', which "
            f"[events] control names. {suggest(table.control, spelled.values())}"
        )
    subjects, subject = np.unique(sheet.subject, return_inverse=True)
    times = window_times(cells, ends, table, sheet.cells, sheet.clock, subject)
    dosed, doses = _doses(cells)
    # A column such as treatment may both name the event and, as in the sheet, say who had it.
    title, titles = cells.header.cells[name].lower(), [*map(str.lower, cells.header.cells)]
    taken = [*ends, *([] if title != "name" and title in sheet.columns else [name])]
    taken += [dosed] if dosed >= 0 and titles[dosed] not in sheet.columns else []
    asked, windows = list(conditions(cells, taken, table, sheet)), []
    audit_unused(cells, [*taken, *(at for one in asked for at in one.columns)], "events", audit)
    for row, whose in enumerate(recipients(cells, asked, times, subject, sheet.time)):
        _check_window(cells, row, ends, times[row, whose], subjects[whose], sheet)
        event = spelled[folded(cells.rows[row].cells[name])]
        is_control = folded(event) == folded(table.control or "")
        if doses[row] != 0 or is_control or is_placebo(event):
            dose = doses[row] or np.nan
            windows += [(event, str(subjects[at]), *times[row, at], dose, row) for at in whose]
    columns_made = ["event", "subject", "start", "end", "dose", "row"]
    matched = {*titles, *map(str.lower, table.match.values())}
    return _joined(pd.DataFrame(windows, columns=columns_made), cells, dosed), matched


def is_placebo(name: str) -> bool:
    """Whether a name says that nothing active was given."""
    return not {"placebo", "control", "vehicle", "sham", "untreated"}.isdisjoint(words_in(name))


def _with_clocks_joined(cells: Cells) -> Cells:
    """Make one column of a start date and a start time, and likewise at the end."""
    titles, rows = [*cells.header.cells], [[*row.cells] for row in cells.rows]
    for own in (one for one in columns_for(titles, _ROLES).values() if len(one) == 2):
        day, clock = sorted(own, key=lambda at: "time" in words_in(titles[at]))
        if "time" in words_in(titles[clock]):
            titles[clock] = ""
            for row in rows:
                row[day], row[clock] = (
                    f"{row[day].removesuffix(' 00:00:00')} {row[clock]}".strip(),
                    "",
                )
    joined = [Row(row.line, own) for row, own in zip(cells.rows, rows, strict=True)]
    return replace(cells, header=Row(cells.header.line, titles), rows=joined)


def _check_window(
    cells: Cells, row: int, ends: list[int], times: Floats, subjects: Names, sheet: Sheet
) -> None:
    start, end = times.T
    for one in subjects[np.isnan(start + end)]:
        raise InputError(f"{cells.place(row, ends[0])}: the sheet has no such times for '{one}'.")
    if (end < start).any():
        raise InputError(f"{cells.place(row, ends[1])}: the window ends before it starts.")
    early = end < sheet.time.min()
    if len(times) and (early | (start > sheet.time.max())).all():
        column, clock = ends[int(early[0])], sheet.clock
        raise InputError(
            f"{cells.place(row, column)}: '{cells.rows[row].cells[column]}' is outside the "
            f"study, which runs from {clock.cells[sheet.time.argmin()]} to "
            f"{clock.cells[sheet.time.argmax()]}. Give times as the sheet's '{clock.name}' does."
        )


def _doses(cells: Cells) -> tuple[int, Floats]:
    """Find the column of doses, which is -1 if there is none, and read it."""
    for at, title in enumerate(cells.header.cells):
        if _DOSES & words_in(title) and holds_measures(cells, at):
            return at, read_measures(cells, at)
        if _DOSES & words_in(title) and re.search(r"\d", "".join(cells.values(at))):
            names = cells.values(one_column_each(cells, _ROLES)["name"])
            # Each drug may have a unit of its own.
            doses = np.full(len(names), np.nan)
            for rows in pd.Series(names).groupby(pd.Series(names).map(folded)).indices.values():
                own = replace(cells, rows=[cells.rows[one] for one in rows])
                doses[rows] = read_measures(own, at) if len(set(own.values(at))) > 1 else np.nan
            return at, doses
    return -1, np.full(len(cells.rows), np.nan)


def _joined(windows: pd.DataFrame, cells: Cells, dosed: int) -> pd.DataFrame:
    keys = ["event", "subject"]
    windows = windows.sort_values([*keys, "start"], ignore_index=True)
    reached = windows.assign(end=windows.groupby(keys)["end"].cummax()).groupby(keys)["end"].shift()
    runs = windows.groupby((~(windows["start"] <= reached)).cumsum())
    several = windows.groupby("event")["dose"].transform("nunique") > 1
    for row in windows["row"][several & windows["dose"].isna()]:
        raise InputError(f"{cells.place(row, dosed)} is empty. Give each row of an event its dose.")
    for row in windows["row"][runs["dose"].diff().abs() > 0]:
        raise InputError(
            f"{cells.place(row, dosed)} gives a subject two doses at once. Let one window end "
            "before the next starts."
        )
    joined = runs.first().assign(end=runs["end"].max())
    return joined.drop(columns="row").reset_index(drop=True)
