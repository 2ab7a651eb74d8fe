"""Opening a layer's file, and finding out how it is laid out."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, issparse

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances import biom
from metalica_grid.io.abundances.layout import TableLayout
from metalica_grid.io.abundances.long import long_layout
from metalica_grid.io.abundances.orientation import id_columns, orientation
from metalica_grid.io.abundances.profiles import merged_profiles
from metalica_grid.io.abundances.ranks import taxonomy_labels
from metalica_grid.io.containers.contents import Assay, Container
from metalica_grid.io.containers.opening import is_container, opened
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.numbers import is_limit, is_number
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.side import with_whole_ids
from metalica_grid.io.tables.text import is_missing

_has_unit = re.compile(r"[\d.,]+ ?([mµμunp]?(M|mol|g)(/\w+)?|pp[mb])").fullmatch


def open_table(table: LayerTable, layer: str, match: SampleMatcher) -> Cells | Assay:
    """Read a layer's file, before it is known which of its labels are samples."""
    source, name = table.file, table.described(f"the {layer} table")
    if is_container(source) and isinstance(held := opened(source), Container):
        return held.assay(table, layer)
    if isinstance(source, Path) and source.is_dir():
        return read_cells(merged_profiles(source, match), name)
    if isinstance(source, Path) and source.name.lower().endswith(biom.SUFFIXES):
        return biom.read_biom(source)
    return read_cells(table, name, samples=match, fits=lambda one: count_matches(one, match) > 1)


def count_matches(table: Cells | Assay, match: SampleMatcher) -> int:
    """Count the sheet's IDs that a table has as samples, in rows or in columns."""
    if isinstance(table, Assay):
        return max(match.count(table.samples), match.count(table.features))
    columns = id_columns(with_whole_ids(table, match), match)
    return max(match.count(table.header.cells), *columns.values())


def layout_of(
    cells: Cells | Assay,
    table: LayerTable,
    match: SampleMatcher,
    sheet_columns: Collection[str] = (),
    *,
    by_line: bool = False,
) -> TableLayout:
    """`by_line` says that the table is the sheet itself, and has no sample IDs."""
    if isinstance(cells, Assay):
        return _matrix_layout(cells, table, match)
    header, limits = cells.header.cells, table.values != "transformed"
    if {"taxlevel", "rankID"} <= set(header):
        raise InputError(f"{cells.name} sums each rank's taxa. Give mothur's shared file.")
    if by_line:
        return _wide_layout(cells, match, None, in_rows=True, limits=limits)
    if not match(header):
        cells = with_whole_ids(cells, match)
    in_rows, labels = orientation(cells, match, table)
    if in_rows and len(set(cells.values(labels))) <= len(cells.rows) / 2:
        ignored = {*sheet_columns, *map(str.lower, table.ignore)}
        return long_layout(cells, labels, ignored, limits=limits)
    gene, second = (*header, "")[:2]
    if in_rows or gene not in ("function", "pathway"):
        return _wide_layout(cells, match, labels, in_rows=in_rows, limits=limits)
    # So PICRUSt2 starts its tables, which may be split by organism.
    layout = _wide_layout(cells, match, labels if table.names else 0, in_rows=False, limits=limits)
    if second not in ("sequence", "taxon"):
        return replace(layout, predicted=second == "description")
    rows = zip(layout.features, taxa := cells.values(1), strict=True)
    named = [(f"{name}|{taxon}", at) for (name, at), taxon in rows]
    notes = {**layout.annotations, second: taxa}
    return replace(layout, features=named, annotations=notes, predicted=True)


def _matrix_layout(assay: Assay, table: LayerTable, match: SampleMatcher) -> TableLayout:
    samples, features, values, taxonomy = assay
    if not match(samples) and match(features):
        samples, features, values, taxonomy = features, samples, values.T, taxonomy[:0]
    values, source = csr_array(values) if issparse(values) else values, table.described("the table")

    def place(row: int, column: int) -> str:
        return f"{source}, sample '{samples[row]}', feature '{features[column]}'"

    def read(rows: list[int], columns: list[int]) -> Floats:
        block = values[rows][:, columns]
        block = np.array(block.toarray() if issparse(block) else block, dtype=float)
        for row, column in np.argwhere(np.isinf(block)):
            raise InputError(f"{place(rows[row], columns[column])} is infinite. Correct it.")
        return block

    artifact = isinstance(table.file, Path) and table.file.suffix.lower() == ".qza"
    return TableLayout(
        [(name, f"sample {at + 1}") for at, name in enumerate(samples)],
        [(name, f"feature {at + 1}") for at, name in enumerate(features)],
        read,
        place,
        predicted=artifact and biom.is_from_picrust(table.file),
        labels=taxonomy_labels(features, taxonomy),
    )


def _wide_layout(
    cells: Cells, match: SampleMatcher, labels: int | None, *, in_rows: bool, limits: bool
) -> TableLayout:
    header, rows = cells.header.cells, cells.rows
    columns = [column for column in range(len(header)) if column != labels]
    lines = [f"line {row.line}" for row in rows]
    down = list(zip(lines if labels is None else cells.values(labels), lines, strict=True))
    across = [(header[column], f"column {column + 1}") for column in columns]

    def at(sample: int, feature: int) -> tuple[int, int]:
        return (sample, columns[feature]) if in_rows else (feature, columns[sample])

    def is_text(feature: int, samples: list[int]) -> bool:
        texts = set()
        for row, column in (at(sample, feature) for sample in samples):
            if is_number(cell := rows[row].cells[column]) or is_limit(cell):
                return False
            texts.add(cell)
        # Measurements with their units are to be refused, and not lost as annotations.
        measured = 2 * sum(map(bool, map(_has_unit, texts))) > len(samples)
        return not measured and not all(map(is_missing, texts))

    def read(samples: list[int], features: list[int]) -> Floats:
        chosen, others = (samples, features) if in_rows else (features, samples)
        values = cells.numbers(chosen, [columns[one] for one in others], limits=limits)
        return values if in_rows else values.T

    def place(sample: int, feature: int) -> str:
        return cells.place(*at(sample, feature))

    if in_rows:
        return TableLayout(down, across, read, place, is_text)
    samples = match(header)
    notes = {header[c]: cells.values(c) for c in columns if c not in samples and cells.has_text(c)}
    return TableLayout(across, down, read, place, is_text, notes)
