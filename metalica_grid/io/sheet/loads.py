"""Each sample's total load, from qPCR or cell counts."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError, some
from metalica_grid.io.sheet.sheet import Sheet, words_in
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.sample_names import SampleMatcher

_NO_LOADS = frozenset({"log", "ln", "ct", "cq", "sd", "se", "sem", "std", "stdev", "cv", "error"})
_MOST_APART = 3  # the ratio between two replicates in the typical sample


def read_loads(source: Any, layer: str, sheet: Sheet) -> Floats:
    """Give each sample of the sheet the geometric mean of its replicates, or NaN.

    The `source` is a table, or a list of the sheet's columns.
    """
    key = f"[layers.{layer}] load"
    if isinstance(source, list):
        cells, sample_of = sheet.cells, dict(enumerate(range(len(sheet.subject))))
        columns = [cells.column(name, key) for name in source]
    else:
        described = str(source) if isinstance(source, Path) else "the table of loads"
        cells = read_cells(source, described)
        sample_of, columns = _samples_and_replicates(cells, layer, sheet)
    rows = list(sample_of)
    logs = _log_loads(cells, rows, columns)
    by_sample = pd.Series(logs.ravel()).groupby(np.repeat([*sample_of.values()], len(columns)))
    return np.exp(by_sample.mean().reindex(range(len(sheet.subject))).to_numpy())


def _samples_and_replicates(
    cells: Cells, layer: str, sheet: Sheet
) -> tuple[dict[int, int], list[int]]:
    """Match rows to the sheet's. A sample may have a row for each replicate."""
    match, ids = SampleMatcher(sheet.known_ids[layer]), cells.first_labels()
    place = {sample: row for row, sample in enumerate(sheet.ids[layer]) if sample}
    named = match(cells.values(ids))
    if not (sample_of := {row: place[one] for row, one in named.items() if one in place}):
        raise InputError(
            f"{cells.name} has none of the samples in use. Its first column has "
            f"{some(cells.values(ids), most=3)}, and should have IDs like {some(place, most=3)}."
        )
    names = [name.lower() for name in cells.header.cells]
    later = (at for at in range(ids + 1, len(names)) if names[at] not in sheet.in_use)
    columns = [at for at in later if names[at] not in ("rep", "replicate")]
    if not columns:
        raise InputError(f"{cells.name} has no column of loads after that of the IDs.")
    return sample_of, columns


def _log_loads(cells: Cells, rows: list[int], columns: list[int]) -> Floats:
    names = [cells.header.cells[at] for at in columns]
    for name in names:
        if not _NO_LOADS.isdisjoint(words_in(name)):
            raise InputError(
                f"{cells.name}, column '{name}' looks like a logarithm, a cycle or a spread. Give "
                "only the loads themselves, such as copies or cells per gram."
            )
    loads = cells.numbers(rows, columns, non_detects=False)
    for row, column in np.argwhere(loads <= 0):
        raise InputError(
            f"{cells.place(rows[row], columns[column])}: a load of {loads[row, column]:g} is not "
            "positive. Correct it, or leave it empty if the measurement failed."
        )
    if (known := loads[np.isfinite(loads)]).size and known.min() > 4 and known.max() < 15:
        raise InputError(
            f"{cells.name}, column '{names[0]}': all loads lie between 4 and 15, as logarithms do. "
            "Give the loads themselves, or if these are, give them in a smaller unit."
        )
    logs = pd.DataFrame(np.log(loads))
    for column, gap in logs.sub(logs[0], axis=0).median().items():
        if abs(gap) > np.log(_MOST_APART):
            raise InputError(
                f"{cells.name}: the columns '{names[0]}' and '{names[column]}' differ too much to "
                "be replicates of one load. Keep only the sample IDs and the replicates."
            )
    return np.asarray(logs)
