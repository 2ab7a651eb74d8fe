"""Times as labs write them: numbers, labelled numbers, dates and clocks."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import DatedTable
from metalica_grid.io.tables.measures import blank_codes
from metalica_grid.io.tables.numbers import is_number, is_text, parse_numbers
from metalica_grid.io.tables.text import folded, is_missing

DAY = 86_400  # seconds
_ISO = "ISO"
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%Y/%m/%d")
_FORMATS = (_ISO, *_DAYS, "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y", "%b/%d/%y", "%Y/%b/%d")
_DAY_AND_CLOCK = re.compile(r"(.{5,}?\d)(?:[ T,_:]+| at )(\d\d?(?:[:h]\d\d|\s?[apAP]\.?[mM]).*)")
_FILLERS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_like_a_date = re.compile(r"(\d{1,4}|[A-Z][a-z]+)[-./ ]+(\d\d?|[A-Za-z]{3,9})[-./, ]+\d{1,4}").match
_PACKED = {8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"), 6: ("%y%m%d", "%d%m%y", "%m%d%y")}
_LABELLED = re.compile(
    r"(?P<before>([^\W\d_]+([ _][^\W\d_]+)?)?)[ _.:+]*(?P<sign>-?)(?P<number>\d+([.,]\d+)?)"
    r"[ _]*(?P<after>[^\W\d_]*)"
)


class Times(NamedTuple):
    values: Floats  # NaN where missing; dates are in seconds
    form: str = ""  # of dates


Choose = Callable[[list[Times]], list[Times]]


def label_of(cells: Sequence[str]) -> str:
    """Give the words that most times have beside their numbers, as `Week 4` has."""
    parts = filter(None, map(_LABELLED.fullmatch, cells))
    labels = Counter(f"{one['before']} {one['after']}".strip() for one in parts)
    return max(labels, key=labels.__getitem__, default="")


def unreadable(cells: Sequence[str]) -> list[str]:
    """List the values that are neither missing, a number, a date nor a labelled number."""
    others = {cell for cell in _without_labels(cells) if is_text(cell)}
    return sorted(cell for cell in others if not _is_date(cell))


def are_dates(cells: Sequence[str]) -> bool:
    given = {cell for cell in cells if not is_missing(cell)}
    return bool(_packed_forms(given)) or 2 * sum(map(_is_date, given)) > len(given)


def without_serials(cells: Sequence[str]) -> list[str]:
    """Write out the days since 1899 that a spreadsheet shows for dates that lost their format."""
    given = [cell for cell in cells if not is_missing(cell)]
    if not all(re.fullmatch(r"[2-6]\d{4}(\.\d+)?", cell) for cell in given):
        return list(cells)
    days = pd.to_datetime([*map(float, given)], unit="D", origin="1899-12-30").round("s")
    spelled = dict(zip(given, map(str, days), strict=True))
    return [spelled.get(cell, cell) for cell in cells]


def has_clock(cell: str) -> bool:
    return bool(_DAY_AND_CLOCK.fullmatch(cell)) and not cell.endswith(" 00:00:00")


def _is_date(cell: str) -> bool:
    is_plain_number = re.fullmatch(r"\d+|[-+]?[\d.,]+[eE][-+]?\d+", cell)  # 1.2E+01 has three parts
    return not is_plain_number and any(_date(cell, form) for form in _FORMATS)


def clock_seconds(cells: Sequence[str]) -> Floats:
    """Read 14:30, 2:30 pm, 14h30, 14.30, 1430, whole hours, or a spreadsheet's parts of a day."""
    given = [cell for cell in cells if not is_missing(cell)]
    if all(re.fullmatch(r"0(\.\d{3,}|\.\d|\.25|\.75)?", cell) for cell in given):
        return np.array([np.nan if is_missing(one) else round(DAY * float(one)) for one in cells])
    hours = all(len(cell) <= 2 for cell in given)

    def spelled(cell: str) -> str:
        packed = f"{cell}:00" if hours else cell.zfill(4) if cell.isdigit() else cell
        # A workbook gives a clock a day too.
        return re.sub(r"^(\d\d?)\.?(\d\d)$", r"\1:\2", re.sub(r"^\d{4}-\S+ ", "", packed))

    return np.array([np.nan if is_missing(cell) else _clock(spelled(cell)) for cell in cells])


@lru_cache(maxsize=4096)
def _clock(cell: str) -> float:
    if not re.match(r"\d\d?([:h]|\s?[ap])", cell, re.IGNORECASE):
        return np.nan
    try:
        return DAY if cell == "24:00" else pd.Timestamp(f"1970-01-01 {cell}").timestamp()
    except ValueError:
        return np.nan


def _without_labels(cells: Sequence[str]) -> list[str]:
    """Read `Week 4`, `V1` or `16 h` as its number, if it has the commonest label."""
    parts = {cell: found for cell in set(cells) if (found := _LABELLED.fullmatch(cell))}
    labels = {
        cell: (found["before"].lower(), found["after"].lower().removesuffix("s"))
        for cell, found in parts.items()
        if found["before"] or found["after"]
    }
    # Beside "Week 4", a bare 30 may be in days.
    if not labels or any(is_number(cell) and cell != "0" for cell in cells):
        return list(cells)
    usual = Counter(labels[cell] for cell in cells if cell in labels).most_common(1)[0][0]
    alike = {cell: parts[cell] for cell, label in labels.items() if label == usual}
    # In visit-1, visit-2 the dash only separates; beside day1 it is a minus; in D-7, D-3, either.
    signed = not usual[0] or not all(re.search(r"[^\W_]-", cell) for cell in alike)
    counts_up = usual[0] in ("v", "visit") or any(one["number"] == "0" for one in alike.values())
    if not (signed or counts_up) or re.search(r"\b(pre|before|prior)", " ".join(usual)):
        return list(cells)
    numbers = {cell: (one["sign"] if signed else "") + one["number"] for cell, one in alike.items()}
    return [numbers.get(cell, cell) for cell in cells]


