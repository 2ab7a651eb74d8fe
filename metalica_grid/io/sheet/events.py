"""The windows in which events, such as a diet or a drug, acted on the subjects."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import EventsTable, SamplesTable
from metalica_grid.io.sheet.sheet import Sheet, words_in
from metalica_grid.io.sheet.times import parse_times
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.text import folded, is_missing

MOST_EVENTS = 50
_NEEDED = ("name", "start", "end")
_DOSES = frozenset({"dose", "dosage", "amount"})
_REMARKS = frozenset({"note", "notes", "comment", "comments", "remark", "remarks", "description"})


def read_windows(table: EventsTable, samples: SamplesTable, sheet: Sheet) -> pd.DataFrame:
    """List each `event` with its `subject`, `start`, `end` and `dose`. A dose of 0 is no window.

    Windows that overlap are joined.
    """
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
    if table.control is not None and table.control.strip().casefold() not in spelled:
        raise InputError(
            f"{cells.place(0, name)} and below: no event is called '{table.control}', which "
            f"[events] control names. {suggest(table.control, spelled.values())}"
        )
    windows, times = [], _times(cells, ends, samples, sheet)
    dosed, doses = _doses(cells)
    whose = _subjects(cells, samples, sheet, times, dosed)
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
        is_control = event.casefold() == (table.control or "").strip().casefold()
        if doses[row] != 0 or is_control or is_placebo(event):
            windows += [(event, one, start, end, doses[row] or np.nan, row) for one in subjects]
    columns_made = ["event", "subject", "start", "end", "dose", "row"]
    return _joined(pd.DataFrame(windows, columns=columns_made), cells, dosed)


def is_placebo(name: str) -> bool:
    """Whether a name says that nothing active was given."""
    return not {"placebo", "control", "vehicle", "sham", "untreated"}.isdisjoint(words_in(name))


def _doses(cells: Cells) -> tuple[int, Floats]:
    """Find the column of doses, which is -1 if there is none, and read it."""
    for at, title in enumerate(cells.header.cells):
        given = [one for one in cells.values(at) if not is_missing(one)]
        if _DOSES & words_in(title) and 2 * sum(map(is_number, given)) > len(given):
            return at, cells.numbers(range(len(cells.rows)), [at], non_detects=False)[:, 0]
    return -1, np.full(len(cells.rows), np.nan)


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


def _subjects(
    cells: Cells, samples: SamplesTable, sheet: Sheet, times: Floats, dosed: int
) -> list[list[str]]:
    """List each row's subjects that are in use: all that it does not rule out.

    It may name a subject, or the value of any other column of the sheet, such as a trial's arm.
    """
    titles = [one.lower() for one in cells.header.cells]
    wanted = [one.lower() for one in samples.subject]
    named = wanted if {*wanted} <= {*titles} else ["subject"] if "subject" in titles else []
    conditions: list[tuple[list[int], list[str], Collection[str]]] = []
    if named:
        columns = [cells.column(one, "a table of events") for one in named]
        conditions.append((columns, sheet.subject, sheet.all_subjects))
    for at, title in enumerate(titles):
        if title in (*_NEEDED, *named) or all(map(is_missing, cells.values(at))):
            continue
        if title and title in sheet.columns and not _REMARKS & words_in(title):
            column = sheet.cells.column(title, "a table of events")
            conditions.append(([at], sheet.cells.values(column), {*sheet.whole.values(column)}))
        elif at != dosed and not cells.counts_rows(at):
            _check_remark(cells, at, sheet)
    subjects, subject = np.unique(sheet.subject, return_inverse=True)
    matches = [_matching(cells, *one, subject) for one in conditions]
    found = []
    for row, (start, end) in enumerate(times):
        met = _speaking_for(start, end, subject, sheet.time)
        for wanted_value, value in matches:
            met &= wanted_value[row] < 0 or value == wanted_value[row]
        found.append(subjects[np.unique(subject[met])].tolist())
    return found


def _check_remark(cells: Cells, column: int, sheet: Sheet) -> None:
    """Refuse a column that is not understood. It may say who was treated."""
    title, values = cells.header.cells[column], cells.values(column)
    if not sheet.all_subjects.isdisjoint(values) and not _REMARKS & words_in(title):
        raise InputError(
            f"{cells.name}, column '{title}' seems to name subjects. Call it 'subject', or "
            "remove it."
        )
    if not (_REMARKS | {"unit", "units"}) & words_in(title):
        row = next(at for at, one in enumerate(values) if not is_missing(one))
        header, value = sheet.whole.header.cells, folded(values[row])
        likely = [k for at, k in enumerate(header) if value in map(folded, sheet.whole.values(at))]
        raise InputError(
            f"{cells.place(row, column)}: the sheet has no column '{title}', so '{values[row]}' "
            f"matches no subject. Give the column the sheet's name for it"
            + (f", which may be '{likely[0]}'" if likely else "")
            + ", or call it 'note' if it is only a remark."
        )


def _matching(
    cells: Cells, columns: list[int], values: list[str], known: Collection[str], subject: Ints
) -> tuple[Ints, Ints]:
    """Number the value that each row asks for, and each sample's. A blank, -1, is for all."""
    number = {one: at for at, one in enumerate(set(map(folded, known)))}
    wanted = np.full(len(cells.rows), -1)
    for row, given in enumerate(cells.joined(columns)):
        if not all(is_missing(cells.rows[row].cells[at]) for at in columns):
            if folded(given) not in number:
                raise InputError(
                    f"{cells.place(row, columns[-1])}: the sheet has no "
                    f"{cells.header.cells[columns[-1]]} '{given}'. {suggest(given, values)}"
                )
            wanted[row] = number[folded(given)]
    own = pd.Series([np.nan if is_missing(one) else number[folded(one)] for one in values])
    if own.groupby(subject).nunique().max() == 1:  # one row of a subject may speak for all
        own = own.groupby(subject).transform("max")
    return wanted, own.fillna(-2).to_numpy(int)


def _speaking_for(start: float, end: float, subject: Ints, time: Floats) -> Bools:
    """Mark the samples that say what each subject had in a window.

    They are those within it, or else the next one, or else the last.
    """
    distance = np.where(time < start, start - time + np.ptp(time), (time - end).clip(0))
    least = np.full(subject.max() + 1, np.inf)
    np.minimum.at(least, subject, distance)
    return np.asarray(distance == least[subject])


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
