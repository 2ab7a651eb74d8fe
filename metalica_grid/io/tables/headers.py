"""Finding a table's header among its first rows."""

from collections.abc import Callable, Collection, Sequence

from metalica_grid.io.tables.numbers import is_text
from metalica_grid.io.tables.text import Row

HasTitles = Callable[[Sequence[str]], bool]  # whether a row has those that are needed
FindSamples = Callable[[Sequence[str]], Collection[int]]  # the positions of samples' names


def first_filled(cells: Sequence[str]) -> int:
    return next(column for column, cell in enumerate(cells) if cell)


def header_position(rows: Sequence[Row], needed: HasTitles | None) -> int:
    """Find the row with the `needed` titles, or else the first full one."""
    filled = [sum(map(bool, row.cells)) for row in rows]
    least = 1 if all(len(row.cells) == 1 for row in rows) else 2
    # Titles and comments above the header leave most cells empty.
    full = (at for at, count in enumerate(filled) if count >= max(least, 0.8 * max(filled) - 1))
    known = (at for at, row in enumerate(rows) if needed and needed(row.cells))
    if (titled := next(known, None)) is not None:
        return titled
    if (start := next(full, len(rows))) + 2 < len(rows):
        # A row that names groups of columns has gaps, and the titles follow it.
        start += (
            "" in rows[start].cells[1:]
            and all(map(is_text, rows[start + 1].cells))
            and not all(map(is_text, rows[start + 2].cells))
        )
    return start


def stacked_header(rows: Sequence[Row], start: int, samples: FindSamples) -> tuple[int, list[str]]:
    """Join a header of several rows, as MS-DIAL and Metabolon write. Give its last row too.

    The upper rows describe the samples, and are blank above the features' annotations.
    """
    margin = min(first_filled(row.cells) for row in rows[start:])
    upper = [first_filled(row.cells) > margin + 1 for row in rows]
    lower = upper.index(False, start)
    titles = rows[lower].cells
    if 2 * sum(map(is_text, titles)) > len(titles) or 2 * len(samples(titles)) > len(titles):
        start = lower
    block = [rows[start], *(row for at, row in enumerate(rows[:start]) if upper[at])]
    names = max((row.cells for row in block), key=lambda cells: len(samples(cells)))
    header = list(rows[start].cells)
    first = min(samples(names), default=len(names))
    header[first : len(names)] = names[first:]
    return start, header
