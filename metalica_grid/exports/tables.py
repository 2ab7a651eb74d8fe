"""The CSV tables that stand beside the cube."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.analysis.frames import Pager
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.io.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile('[,"\r\n]')
_PAGE_ROWS = 50_000
MOST_ROWS_OF_NOISE = 250_000
_QUERIES = {  # of the tables that are sorted by q, and mostly noise where they are long
    "links": "links",
    "differences": "differences",
    "unrollings": "ranked_unrollings",
    "deconfoundings": "ranked_deconfoundings",
}


def write_table(name: str, pager: Pager, folder: Path) -> str:
    """Return a sentence that says how the table was shortened, if it was."""
    pages, shortened = pager(_PAGE_ROWS), False
    if name == "audit":
        pages = (page.assign(names=page["names"].map("; ".join)) for page in pages)

    def found_and_best() -> Iterator[pd.DataFrame]:
        nonlocal shortened
        before = 0
        for page in pages:
            # A link of a weaker grade may have any q, and so may stand anywhere.
            found = page["grade"] != "" if "grade" in page else page["q"] <= LEVEL
            kept = found | (before + np.arange(len(page)) < MOST_ROWS_OF_NOISE)
            yield page[kept]
            before += len(page)
            shortened |= not kept.all()
            if shortened and "grade" not in page:
                return

    write_csv(found_and_best() if name in _QUERIES else pages, folder / f"{name}.csv")
    if not shortened:
        return ""
    return (
        f"{name}.csv has all that was found, and the rest only up to row "
        f"{MOST_ROWS_OF_NOISE:,}. In Python, results.{_QUERIES[name]}() has every row."
    )


def write_csv(pages: Iterable[pd.DataFrame], path: Path) -> None:
    """Write what pandas would, but for formulas. It would format every repeat of a value anew."""
    with replacing(path) as file:
        for number, page in enumerate(pages):
            header = [] if number else [[_quoted(str(name)) for name in page]]
            rows = zip(*(_fields(column) for _, column in page.items()), strict=True)
            file.write("\n".join([*map(",".join, chain(header, rows)), ""]).encode())


def _fields(column: pd.Series) -> list[str]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        # By their bits, or 0.0 and -0.0 would be one value.
        codes, bits = pd.factorize(column.to_numpy().view(f"i{column.dtype.itemsize}"))
        texts = ["" if one == "nan" else one for one in map(str, bits.view(column.dtype))]
    else:
        codes, distinct = pd.factorize(column)
        texts = list(map(str, distinct.tolist()))
        if column.dtype.kind == "O":  # a name that a spreadsheet would run is marked as text
            texts = [_quoted("'" * one.startswith(_FORMULA_STARTS) + one) for one in texts]
    return list(np.array([*texts, ""], dtype=object)[codes])  # a missing value's code is -1


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
