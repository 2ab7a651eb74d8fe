"""Any table as a header and rows of text: delimited files, workbooks and DataFrames."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.io.readers.text import Row, is_missing, read_text, split_rows

_LINES_SAMPLED = 40


@dataclass(frozen=True)
class Cells:
    """Every row has one cell for each header."""

    name: str  # of the source, for messages
    header: Row
    rows: list[Row]

    def column(self, wanted: str, key: str) -> int:
        """Find the column that a setting names, in any letter case."""
        names = self.header.cells
        folded = [at for at, name in enumerate(names) if name.lower() == wanted.strip().lower()]
        found = [at for at in folded if names[at] == wanted] or folded
        if not found:
            choices = suggest(wanted, filter(None, names))
            raise InputError(f"{self.name} has no column '{wanted}', which {key} names. {choices}")
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns '{wanted}'. Keep only one.")
        return found[0]

    def values(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def counts_rows(self, column: int) -> bool:
        """Say whether a column is only the row numbers that R and pandas write."""
        values = self.values(column)
        counters = ([str(k) for k in range(first, first + len(values))] for first in (0, 1))
        return self.header.cells[column] in ("", "X", "index", "Unnamed: 0") and values in counters

    def is_distinct(self, column: int) -> bool:
        given = [value for value in self.values(column) if not is_missing(value)]
        return len(set(given)) == len(given) > 0

    def first_labels(self) -> int:
        """Return the first column, or the second if the first only counts the rows."""
        return int(len(self.header.cells) > 1 and self.counts_rows(0) and self.is_distinct(1))

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, line {self.rows[row].line}, column '{self.header.cells[column]}'"


def read_cells(
    source: Any,
    name: str,
    *,
    worksheet: str | None = None,
    is_header: Callable[[list[str]], bool] = lambda _: False,
) -> Cells:
    """Read a path or a DataFrame. `is_header` recognises the header, if the caller can."""
    if not isinstance(source, Path):
        rows = _frame_rows(source)
    elif source.suffix.lower() in (".xlsx", ".xlsm"):
        rows = _workbook_rows(source, worksheet)
    else:
        text = read_text(source)
        rows = split_rows(source, text, _delimiter(text))
    return _under_header(name, rows, is_header)


def _delimiter(text: str) -> str:
    """Choose the one that cuts the most lines into equally many cells."""
    lines = list(
        islice(filter(str.strip, text.split("\n", 5 * _LINES_SAMPLED)[:-1]), _LINES_SAMPLED)
    )

    def agreeing(delimiter: str) -> int:
        widths = Counter(_width(line, delimiter) for line in lines or [text])
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max("\t;,", key=agreeing)


def _width(line: str, delimiter: str) -> int:
    try:
        return len(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
    except csv.Error:  # with the wrong delimiter, a wide table is one overlong cell
        return 0


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    return "" if value is None or str(value) in ("NaT", "<NA>") else str(value).strip()


def _numbered(records: Iterable[Iterable[Any]]) -> list[Row]:
    rows = (Row(line, list(map(_text, record))) for line, record in enumerate(records, start=1))
    return [row for row in rows if any(row.cells)]


def _frame_rows(frame: Any) -> list[Row]:
    # Row numbers are no labels, also after rows have been filtered out.
    labelled = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    header = [frame.index.name, *frame.columns] if labelled else list(frame.columns)
    return _numbered([header, *frame.itertuples(index=labelled, name=None)])


def _workbook_rows(path: Path, worksheet: str | None) -> list[Row]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    try:
        chosen = [sheet for sheet in book.worksheets if worksheet in (None, sheet.title)]
        for sheet in chosen:
            sheet.reset_dimensions()  # some programs record a size that is too small
        filled = [rows for sheet in chosen if (rows := _numbered(sheet.values))]
    finally:
        book.close()
    if len(filled) != 1:
        raise InputError(
            f'{path}: say which worksheet holds the table, with worksheet = "NAME". '
            f"{suggest(worksheet or '', book.sheetnames)}"
        )
    width = max(len(row.cells) for row in filled[0])
    return [Row(line, cells + [""] * (width - len(cells))) for line, cells in filled[0]]


def _under_header(name: str, rows: list[Row], is_header: Callable[[list[str]], bool]) -> Cells:
    filled = [sum(map(bool, row.cells)) for row in rows[:_LINES_SAMPLED]]
    # Titles and comments above the header leave most cells empty.
    full = (at for at, count in enumerate(filled) if count >= max(2, 0.8 * max(filled) - 1))
    known = (at for at in range(len(filled)) if is_header(rows[at].cells))
    start = next(known, next(full, len(rows)))
    body = [row for row in rows[start + 1 :] if not _is_comment(row.cells)]
    if not body:
        raise InputError(
            f"{name} holds no table. Give it a header and rows, with tabs or commas between cells."
        )
    header = rows[start]
    if all(len(row.cells) == len(header.cells) + 1 for row in body) and any(
        row.cells[-1] for row in body
    ):
        header = Row(header.line, ["", *header.cells])  # R gives the row names no header
    width = max(column for column, cell in enumerate(header.cells) if cell) + 1
    margin = min(_first_filled(row.cells) for row in [header, *body])
    for row in body:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"{name}, line {row.line} has {len(row.cells)} cells under {width} headers. "
                "Give every row one cell for each header."
            )
        row.cells[:] = row.cells[margin:width]
    return Cells(name, Row(header.line, header.cells[margin:width]), body)


def _first_filled(cells: list[str]) -> int:
    return next(column for column, cell in enumerate(cells) if cell)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#q2:") or (cells[0].startswith("#") and not any(cells[1:]))
