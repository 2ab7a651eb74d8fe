"""The sheet's columns of covariates and outcomes, and those that have no role."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.measures import holds_measures, read_measures
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.side import words_in
from metalica_grid.io.tables.text import folded, is_missing

BATCH_WORDS = frozenset({"batch", "plate", "run", "lane", "flowcell", "kit", "lot"})
_is_a_no = re.compile(r"(n|no|none|false|neg|negative|absent|-)$|no[nt]?[ _-]|non").match
_SAMPLES_IN_A_BATCH, _MOST_CATEGORIES = 8, 200


def is_batch(name: str, values: list[str]) -> bool:
    """Whether a column looks like the lab's batches. Numbers in it are then only labels."""
    batches = {value.lower() for value in values if not is_missing(value)}
    named = not BATCH_WORDS.isdisjoint(words_in(name))
    measured = any(is_number(one) and not re.fullmatch(r"\d+(\.0)?", one) for one in batches)
    return named and not measured and 1 < len(batches) <= len(values) / _SAMPLES_IN_A_BATCH


def other_columns(
    cells: Cells, in_use: Collection[str]
) -> Iterator[tuple[str, Floats | list[str]]]:
    for column, name in enumerate(cells.header.cells):
        if name and name.lower() not in in_use:
            values = cells.categories(column)
            if len(set(values)) <= min(len(values) / _SAMPLES_IN_A_BATCH, _MOST_CATEGORIES):
                yield name, [one.lower() for one in values]
            else:
                with suppress(InputError):  # free text, or IDs
                    yield name, read_measures(cells, column)


def read_outcome(cells: Cells, name: str, audit: Audit) -> tuple[str, Floats]:
    """Two words, such as yes and no, are read as 1 and 0."""
    column = cells.column(name, "[samples] outcomes")
    words = list(map(folded, cells.categories(column)))
    kinds = sorted(set(words) - {""}, key=lambda word: (not _is_a_no(word), word))
    if len(kinds) == 2 and not any(map(is_number, kinds)):
        values = np.array([kinds.index(one) if one else np.nan for one in words], dtype=float)
        audit.count("outcomes", np.nansum(values), f"samples have {name} '{kinds[1]}', read as 1")
    else:
        values = read_measures(cells, column, audit)
    if not np.fmax.reduce(values) > np.fmin.reduce(values):
        raise InputError(f"{cells.name}, column '{name}' never varies, and so is no outcome.")
    return cells.header.cells[column], values


def read_covariate(cells: Cells, name: str, audit: Audit) -> Floats | list[str]:
    """A column that is mostly numbers must be all numbers. Any other holds categories."""
    column = cells.column(name, "[samples] covariates")
    values = list(map(folded, cells.categories(column)))
    if holds_measures(cells, column) and not (
        column in cells.categorical or is_batch(name, values)
    ):
        return read_measures(cells, column, audit)
    listed = [f"{one}: {count}" for one, count in Counter(filter(None, values)).items()]
    audit.name("sheet", listed, f"categories are in {name}")
    return values
