"""A layer's file, however it is laid out, as samples, features and a way to read their values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances import biom
from metalica_grid.io.abundances.orientation import id_columns, orientation
from metalica_grid.io.abundances.profiles import merged_profiles
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.numbers import is_non_detect, is_number
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.text import MOST_CELLS, Row, is_missing, too_large

_CONTRIBUTIONS = ("function", "taxon", "taxon_function_abun")  # of PICRUSt2's long tables
_has_unit = re.compile(r"[\d.,]+ ?([mµμunp]?(M|mol|g)(/\w+)?|pp[mb])").fullmatch


@dataclass(frozen=True)
class TableLayout:
    """A table's labels, each with its place in the file, and a way to read chosen values."""

    samples: Sequence[tuple[str, str]]
    features: Sequence[tuple[str, str]]
    read: Callable[[list[int], list[int]], Floats]
    place: Callable[[int, int], str]
    is_text: Callable[[int, list[int]], bool] = lambda *_: False  # a feature, in these samples
    annotations: Mapping[str, list[str]] = field(default_factory=dict)  # of the features
    titles: Sequence[str] = ()  # of a long table's columns, which are no features
    predicted: bool = False  # it is one of PICRUSt2's, whose features are named `gene|taxon` here


def open_table(table: LayerTable, layer: str, match: SampleMatcher) -> Any:
    """Read a layer's file, before it is known which of its labels are samples."""
    source = table.file
    if isinstance(source, Path) and source.is_dir():
        source = merged_profiles(source, match)
    elif isinstance(source, Path) and source.name.lower().endswith(biom.SUFFIXES):
        return biom.read_biom(source)
    name = table.described(f"the {layer} table")
    return read_cells(source, name, worksheet=table.worksheet, samples=match)


def count_matches(opened: Any, match: SampleMatcher) -> int:
    """Count the sheet's IDs that a table has as samples, in rows or in columns."""
    if isinstance(opened, Cells):
        return max(match.count(opened.header.cells), *id_columns(opened, match).values())
    return match.count(list(map(str, opened.ids())))


def layout_of(
    table: LayerTable,
    layer: str,
    match: SampleMatcher,
    sheet_columns: Collection[str],
    *,
    by_line: bool,
) -> TableLayout:
    """`by_line` says that the table is the sheet itself, and has no sample IDs."""
    opened = open_table(table, layer, match)
    if not isinstance(opened, Cells):
        return _biom_layout(opened, str(table.file))
    if {"taxlevel", "rankID"} <= set(opened.header.cells):
        raise InputError(f"{opened.name} sums each rank's taxa. Give mothur's shared file.")
    non_detects = table.values != "transformed"
    if by_line:
        return _wide_layout(opened, match, None, in_rows=True, non_detects=non_detects)
    in_rows, labels = orientation(opened, match, table)
    names = opened.values(labels)
    if in_rows and len(set(names)) <= len(names) / 2:
        if {*_CONTRIBUTIONS} <= {*opened.header.cells}:
            gene, taxon, values = map(opened.header.cells.index, _CONTRIBUTIONS)
            pairs = list(map("{}|{}".format, opened.values(gene), opened.values(taxon)))
            layout = _long_layout(opened, labels, pairs, values, [], non_detects=non_detects)
            return replace(layout, predicted=True)
        ignored = {*sheet_columns, *map(str.lower, table.ignore)}
        features, values, texts = _long_columns(opened, labels, ignored)
        return _long_layout(
            opened, labels, opened.values(features), values, texts, non_detects=non_detects
        )
    layout = _wide_layout(opened, match, labels, in_rows=in_rows, non_detects=non_detects)
    taxa = layout.annotations.get("sequence") or layout.annotations.get("taxon")
    if taxa and opened.header.cells[labels] in ("function", "pathway"):
        rows = zip(layout.features, taxa, strict=True)
        named = [(f"{gene}|{taxon}", at) for (gene, at), taxon in rows]
        return replace(layout, features=named, predicted=True)
    return layout


