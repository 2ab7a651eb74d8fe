"""One layer's table of abundances, joined to the sheet by sample ID."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.readers.cells import read_cells
from metalica_grid.io.readers.features import choose_features, fits_any
from metalica_grid.io.readers.layouts import TableLayout, layout_of
from metalica_grid.io.readers.sample_names import SampleMatcher
from metalica_grid.io.readers.strata import STRATA_COLUMNS, measured_links, strata_in, with_totals
from metalica_grid.io.readers.text import MOST_CELLS, too_large

_PICRUST_FILE = re.compile("picrust|pred_metagenome|path_abun_", re.IGNORECASE)


@dataclass(frozen=True)
class Abundances:
    """Samples and features are sorted, so that their order in the file cannot matter."""

    samples: list[str]  # the sheet's IDs
    features: list[str]
    values: Floats  # (sample, feature), NaN where missing
    strata: pd.DataFrame  # which taxa account for how much of each feature; it may be empty
    predicted: bool  # from the taxa


def read_abundances(
    table: LayerTable,
    layer: str,
    ids: Collection[str],
    audit: Audit,
    *,
    sheet_columns: Collection[str] = (),
    in_use: Collection[str] = (),
    by_line: bool = False,
    excluded: Collection[str] = (),
) -> Abundances:
    """Read the values of the samples that the sheet knows.

    `sheet_columns` are the sheet's titles in lower case, and `in_use` those that the study names.
    `excluded` are the IDs of the samples that it leaves out.
    """
    source, match = table.described(f"the {layer} table"), SampleMatcher(ids, table.sample_names)
    layout = layout_of(table, layer, match, sheet_columns, by_line=by_line)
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

    strata = pd.DataFrame(columns=STRATA_COLUMNS)
    if parts := strata_in(layout) if layer != "taxa" else {}:
        strata = measured_links(layout, parts, {at for at in matched if matched[at] in excluded})
        audit.count(layer, sum(map(len, parts.values())), "rows are one organism's part of a total")
        layout = with_totals(layout, parts)
    if table.strata is not None:
        strata = _strata_beside(table, layer, excluded)
    chosen = choose_features(layout, samples, table, layer, audit, sheet_columns, in_use)
    features = _sorted_distinct(chosen, layout.features, source, "feature")
    if len(features) * len(samples) > MOST_CELLS:
        raise too_large(source)
    values = layout.read(samples, features)
    if table.values != "transformed" and (values < 0).any():
        row, column = np.argwhere(values < 0)[0]
        raise InputError(
            f"{layout.place(samples[row], features[column])}: {values[row, column]:g} is "
            f'negative. Correct it, or set values = "transformed" under [layers.{layer}].'
        )
    kept = [chosen[at] for at in features]
    if table.non_detects:
        low = np.isnan(values) & [fits_any(name, table.non_detects) for name in kept]
        audit.count(layer, low.sum(), "blank values count as not detected")
        values[low] = 0
    return Abundances(
        [matched[at] for at in samples], kept, values, strata, _is_predicted(table, layout)
    )


def _strata_beside(table: LayerTable, layer: str, excluded: Collection[str]) -> pd.DataFrame:
    """Read a stratified table that is given apart. Its samples need not be the study's."""
    apart = LayerTable(file=table.strata, samples_in="columns")
    cells = read_cells(apart.file, apart.described(f"the strata of {layer}"))
    # PICRUSt2's long tables have their samples down the first column.
    is_long = cells.header.cells[0] == "sample"
    names = (
        cells.values(0)
        if is_long
        else [one for at, one in enumerate(cells.header.cells) if not cells.has_text(at)]
    )
    apart = apart.model_copy(update={"samples_in": "rows"}) if is_long else apart
    layout = layout_of(apart, layer, SampleMatcher(names), (), by_line=False)
    if not (parts := strata_in(layout)):
        raise InputError(f"{cells.name} has no rows like 'K00001|g__Blautia.s__Blautia_obeum'.")
    return measured_links(
        layout, parts, SampleMatcher(excluded)([one for one, _ in layout.samples])
    )


def _is_predicted(table: LayerTable, layout: TableLayout) -> bool:
    named = isinstance(table.file, Path) and bool(_PICRUST_FILE.search(table.file.name))
    return layout.predicted or named if table.predicted is None else table.predicted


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
