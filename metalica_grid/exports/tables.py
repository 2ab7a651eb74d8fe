"""The CSV tables that stand beside the cube."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from metalica_grid.core.errors import TooManyError
from metalica_grid.io.files import replacing
from metalica_grid.results.results import Results

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PAGE_ROWS = 200_000


def write_tables(results: Results, folder: Path) -> dict[str, str]:
    """Return the reason for each table that is too long to write."""
    omitted = {}
    for name in results.tables:
        try:
            pages = results.pages(name, _PAGE_ROWS)
            if name == "audit":
                pages = (page.assign(names=page["names"].map("; ".join)) for page in pages)
            write_csv(pages, folder / f"{name}.csv")
        except TooManyError as error:
            omitted[name] = f"{name}.csv was not written. {error}"
    return omitted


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
