"""A worksheet's rows."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.io.tables.text import MOST_CELLS, Row, as_text, check_size, too_large

SUFFIXES = (".xlsx", ".xlsm")
# A formula whose value is empty text has the type "str".
_BARE_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def workbook_rows(path: Path, worksheet: str | None) -> list[Row]:
    """Read the only worksheet with content, or the named one. Rows end at their last value."""
    import openpyxl

    try:
        _check_worksheets(path)
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except InputError:
        raise
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    try:
        chosen = [sheet for sheet in book.worksheets if worksheet in (None, sheet.title)]
        filled = [rows for sheet in chosen if (rows := list(_rows(path, sheet)))]
    finally:
        book.close()
    if len(filled) != 1:
        raise InputError(
            f'{path}: say which worksheet holds the table, with worksheet = "NAME". '
            f"{suggest(worksheet or '', book.sheetnames)}"
        )
    return filled[0]


def _check_worksheets(path: Path) -> None:
    with ZipFile(path) as book:
        for member in book.namelist():
            if member.startswith("xl/worksheets/sheet"):
                with book.open(member) as file:
                    check_size(path, file, [b"</c>"])
                if _BARE_FORMULA.search(book.read(member)):
                    raise InputError(
                        f"{path} has formulas that were never computed. Open it in a spreadsheet "
                        "program, and save it."
                    )


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a size that is too small
    read = 0
    for line, values in enumerate(sheet.values, start=1):
        if (read := read + len(values)) > MOST_CELLS:
            raise too_large(path)
        cells = ["" if value is None else as_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)
