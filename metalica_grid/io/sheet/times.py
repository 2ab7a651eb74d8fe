"""A sheet's times: numbers, or dates as days since the earliest."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from itertools import repeat

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError
from metalica_grid.io.tables.numbers import is_number, is_text, parse_numbers
from metalica_grid.io.tables.text import is_missing

_ISO = "ISO"
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%Y/%m/%d")
_NAMED = ("%d/%b/%Y", "%d/%B/%Y", "%d/%b/%y", "%b/%d/%Y", "%B/%d/%Y")
_FORMATS = (_ISO, *(day + hour for day in _DAYS + _NAMED for hour in ("", "/%H:%M", "/%H:%M:%S")))
_PACKED = {8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"), 6: ("%y%m%d", "%d%m%y", "%m%d%y")}
_LABELLED = re.compile(
    r"(?P<before>([^\W\d_]+([ _][^\W\d_]+)?)?)[ _.:+]*(?P<sign>-?)(?P<number>\d+([.,]\d+)?)"
    r"[ _]*(?P<after>[^\W\d_]*)"
)


def unreadable(cells: Sequence[str]) -> list[str]:
    """List the values that are neither missing, a number, a date nor a labelled number."""
    others = {cell for cell in _without_labels(cells) if is_text(cell)}
    return sorted(cell for cell in others if not _is_date(cell))


def _is_date(cell: str) -> bool:
    return any(_date(cell, form) for form in _FORMATS)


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
    date_format: str | None,
    named: Mapping[str, float],
) -> tuple[Floats, bool]:
    """Return the times, NaN where missing, and whether they were dates."""
    by_name = {word.lower(): time for word, time in named.items()}
    stated = np.array([by_name.get(cell.lower(), np.nan) for cell in cells])
    rest = ["" if cell.lower() in by_name else cell for cell in cells]
    times, dated = _read(rest if date_format else _without_labels(rest), place, date_format)
    if dated and named:
        raise InputError(f"{place(0)} holds dates, so [samples] times cannot be used. Remove it.")
    return np.where(np.isnan(stated), times, stated), dated


def _read(
    cells: Sequence[str], place: Callable[[int], str], date_format: str | None
) -> tuple[Floats, bool]:
    given = {cell: row for row, cell in reversed(list(enumerate(cells))) if not is_missing(cell)}
    forms = [date_format] if date_format else _packed_forms(given)
    if date_format is None and (strange := [c for c in given if is_text(c) and not _is_date(c)]):
        cell = min(strange, key=given.__getitem__)
        raise InputError(
            f"{place(given[cell])}: '{cell}' is neither a number nor a date, nor a label "
            f'whose time is clear. Give it under [samples], as in times."{cell}" = 0; or leave '
            f'it out, with exclude.COLUMN = "{cell}"; or set date_format.'
        )
    if not forms and all(is_number(cell) and cell.count(".") < 2 for cell in given):
        return parse_numbers([[cell] for cell in cells], lambda row, _: place(row))[:, 0], False

    readings = [
        {cell: _date(cell, form, exact=bool(date_format)) for cell in given}
        for form in forms or _FORMATS
    ]
    best = max(readings, key=lambda dates: sum(map(bool, dates.values())))
    for cell, row in sorted(given.items(), key=lambda item: item[1]):
        if best[cell] is None:
            raise InputError(
                f"{place(row)}: '{cell}' is not a date in the form of the others, or of "
                "date_format. Write all times alike, best as 2024-01-31."
            )
    for other in readings:
        if all(other.values()) and other != best:
            cell = next(cell for cell in given if other[cell] != best[cell])
            example = forms[0] if forms else "%d/%m/%Y"
            raise InputError(
                f"{place(given[cell])}: '{cell}' can be read as more than one date. Say which "
                f'is meant, as with date_format = "{example}" under [samples].'
            )
    seconds = np.array([(date.timestamp() if (date := best.get(c)) else np.nan) for c in cells])
    return (seconds - np.nanmin(seconds)) / 86_400, True


def _packed_forms(cells: Collection[str]) -> list[str]:
    """List the forms without separators, such as 230131, in which every cell is a date."""
    width = max(map(len, cells), default=0)
    if not all(cell.isdigit() and len(cell) >= width - 1 for cell in cells):
        return []
    dates = {form: map(_date, cells, repeat(form)) for form in _PACKED.get(width, ())}
    return [form for form in dates if all(one and 1900 < one.year < 2100 for one in dates[form])]


def _date(cell: str, form: str, *, exact: bool = False) -> datetime | None:
    try:
        if form == _ISO:
            date = datetime.fromisoformat(cell)
        elif cell.isdigit():  # a spreadsheet drops the zero of 010224
            date = datetime.strptime(cell.zfill(len(cell) + len(cell) % 2), form)
        else:
            date = datetime.strptime(cell if exact else re.sub(r"[-./, ]+", "/", cell), form)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