def parse_times(
    cells: Sequence[str],
    place: Callable[[int], str],
    table: DatedTable,
    named: Mapping[str, float],
    choose: Choose = list,
) -> Times:
    """`named` gives the times of words. `choose` narrows down the ways to read the dates."""
    by_name = dict.fromkeys(map(folded, table.missing or ()), np.nan)
    by_name |= {folded(word): time for word, time in named.items()}
    stated = np.array([by_name.get(folded(cell), np.nan) for cell in cells])
    rest = ["" if folded(cell) in by_name or is_missing(cell) else cell for cell in cells]
    if table.date_format or are_dates(rest):
        if named:
            raise InputError(f"{place(0)} holds dates, so [samples] times cannot be used.")
        return _dates(rest, place, table, choose)
    rest = _without_labels(rest)
    for row, cell in ((row, cell) for row, cell in enumerate(rest) if is_text(cell)):
        raise InputError(
            f"{place(row)}: '{cell}' is neither a number nor a date like the others, nor a label "
            f'whose time is clear. Give it under [samples], as in times."{cell}" = 0; or leave '
            f'it out, with exclude.COLUMN = "{cell}"; or set date_format.'
        )
    times = parse_numbers([[cell] for cell in rest], lambda row, _: place(row), table)
    blank_codes(times, table, lambda row, _: place(row), least=999)
    return Times(np.where(np.isnan(stated), times[:, 0], stated))


def _dates(
    cells: list[str], place: Callable[[int], str], table: DatedTable, choose: Choose
) -> Times:
    given, stated = dict.fromkeys(filter(None, cells)), table.date_format
    forms = [stated] if stated else _packed_forms(given) or _FORMATS
    readings = {form: {cell: _date(cell, form) for cell in given} for form in forms}
    best = max(readings.values(), key=lambda dates: sum(map(bool, dates.values())))
    # Whoever pastes rows together may mix 2024-01-31 or 31 Jan 2024 with one other form.
    for cell in () if stated else (one for one in given if not best[one]):
        if len(own := {dates[cell] for dates in readings.values()} - {None}) == 1 and (
            readings[_ISO][cell] or re.search("[a-z]{3}", cell.lower())
        ):
            for dates in readings.values():
                dates[cell] = min(filter(None, own))
    for cell in (one for one in given if not best[one]):
        if _like_a_date(cell) and not _is_date(cell):
            raise InputError(
                f"{place(cells.index(cell))}: the date '{cell}' does not exist. Correct it."
            )
        raise InputError(
            f"{place(cells.index(cell))}: '{cell}' is not a date in the form of the others, or of "
            "date_format. Write all times alike, best as 2024-01-31."
        )
    whole = (form for form, dates in readings.items() if all(dates.values()))
    stamps = {form: {k: v.timestamp() for k, v in readings[form].items() if v} for form in whole}
    first, *others = choose(
        [Times(np.array([own.get(k, np.nan) for k in cells]), form) for form, own in stamps.items()]
    )
    for other in others:
        for row in np.flatnonzero(np.abs(other.values - first.values) > 0).tolist():
            line = table.setting(f'date_format = "{first.form}"')
            raise InputError(
                f"{place(row)}: '{cells[row]}' can be read as more than one date. Say which is "
                f'meant: set {line}, or "{other.form}".'
            )
    return first


def _packed_forms(cells: Collection[str]) -> list[str]:
    """List the forms without separators, such as 230131, in which every cell is a date."""
    width = max(map(len, cells), default=0)
    if not all(cell.isdigit() and len(cell) >= width - 1 for cell in cells):
        return []
    dates = {form: map(_date, cells, repeat(form)) for form in _PACKED.get(width, ())}
    return [form for form in dates if all(one and 1900 < one.year < 2100 for one in dates[form])]


def _date(cell: str, form: str) -> datetime | None:
    """A form need not have the cell's clock, nor its separators."""
    split = None if re.search("%[HI]", form) else _DAY_AND_CLOCK.fullmatch(cell)
    day, clock = (split[1], _clock(split[2])) if split else (cell, 0.0)
    date = None if np.isnan(clock) else _day(day, form)
    return date and date + timedelta(seconds=clock)


@lru_cache(maxsize=65_536)
def _day(cell: str, form: str) -> datetime | None:
    # Months go by three letters. A spreadsheet drops the zero of 010224.
    words = re.findall(r"\d+|(?<![a-z])[a-z]{3}", _FILLERS.sub("", cell.lower()))
    own = cell.zfill(len(cell) + len(cell) % 2) if cell.isdigit() else cell
    for text in (own, "/".join(words)):
        with suppress(ValueError):
            date = datetime.fromisoformat(text) if form == _ISO else datetime.strptime(text, form)
            return date if date.tzinfo else date.replace(tzinfo=UTC)
    return None
