"""The CSV tables that stand beside the cube."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.errors import TooManyError
from metalica_grid.io.files import replacing
from metalica_grid.results.results import Results

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PAGE_ROWS = 50_000
MOST_ROWS_OF_NOISE = 250_000
_QUERIES = {  # of the tables that are sorted by q, and mostly noise where they are long
    "links": "links",
    "differences": "differences",
    "unrollings": "ranked_unrollings",
    "deconfoundings": "ranked_deconfoundings",
}


def write_tables(results: Results, folder: Path) -> None:
    """Note in the results which tables are too long to write, and which are shortened."""
    for name in results.tables:
        try:
            pages = results.pages(name, _PAGE_ROWS)
            if name == "audit":
                pages = (page.assign(names=page["names"].map("; ".join)) for page in pages)
            write_csv(
                _shortened(pages, name, results) if name in _QUERIES else pages,
                folder / f"{name}.csv",
            )
        except TooManyError as error:
            results.omitted[name] = f"{name}.csv was not written. {error}"


def _shortened(
    pages: Iterable[pd.DataFrame], name: str, results: Results
) -> Iterator[pd.DataFrame]:
    """Keep what was found, and the best of the rest."""
    before = 0
    for page in pages:
        # A link of a weaker grade may have any q, and so may stand anywhere.
        found = page["grade"] != "" if "grade" in page else page["q"] <= LEVEL
        kept = found | (before + np.arange(len(page)) < MOST_ROWS_OF_NOISE)
        yield page[kept]
        before += len(page)
        if not kept.all():
            results.shortened[name] = (
                f"{name}.csv has all that was found, and the rest only up to row "
                f"{MOST_ROWS_OF_NOISE:,}. In Python, results.{_QUERIES[name]}() has every row."
            )
            if "grade" not in page:
                return


def write_csv(pages: Iterable[pd.DataFrame], path: Path) -> None:
    with replacing(path) as file:
        for number, page in enumerate(pages):
            _without_formulas(page).to_csv(file, index=False, header=number == 0)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Mark as text every name that a spreadsheet would run."""
    for column in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
        if risky := [one for one in frame[column].unique() if str(one).startswith(_FORMULA_STARTS)]:
            frame = frame.replace({column: {name: f"'{name}" for name in risky}})
    return frame