def _biom_layout(table: Any, source: str) -> TableLayout:
    samples, features = (list(map(str, table.ids(axis))) for axis in ("sample", "observation"))
    return TableLayout(
        [(name, f"sample {at + 1}") for at, name in enumerate(samples)],
        [(name, f"observation {at + 1}") for at, name in enumerate(features)],
        read=lambda rows, columns: (
            table.matrix_data.tocsr()[columns][:, rows].T.toarray().astype(float)
        ),
        place=lambda row, column: (
            f"{source}, sample '{samples[row]}', feature '{features[column]}'"
        ),
    )


def _wide_layout(
    cells: Cells, match: SampleMatcher, labels: int | None, *, in_rows: bool, non_detects: bool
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
            if is_number(cell := rows[row].cells[column]) or is_non_detect(cell) or cell[:1] == ">":
                return False
            texts.add(cell)
        # Measurements with their units are to be refused, and not lost as annotations.
        measured = 2 * sum(map(bool, map(_has_unit, texts))) > len(samples)
        return not measured and not all(map(is_missing, texts))

    def read(samples: list[int], features: list[int]) -> Floats:
        chosen, others = (samples, features) if in_rows else (features, samples)
        values = cells.numbers(chosen, [columns[one] for one in others], non_detects=non_detects)
        return values if in_rows else values.T

    def place(sample: int, feature: int) -> str:
        return cells.place(*at(sample, feature))

    if in_rows:
        return TableLayout(down, across, read, place, is_text)
    samples = match(header)
    notes = {header[c]: cells.values(c) for c in columns if c not in samples and cells.has_text(c)}
    return TableLayout(across, down, read, place, is_text, notes)


def _long_columns(cells: Cells, ids: int, ignored: Collection[str]) -> tuple[int, int, list[int]]:
    """Find a long table's column of features, that of values, and those of text."""
    header, sample_of = cells.header.cells, cells.values(ids)
    kept = (at for at, title in enumerate(header) if at != ids and title.lower() not in ignored)
    others = [at for at in kept if not cells.counts_rows(at)]
    texts = [at for at in others if not any(is_number(row.cells[at]) for row in cells.rows)]
    if not texts and len(others) == 2 and all(map(str.isdigit, cells.values(others[0]))):
        texts = others[:1]  # the features are numbered
    numeric = [at for at in others if at not in texts]
    distinct = ((at, len({*zip(sample_of, cells.values(at), strict=True)})) for at in texts)
    naming = (at for at, count in distinct if count == len(sample_of))
    if (names := next(naming, None)) is None or len(numeric) != 1:
        raise InputError(
            f"{cells.name} has several rows for each sample, so it is a long table. That needs "
            "one row for each sample and feature, and one column of values; its numbers are in "
            f"{some(header[at] for at in numeric) or 'none'}. Leave out the others with ignore. "
            "If its rows are split by organism, give the unstratified table."
        )
    return names, numeric[0], texts


def _long_layout(
    cells: Cells, ids: int, names: list[str], column: int, notes: list[int], *, non_detects: bool
) -> TableLayout:
    """A row for each sample and feature. Absent pairs are zeros, if zeros are never listed."""
    (sample, samples), (feature, features) = (
        pd.factorize(np.array(own, dtype=object)) for own in (cells.values(ids), names)
    )
    if len(samples) * len(features) > MOST_CELLS:
        raise too_large(cells.name)
    row_of = np.full((len(samples), len(features)), -1)
    row_of[sample, feature] = np.arange(len(sample))
    firsts = (np.unique(codes, return_index=True)[1] for codes in (sample, feature))
    sample_rows, feature_rows = ([cells.rows[at] for at in rows] for rows in firsts)

    @cache
    def values() -> Floats:
        listed = cells.numbers(range(len(sample)), [column], non_detects=non_detects)[:, 0]
        return np.append(listed, 0.0 if non_detects and listed.all() else np.nan)

    def placed(own: Any, rows: list[Row]) -> list[tuple[str, str]]:
        return [(one, f"line {row.line}") for one, row in zip(own, rows, strict=True)]

    return TableLayout(
        placed(samples, sample_rows),
        placed(features, feature_rows),
        lambda chosen, wanted: values()[row_of[np.ix_(chosen, wanted)]],
        lambda s, f: cells.place(int(row_of[s, f]), column),
        annotations={
            cells.header.cells[at]: [row.cells[at] for row in feature_rows] for at in notes
        },
        titles=cells.header.cells,
    )
