"""The CSV tables that stand beside the cube."""

from pathlib import Path

import pandas as pd

from metalica_grid.folder import TABLES
from metalica_grid.results import Results
from metalica_grid.store import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NAME_COLUMNS = ("source", "via", "target", "confounder", "constraint")


def write_tables(results: Results) -> None:
    queries = (
        results.edges,
        results.ranked_unrollings,
        results.ranked_deconfoundings,
        results.unrolled_share,
    )
    for name, query in zip(TABLES, queries, strict=True):
        write_csv(query(), results.path / name)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table in which no name is a formula to a spreadsheet."""
    for column in frame.columns.intersection(_NAME_COLUMNS):
        risky = [name for name in frame[column].unique() if name.startswith(_FORMULA_STARTS)]
        if risky:
            frame = frame.replace({column: {name: f"'{name}" for name in risky}})
    with replacing(path) as file:
        frame.to_csv(file, index=False)
