"""The numbers in cells of text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import FileTable
from metalica_grid.io.tables.text import Typed, as_text, folded, is_missing

LARGEST = 1e100  # squares and their sums must stay finite
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[-+−]?[.,]?[0-9][0-9.,' ]*([eE][+-]?[0-9]+)? ?%?")
# By the decimal mark. The other mark, a space or an apostrophe may separate thousands.
_WRITTEN = {
    mark: re.compile(
        rf"[+-]?([1-9]\d{{0,2}}([{other}' ]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?(e[+-]?\d+)?",
        re.ASCII | re.IGNORECASE,
    ).fullmatch
    for mark, other in (".,", ",.")
}
_POWER = re.compile(r" ?[x×*] ?10 ?\^ ?")
_OTHER = {".": ",", ",": "."}
_may_be_thousands = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}").fullmatch
_has_decimal_point = re.compile(r"\.(?!\d{3}\b)|\b0\.|\d{4}\.").search
_AS_NAN = dict.fromkeys(["", "NA"], "nan")

is_non_detect = re.compile(
    r"[<≤].*|n\.?\s?d\.?|b\.?d\.?l\.?|bl?[oq][dql]|b?lloq|blq|below\b.*|(not |non-?|un)detect\w*",
    re.IGNORECASE,
).fullmatch
is_above_limit = re.compile(r"[>≥].*|a?uloq|alo?q|above\b.*|saturated", re.IGNORECASE).fullmatch
_PLAIN = FileTable()


@dataclass(frozen=True, slots=True)
class NumberCells(Sequence[str]):
    """A row whose numbers stay numbers. Only its labels are kept as text."""

    numbers: Floats
    texts: Mapping[int, str]
    has_points: bool  # which are certainly decimal marks

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, column: Any) -> Any:
        return self.texts[column] if column in self.texts else as_text(self.numbers[column])


def as_numbers(line: str, delimiter: str, left: int, right: int, width: int) -> NumberCells | None:
    """Read a line with some labels at each end, if all between are plain numbers beyond doubt."""
    *before, rest = line.rstrip("\n").split(delimiter, left)
    middle, *after = rest.rsplit(delimiter, right)
    texts = [re.sub(r'^"([^"]*)"$', r"\1", cell.strip()).strip() for cell in before + after]
    has_points = "." in middle
    if '"' in "".join(texts) or (has_points and not _has_decimal_point(middle)):
        return None
    read = _load(middle, delimiter)
    if read is None:
        middle = f"{delimiter}{middle}{delimiter}"
        for gap in 2 * list(_AS_NAN):  # neighbouring gaps share a delimiter
            middle = middle.replace(f"{delimiter}{gap}{delimiter}", f"{delimiter}nan{delimiter}")
        read = _load(middle[1:-1], delimiter)
    if read is None or (len(texts), len(read)) != (left + right, width - left - right):
        return None
    labels = dict(zip([*range(left), *range(width - right, width)], texts, strict=True))
    numbers = np.concatenate([np.zeros(left), read, np.zeros(right)])
    return None if (np.abs(read) >= LARGEST).any() else NumberCells(numbers, labels, has_points)


def _load(line: str, delimiter: str) -> Floats | None:
    try:
        return np.loadtxt([line], delimiter=delimiter, comments=None, ndmin=1) if line else None
    except ValueError:
        return None


def parse_numbers(
    cells: Sequence[Sequence[str]], place: Callable[[int, int], str], table: FileTable = _PLAIN
) -> Floats:
    """Read a block of number cells. `place` names one, given its row and column in the block."""
    return np.array(parse_rows(cells, place, table))


def parse_rows(
    cells: Sequence[Sequence[str]],
    place: Callable[[int, int], str],
    table: FileTable,
    *,
    has_points: bool = False,
    limits: bool = False,
) -> list[Floats]:
    """Read rows of number cells, with NaN where one is missing.

    With `limits`, what is below the limit of detection is 0, and what is above the range infinite.
    `has_points` says that other cells of the table have decimal points.
    """
    plain = list(map(_read_plainly, cells))
    odd = {cell for own, read in zip(cells, plain, strict=True) if read is None for cell in own}
    # 1,234 alone may be either. 1,234.5 and 1,234,567 prove that the table groups its digits.
    proved = [
        mark
        for mark, other in _OTHER.items()
        if any(other in one and _WRITTEN[mark](one) and not _WRITTEN[other](one) for one in odd)
    ]
    grouped = table.decimal or (proved[0] if len(proved) == 1 else None)
    if not (grouped or has_points):
        _check_points(cells, place, table)
    commas = (
        not has_points
        and any("," in one and _WRITTEN[","](one) and not _may_be_thousands(one) for one in odd)
        and not any("." in cell and _NUMBER.fullmatch(cell) for row in cells for cell in row)
    )
    mark, codes = grouped or ("," if commas else "."), {*map(folded, table.missing or ())}

    def read(row: int, column: int) -> float:
        text = (cell := cells[row][column]).replace("−", "-").replace("\u202f", " ")
        text = _POWER.sub("e", text)
        own = "." if isinstance(cell, Typed) else mark
        if _WRITTEN[own](text) and (grouped or _OTHER[own] not in text):
            number = float(re.sub(f"[{_OTHER[own]}' ]", "", text).replace(",", "."))
            if abs(number) < LARGEST:
                return number
        if is_missing(cell) or folded(cell) in codes:
            return np.nan
        if limits and is_limit(cell):
            return 0.0 if is_non_detect(cell) else np.inf
        raise InputError(f"{place(row, column)}: {_explain(cell, table)}")

    return [
        np.array([read(row, at) for at in range(len(cells[row]))])
        if numbers is None or grouped == ","
        else numbers
        for row, numbers in enumerate(plain)
    ]


def _check_points(
    cells: Sequence[Sequence[str]], place: Callable[[int, int], str], table: FileTable
) -> None:
    """Refuse counts such as 1.234 beside 856, where every point may separate thousands."""
    doubtful = None
    for row, texts in enumerate(cells):
        for column, cell in enumerate(texts if "." in "".join(texts) else ()):
            if "." in cell:
                if isinstance(cell, Typed) or not _may_be_thousands(cell.replace(".", ",")):
                    return
                doubtful = doubtful or (row, column)
    whole = (len(cell) for texts in cells for cell in texts if cell.isdigit())
    if doubtful and max(whole, default=0) in (2, 3):
        raise InputError(f"{place(*doubtful)}: {_explain(cells[doubtful[0]][doubtful[1]], table)}")


def _read_plainly(texts: Sequence[str]) -> Floats | None:
    """Read a row at once, if it holds nothing but ordinary numbers and gaps."""
    try:
        row = np.fromiter(map(float, map(_AS_NAN.get, texts, texts)), float, len(texts))
    except ValueError:
        return None
    return None if (np.abs(row) >= LARGEST).any() or "_" in "".join(texts) else row


def is_limit(cell: str) -> bool:
    return bool(is_non_detect(cell) or is_above_limit(cell))


def is_number(cell: str) -> bool:
    """Say whether a cell is meant as a number, however its digits are grouped."""
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(_POWER.sub("e", cell)))


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def _explain(cell: str, table: FileTable) -> str:
    if _NUMBER.fullmatch(cell) and abs(float(cell)) >= LARGEST:
        return f"{cell} is too large to be a measurement. Correct it, or rescale the column."
    if all(written(cell) for written in _WRITTEN.values()):
        name, mark = ("comma", ",") if "," in cell else ("point", ".")
        line = f'decimal = "{_OTHER[mark]}"'
        return (
            f"the {name} in '{cell}' may mark decimals or thousands. For thousands, set "
            f'{table.setting(line)}, and for decimals "{mark}".'
        )
    if any(written(cell) for written in _WRITTEN.values()):
        return f"'{cell}' has another decimal mark than the other numbers. Write them all alike."
    if re.match(r"[-+.]?\d", cell):
        return f"'{cell[:60]}' is not a number. Correct it, and put any unit in the header."
    return (
        f"'{cell[:60]}' is not a number. Correct it or, if it was not measured, set "
        + table.setting(f'missing = "{cell[:60]}"')
        + "."
    )
