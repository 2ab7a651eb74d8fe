"""The CSV tables that stand beside the cube."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from metalica_grid.analysis import queries
from metalica_grid.analysis.findings import DECONFOUNDING, UNROLLING
from metalica_grid.analysis.networks import Axes, settings_of
from metalica_grid.folder import TABLES
from metalica_grid.results import Results
from metalica_grid.store import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NAME_COLUMNS = ("source", "via", "target", "confounder", "constraint", "names")
_PAGE_ROWS = 200_000  # labelled at a time, since text takes far more memory than codes


def write_tables(results: Results) -> None:
    cube = results.cube
    axes, threshold = Axes.of(cube), cube.attrs["min_support"]
    settings, subsets = list(settings_of(cube, {})), range(len(axes.subsets))
    ranking = (axes, settings, list(cube.children), threshold, _PAGE_ROWS)
    tables: tuple[Callable[[], Iterable[pd.DataFrame]], ...] = (
        partial(queries.edges, axes, settings, subsets, threshold, _PAGE_ROWS),
        partial(queries.ranked, UNROLLING, *ranking),
        partial(queries.ranked, DECONFOUNDING, *ranking),
        lambda: [results.unrolled_share()],
        lambda: [results.audit().assign(names=lambda audit: audit["names"].map("; ".join))],
    )
    for name, pages in zip(TABLES, tables, strict=True):
        write_csv(pages(), results.path / name)


def write_csv(pages: Iterable[pd.DataFrame], path: Path) -> None:
    with replacing(path) as file:
        for number, page in enumerate(pages):
            _without_formulas(page).to_csv(file, index=False, header=number == 0)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Mark as text every name that a spreadsheet would run."""
    for column in frame.columns.intersection(_NAME_COLUMNS):
        if risky := [name for name in frame[column].unique() if name.startswith(_FORMULA_STARTS)]:
            frame = frame.replace({column: {name: f"'{name}" for name in risky}})
    return frame
