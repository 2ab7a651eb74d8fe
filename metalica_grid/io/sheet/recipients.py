"""Which subjects each row of a table of events is for."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import EventsTable
from metalica_grid.io.sheet.roles import SUBJECT
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.side import filled_columns, plain_title
from metalica_grid.io.tables.text import folded, is_missing, is_remark

_says_who = re.compile(r"\b(who|group|arm|cohort|cage|sequence|sex|site|condition)s?\b").search


class Criterion(NamedTuple):
    columns: list[int]  # of the events
    values: list[str]  # of the samples in use
    known: Collection[str]  # with those that were left out


def conditions(
    cells: Cells, taken: Collection[int], table: EventsTable, sheet: Sheet
) -> Iterator[Criterion]:
    """A row may name subjects, or the value of any other column of the sheet, such as an arm."""
    stated = {cells.column(key, "[events] match"): one for key, one in table.match.items()}
    ignored = {cells.column(one, "[events] ignore") for one in table.ignore}
    free = [at for at in filled_columns(cells) if at not in taken and at not in ignored]
    titles = {at: plain_title(stated.get(at, cells.header.cells[at])) for at in free}
    place = {title: at for at, title in titles.items()}
    of_sheet = {plain_title(one): at for at, one in enumerate(sheet.whole.header.cells)}
    named = [place.get(plain_title(one), -1) for one in sheet.named_by]
    if -1 in named:
        likely = (at for at in free if re.search("|".join(SUBJECT), titles[at]))
        named = [at for at in likely if titles[at] not in of_sheet and not is_remark(titles[at])][
            :1
        ]
    if named:
        yield Criterion(named, sheet.subject, sheet.all_subjects)
    for at in (one for one in free if one not in named and not is_remark(titles[one])):
        if at in stated or (titles[at] and titles[at] in of_sheet):
            own = (
                sheet.whole.column(stated[at], "[events] match")
                if at in stated
                else of_sheet[titles[at]]
            )
            yield Criterion([at], sheet.cells.values(own), {*sheet.whole.values(own)})
        else:
            _check_unknown(cells, at, table, sheet)


def _check_unknown(cells: Cells, column: int, table: EventsTable, sheet: Sheet) -> None:
    """Refuse a column that may say who was treated."""
    title, values, whole = cells.header.cells[column], cells.categories(column), sheet.whole
    given = set(map(folded, values)) - {""}
    held = ((name, {*map(folded, whole.values(at))}) for at, name in enumerate(whole.header.cells))
    likely = [k for k, own in held if given <= own and len(own) > 1 and k != sheet.clock.name]
    if likely or _says_who(plain_title(title)):
        row = next(at for at, one in enumerate(values) if one)
        line = table.setting(f'match."{title}" = "{likely[0] if likely else "COLUMN"}"')
        raise InputError(
            f"{cells.place(row, column)}: the sheet has no column '{title}', so '{values[row]}' "
            f"matches no subject. If it says who was treated, name the sheet's column, with "
            f'{line}. If it is only a remark, set ignore = "{title}".'
        )


def recipients(
    cells: Cells, asked: Sequence[Criterion], times: Floats, subject: Ints, time: Floats
) -> Iterator[Ints]:
    """List each row's subjects that are in use: all that it does not rule out."""
    matches = [_matching(cells, *one, subject) for one in asked]
    for row, windows in enumerate(times):
        met = _speaking_for(np.nan_to_num(windows)[subject], subject, time)
        for wanted, value in matches:
            met &= np.isin(value, wanted[row]) if wanted[row] else True
        yield np.unique(subject[met])


def _matching(
    cells: Cells, columns: list[int], values: list[str], known: Collection[str], subject: Ints
) -> tuple[list[list[int]], Ints]:
    """Number the values that each row asks for, and each sample's. A blank asks for none."""
    number = {one: at for at, one in enumerate(set(map(folded, known)))}
    find, wanted = SampleMatcher(number).exactly, []
    for row, given in enumerate(map(folded, cells.joined(columns))):
        is_blank = all(is_missing(cells.rows[row].cells[at]) for at in columns)
        is_for_all = is_blank or (given in ("all", "everyone", "both") and given not in number)
        parts = [] if is_for_all else [given] if find(given) else re.split(r" ?[,;] ?", given)
        for part in (one for one in parts if not find(one)):
            written = re.search(re.escape(part), cells.joined(columns)[row], re.IGNORECASE)
            raise InputError(
                f"{cells.place(row, columns[-1])}: the sheet has no "
                f"{cells.header.cells[columns[-1]]} "
                f"'{written[0] if written else part}'. {suggest(part, values)}"
            )
        wanted.append([number[str(find(one))] for one in parts])
    own = pd.Series([np.nan if is_missing(one) else number[folded(one)] for one in values])
    if own.groupby(subject).nunique().max() == 1:  # one row of a subject may speak for all
        own = own.groupby(subject).transform("max")
    return wanted, own.fillna(-1).to_numpy(int)


def _speaking_for(window: Floats, subject: Ints, time: Floats) -> Bools:
    """Mark the samples that say what each subject had in a window.

    They are those within it, or else the next one, or else the last.
    """
    start, end = window.T
    distance = np.where(time < start, start - time + np.ptp(time), (time - end).clip(0))
    least = np.full(subject.max() + 1, np.inf)
    np.minimum.at(least, subject, distance)
    return np.asarray(distance == least[subject])
