"""Delimited text as people save it: rows of cells, and the numbers in them."""

import csv
import gzip
import re
import tomllib
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[-+−]?[.,]?[0-9][0-9.,' \xa0]*([eE][+-]?[0-9]+)? ?%?")
_may_be_thousands = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}").fullmatch
_LARGEST = 1e100  # squares and their sums must stay finite


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    """Read a UTF-8 file, gzipped if its name says so, or say why it cannot be read."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            return str(file.read())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, paths use / and "
            "decimals use a point."
        ) from None


def split_rows(path: Path, text: str, delimiter: str, *, first_line: int = 1) -> list[Row]:
    """Split text into stripped cells from `first_line` on, leaving out blank rows."""
    skipped = first_line - 1
    # Unlike StringIO, this makes no second copy of a large table at four bytes a character.
    body = islice((line[0] for line in re.finditer(r".*\n|.+", text)), skipped, None)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        line = skipped + reader.line_num
        raise InputError(f"{path}, line {line}: {error}. Look for an unclosed quote.") from None
    return [row for row in rows if any(row.cells)]


def parse_numbers(cells: Sequence[Sequence[str]], place: Callable[[int, int], str]) -> Floats:
    """Read a block of number cells, with NaN where one is missing.

    Commas are decimal marks if some cell proves it and no cell holds a point.
    `place` names a cell for messages, given its row and column in the block.
    """
    _check_points(cells, place)
    numbers = np.full((len(cells), len(cells[0])), np.nan)
    irregular = [row for row, texts in enumerate(cells) if not _read_plainly(texts, numbers[row])]
    decimal_commas = any(
        "," in cell and _NUMBER.fullmatch(_with_point(cell)) and not _may_be_thousands(cell)
        for row in irregular
        for cell in cells[row]
    ) and not any("." in cell and _NUMBER.fullmatch(cell) for row in cells for cell in row)
    for row in irregular:
        for column, cell in enumerate(cells[row]):
            text = (_with_point(cell) if decimal_commas else cell).replace("−", "-")
            if _NUMBER.fullmatch(text) and abs(number := float(text)) < _LARGEST:
                numbers[row, column] = number
            elif not is_missing(cell):
                raise InputError(f"{place(row, column)}: {_explain(cell)}")
    return numbers


def _check_points(cells: Sequence[Sequence[str]], place: Callable[[int, int], str]) -> None:
    """Refuse counts such as 1.234 beside 856, where every point may separate thousands."""
    doubtful = None
    for row, texts in enumerate(cells):
        for column, cell in enumerate(texts if "." in "".join(texts) else ()):
            if "." in cell:
                if not _may_be_thousands(cell.replace(".", ",")):
                    return
                doubtful = doubtful or (row, column)
    whole = (len(cell) for texts in cells for cell in texts if cell.isdigit())
    if doubtful and max(whole, default=0) in (2, 3):
        raise InputError(
            f"{place(*doubtful)}: the point in '{cells[doubtful[0]][doubtful[1]]}' may mark "
            "decimals or thousands. Remove thousands separators, or give one number a fourth "
            "decimal."
        )


def _read_plainly(texts: Sequence[str], out: Floats) -> bool:
    """Read a row at once, if it holds nothing but ordinary numbers."""
    try:
        row = np.array(texts, dtype=float)
    except ValueError:
        return False
    if plain := bool((np.abs(row) < _LARGEST).all()) and "_" not in "".join(texts):
        out[:] = row
    return plain


def check_spelling(subjects: Sequence[str], place: Callable[[int], str]) -> None:
    """Refuse subjects that differ only in letter case, which may be one subject or two."""
    first: dict[str, str] = {}
    for row, subject in enumerate(subjects):
        if (other := first.setdefault(subject.casefold(), subject)) != subject:
            raise InputError(
                f"{place(row)}: '{subject}' and '{other}' differ only in letter case. Spell one "
                "subject alike, or give two subjects clearly different names."
            )


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """Say whether a cell is meant as a number, however its digits are grouped."""
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell))


def _with_point(cell: str) -> str:
    return cell.replace(",", ".")


def _explain(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return f"{cell} is too large to be a measurement. Correct it, or rescale the column."
    if _NUMBER.fullmatch(cell.replace(",", "")):
        return (
            f"the comma in '{cell}' may mark decimals or thousands. Write every number with a "
            "decimal point and no thousands separator."
        )
    return f"'{cell[:60]}' is not a number. Correct it, or leave it empty if it was not measured."
