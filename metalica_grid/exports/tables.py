"""The CSV tables that stand beside the cube."""

import csv
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from metalica_grid.io.files import replacing
from metalica_grid.question.protocol import Rows, Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PAGE_ROWS = 50_000


def write_table(table: Table, rows: Rows, folder: Path) -> str:
    """Return a sentence that says how the table was shortened, if it was."""
    written = write_csv(rows.pages(_PAGE_ROWS, table.most_noise), folder / f"{table.name}.csv")
    if written >= rows.length:
        return ""
    return (
        f"{table.name}.csv has all that was found, and the rest only up to row "
        f"{table.most_noise:,}. In Python, results.{table.query}() has every row."
    )


def write_csv(pages: Iterable[pd.DataFrame], path: Path) -> int:
    """Count the rows too. Most values repeat, so each distinct one becomes text only once."""
    written = 0
    with replacing(path) as file:
        for number, page in enumerate(pages):
            rows = zip(*(_fields(column) for _, column in page.items()), strict=True)
            lines = map(",".join, chain([] if number else [_quoted(page.columns)], rows))
            file.write("\n".join([*lines, ""]).encode())
            written += len(page)
    return written


def _fields(column: pd.Series) -> list[str]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        # By their bits, or 0.0 and -0.0 would be one value.
        codes, bits = pd.factorize(column.to_numpy().view(f"i{column.dtype.itemsize}"))
        numbers = bits.view(float).tolist() if column.dtype == float else bits.view(column.dtype)
        texts = ["" if one == "nan" else one for one in map(str, numbers)]
    else:
        codes, distinct = pd.factorize(column)
        texts = list(map(str, distinct.tolist()))
        if column.dtype.kind == "O":  # a name that a spreadsheet would run is marked as text
            texts = _quoted("'" * one.startswith(_FORMULA_STARTS) + one for one in texts)
    return list(np.array([*texts, ""], dtype=object)[codes])  # a missing value's code is -1


def _quoted(texts: Iterable[str]) -> list[str]:
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows((one, "") for one in texts)
    return [line.removesuffix(",\r\n") for line in lines]
