"""Delimited text as people save it: its encoding, its size, and its rows of cells."""

import csv
import gzip
import re
import tomllib
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple
from unicodedata import normalize

from charset_normalizer import from_bytes

from metalica_grid.core.errors import InputError

MOST_CELLS = 50_000_000
_MOST_BYTES = 2_000_000_000
_LINES_FOR_THE_DELIMITER = 40
_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "-999", "-9999"}
_MISSING |= {".", "#div/0!", "#value!", "#num!"}
# The terms of the sequence archives (INSDC, MIxS), and what labs write where an assay failed.
_MISSING |= {
    phrase.replace(" ", gap)
    for phrase in """
    missing,restricted access,unknown,unspecified,undetermined,no data,no sample,qns,n/q,
    not applicable,not collected,not provided,not available,not recorded,not reported,not done,
    not measured,not determined,not tested,not quantifiable,not enough sample,insufficient sample,
    quantity not sufficient""".replace("\n    ", "").split(",")
    for gap in " _-"
}

is_remark = re.compile(r"\b(notes?|comments?|remarks?|description|units?|ref(erence)?s?)\b").search
is_summary = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE).fullmatch


class Typed(str):
    """A number that a workbook holds as such. Its point is a decimal mark, whatever text has."""


class Row(NamedTuple):
    line: int
    cells: Sequence[str]


def read_text(path: Path) -> str:
    """Read a file, gzipped if its name says so, with plain line ends and plain spaces."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            check_size(path, file, (b"\t", b",", b";", b"\n"))
            file.seek(0)
            content = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    # Tables are no prose, so how it reads must not choose: UTF-8 wins wherever it is valid.
    text = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if text is None:
        raise InputError(f"{path} is not text. Save it as plain text in UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def check_size(path: Path, file: IO[bytes] | gzip.GzipFile, cell_ends: Sequence[bytes]) -> None:
    """Refuse a table past the limit before any of it is held in memory."""
    cells = Counter[bytes]()
    while chunk := file.read(1 << 24):
        cells.update({end: chunk.count(end) for end in cell_ends if end in chunk})
        if max(cells.values(), default=0) > MOST_CELLS or file.tell() > _MOST_BYTES:
            raise too_large(path)


def too_large(source: object) -> InputError:
    return InputError(
        f"{source} has more than {MOST_CELLS:,} values, or 2 GB of text. Give a table with fewer "
        "features, such as one without rows split by organism."
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, paths use / and "
            "decimals use a point."
        ) from None


def find_delimiter(text: str) -> str:
    """Choose the one that cuts the most lines into equally many cells."""
    lines = list(islice(filter(str.strip, _lines(text)), _LINES_FOR_THE_DELIMITER))

    def agreeing(delimiter: str) -> int:
        widths = Counter(_width(line, delimiter) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max("\t;,", key=agreeing)


def _width(line: str, delimiter: str) -> int:
    try:
        return len(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
    except csv.Error:  # with the wrong delimiter, a wide table is one overlong cell
        return 0


def _lines(text: str) -> Iterator[str]:
    # Unlike StringIO, this makes no second copy of a large table at four bytes a character.
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def split_rows(
    path: Path | str,
    text: str,
    delimiter: str,
    *,
    first_line: int = 1,
    shortcut: Callable[[str], Sequence[str] | None] = lambda _: None,
) -> Iterator[Row]:
    """Split text into stripped cells from `first_line` on, leaving out blank rows.

    `shortcut` may give a line's cells in a cheaper form.
    """
    number = first_line - 1
    lines = islice(_lines(text), number, None)
    for line in lines:
        number += 1
        if (cells := shortcut(line)) is None:
            # A quoted cell may run on into the next lines.
            reader = csv.reader(chain([line], lines), delimiter=delimiter, skipinitialspace=True)
            try:
                cells = list(map(str.strip, next(reader)))
            except csv.Error as error:
                advice = "Look for an unclosed quote."
                raise InputError(f"{path}, line {number}: {error}. {advice}") from None
            number += reader.line_num - 1
        if any(cells):
            yield Row(number, cells)


def as_text(value: Any) -> str:
    """Write a workbook's or a DataFrame's value as a file would have it."""
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    text = str(value).replace("\xa0", " ").strip()
    return "" if value is None or text in ("NaT", "<NA>") else text


def check_spelling(subjects: Sequence[str], place: Callable[[int], str]) -> None:
    """Refuse subjects that are only typed in two ways, which may be one subject or two."""
    first: dict[str, str] = {}
    for row, subject in enumerate(subjects):
        if (other := first.setdefault(caseless(subject), subject)) != subject:
            raise InputError(
                f"{place(row)}: '{subject}' and '{other}' differ only in {unlike(subject, other)}. "
                "Spell one subject alike, or give two subjects clearly different names."
            )


def caseless(text: str) -> str:
    return normalize("NFKC", text).casefold()


def unlike(first: str, second: str) -> str:
    """Say what tells two spellings of one `caseless` text apart."""
    if first.casefold() == second.casefold():
        return "letter case"
    return "the form of a character, such as an accent or a space"


def is_missing(cell: str) -> bool:
    lower = cell.lower()
    return lower in _MISSING or lower.startswith("missing:")


def folded(value: Any) -> str:
    """Spell a category so that its case, a full stop and a spreadsheet's ".0" do not matter."""
    plain = caseless(str(value)).strip().removesuffix(".0")
    return plain.rstrip(".,;") or plain
