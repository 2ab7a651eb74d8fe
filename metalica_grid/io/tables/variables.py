"""A table with a row for each sample and a column for each variable, of numbers or categories."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import FileTable
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.numbers import is_number, parse_numbers
from metalica_grid.io.tables.text import Row, as_text, caseless, is_missing, is_summary, unlike

MOST_CATEGORIES = 50
_FEW_CATEGORIES = 5
_SWITCHES = (["false", "true"], ["no", "yes"], ["n", "y"])
_is_dotted = re.compile(r"\d+(?!(\.\d{3})+$)(\.\d+){2,}").fullmatch  # a date or an ID
_names_an_id = re.compile(r"(?i:(^|[\W_])(id|sample|index|row|unnamed: 0))$|[a-z]ID$").search


@dataclass(frozen=True)
class Columns:
    names: list[str]
    values: Floats  # (sample, variable), NaN where missing; categories are numbered
    ordered: Bools
    left_out: dict[str, list[str]]  # names, by the reason


def read_variables(
    source: Any,
    *,
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    worksheet: str | None = None,
) -> Columns:
    """Read a path or a DataFrame. Columns that cannot be variables are left out, and named."""
    cells, typed = _cells(source, worksheet)
    header = cells.header.cells
    forced = {cells.column(name, "categorical") for name in categorical}
    used = sorted({*range(len(header))} - {cells.column(name, "ignore") for name in ignore})
    for name, count in Counter(header[at] for at in used).items():
        if count > 1:
            raise InputError(f"{cells.name} has {count} columns '{name}'. Give each its own name.")
    typed |= _numbers(cells, [at for at in used if at not in typed and at not in forced])

    kept, ordered, left_out = {}, [], dict[str, list[str]]()
    for at in used:
        declared = at in forced
        values, has_order = (typed[at], True) if at in typed else _categories(cells, at, declared)
        has_order &= not declared
        if reason := _unusable(header[at], values, has_order=has_order, declared=declared):
            left_out.setdefault(reason, []).append(header[at] or f"column {at + 1}")
        else:
            kept[header[at]] = values
            ordered.append(has_order)
    table = np.array(list(kept.values())).T
    return Columns(list(kept), table, np.array(ordered, dtype=bool), left_out)


def position_of(name: str, variables: Columns, option: str) -> int:
    folded = [at for at, one in enumerate(variables.names) if one.lower() == name.strip().lower()]
    if found := [at for at in folded if variables.names[at] == name] or folded:
        return found[0]
    choices = suggest(name, variables.names)
    raise InputError(f"{option} names '{name}', which is not a variable of the table. {choices}")


def _cells(source: Any, worksheet: str | None) -> tuple[Cells, dict[int, Floats]]:
    if not isinstance(source, Path):
        return _split_frame(source)
    cells = read_cells(FileTable(file=source, worksheet=worksheet), "")
    if _lacks_header(cells):
        raise InputError(
            f"{source} starts with numbers. Give its columns names that are not numbers."
        )
    labels = cells.values(0)
    while len(cells.rows) > 1 and is_summary(last := cells.rows[-1].cells[0]):
        if labels.count(last) > 1:  # a category
            break
        cells.rows.pop()
    return cells, {}


def _lacks_header(cells: Cells) -> bool:
    """Names may be whole numbers, such as genes' IDs, but are no fractions and do not repeat."""
    pairs = zip(cells.header.cells, cells.rows[0].cells, strict=True)
    above = [title for title, below in pairs if is_number(below)]
    if not above or not all(is_number(title) or is_missing(title) for title in above):
        return False
    return len(set(above)) < len(above) or not all(title.isdigit() for title in above if title)


def _split_frame(frame: Any) -> tuple[Cells, dict[int, Floats]]:
    """Take the columns that already have an order as they are, and the rest as text."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Give a DataFrame or the path of a table, not a {type(frame).__name__}.")
    typed, texts = {}, np.full(frame.shape, "", dtype=object)
    for at, (name, column) in enumerate(frame.items()):
        if getattr(column.dtype, "ordered", False):
            typed[at] = np.where(column.isna(), np.nan, column.cat.codes)
        elif column.dtype.kind == "m":
            typed[at] = column.dt.total_seconds().to_numpy(float)
        elif column.dtype.kind in "biuf":
            typed[at] = column.to_numpy(dtype=float, na_value=np.nan)
            if np.isinf(typed[at]).any():
                raise InputError(f"Column '{name}' has an infinite value. Correct it, or use NaN.")
        else:
            # A prefix keeps numbers that were declared to be categories from being read as numbers.
            prefix = "#" if isinstance(column.dtype, pd.CategoricalDtype) else ""
            text = prefix + column.astype(object).map(str).astype(object).map(as_text)
            texts[:, at] = text.where(column.notna(), "")
    rows = [Row(line, cells) for line, cells in enumerate(texts.tolist(), start=2)]
    return Cells("the table", Row(1, [str(name).strip() for name in frame.columns]), rows), typed


def _numbers(cells: Cells, columns: list[int]) -> dict[int, Floats]:
    numeric = [at for at in columns if _holds_numbers(cells.values(at))]
    if not (numeric and cells.rows):
        return {}
    block = [[row.cells[at] for at in numeric] for row in cells.rows]
    try:
        numbers = parse_numbers(block, lambda row, at: cells.place(row, numeric[at]))
    except InputError as error:
        advice = "If the column is no measurement, use the option categorical or ignore."
        raise InputError(f"{error} {advice}") from None
    return dict(zip(numeric, numbers.T, strict=True))


def _holds_numbers(texts: list[str]) -> bool:
    """Say whether a column is meant as numbers. A stray word among them is then an error."""
    distinct = [text for text in set(texts) if not is_missing(text)]
    numbers = sum(is_number(text) and not _is_dotted(text) for text in distinct)
    return numbers == len(distinct) or 2 * numbers > len(distinct)


def _categories(cells: Cells, column: int, declared: bool) -> tuple[Floats, bool]:
    """Number a column's words, and say whether they have an order."""
    texts = cells.values(column)
    levels = sorted(text for text in set(texts) if not is_missing(text))
    spellings: dict[str, str] = {}
    for level in levels if not declared and len(levels) <= MOST_CATEGORIES else ():
        if (other := spellings.setdefault(caseless(level), level)) != level:
            raise InputError(
                f"{cells.place(texts.index(level), column)}: '{level}' and '{other}' differ only "
                f"in {unlike(level, other)}. Spell them alike or, if they differ, name it as "
                "categorical."
            )
    number = {level: float(at) for at, level in enumerate(levels)}
    is_switch = [level.lower() for level in levels] in _SWITCHES
    return np.array([number.get(text, np.nan) for text in texts]), is_switch


def _unusable(name: str, values: Floats, *, has_order: bool, declared: bool) -> str | None:
    known = values[~np.isnan(values)]
    levels = len(np.unique(known))
    if levels < 2:
        return "constant or empty"
    if not has_order:
        if declared and levels > MOST_CATEGORIES:
            raise InputError(
                f"'{name}' has {levels} categories, and the limit is {MOST_CATEGORIES}."
            )
        if not declared and levels > np.clip(len(known) // 2, _FEW_CATEGORIES, MOST_CATEGORIES):
            return "like an ID or a date, with too many different values to be categories"
    labels_rows = levels == len(known) and not (known % 1).any() and _names_an_id(name)
    if not name or labels_rows or (name == "X" and (np.diff(values) == 1).all()):  # as R has it
        return "row labels"
    return None
