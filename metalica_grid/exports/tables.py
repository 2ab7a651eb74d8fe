"""The CSV tables that stand beside the cube."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from metalica_grid.analysis import queries
from metalica_grid.analysis.bidirected import can_mark
from metalica_grid.analysis.findings import DECONFOUNDING, UNROLLING
from metalica_grid.analysis.frames import EVERYTHING
from metalica_grid.io.files import replacing
from metalica_grid.results.results import Results

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NAME_COLUMNS = (
    "source",
    "via",
    "target",
    "confounder",
    "constraint",
    "names",
    "x",
    "y",
    "contributors",
)
_PAGE_ROWS = 200_000  # labelled at a time, since text takes far more memory than codes


def write_tables(results: Results) -> None:
    for name, pages in tables_of(results).items():
        write_csv(pages(), results.path / f"{name}.csv")


def tables_of(results: Results) -> dict[str, Callable[[], Iterable[pd.DataFrame]]]:
    """Say how to make the pages of each table that these results have."""
    cube, axes, evidence = results.cube, results.axes, results.evidence
    settings, threshold = list(results.settings({})), cube.attrs["min_support"]
    ranking = (axes, settings, results.rate, list(cube.children), threshold, EVERYTHING, _PAGE_ROWS)
    tables: dict[str, Callable[[], Iterable[pd.DataFrame]]] = {}
    if evidence:
        tables["chains"] = lambda: [results.chains()]
        tables["links"] = partial(evidence.links, axes.subsets, _PAGE_ROWS)
        if len(enrichment := results.enrichment()):
            tables["enrichment"] = lambda: [enrichment]
    if any(node.children for node in cube.children.values()):
        tables["negative_control"] = lambda: [results.negative_control()]
    if any(map(can_mark, settings)):
        tables["bidirected"] = lambda: [results.bidirected()]
    subsets = range(len(axes.subsets))
    return tables | {
        "unrollings": partial(queries.ranked, UNROLLING, *ranking),
        "deconfoundings": partial(queries.ranked, DECONFOUNDING, *ranking),
        "edges": partial(queries.edges, axes, settings, subsets, threshold, _PAGE_ROWS),
        "unrolled_share": lambda: [results.unrolled_share()],
        "audit": lambda: [
            results.audit().assign(names=lambda audit: audit["names"].map("; ".join))
        ],
    }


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
