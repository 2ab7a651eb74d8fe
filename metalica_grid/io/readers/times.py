"""A sheet's times: numbers, or dates as days since the earliest."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError
from metalica_grid.io.readers.text import is_missing, is_number, parse_numbers

_ISO = "ISO"
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%Y/%m/%d")
_NAMED = ("%d/%b/%Y", "%d/%B/%Y", "%d/%b/%y", "%b/%d/%Y", "%B/%d/%Y")
_FORMATS = (_ISO, *(day + hour for day in _DAYS + _NAMED for hour in ("", "/%H:%M", "/%H:%M:%S")))
_PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")


def unreadable(cells: Sequence[str]) -> list[str]:
    """List the values that are neither missing, a number nor a date."""
    others = {cell for cell in cells if not is_missing(cell) and not is_number(cell)}
    return sorted(cell for cell in others if not any(_date(cell, form) for form in _FORMATS))


def parse_times(
    cells: Sequence[str], place: Callable[[int], str], date_format: str | None
) -> tuple[Floats, bool]:
    """Return the times, NaN where missing, and whether they were dates."""
    given = {cell: row for row, cell in reversed(list(enumerate(cells))) if not is_missing(cell)}
    packed = all(map(_PACKED_DATE.fullmatch, given))
    if date_format is None and (strange := unreadable(list(given))):
        raise InputError(
            f"{place(given[strange[0]])}: '{strange[0]}' is neither a number nor a date. Correct "
            "it, set date_format, or leave such samples out with [samples.exclude]."
        )
    numbers = all(is_number(cell) and cell.count(".") < 2 for cell in given)
    if date_format is None and numbers and not (packed and given):
        return parse_numbers([[cell] for cell in cells], lambda row, _: place(row))[:, 0], False

    readings = [
        {cell: _date(cell, form, exact=bool(date_format)) for cell in given}
        for form in ([date_format] if date_format else _FORMATS)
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
            raise InputError(
                f"{place(given[cell])}: '{cell}' can be read as more than one date. Say which "
                'is meant, as with date_format = "%d/%m/%Y" under [samples].'
            )
    seconds = np.array([(date.timestamp() if (date := best.get(c)) else np.nan) for c in cells])
    return (seconds - np.nanmin(seconds)) / 86_400, True


def _date(cell: str, form: str, *, exact: bool = False) -> datetime | None:
    try:
        if form == _ISO:
            date = datetime.fromisoformat(cell)
        else:
            date = datetime.strptime(cell if exact else re.sub(r"[-./, ]+", "/", cell), form)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
