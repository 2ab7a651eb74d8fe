"""The windows in which events, such as a diet or a drug, acted on the subjects."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import EventsTable, SamplesTable
from metalica_grid.io.sheet.sheet import Sheet, folded
from metalica_grid.io.sheet.times import parse_times
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.text import is_missing

MOST_EVENTS = 50
_NEEDED = ("name", "start", "end")


def read_windows(table: EventsTable, samples: SamplesTable, sheet: Sheet) -> pd.DataFrame:
    """List each `event` with its `subject`, `start` and `end`. Windows that overlap are joined."""
    described = table.described("the table of events")
    cells = read_cells(table.file, described, worksheet=table.worksheet, needed=_NEEDED)
    name, *ends = columns = [cells.column(one, "a table of events") for one in _NEEDED]
    for row, (_, own) in enumerate(cells.rows):
        for column in (at for at in columns if is_missing(own[at])):
            raise InputError(
                f"{cells.place(row, column)} is empty. Every window needs a name, a start and an "
                "end, which may be the start again, or the last time of the study."
            )
    spelled = {one.casefold(): one for one in reversed(cells.values(name))}
    if len(spelled) > MOST_EVENTS:
        raise InputError(
            f"{cells.name} names {len(spelled):,} events, and the limit is {MOST_EVENTS}. Give "
            "all windows of one diet or drug the same name."
        )
    windows = []
    times, whose = _times(cells, ends, samples, sheet), _subjects(cells, samples, sheet)
    for row, ((start, end), subjects) in enumerate(zip(times, whose, strict=True)):
        if end < start:
            raise InputError(f"{cells.place(row, ends[1])}: the window ends before it starts.")
        if subjects and (start > sheet.time.max() or end < sheet.time.min()):
            column, clock = ends[int(end < sheet.time.min())], sheet.time_cells
            raise InputError(
                f"{cells.place(row, column)}: '{cells.rows[row].cells[column]}' is outside the "
                f"study, which runs from {clock[sheet.time.argmin()]} to "
                f"{clock[sheet.time.argmax()]}. Give times as the sheet's '{sheet.clock}' does."
            )
        event = spelled[cells.rows[row].cells[name].casefold()]
        windows += [(event, subject, start, end) for subject in subjects]
    return _joined(pd.DataFrame(windows, columns=["event", "subject", "start", "end"]))


def _times(cells: Cells, columns: list[int], samples: SamplesTable, sheet: Sheet) -> Floats:
    """Read `[window, start or end]` on the sheet's clock."""
    own = [row.cells[at] for row in cells.rows for at in columns]
    # Dates and labels mean something only beside the sheet's, whose place then needs no naming.
    beside = sheet.time_cells if sheet.dated or not all(map(is_number, own)) else []

    def place(at: int) -> str:
        return cells.place(at // 2, columns[at % 2]) if at < len(own) else cells.name

    stated = samples.times if beside else {}
    times, dated = parse_times([*own, *beside], place, samples.date_format, stated)
    if dated != sheet.dated:
        raise InputError(f"{place(0)}: give times as the sheet's '{sheet.clock}' does.")
    times = times[: len(own)] + (sheet.time[0] - times[len(own)] if dated else 0)
    if dated and any(":" in cell for cell in beside):  # a date alone then lasts until midnight
        times[1::2] += [0 if ":" in cell else 1 - 1e-6 for cell in own[1::2]]
    return np.reshape(times, (-1, 2))


def _subjects(cells: Cells, samples: SamplesTable, sheet: Sheet) -> list[list[str]]:
    """List each row's subjects that are in use: all that it does not rule out.

    It may name a subject, or the value of any other column of the sheet, such as a trial's arm.
    """
    titles = [one.lower() for one in cells.header.cells]
    wanted = [one.lower() for one in samples.subject]
    named = wanted if {*wanted} <= {*titles} else ["subject"] if "subject" in titles else []
    found = [set(sheet.subject) for _ in cells.rows]
    if named:
        columns = [cells.column(one, "a table of events") for one in named]
        _keep_matching(found, cells, columns, sheet.subject, sheet.all_subjects, sheet.subject)
    for at, title in enumerate(titles):
        if title in (*_NEEDED, *named, ""):
            continue
        if title in sheet.columns:
            column = sheet.cells.column(title, "a table of events")
            own, every = sheet.cells.values(column), sheet.whole.values(column)
            _keep_matching(found, cells, [at], own, every, sheet.subject)
        elif not named and not sheet.all_subjects.isdisjoint(cells.values(at)):
            raise InputError(
                f"{cells.name}, column '{cells.header.cells[at]}' seems to name subjects. Call "
                "it 'subject', or remove it."
            )
    return list(map(sorted, found))


def _keep_matching(
    found: list[set[str]],
    cells: Cells,
    columns: list[int],
    values: list[str],
    known: Collection[str],
    subjects: list[str],
) -> None:
    """Narrow each row's subjects to those whose samples have its value. A blank is for all."""
    having: dict[str, set[str]] = {folded(one): set() for one in known}
    for value, subject in zip(values, subjects, strict=True):
        having[folded(value)].add(subject)
    for row, (_, own) in enumerate(cells.rows):
        if any(own[at] for at in columns):
            if folded(given := " / ".join(own[at] for at in columns)) not in having:
                raise InputError(
                    f"{cells.place(row, columns[-1])}: the sheet has no "
                    f"{cells.header.cells[columns[-1]]} '{given}'. {suggest(given, values)}"
                )
            found[row] &= having[folded(given)]


def _joined(windows: pd.DataFrame) -> pd.DataFrame:
    keys = ["event", "subject"]
    windows = windows.sort_values([*keys, "start"], ignore_index=True)
    reached = windows.assign(end=windows.groupby(keys)["end"].cummax()).groupby(keys)["end"].shift()
    runs = windows.groupby((~(windows["start"] <= reached)).cumsum())
    return runs.first().assign(end=runs["end"].max()).reset_index(drop=True)
