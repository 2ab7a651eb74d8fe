"""One layer's table of abundances, joined to the sheet by sample ID."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances.features import choose_features, fits_any
from metalica_grid.io.abundances.layout import TableLayout
from metalica_grid.io.abundances.layouts import layout_of, open_table
from metalica_grid.io.abundances.strata import (
    STRATA_COLUMNS,
    measured_links,
    strata_in,
    with_totals,
)
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.measures import blank_codes
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.text import MOST_CELLS, too_large

# How far below 0 taking off a blank may leave a value: by this share of its feature's largest, or
# for a feature that is nowhere, by its square of the table's.
_BLANK = 0.1
_PICRUST_FILE = re.compile("picrust|pred_metagenome|path_abun_", re.IGNORECASE)


@dataclass(frozen=True)
class Abundances:
    """Samples and features are sorted, so that their order in the file cannot matter."""

    samples: list[str]  # the sheet's IDs
    features: list[str]
    values: Floats  # (sample, feature), NaN where missing
    strata: pd.DataFrame  # which taxa account for how much of each feature; it may be empty
    predicted: bool  # from the taxa
    labels: Mapping[str, str]


def read_abundances(
    table: LayerTable,
    layer: str,
    ids: Collection[str],
    audit: Audit,
    *,
    sheet_columns: Collection[str] = (),
    in_use: Collection[str] = (),
    sheet: Cells | None = None,
    by_line: bool = False,
    excluded: Collection[str] = (),
) -> Abundances:
    """Read the values of the samples that the sheet knows.

    `sheet_columns` are the sheet's titles in lower case, and `in_use` those that the study names.
    `excluded` are the IDs of the samples that it leaves out. The `sheet` is given if it is the
    table.
    """
    source, match = table.described(f"the {layer} table"), SampleMatcher(ids, table.sample_names)
    opened = sheet or open_table(table, layer, match)
    layout = layout_of(opened, table, match, sheet_columns, by_line=by_line)
    audit.name(layer, layout.unused, "columns are not used")
    names = [name for name, _ in layout.samples]
    matched = match(names)
    if not matched:
        raise InputError(
            f"{source} has none of the sheet's samples. It has {some(names, most=3)}, and the "
            f"sheet has {some(sorted(ids), most=3)}. Name the sheet's column with these IDs, "
            "with id."
        )
    strangers = [name for at, name in enumerate(names) if at not in matched]
    audit.name(layer, strangers, "samples or annotations are not in the sheet, and are left out")
    if respelled := [(names[at], one) for at, one in matched.items() if names[at] != one]:
        audit.count(layer, len(respelled), f"names match despite {_difference(*respelled[0])}")
    samples = _sorted_distinct(matched, layout.samples, source, "sample")

    strata, predicted = pd.DataFrame(columns=STRATA_COLUMNS), _looks_predicted(table.file, layout)
    if parts := strata_in(layout) if layer != "taxa" else {}:
        strata = measured_links(layout, parts, {at for at in matched if matched[at] in excluded})
        audit.count(layer, sum(map(len, parts.values())), "rows are one organism's part of a total")
        layout = with_totals(layout, parts)
    if table.strata is not None:
        strata, beside = _strata_beside(table, layer, excluded)
        predicted |= beside
    predicted = predicted if table.predicted is None else table.predicted
    chosen = choose_features(layout, samples, table, layer, audit, sheet_columns, in_use)
    features = _sorted_distinct(chosen, layout.features, source, "feature")
    if len(features) * len(samples) > MOST_CELLS:
        raise too_large(source)
    values = layout.read(samples, features)
    _settle(values, table, layer, audit, lambda row, at: layout.place(samples[row], features[at]))
    kept = [chosen[at] for at in features]
    if table.non_detects:
        low = np.isnan(values) & [fits_any(name, table.non_detects) for name in kept]
        audit.count(layer, low.sum(), "blank values count as not detected")
        values[low] = 0
    labels = {name: layout.labels[name] for name in kept if name in layout.labels}
    return Abundances([matched[at] for at in samples], kept, values, strata, predicted, labels)


def _settle(
    values: Floats, table: LayerTable, layer: str, audit: Audit, place: Callable[[int, int], str]
) -> None:
    """Replace what is no measurement: codes for missing, and what lies outside the range."""
    if (above := np.isinf(values)).any():
        values[above] = np.nan
        values[above] = np.fmax.reduce(values)[np.nonzero(above)[1]]
        audit.count(layer, above.sum(), "values are above the limit, and count as the largest")
    if coded := blank_codes(values, table, place, counts=True):
        audit.count(layer, coded, "values are codes for missing")
    if table.values != "transformed" and (below := values < 0).any():
        largest = np.fmax.reduce(values)
        for row, at in np.argwhere(
            -values > _BLANK * np.fmax(largest, _BLANK * np.nanmax(largest))
        ):
            raise InputError(
                f"{place(row, at)}: {values[row, at]:g} is negative. Correct it, or set "
                f'values = "transformed" under [layers.{layer}].'
            )
        audit.count(layer, below.sum(), "values are slightly below 0, and count as not detected")
        values[below] = 0


def _strata_beside(
    table: LayerTable, layer: str, excluded: Collection[str]
) -> tuple[pd.DataFrame, bool]:
    """Read a stratified table that is given apart, and say whether it is a predicted one.

    Its samples need not be the study's.
    """
    apart = LayerTable(**dict(table.strata))
    cells = read_cells(apart, apart.described(f"the strata of {layer}"))
    header = cells.header.cells
    numeric = [
        one for at, one in enumerate(header) if any(is_number(row.cells[at]) for row in cells.rows)
    ]
    # PICRUSt2's long tables have their samples down the first column.
    samples = cells.values(0) if header[0] == "sample" else numeric
    match = SampleMatcher([one for one in samples if one not in ("sequence", "taxon")])
    layout = layout_of(open_table(apart, layer, match), apart, match)
    if not (parts := strata_in(layout)):
        raise InputError(f"{cells.name} has no rows like 'K00001|g__Blautia.s__Blautia_obeum'.")
    unused = SampleMatcher(excluded)([name for name, _ in layout.samples])
    return measured_links(layout, parts, unused), _looks_predicted(apart.file, layout)


def _looks_predicted(file: Any, layout: TableLayout) -> bool:
    return layout.predicted or (isinstance(file, Path) and bool(_PICRUST_FILE.search(file.name)))


def _difference(name: str, sample: str) -> str:
    """Say how a name differs from its ID without giving either, since a subject may withdraw."""
    before, found, after = name.partition(sample)
    if found and (before + after).strip("0"):
        return f"the form '{before}ID{after}'"
    return "leading zeros" if name.lstrip("0") == sample.lstrip("0") else "their spelling or case"


def _sorted_distinct(
    names: dict[int, str], labels: Sequence[tuple[str, str]], source: str, what: str
) -> list[int]:
    first: dict[str, int] = {}
    for at, name in sorted(names.items()):
        if first.setdefault(name, at) != at:
            (one, here), (other, there) = labels[first[name]], labels[at]
            remedy = (
                f"They are '{one}' and '{other}'. Keep one, or choose, as in "
                f'sample_names = "{one.replace(name, "*", 1)}".'
                if what == "sample" and one != other
                else "Keep one, give them different names, or choose another column with names."
            )
            raise InputError(f"{source}, {here} and {there} are both the {what} '{name}'. {remedy}")
    return [first[name] for name in sorted(first)]
