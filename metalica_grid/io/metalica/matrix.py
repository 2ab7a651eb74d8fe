"""PALM's `.matrix` constraint files: rows are source types and columns target types."""

import re
from collections.abc import Collection
from pathlib import Path

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.data.constraints import Rule
from metalica_grid.data.layers import layer_named
from metalica_grid.io.tables.text import Row, read_text

# Code 1 is a variable's own lag, which every constraint allows anyway.
_LAGS_OF_CODE = {"0": (), "1": (), "2": (1,), "3": (0,), "4": (0, 1)}
_CELL = re.compile(r'[^\s,;|"]+')


def read_matrix(path: Path, layers: Collection[str]) -> frozenset[Rule]:
    """Read the rules of a matrix whose header names some of `layers`."""
    lines = enumerate(read_text(path).split("\n"), start=1)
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
    for source, row in zip(types, body, strict=True):
        if len(row.cells) != len(types) or not set(row.cells) <= set(_LAGS_OF_CODE):
            raise InputError(
                f"{path}, line {row.line}: '{' '.join(row.cells)}' is not {len(types)} codes. Use "
                "0 (none), 1 (own lag only), 2 (lagged), 3 (same-time) or 4 (both)."
            )
        for target, code in zip(types, row.cells, strict=True):
            rules |= {Rule(source, target, lag) for lag in _LAGS_OF_CODE[code]}
    return frozenset(rules)


def _is_codes(row: Row) -> bool:
    return 2 * sum(cell in _LAGS_OF_CODE for cell in row.cells) >= len(row.cells)
