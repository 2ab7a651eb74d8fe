"""Long tables, which have a row for each sample and feature."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError, some
from metalica_grid.io.abundances.layout import TableLayout
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.numbers import is_above_limit, is_non_detect, is_number
from metalica_grid.io.tables.side import check_one_unit, plain_title
from metalica_grid.io.tables.text import MOST_CELLS, Row, too_large

_CONTRIBUTIONS = ("function", "taxon", "taxon_function_abun")  # of PICRUSt2
_names_values = re.compile(
    r"(result|value|conc|concentration|abundance|count|read|amount|(peak )?area|intensity)s?"
).fullmatch


def long_layout(cells: Cells, ids: int, ignored: Collection[str], *, limits: bool) -> TableLayout:
    header = cells.header.cells
    if {*_CONTRIBUTIONS} <= {*header}:
        gene, taxon, values = map(header.index, _CONTRIBUTIONS)
        pairs = list(map("{}|{}".format, cells.values(gene), cells.values(taxon)))
        return replace(_laid_out(cells, ids, pairs, values, [], limits=limits), predicted=True)
    features, values, texts = _columns(cells, ids, ignored)
    units = check_one_unit(cells, cells.values(features))
    layout = _laid_out(cells, ids, cells.values(features), values, texts, limits=limits)
    used = (ids, features, values, *units)
    return replace(layout, unused=[one for at, one in enumerate(header) if one and at not in used])


def _columns(cells: Cells, ids: int, ignored: Collection[str]) -> tuple[int, int, list[int]]:
    """Find a long table's column of features, that of values, and those of text."""
    header, sample_of = cells.header.cells, cells.values(ids)
    kept = (at for at, title in enumerate(header) if at != ids and title.lower() not in ignored)
    others = [at for at in kept if not cells.counts_rows(at)]
    texts = [at for at in others if not any(is_number(row.cells[at]) for row in cells.rows)]
    if not texts and len(others) == 2 and all(map(str.isdigit, cells.values(others[0]))):
        texts = others[:1]  # the features are numbered
    numeric = [at for at in others if at not in texts]
    numeric = [at for at in numeric if _names_values(plain_title(header[at]))] or numeric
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


def _laid_out(
    cells: Cells, ids: int, names: list[str], column: int, notes: list[int], *, limits: bool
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
        listed = cells.numbers(range(len(sample)), [column], limits=limits)[:, 0]
        absent = 0.0 if limits and listed.all() else np.nan
        # A lab may write N/Q, and say beside it on which side of the range that is.
        for row in np.flatnonzero(np.isnan(listed)) if limits else ():
            flags = [cells.rows[row].cells[at] for at in notes]
            listed[row] = (
                np.inf
                if any(map(is_above_limit, flags))
                else 0
                if any(map(is_non_detect, flags))
                else np.nan
            )
        return np.append(listed, absent)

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
