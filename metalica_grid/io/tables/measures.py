"""Measurements as labs write them: with units, limits, and codes for what is missing."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import FileTable
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.numbers import is_above_limit, is_limit, is_non_detect, is_number
from metalica_grid.io.tables.text import Row, is_missing

_CODES = np.array([9, 99, 99.9, 777, 888, 998, 999, 999.9, 7777, 8888, 9999, 99999, 999999])
_FAR = 3  # times the range of the other values
_with_unit = re.compile(r"([<>≤≥]? ?[-+−]?[\d.,]*\d(?:[eE][+-]?\d+)?) ?([^\W\d]\D*|%|°C)").fullmatch


def holds_measures(cells: Cells, column: int) -> bool:
    """Say whether a column is meant as numbers. A stray word among them is then an error."""
    given = [one for one in _bare(cells.categories(column)) if one and not is_limit(one)]
    return 2 * sum(map(is_number, given)) > len(given)


def read_measures(cells: Cells, column: int, audit: Audit | None = None) -> Floats:
    """Read a column. Below a limit is half of the least value, and above one is the largest."""
    title, texts = cells.header.cells[column], _bare(cells.values(column))
    rows = [Row(row.line, [text]) for row, text in zip(cells.rows, texts, strict=True)]
    own = replace(cells, header=Row(cells.header.line, [title]), rows=rows)
    values = own.numbers(range(len(rows)), [0], limits=True)
    coded = blank_codes(values, own.table, own.place)
    # Any whole negative number is a code if it is the only one, and lies far below the others.
    lowest, *rest = np.unique(values[np.isfinite(values)]).tolist() or [0]
    if lowest < 0 == lowest % 1 and len(rest) > 2 and rest[0] > max(lowest + np.ptp(rest), 0):
        coded += int((values == lowest).sum())
        values[values == lowest] = np.nan
    below, above = (
        np.array([*map(bool, map(one, texts))]) for one in (is_non_detect, is_above_limit)
    )
    measured = values[~(below | above), 0]
    values[below] = np.fmin.reduce(measured[measured >= 0], initial=np.nan) / 2
    values[above] = np.fmax.reduce(measured, initial=np.nan)
    for number, fate in (
        (coded, "are codes for missing"),
        (below.sum(), "are below the limit, and count as half of the least"),
        (above.sum(), "are above the limit, and count as the largest"),
    ):
        if audit and number:
            audit.count("sheet", number, f"values of {title} {fate}")
    return values[:, 0]


def without_units(cells: Cells, titles: Collection[str]) -> Cells:
    header, columns = cells.header.cells, map(cells.values, range(len(cells.header.cells)))
    bare = (
        _bare(own) if title in titles else own for title, own in zip(header, columns, strict=True)
    )
    rows = zip(cells.rows, zip(*bare, strict=True), strict=True)
    return replace(cells, rows=[Row(row.line, own) for row, own in rows])


def blank_codes(
    values: Floats,
    table: FileTable,
    place: Callable[[int, int], str],
    *,
    least: float = 0,
    counts: bool = False,
) -> int:
    """Put NaN for codes such as -999, and count them. A far 999 may be real, so it is refused.

    No code is nearer to 0 than `least`. Among `counts`, 999 is doubtful only beside fractions.
    """
    stated = [
        float(one) for one in map(str, table.missing or ()) if re.fullmatch(r"-?\d+\.?\d*", one)
    ]
    coded, codes = np.isin(values, stated), _CODES[least <= _CODES]
    values[coded] = np.nan
    ends = np.abs([np.fmin.reduce(values), np.fmax.reduce(values)])
    for column in np.flatnonzero(np.isin(ends, codes).any(axis=0)):
        own = values[:, column]
        like = np.isin(np.abs(own), codes) & (own != 9)
        if len(rest := np.unique(own[~like & np.isfinite(own)])) < 2:
            continue
        reach = _FAR * np.ptp(rest)
        coded[:, column] |= like & (own < (0 if rest[0] >= 0 else rest[0] - reach))
        if table.missing is None and (not counts or (rest % 1 > 0).mean() > 0.5):
            for row in np.flatnonzero(like & (own > rest[-1] + reach)):
                raise InputError(
                    f"{place(int(row), int(column))}: {own[row]:g} is far from the other values, "
                    "as a code "
                    f"for missing is. If it is one, set {table.setting(f'missing = {own[row]:g}')}"
                    ". If it is real, set missing = []."
                )
    values[coded] = np.nan
    return int(coded.sum())


def _bare(cells: Sequence[str]) -> list[str]:
    """Take off a unit, if every number but 0 has the same one."""
    parts = {cell: found for cell in set(cells) if (found := _with_unit(cell))}
    unitless = (one for one in cells if is_number(one) and one not in parts and one != "0")
    if len({one[2].lower() for one in parts.values()}) != 1 or not all(map(is_missing, unitless)):
        return list(cells)
    return [parts[cell][1] if cell in parts else cell for cell in cells]
