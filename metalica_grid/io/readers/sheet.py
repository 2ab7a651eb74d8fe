"""The sample sheet: whose each sample is, and when it was taken."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import SamplesTable
from metalica_grid.io.readers.cells import Cells, read_cells
from metalica_grid.io.readers.text import check_spelling, is_missing, is_number, parse_numbers
from metalica_grid.io.readers.times import parse_times

_BATCH_WORDS = frozenset({"batch", "plate", "run", "lane", "flowcell", "kit", "lot"})
_SAMPLES_IN_A_BATCH, _MOST_CATEGORIES = 8, 200


@dataclass(frozen=True)
class Sheet:
    """The samples that are selected and have a subject and a time."""

    subject: list[str]
    time: Floats
    dated: bool
    clock: str  # the name of the time column
    ids: Mapping[str, list[str]]  # by layer; "" where the sample lacks it
    known_ids: Mapping[str, set[str]]  # by layer, with those that were left out
    covariates: Mapping[str, Floats | list[str]]
    others: Mapping[str, Floats | list[str]]  # columns that a hidden factor might resemble
    columns: frozenset[str]  # the names of those in use, in lower case


def read_sheet(samples: SamplesTable, id_columns: Mapping[str, str | None], audit: Audit) -> Sheet:
    """Read the sheet. `id_columns` names each layer's own ID column, if it has one."""
    needed = {samples.subject.lower(), samples.time.lower()}
    whole = read_cells(
        samples.file,
        samples.described("the sample sheet"),
        worksheet=samples.worksheet,
        is_header=lambda cells: needed <= {cell.lower() for cell in cells},
    )
    subject = whole.column(samples.subject, "[samples] subject")
    clock = whole.column(samples.time, "[samples] time")
    main = whole.column(samples.id, "[samples] id") if samples.id else whole.first_labels()
    columns = {
        layer: whole.column(name, f"[layers.{layer}] id") if name else main
        for layer, name in id_columns.items()
    }
    id_names = [whole.header.cells[column] for column in (main, *columns.values())]
    known = {layer: _distinct_ids(whole, column) for layer, column in columns.items()}
    audit.count("sheet", len(whole.rows), "samples")

    def only(cells: Cells, keep: Any, why: str, *, named: bool = True) -> Cells:
        pairs = list(zip(cells.rows, keep, strict=True))
        dropped = [row.cells[main] or f"line {row.line}" for row, k in pairs if not k]
        if named:
            audit.name("sheet", dropped, why)
        elif dropped:  # a subject who has withdrawn must leave no trace
            audit.count("sheet", len(dropped), why)
        if not any(keep):
            raise InputError(f"{cells.name}: all samples {why.partition(' ')[2]}. Check [samples].")
        return replace(cells, rows=[row for row, kept in pairs if kept])

    cells = whole
    for name, values in samples.select.items():
        cells = only(
            cells,
            _matching(whole, cells, name, values, "select"),
            f"samples are not selected by {name}",
            named=name.lower() != samples.subject.lower(),
        )
    for name, values in samples.exclude.items():
        cells = only(
            cells,
            ~_matching(whole, cells, name, values, "exclude"),
            f"samples are excluded by {name}",
            named=name.lower() != samples.subject.lower(),
        )
    for column, lacking in ((subject, "subject"), (clock, "time")):
        cells = only(
            cells, [not is_missing(x) for x in cells.values(column)], f"samples have no {lacking}"
        )
    check_spelling(cells.values(subject), lambda row: cells.place(row, subject))
    time, dated = parse_times(
        cells.values(clock), lambda row: cells.place(row, clock), samples.date_format
    )
    in_use = frozenset(map(str.lower, [*needed, *samples.covariates, *id_names]))
    return Sheet(
        subject=cells.values(subject),
        time=time,
        dated=dated,
        clock=cells.header.cells[clock],
        ids={
            k: ["" if is_missing(x) else x for x in cells.values(at)] for k, at in columns.items()
        },
        known_ids=known,
        covariates={name: _covariate(cells, name) for name in samples.covariates},
        others=dict(_others(cells, in_use)),
        columns=in_use,
    )


def _distinct_ids(cells: Cells, column: int) -> set[str]:
    seen: dict[str, int] = {}
    for row in cells.rows:
        sample = row.cells[column]
        if not is_missing(sample) and seen.setdefault(sample, row.line) != row.line:
            raise InputError(
                f"{cells.name}, lines {seen[sample]} and {row.line} both have the sample ID "
                f"'{sample}' in column '{cells.header.cells[column]}'. Give each sample one row, "
                "or name the column of sample IDs with id."
            )
    return set(seen)


def _matching(whole: Cells, cells: Cells, name: str, values: list[Any], key: str) -> Any:
    column = whole.column(name, f"[samples.{key}]")

    def folded(value: Any) -> str:
        return str(value).strip().lower().removesuffix(".0")

    present = dict.fromkeys(whole.values(column))
    for value in values:
        if folded(value) not in map(folded, present):
            raise InputError(
                f"{whole.name}: no sample has {name} = '{value}', as [samples.{key}] asks. "
                + suggest(value, present)
            )
    wanted = set(map(folded, values))
    return np.array([folded(cell) in wanted for cell in cells.values(column)])


def is_batch(name: str, values: list[str]) -> bool:
    """Whether a column looks like the lab's batches. Numbers in it are then only labels."""
    batches = {value.lower() for value in values if not is_missing(value)}
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    named = not _BATCH_WORDS.isdisjoint(map(str.lower, words))
    measured = any(is_number(one) and not re.fullmatch(r"\d+(\.0)?", one) for one in batches)
    return named and not measured and 1 < len(batches) <= len(values) / _SAMPLES_IN_A_BATCH


def _others(cells: Cells, in_use: frozenset[str]) -> Iterator[tuple[str, Floats | list[str]]]:
    for column, name in enumerate(cells.header.cells):
        values = ["" if is_missing(one) else one.lower() for one in cells.values(column)]
        if name and name.lower() not in in_use:
            if len(set(values)) <= min(len(values) / _SAMPLES_IN_A_BATCH, _MOST_CATEGORIES):
                yield name, values
            else:
                with suppress(InputError):  # free text, or IDs
                    yield name, parse_numbers([[one] for one in values], lambda *_: "")[:, 0]


def _covariate(cells: Cells, name: str) -> Floats | list[str]:
    """A column that is mostly numbers must be all numbers. Any other holds categories."""
    column = cells.column(name, "[samples] covariates")
    values = cells.values(column)
    given = [value for value in values if not is_missing(value)]
    if 2 * sum(map(is_number, given)) <= len(given) or is_batch(name, values):
        return ["" if is_missing(value) else value.lower() for value in values]
    return parse_numbers([[one] for one in values], lambda row, _: cells.place(row, column))[:, 0]
