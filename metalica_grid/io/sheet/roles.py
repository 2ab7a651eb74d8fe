"""Guessing which of a sheet's columns are the subject, the time and a table's sample IDs."""

import re

from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances.layouts import count_matches, open_table
from metalica_grid.io.sheet.times import unreadable
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.text import is_missing

# Likeliest first.
_SUBJECT = (
    "subject",
    "participant",
    "patient",
    "individual|person|donor|mouse|host|infant|studyid|animal|volunteer|reactor",
    "^(well|vessel|flask|culture|community)(.?id)?$",
)
_TIME = ("^(time|day|week|date)s?$", "^(day|week|time.?point)", "day|week|time|month|visit", "date")
_is_another_time = re.compile(
    r"stor|extract|sequenc|process|prep|freez|frozen|ship|receiv|transit|retention|"
    r"(birth|run).?date|date.?of.?birth",
    re.IGNORECASE,
).search
_is_a_trait = re.compile(
    r"(\b|_)(age|sex|weight|bmi|diet|group|status)(\b|_)", re.IGNORECASE
).search
_is_just_a_time = re.compile(
    r"(time|point|day|week|month|date|visit|collection|sampling|study|num(ber)?|s|[\W_])+",
    re.IGNORECASE,
).fullmatch


def subject_column(sheet: Cells) -> str:
    def could_be(column: int) -> bool:
        values = _given(sheet, column)
        return 2 < len(set(values)) < len(values) and not _is_a_trait(sheet.header.cells[column])

    tiers = (list(filter(could_be, _named(sheet, pattern))) for pattern in _SUBJECT)
    return _only(sheet, next(filter(None, tiers), []), "subject")


def time_column(sheet: Cells) -> str:
    header = sheet.header.cells

    def could_be(column: int) -> bool:
        values = _given(sheet, column)
        strange = set(unreadable(values))
        readable = [value for value in values if value not in strange]
        usable = len(set(readable)) > 1 and 2 * len(readable) >= len(values)
        return usable and not _is_another_time(header[column])

    # Beside a month, "day" may well be the day of the month.
    patterns = () if {"day", "month"} <= set(map(str.lower, header)) else _TIME
    tiers = [list(filter(could_be, _named(sheet, pattern))) for pattern in patterns]
    best = next(filter(None, tiers), [])
    # V1 and V2 give only an order, so a column of real times is as likely.
    if any(re.fullmatch(r"[^\W\d]+[ -]?\d+", _given(sheet, at)[0]) for at in best):
        best = sorted({at for tier in tiers for at in tier})
    # Beside any other time, antibiotic_days or day_of_week is doubtful.
    if not all(_is_just_a_time(header[at]) for at in best):
        best = [at for at in _named(sheet, "|".join(_TIME)) if not _is_another_time(header[at])]
    return _only(sheet, best, "time")


def id_column(sheet: Cells, layer: str, table: LayerTable) -> str | None:
    """Name the column with most of the table's samples, unless that is the first."""
    first = sheet.first_labels()
    columns = range(first, len(sheet.header.cells))
    ids = {at: sheet.values(at) for at in columns if sheet.is_distinct(at)}
    if ids.keys() <= {first}:
        return None
    anyone = SampleMatcher([one for values in ids.values() for one in values], table.sample_names)
    opened = open_table(table, layer, anyone)
    matchers = ((at, SampleMatcher(own, table.sample_names)) for at, own in ids.items())
    found = {at: count_matches(opened, matcher) for at, matcher in matchers}
    best = max(found, key=lambda column: found[column])
    return sheet.header.cells[best] if best != first else None


def _named(sheet: Cells, pattern: str) -> list[int]:
    return [at for at, name in enumerate(sheet.header.cells) if re.search(pattern, name, re.I)]


def _given(sheet: Cells, column: int) -> list[str]:
    return [value for value in sheet.values(column) if not is_missing(value)]


def _only(sheet: Cells, columns: list[int], role: str) -> str:
    names = [sheet.header.cells[at] for at in columns]
    if len(names) != 1:
        choices = some(names or filter(None, sheet.header.cells), most=12)
        raise InputError(f"{sheet.name}: name the {role} column with --{role}, from: {choices}.")
    return names[0]
