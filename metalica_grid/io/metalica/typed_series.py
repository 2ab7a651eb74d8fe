"""The series format of PALM and METALICA: one row per visit, under `name$type` headers."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.data.layers import CLINICAL, layer_named
from metalica_grid.io.tables.numbers import parse_numbers
from metalica_grid.io.tables.text import Row, check_spelling, is_summary, read_text, split_rows

_ID = "id"
_TYPED_CELL_END = re.compile(r'\$ *\w+[ "]*([\t,;|])')
_ID_HEADER = re.compile(r"\$ *id\b", re.IGNORECASE)


def read_typed_series(
    source: Path | pd.DataFrame, path: str, layers: Collection[str]
) -> tuple[pd.DataFrame, str]:
    """Read series whose columns belong to `layers` or are clinical. Messages call them `path`.

    Returns a table for `Series.of`, and the name of the time column. That is the first clinical
    one, and stays a variable too.
    """
    if isinstance(source, pd.DataFrame):
        text = source.to_csv(sep="\t", index=all(source.index.names), lineterminator="\n")
    else:
        text = read_text(source)
    header, rows = _header_and_rows(path, text)
    columns = _columns(path, header, rows, layers)
    ids = [column for column, (layer, _) in columns.items() if layer == _ID]
    if len(ids) != 1:
        raise InputError(f"{path} has {len(ids)} columns of type $id. Keep one, for the subject.")
    del columns[ids[0]]
    variables = list(columns.values())
    types = [layer for layer, _ in variables]
    if CLINICAL not in types:
        raise InputError(f"{path} has no time column. Add one, headed like week$clinical.")
    if set(types) == {CLINICAL}:
        raise InputError(f"{path} has no omic column. Head them like name$taxa or name$gene.")

    def place(row: int, column: int) -> str:
        return f"{path}, line {rows[row].line}, column '{variables[column][1]}'"

    values = parse_numbers([[row.cells[column] for column in columns] for row in rows], place)
    clock = types.index(CLINICAL)
    subjects = [row.cells[ids[0]] for row in rows]
    check_spelling(subjects, lambda row: f"{path}, line {rows[row].line}")
    if is_summary(subjects[-1]) and subjects.count(subjects[-1]) == 1:
        raise InputError(
            f"{path}, line {rows[-1].line}: '{subjects[-1]}' is no subject. Delete that row."
        )
    labels = pd.MultiIndex.from_tuples(variables)
    visits = pd.DataFrame(values, [subjects, values[:, clock]], labels)
    name = variables[clock][1]
    _check_visits(path, visits, name, [row.line for row in rows])
    _check_clock(path, visits, name)
    return visits, name


def _header_and_rows(path: str, text: str) -> tuple[Row, list[Row]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if _ID_HEADER.search(line) and (cell_end := _TYPED_CELL_END.search(line)):
            header, *rows = split_rows(path, text, cell_end[1], first_line=number)
            break
    else:
        raise InputError(
            f"{path} has no header row like 'subject$id, week$clinical, name$taxa'. Head each "
            "column name$type, and separate the columns with tabs."
        )
    if not rows:
        raise InputError(f"{path} has a header but no rows. Add one row for each visit.")
    width = max(column for column, cell in enumerate(header.cells) if cell) + 1
    for row in rows:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"{path}, line {row.line} has {len(row.cells)} cells under {width} headers. "
                "Give every row one cell for each header."
            )
    return Row(header.line, header.cells[:width]), rows


def _columns(
    path: str, header: Row, rows: list[Row], layers: Collection[str]
) -> dict[int, tuple[str, str]]:
    known = [_ID, CLINICAL, *layers]
    columns = {}
    for column, cell in enumerate(header.cells):
        if not cell and not any(row.cells[column] for row in rows):
            continue
        where = f"{path}, line {header.line}, column {column + 1}"
        name, _, kind = cell.rpartition("$")
        if not name.strip():
            raise InputError(f"{where}: '{cell}' is not name$type. Rename or remove the column.")
        if layer_named(kind) not in known:
            raise InputError(
                f"{where}: '{kind}' is not a known type. {suggest(kind, known)} Declare any "
                "other layer in the study file, under [layers.NAME] with a letter."
            )
        columns[column] = (layer_named(kind), name.strip())
    for (layer, name), times in Counter(columns.values()).items():
        if times > 1:
            raise InputError(f"{path} has {times} {layer} columns named '{name}'. Keep only one.")
    return columns


def _check_visits(path: str, visits: pd.DataFrame, clock: str, lines: list[int]) -> None:
    seen: dict[tuple[str, float], int] = {}
    for (subject, time), line in zip(visits.index, lines, strict=True):
        if not subject or np.isnan(time):
            lacking = f"time in '{clock}'" if subject else "subject"
            raise InputError(f"{path}, line {line} has no {lacking}. Fill it in or remove the row.")
        first = seen.setdefault((subject, time), line)
        if first != line:
            raise InputError(
                f"{path}, lines {first} and {line} are both subject '{subject}' at '{clock}' = "
                f"{time:g}. Keep one row per visit, with time as the first clinical column."
            )


def _check_clock(path: str, visits: pd.DataFrame, clock: str) -> None:
    """Refuse a file whose rows run in the order of a later clinical column, and not the first."""
    subject = visits.index.codes[0]
    order = np.argsort(subject, kind="stable")
    changes = np.diff(visits.to_numpy()[order], axis=0)[np.diff(subject[order]) == 0]
    in_order = zip(visits.columns, (changes > 0).all(0) | (changes < 0).all(0), strict=True)
    clinical = [(name, is_ordered) for (layer, name), is_ordered in in_order if layer == CLINICAL]
    ordering = [name for name, is_ordered in clinical if is_ordered]
    if ordering and ordering[0] != clock:
        raise InputError(
            f"{path}: the first clinical column is the time, and here that is '{clock}', "
            f"but the rows run in the order of '{ordering[0]}'. Put the time column first, or "
            "sort the rows by it."
        )
