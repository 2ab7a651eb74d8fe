"""The sample sheet: whose each sample is, and when it was taken."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import FileTable, SamplesTable
from metalica_grid.data.design import Treatment
from metalica_grid.io.sheet.clocks import Clock, read_clock
from metalica_grid.io.sheet.columns import BATCH_WORDS, other_columns, read_covariate, read_outcome
from metalica_grid.io.sheet.groups import by_subject, read_groups, second_bodies
from metalica_grid.io.sheet.treatments import read_treatment
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.side import SAMPLE, columns_for, named, read_side_table, words_in
from metalica_grid.io.tables.text import Row, check_spelling, folded, is_missing

_REPLICATE_WORDS = frozenset({"replicate", "rep", "duplicate", "aliquot"})


@dataclass(frozen=True)
class Sheet:
    """The samples that are selected and have a subject and a time."""

    cells: Cells
    whole: Cells  # with the samples that were left out
    subject: list[str]
    all_subjects: frozenset[str]  # with those that were left out
    time: Floats
    clock: Clock
    named_by: Sequence[str]  # the columns of subjects
    ids: Mapping[str, list[str]]  # by layer; "" where the sample lacks it
    known_ids: Mapping[str, set[str]]  # by layer, with those that were left out
    covariates: Mapping[str, Floats | list[str]]
    groups: Mapping[str, str]  # by subject
    grouped_by: str
    clusters: Mapping[str, str]  # by subject
    clustered_by: str
    treatments: Mapping[str, Treatment]
    outcomes: Mapping[str, Floats]
    others: Mapping[str, Floats | list[str]]  # columns that a hidden factor might resemble
    columns: frozenset[str]  # in lower case
    in_use: frozenset[str]  # those that the study names
    by_line: bool  # it has no IDs, so that the layers which it holds go by their lines
    kinds: Mapping[str, list[str]]  # categories that may tell two samples of a visit apart

    def as_table(self, table: FileTable) -> Cells:
        """Give it as the file of a layer or of loads, which may have its own way with numbers."""
        is_own = {"missing", "decimal"} & table.model_fields_set
        return replace(self.whole, table=table) if is_own else self.whole


def read_sheet(
    samples: SamplesTable,
    id_columns: Mapping[str, str | None],
    audit: Audit,
    *,
    own_layers: Collection[str] = (),
    loads: Sequence[str] = (),
) -> Sheet:
    """Read the sheet. `id_columns` names each layer's own ID column, if it has one.

    `own_layers` are those that it holds itself, and `loads` its columns of loads.
    """
    needed = {one.lower(): named(one) for one in (*samples.subject, *samples.time)}
    whole = read_side_table(samples, "the sample sheet", needed)
    subject = [whole.column(one, "[samples] subject") for one in samples.subject]
    clock = [whole.column(one, "[samples] time") for one in samples.time]
    replicates = [whole.column(one, "[samples] replicates") for one in samples.replicates]
    main = whole.column(samples.id, "[samples] id") if samples.id else _ids(whole, subject + clock)
    columns = {
        layer: whole.column(name, f"[layers.{layer}] id") if name else main
        for layer, name in id_columns.items()
    }
    by_line = bool(own_layers) and not samples.id and not any(map(id_columns.get, own_layers))
    by_line &= not whole.is_distinct(main) or main in (*subject, *clock)
    columns |= dict.fromkeys(own_layers if by_line else (), -1)
    labels = [at for at in (*columns.values(), -1 if by_line else main) if at >= 0]
    id_names = [whole.header.cells[column] for column in labels]

    def ids(cells: Cells, column: int) -> list[str]:
        if column < 0:
            return [f"line {row.line}" for row in cells.rows]
        return ["" if is_missing(one) else one for one in cells.values(column)]

    def label(row: Row) -> str:
        own = (row.cells[at] for at in ([main] if samples.id else labels))
        return next((one for one in own if not is_missing(one)), f"line {row.line}")

    known = {layer: _distinct_ids(whole, at, ids(whole, at)) for layer, at in columns.items()}
    audit.count("sheet", len(whole.rows), "samples")

    def only(cells: Cells, keep: Any, why: str, *, named: bool = True) -> Cells:
        pairs = list(zip(cells.rows, keep, strict=True))
        dropped = [label(row) for row, k in pairs if not k]
        if named:
            audit.name("sheet", dropped, why)
        elif dropped:  # a subject who has withdrawn must leave no trace
            audit.count("sheet", len(dropped), why)
        if not any(keep):
            raise InputError(f"{cells.name}: all samples {why.partition(' ')[2]}. Check [samples].")
        return replace(cells, rows=[row for row, kept in pairs if kept])

    cells, private = whole, set(map(str.lower, samples.subject))
    for name, values in samples.select.items():
        keep = _matching(whole, cells, name, values, "select")
        why = f"samples are not selected by {name}"
        cells = only(cells, keep, why, named=name.lower() not in private)
    for name, values in samples.exclude.items():
        keep = ~_matching(whole, cells, name, values, "exclude")
        why = f"samples are excluded by {name}"
        cells = only(cells, keep, why, named=name.lower() not in private)
    keep = [not any(is_missing(row.cells[at]) for at in subject) for row in cells.rows]
    cells = only(cells, keep, "samples have no subject")
    known_time = np.isfinite(read_clock(cells, clock, samples).times.values)
    cells = only(cells, known_time, "samples have no time")
    audit.count("sheet", len(cells.rows), "samples are in use")
    subjects = cells.joined(subject)
    check_spelling(subjects, lambda row: cells.place(row, subject[-1]))
    timed = read_clock(cells, clock, samples)
    time = timed.elapsed(timed.times.values)
    for name, shared in second_bodies(cells, subjects).items():
        why = f"subjects have more than one {name}; if so, add that column to [samples] subject"
        audit.name("sheet", shared, why)
    roles = _check_roles(samples, set(needed))
    in_use = frozenset(map(str.lower, [*roles, *loads, *id_names]))
    causes = {name.lower() for name in (samples.group or "", *samples.treatments)}
    asked = [name for name in samples.covariates if name.lower() not in causes]
    covariates = {name: read_covariate(cells, name, audit) for name in asked}
    groups = read_groups(cells, samples.group, subjects) if samples.group else {}
    if samples.group:  # so that a difference in level is not taken for a link
        covariates[samples.group] = [groups.get(one, "") for one in subjects]
    clusters = {}
    if samples.cluster:
        column = cells.column(samples.cluster, "[samples] cluster")
        clusters = by_subject(cells, column, subjects, "cluster")
    visits = list(zip(subjects, time, strict=True))
    others = dict(other_columns(cells, in_use))
    technical = {whole.header.cells[at].lower() for at in replicates}
    return Sheet(
        cells=cells,
        whole=whole,
        subject=subjects,
        all_subjects=frozenset(whole.joined(subject)),
        time=time,
        clock=timed,
        named_by=samples.subject,
        ids={layer: ids(cells, at) for layer, at in columns.items()},
        known_ids=known,
        covariates=covariates,
        groups=groups,
        grouped_by=samples.group or "",
        clusters=clusters,
        clustered_by=samples.cluster or "",
        treatments=dict(read_treatment(cells, *one, visits) for one in samples.treatments.items()),
        outcomes=dict(read_outcome(cells, name, audit) for name in samples.outcomes),
        others=others,
        columns=frozenset(map(str.lower, whole.header.cells)),
        in_use=in_use,
        by_line=by_line,
        kinds={
            name: values
            for name, values in (covariates | others).items()
            if isinstance(values, list)
            and name.lower() not in technical
            and words_in(name).isdisjoint(BATCH_WORDS | _REPLICATE_WORDS)
        },
    )


def _ids(cells: Cells, taken: Sequence[int]) -> int:
    """The IDs are in the first column, unless that is something else and another is named so."""
    first, titled = cells.first_labels(), columns_for(cells.header.cells, SAMPLE)["sample"]
    is_other = first in taken or not cells.is_distinct(first) or cells.counts_rows(first)
    is_other |= all(is_number(one) and not one.isdigit() for one in cells.values(first)[:3])
    return titled[0] if is_other and len(titled) == 1 and titled[0] not in taken else first


def _check_roles(samples: SamplesTable, needed: set[str]) -> list[str]:
    """List the columns that have a role. What is measured cannot also be what was set."""
    given = [*needed, *samples.covariates, *samples.treatments]
    given += filter(None, [samples.group, samples.cluster])
    for name in samples.outcomes:
        if name.lower() in map(str.lower, given):
            raise InputError(f"[samples] outcomes: '{name}' has another role too. Give it one.")
    return [*given, *samples.outcomes]


def _distinct_ids(cells: Cells, column: int, ids: list[str]) -> set[str]:
    seen: dict[str, int] = {}
    for sample, row in zip(ids, cells.rows, strict=True):
        if sample and seen.setdefault(sample, row.line) != row.line:
            raise InputError(
                f"{cells.name}, lines {seen[sample]} and {row.line} both have the sample ID "
                f"'{sample}' in column '{cells.header.cells[column]}'. Give each sample one row, "
                "or name the column of sample IDs with id."
            )
    return set(seen)


def _matching(whole: Cells, cells: Cells, name: str, values: list[Any], key: str) -> Any:
    column = whole.column(name, f"[samples.{key}]")
    present = dict.fromkeys(whole.values(column))
    for value in values:
        if folded(value) not in map(folded, present):
            raise InputError(
                f"{whole.name}: no sample has {name} = '{value}', as [samples.{key}] asks. "
                + suggest(value, present)
            )
    wanted = set(map(folded, values))
    return np.array([folded(cell) in wanted for cell in cells.values(column)])
