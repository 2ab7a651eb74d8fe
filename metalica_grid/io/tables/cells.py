"""Any table as a header and rows of cells: delimited files, workbooks and DataFrames."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.settings import FileTable
from metalica_grid.io.containers.contents import Container
from metalica_grid.io.containers.opening import is_container, opened
from metalica_grid.io.tables import workbooks
from metalica_grid.io.tables.headers import (
    FindSamples,
    HasTitles,
    first_filled,
    header_position,
    stacked_header,
)
from metalica_grid.io.tables.numbers import NumberCells, as_numbers, is_text, parse_rows
from metalica_grid.io.tables.text import (
    MOST_CELLS,
    Row,
    as_text,
    find_delimiter,
    folded,
    is_missing,
    is_remark,
    read_text,
    split_rows,
    too_large,
)

_LINES_SAMPLED = 40
_LABEL_COLUMNS = 8  # numbers this far left may be IDs, so their spelling is kept
_is_label = re.compile(r"(?!NA$)(0\d|.*[^-+\d.eE])").match
_is_qiime_id = re.compile(r"id|#?sample[ -]?id|sample_name", re.IGNORECASE).fullmatch


@dataclass(frozen=True)
class Cells:
    """Every row has one cell for each header."""

    name: str  # of the source, for messages
    header: Row
    rows: list[Row]
    categorical: frozenset[int] = frozenset()  # the columns that are declared to be
    table: FileTable = field(default_factory=FileTable)  # its settings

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

    def joined(self, columns: Sequence[int]) -> list[str]:
        """Name each row by several columns, as a subject may be."""
        return [" / ".join(row.cells[at] for at in columns) for row in self.rows]

    def values(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def categories(self, column: int) -> list[str]:
        """Give the values, with a blank for whatever says that one is missing."""
        codes = {*map(folded, self.table.missing or ())}
        return [
            "" if is_missing(one) or folded(one) in codes else one for one in self.values(column)
        ]

    def counts_rows(self, column: int) -> bool:
        """Say whether a column is only the row numbers that R and pandas write."""
        values = self.values(column)
        counters = ([str(k) for k in range(first, first + len(values))] for first in (0, 1))
        return self.header.cells[column] in ("", "X", "index", "Unnamed: 0") and values in counters

    def is_distinct(self, column: int) -> bool:
        given = [value for value in self.values(column) if not is_missing(value)]
        return len(set(given)) == len(given) > 0

    def has_text(self, column: int) -> bool:
        return any(
            is_text(cells[column])
            for _, cells in self.rows
            if not isinstance(cells, NumberCells) or column in cells.texts
        )

    def first_labels(self) -> int:
        """Return the first column, or the second if the first only counts the rows."""
        return int(len(self.header.cells) > 1 and self.counts_rows(0) and self.is_distinct(1))

    def transposed(self) -> "Cells":
        header, *rows = zip(self.header.cells, *(row.cells for row in self.rows), strict=True)
        rows_made = [Row(at, own) for at, own in enumerate(rows, start=2)]
        return Cells(f"{self.name} (turned over)", Row(1, header), rows_made, table=self.table)

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, line {self.rows[row].line}, column '{self.header.cells[column]}'"

    def numbers(self, rows: Sequence[int], columns: Sequence[int], *, limits: bool) -> Floats:
        """Read a block of cells. Only those that are still text are parsed."""
        block, wanted = np.empty((len(rows), len(columns))), np.array(columns)
        position = {column: at for at, column in enumerate(columns)}
        unread: list[Sequence[int]] = []
        has_points = False
        for out, row in zip(block, rows, strict=True):
            cells = self.rows[row].cells
            if isinstance(cells, NumberCells):
                out[:] = cells.numbers[wanted]
                has_points |= cells.has_points
                unread.append([column for column in cells.texts if column in position])
            else:
                unread.append(columns)
        parsed = parse_rows(
            [
                [self.rows[row].cells[at] for at in own]
                for row, own in zip(rows, unread, strict=True)
            ],
            lambda row, at: self.place(rows[row], unread[row][at]),
            self.table,
            has_points=has_points,
            limits=limits,
        )
        for out, own, numbers in zip(block, unread, parsed, strict=True):
            out[[position[column] for column in own]] = numbers
        return block


def read_cells(
    source: Any,
    what: str,
    *,
    needed: HasTitles | None = None,
    samples: FindSamples | None = None,
    fits: Callable[[Cells], object] | None = None,
) -> Cells:
    """Read a path, a DataFrame, or the settings that name one. `what` names it if no path does.

    The header is the row with the `needed` titles, if there is one. `samples` is given for a table
    of abundances, and finds them in a header. Of several worksheets, the one that `fits` is read,
    which by default is the one with those titles.
    """
    table = source if isinstance(source, FileTable) else FileTable(file=source)
    source, name = table.file, table.described(what)
    if is_container(source) and isinstance(source := opened(source), Container):
        if source.sheet.columns.empty:
            raise InputError(f"{name} holds no data on its samples. Give a sample sheet beside it.")
        source = source.sheet.rename_axis(None if "sample" in source.sheet else "sample")
    if not isinstance(source, Path):
        return replace(_frame_cells(source, name), table=table)
    if source.suffix.lower() not in workbooks.SUFFIXES:
        return replace(_text_cells(source, name, needed, samples), table=table)
    sheets, found = workbooks.worksheets(source, table.worksheet), {}
    for title, rows in sheets.items():
        with suppress(*[InputError] * (len(sheets) > 1)):  # a page of notes is no table
            shape = _find_shape(name, rows[: 2 * _LINES_SAMPLED], needed, samples, ragged=True)
            cells = replace(shape.cells(rows), table=table)
            if len(sheets) == 1 or (fits(cells) if fits else not needed or needed(cells.header[1])):
                found[title] = cells
    if len(found) != 1:
        line = table.setting('worksheet = "NAME"')
        choices = some(found or sheets, most=12) or "none with content"
        raise InputError(f"{name}: say which worksheet holds the table, with {line}: {choices}.")
    return found.popitem()[1]


def _text_cells(
    source: Path, name: str, needed: HasTitles | None, samples: FindSamples | None
) -> Cells:
    text = read_text(source)
    if text.startswith("#METABOLOMICS WORKBENCH"):
        raise InputError(f"{name} is an mwTab file. Give the study's data table, as TSV or CSV.")
    delimiter = find_delimiter(text)
    split = partial(split_rows, source, text, delimiter)
    top = list(islice(split(), 2 * _LINES_SAMPLED))
    shape = _find_shape(name, top, needed, samples, ragged=False)
    if samples and shape.margin == 0 and len(top[-1].cells) == shape.width > 2 * _LABEL_COLUMNS:
        left, right = _label_columns([row.cells for row in shape.cells(top).rows[:10]])
        shortcut = partial(
            as_numbers, delimiter=delimiter, left=left, right=right, width=shape.width
        )
        split = partial(split, shortcut=shortcut)
    return shape.cells(chain(top, split(first_line=top[-1].line + 1)))


def _label_columns(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Count the columns at the left and at the right that may hold labels."""
    width = len(rows[0])
    labels = [at for at, own in enumerate(zip(*rows, strict=True)) if any(map(_is_label, own))]
    left = max([_LABEL_COLUMNS, *(at + 1 for at in labels if at < width // 2)])
    return left, max((width - at for at in labels if at > width // 2), default=0)


def _frame_cells(frame: Any, name: str) -> Cells:
    if frame.size > MOST_CELLS:
        raise too_large(name)
    if frame.index.nlevels > 1:
        frame = frame.reset_index(allow_duplicates=True)
    # Row numbers are no labels, also after rows have been filtered out.
    first = int(frame.index.name is not None or frame.index.dtype.kind not in "iu")
    header = list(map(as_text, [frame.index.name, *frame.columns][1 - first :]))
    numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in frame.dtypes])
    numbers = np.full((len(frame), len(header)), np.nan)
    numbers[:, first + numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
    # Long IDs would lose digits as floats, and an infinite value is to be refused by name.
    inexact = np.flatnonzero((np.abs(numbers) > 2**53).any(axis=0))
    labels = sorted({*range(len(header))} - {*(first + numeric)} | {*inexact.tolist()})
    columns = [frame.iloc[:, at - first] if at >= first else frame.index for at in labels]
    has_points = any((row % 1 > 0).any() for row in np.nan_to_num(numbers[:_LINES_SAMPLED]))
    rows = (
        Row(line, NumberCells(row, dict(zip(labels, map(as_text, own), strict=True)), has_points))
        for line, (row, *own) in enumerate(zip(numbers, *columns, strict=True), start=2)
    )
    filled = [row for row in rows if any(row.cells)]
    body = [row for row in filled if not _is_comment(row.cells)]
    if not body:
        raise InputError(f"{name} has no rows. Give it one for each sample or feature.")
    declared = {first + at for at, dtype in enumerate(frame.dtypes) if dtype.name == "category"}
    return Cells(name, Row(1, header), body, _categorical(filled) | declared)


@dataclass(frozen=True)
class _Shape:
    """Where a table lies among the rows and columns of its file."""

    name: str
    header: Row  # its line is the last of a header of several
    margin: int
    width: int
    ragged: bool  # rows may be short
    commented: bool  # whole rows may be commented out
    categorical: frozenset[int]

    def cells(self, rows: Iterable[Row]) -> Cells:
        below = (row for row in rows if row.line > self.header.line)
        kept = [row for row in below if not _is_comment(row.cells, self.commented)]
        while self.width > 2 and kept[1:] and _is_footnote(kept[-1].cells):
            kept.pop()
        body = list(map(self._fitted, kept))
        return Cells(self.name, self.header, body, self.categorical)

    def _fitted(self, row: Row) -> Row:
        if isinstance(row.cells, NumberCells):
            return row
        cells, margin, width = list(row.cells), self.margin, self.width
        lacking = self.header.cells[len(cells) - margin :] if not self.ragged else ()
        if not all(is_remark(one.lower()) for one in lacking) or any(
            cells[:margin] + cells[width:]
        ):
            raise InputError(
                f"{self.name}, line {row.line} has {len(cells)} cells under {width} headers. "
                "Give every row one cell for each header."
            )
        return Row(row.line, cells[margin:width] + [""] * (width - len(cells)))


def _find_shape(
    name: str,
    top: list[Row],
    needed: HasTitles | None,
    samples: FindSamples | None,
    *,
    ragged: bool,
) -> _Shape:
    start = header_position(top[:_LINES_SAMPLED], needed)
    if all(_is_comment(row.cells) for row in top[start + 1 :]):
        raise InputError(
            f"{name} holds no table. Give it a header and rows, with tabs or commas between cells."
        )
    start, titles = stacked_header(top, start, samples) if samples else (start, [*top[start].cells])
    below = top[start + 1 :]
    # QIIME 2's metadata may have short rows, and whole rows commented out.
    qiime = not samples and bool(_is_qiime_id(titles[0]) or _categorical(below))
    qiime &= 2 * sum(bool(re.match("#(?!q2:)", row.cells[0])) for row in below) < len(below)
    body = [row.cells for row in below if not _is_comment(row.cells, qiime)]
    longer = all(len(cells) == len(titles) + 1 for cells in body)
    if not ragged and longer and any(cells[-1] for cells in body):
        titles = ["", *titles]  # R gives the row names no header
    width = max(column for column, cell in enumerate(titles) if cell) + 1
    margin = min(map(first_filled, [titles, *body]))
    header = Row(top[start].line, titles[margin:width])
    return _Shape(name, header, margin, width, ragged or qiime, qiime, _categorical(below))


def _categorical(rows: Iterable[Row]) -> frozenset[int]:
    types = next((row.cells for row in rows if row.cells[0].lower() == "#q2:types"), ())
    return frozenset(at for at, kind in enumerate(types) if kind.lower() == "categorical")


def _is_footnote(cells: Sequence[str]) -> bool:
    return bool(re.match(r"[*†`]|\S+ \S+ \S", cells[0])) and not any(islice(cells, 1, None))


def _is_comment(cells: Sequence[str], commented: bool = False) -> bool:
    first = cells[0]
    return first[:1] == "#" and (
        commented or first[:4] == "#q2:" or not any(islice(cells, 1, None))
    )
