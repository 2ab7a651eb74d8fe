"""PALM's `.matrix` constraint files: rows are source types and columns target types."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.data.constraints import Rule
from metalica_grid.data.layers import layer_named
from metalica_grid.io.tables.text import Row, read_text

# Code 1 is a variable's own lag, which every constraint allows anyway.
_LAGS_OF_CODE = {"0": (), "1": (), "2": (1,), "3": (0,), "4": (0, 1)}
_CELL = re.compile(r'[^\s,;|"]+')


def read_matrix(source: Path | pd.DataFrame, layers: Collection[str]) -> frozenset[Rule]:
    """Read the rules of a matrix whose header names some of `layers`."""
    path, text = (source, read_text(source)) if isinstance(source, Path) else _written(source)
    lines = enumerate(text.split("\n"), start=1)
    rows = [Row(number, cells) for number, line in lines if (cells := _CELL.findall(line))]
    # Whatever stands above the header is a title.
    start = next((at for at, row in enumerate(rows) if _is_codes(row)), 0)
    if start == 0:
        raise InputError(f"{path} needs a header of types, and below it one row of codes for each.")
    header, body = rows[start - 1], rows[start:]
    types = [layer_named(cell) for cell in header.cells]
    for cell, layer in zip(header.cells, types, strict=True):
        if layer not in layers:
            raise InputError(
                f"{path}, line {header.line}: '{cell}' is not a layer. {suggest(cell, layers)}"
            )
        if types.count(layer) > 1:
            raise InputError(f"{path}, line {header.line} names '{cell}' twice. Keep one.")
    if len(body) != len(types):
        raise InputError(
            f"{path} has {len(body)} rows of codes for {len(types)} types. Give each type one "
            "row, in the header's order."
        )
    rules = set()
    for start_layer, row in zip(types, body, strict=True):
        if len(row.cells) != len(types) or not set(row.cells) <= set(_LAGS_OF_CODE):
            raise InputError(
                f"{path}, line {row.line}: '{' '.join(row.cells)}' is not {len(types)} codes. Use "
                "0 (none), 1 (own lag only), 2 (lagged), 3 (same-time) or 4 (both)."
            )
        for target, code in zip(types, row.cells, strict=True):
            rules |= {Rule(start_layer, target, lag) for lag in _LAGS_OF_CODE[code]}
    return frozenset(rules)


def _written(frame: pd.DataFrame) -> tuple[str, str]:
    """Rows that are named need not be in the order of the columns."""
    if not pd.api.types.is_integer_dtype(frame.index):
        if sorted(map(str, frame.index)) != sorted(map(str, frame)):
            raise InputError("the matrix must name the same layers in its rows as in its columns.")
        frame = frame.loc[frame.columns]
    return "the matrix", frame.to_csv(index=False, float_format="%g")


def _is_codes(row: Row) -> bool:
    return 2 * sum(cell in _LAGS_OF_CODE for cell in row.cells) >= len(row.cells)
