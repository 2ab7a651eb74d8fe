"""Which way round a table is, and which of its columns labels the rows."""

import re
from collections.abc import Callable, Iterable

from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.readers.cells import Cells
from metalica_grid.io.readers.text import is_missing, is_number

Matcher = Callable[[str], str | None]

_ROWS_SAMPLED = 20
_LIKE_AN_ID = re.compile(r"^$|(\b|_)id\b|feature|otu|asv|name|compound|metabolite|gene", re.I)


def matches(names: Iterable[str], match: Matcher) -> int:
    """Count the distinct samples among some names."""
    return len(set(map(match, set(names))) - {None})


def id_columns(cells: Cells, match: Matcher) -> dict[int, int]:
    """Count the samples in each column that may hold IDs. Counts can look like IDs, but repeat."""
    tops = enumerate(zip(*(row.cells for row in cells.rows[:_ROWS_SAMPLED]), strict=True))
    likely = [
        column
        for column, top in tops
        if column == 0
        or any(map(_is_text, top))
        or 2 * matches(filter(str.isdigit, top), match) > len(top)
    ]
    found = {column: matches(cells.values(column), match) for column in likely}
    real = {column: count for column, count in found.items() if not cells.counts_rows(column)}
    return real if 2 * max(real.values(), default=0) > max(found.values()) else found


def orientation(cells: Cells, match: Matcher, table: LayerTable) -> tuple[bool, int]:
    """Say whether samples are in rows, and which column labels the rows."""
    header = cells.header.cells
    if table.names:
        named = cells.column(table.names, "names")
        found = {named: matches(cells.values(named), match)}
    else:
        found = id_columns(cells, match)
    down, across = max(found.values()), matches(header, match)
    if table.samples_in is None and min(down, across) > max(1, max(down, across) / 2):
        raise InputError(
            f"{cells.name}: both its rows and its columns are named like samples. Say which they "
            'are, with samples_in = "rows" or "columns".'
        )
    if table.samples_in == "columns" or (table.samples_in is None and across > down):
        return False, named if table.names else _feature_column(cells, match)

    best, *rivals = (column for column, count in found.items() if count == down)
    reading = list(map(match, cells.values(best)))
    if down > 1 and any(list(map(match, cells.values(rival))) != reading for rival in rivals):
        raise _ask_for_names(cells, [best, *rivals], "sample IDs")
    if match(header[best]):
        raise InputError(f"{cells.name} has no header. Add a first row that names the features.")
    return True, best


def _feature_column(cells: Cells, match: Matcher) -> int:
    header = cells.header.cells
    others = [column for column, name in enumerate(header) if not match(name)]
    text = [column for column in others if any(map(_is_text, cells.values(column)))]
    numbered = [
        column
        for column in others
        if all(map(str.isdigit, cells.values(column)))
        and cells.is_distinct(column)
        and (not text or (_LIKE_AN_ID.search(header[column]) and not cells.counts_rows(column)))
    ]
    candidates = sorted(text + numbered)
    if candidates and candidates[0] <= cells.first_labels():
        return candidates[0]
    distinct = [column for column in candidates if cells.is_distinct(column)] or candidates
    if len(distinct) != 1:
        raise _ask_for_names(cells, distinct, "feature names")
    return distinct[0]


def _ask_for_names(cells: Cells, columns: list[int], what: str) -> InputError:
    if not columns:
        return InputError(f"{cells.name} has no column of {what}. Add one, or name the index.")
    choices = some(repr(cells.header.cells[column]) for column in columns)
    return InputError(f"{cells.name}: {choices} could each be the {what}. Choose one with names.")


def _is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))
