"""The CSV tables that stand beside the cube."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.io.files import replacing
from metalica_grid.links.listing import LinkFilter
from metalica_grid.networks.unrolling.frames import Pager
from metalica_grid.results.results import Results
from metalica_grid.stats.fdr import LEVEL

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PAGE_ROWS = 50_000
MOST_ROWS_OF_NOISE = 250_000
_QUERIES = {  # of the tables that are sorted by q, and mostly noise where they are long
    "links": "links",
    "differences": "differences",
    "unrollings": "ranked_unrollings",
    "deconfoundings": "ranked_deconfoundings",
}


def write_table(results: Results, name: str, pager: Pager, folder: Path) -> str:
    """Return a sentence that says how the table was shortened, if it was."""
    written, shortened = 0, False

    def found_and_best() -> Iterator[pd.DataFrame]:
        nonlocal written, shortened
        if name == "links":  # a link of a weaker grade may have any q, and so may stand anywhere
            for page in pager(_PAGE_ROWS, LinkFilter(top=MOST_ROWS_OF_NOISE, every_graded=True)):
                written += len(page)
                yield page
            shortened = written < results.n_links
            return
        for page in pager(_PAGE_ROWS):
            kept = (page["q"] <= LEVEL) | (written + np.arange(len(page)) < MOST_ROWS_OF_NOISE)
            yield page[kept]
            written += len(page)
            if shortened := not kept.all():
                return

    pages = found_and_best() if name in _QUERIES else pager(_PAGE_ROWS)
    if name == "audit":
        pages = (page.assign(names=page["names"].map("; ".join)) for page in pages)
    write_csv(pages, folder / f"{name}.csv")
    if not shortened:
        return ""
    return (
        f"{name}.csv has all that was found, and the rest only up to row "
        f"{MOST_ROWS_OF_NOISE:,}. In Python, results.{_QUERIES[name]}() has every row."
    )


def write_csv(pages: Iterable[pd.DataFrame], path: Path) -> None:
    """Most values repeat, and so each distinct one is turned into text only once."""
    with replacing(path) as file:
        for number, page in enumerate(pages):
            rows = zip(*(_fields(column) for _, column in page.items()), strict=True)
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
                chain([] if number else [page.columns], rows)
            )
            file.write(text.getvalue().encode())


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
            texts = ["'" * one.startswith(_FORMULA_STARTS) + one for one in texts]
    return list(np.array([*texts, ""], dtype=object)[codes])  # a missing value's code is -1
