"""A worksheet's rows."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.io.tables.text import MOST_CELLS, Row, Typed, as_text, check_size, too_large

SUFFIXES = (".xlsx", ".xlsm")
# A formula whose value is empty text has the type "str".
_BARE_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def worksheets(path: Path, wanted: str | None) -> dict[str, list[Row]]:
    """Read those with content, or the named one. Rows end at their last value."""
    import openpyxl

    try:
        _check_worksheets(path)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except InputError:
        raise
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    try:
        chosen = [one for one in book.worksheets if wanted in (None, one.title)]
        if not chosen:
            raise InputError(f"{path} has no such worksheet. {suggest(wanted, book.sheetnames)}")
        return {sheet.title: rows for sheet in chosen if (rows := list(_rows(path, sheet)))}
    finally:
        book.close()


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
        cells = [Typed(as_text(one)) if isinstance(one, float) else as_text(one) for one in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)
