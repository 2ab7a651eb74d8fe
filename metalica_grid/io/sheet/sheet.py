"""The sample sheet: whose each sample is, and when it was taken."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import SamplesTable
from metalica_grid.data.design import Treatment
from metalica_grid.io.sheet.groups import by_subject, read_groups
from metalica_grid.io.sheet.times import parse_times
from metalica_grid.io.sheet.treatments import read_treatment
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.numbers import is_number, parse_numbers
from metalica_grid.io.tables.text import Row, check_spelling, folded, is_missing

_BATCH_WORDS = frozenset({"batch", "plate", "run", "lane", "flowcell", "kit", "lot"})
_REPLICATE_WORDS = frozenset({"replicate", "rep", "duplicate", "aliquot"})
_is_a_no = re.compile(r"(n|no|none|false|neg|negative|absent|-)$|no[nt]?[ _-]|non").match
_SAMPLES_IN_A_BATCH, _MOST_CATEGORIES = 8, 200


@dataclass(frozen=True)
class Sheet:
    """The samples that are selected and have a subject and a time."""

    cells: Cells
    whole: Cells  # with the samples that were left out
    subject: list[str]
    all_subjects: frozenset[str]  # with those that were left out
    time: Floats
    time_cells: list[str]
    dated: bool
    clock: str  # the name of the time column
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
    by_line: bool  # it has no IDs, and holds the layers itself
    kinds: Mapping[str, list[str]]  # categories that may tell two samples of a visit apart


def read_sheet(
    samples: SamplesTable,
    id_columns: Mapping[str, str | None],
    audit: Audit,
    *,
    holds_layers: bool = False,
    loads: Sequence[str] = (),
) -> Sheet:
    """Read the sheet. `id_columns` names each layer's own ID column, if it has one."""
    needed = {*map(str.lower, samples.subject), samples.time.lower()}
    name = samples.described("the sample sheet")
    whole = read_cells(samples.file, name, worksheet=samples.worksheet, needed=needed)
    subject = [whole.column(one, "[samples] subject") for one in samples.subject]
    clock = whole.column(samples.time, "[samples] time")
    replicates = [whole.column(one, "[samples] replicates") for one in samples.replicates]
    main = whole.column(samples.id, "[samples] id") if samples.id else whole.first_labels()
    columns = {
        layer: whole.column(name, f"[layers.{layer}] id") if name else main
        for layer, name in id_columns.items()
    }
    by_line = holds_layers and not samples.id and not any(id_columns.values())
    by_line &= not whole.is_distinct(main) or main in (*subject, clock)
    labels = [] if by_line else [*columns.values(), main]
    id_names = [whole.header.cells[column] for column in labels]

    def ids(cells: Cells, column: int) -> list[str]:
        if by_line:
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
    for needs, lacking in ((subject, "subject"), ([clock], "time")):
        keep = [not any(is_missing(row.cells[at]) for at in needs) for row in cells.rows]
        cells = only(cells, keep, f"samples have no {lacking}")
    audit.count("sheet", len(cells.rows), "samples are in use")
    subjects = cells.joined(subject)
    check_spelling(subjects, lambda row: cells.place(row, subject[-1]))
    time, dated = parse_times(
        cells.values(clock), lambda row: cells.place(row, clock), samples.date_format, samples.times
    )
    roles = _check_roles(samples, needed)
    in_use = frozenset(map(str.lower, [*roles, *loads, *id_names]))
    causes = {name.lower() for name in (samples.group or "", *samples.treatments)}
    asked = [name for name in samples.covariates if name.lower() not in causes]
    covariates = {name: _covariate(cells, name, audit) for name in asked}
    groups = read_groups(cells, samples.group, subjects) if samples.group else {}
    if samples.group:  # so that a difference in level is not taken for a link
        covariates[samples.group] = [groups.get(one, "") for one in subjects]
    clusters = {}
    if samples.cluster:
        column = cells.column(samples.cluster, "[samples] cluster")
        clusters = by_subject(cells, column, subjects, "cluster")
    visits = list(zip(subjects, time, strict=True))
    others = dict(_others(cells, in_use))
    technical = {whole.header.cells[at].lower() for at in replicates}
    return Sheet(
        cells=cells,
        whole=whole,
        subject=subjects,
        all_subjects=frozenset(whole.joined(subject)),
        time=time,
        time_cells=cells.values(clock),
        dated=dated,
        clock=cells.header.cells[clock],
        ids={layer: ids(cells, at) for layer, at in columns.items()},
        known_ids=known,
        covariates=covariates,
        groups=groups,
        grouped_by=samples.group or "",
        clusters=clusters,
        clustered_by=samples.cluster or "",
        treatments=dict(read_treatment(cells, *one, visits) for one in samples.treatments.items()),
        outcomes=dict(_outcome(cells, name, audit) for name in samples.outcomes),
        others=others,
        columns=frozenset(map(str.lower, whole.header.cells)),
        in_use=in_use,
        by_line=by_line,
        kinds={
            name: values
            for name, values in (covariates | others).items()
            if isinstance(values, list)
            and name.lower() not in technical
            and words_in(name).isdisjoint(_BATCH_WORDS | _REPLICATE_WORDS)
        },
    )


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


def is_batch(name: str, values: list[str]) -> bool:
    """Whether a column looks like the lab's batches. Numbers in it are then only labels."""
    batches = {value.lower() for value in values if not is_missing(value)}
    named = not _BATCH_WORDS.isdisjoint(words_in(name))
    measured = any(is_number(one) and not re.fullmatch(r"\d+(\.0)?", one) for one in batches)
    return named and not measured and 1 < len(batches) <= len(values) / _SAMPLES_IN_A_BATCH


def words_in(name: str) -> set[str]:
    return set(map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)))


def _others(cells: Cells, in_use: frozenset[str]) -> Iterator[tuple[str, Floats | list[str]]]:
    for column, name in enumerate(cells.header.cells):
        values = ["" if is_missing(one) else one.lower() for one in cells.values(column)]
        if name and name.lower() not in in_use:
            if len(set(values)) <= min(len(values) / _SAMPLES_IN_A_BATCH, _MOST_CATEGORIES):
                yield name, values
            else:
                with suppress(InputError):  # free text, or IDs
                    yield name, parse_numbers([[one] for one in values], lambda *_: "")[:, 0]


def _outcome(cells: Cells, name: str, audit: Audit) -> tuple[str, Floats]:
    """Two words, such as yes and no, are read as 1 and 0."""
    column = cells.column(name, "[samples] outcomes")
    words = ["" if is_missing(one) else folded(one) for one in cells.values(column)]
    kinds = sorted(set(words) - {""}, key=lambda word: (not _is_a_no(word), word))
    if len(kinds) == 2 and not any(map(is_number, kinds)):
        values = np.array([kinds.index(one) if one else np.nan for one in words], dtype=float)
        audit.count("outcomes", np.nansum(values), f"samples have {name} '{kinds[1]}', read as 1")
    else:
        values = cells.numbers(range(len(cells.rows)), [column], non_detects=False)[:, 0]
    if not np.fmax.reduce(values) > np.fmin.reduce(values):
        raise InputError(f"{cells.name}, column '{name}' never varies, and so is no outcome.")
    return cells.header.cells[column], values


def _covariate(cells: Cells, name: str, audit: Audit) -> Floats | list[str]:
    """A column that is mostly numbers must be all numbers. Any other holds categories."""
    column = cells.column(name, "[samples] covariates")
    values = cells.values(column)
    given = [value for value in values if not is_missing(value)]
    worded = 2 * sum(map(is_number, given)) <= len(given)
    if worded or column in cells.categorical or is_batch(name, values):
        counts = Counter(map(str.lower, given))
        listed = [f"{category}: {count}" for category, count in counts.items()]
        audit.name("sheet", listed, f"categories are in {name}")
        return ["" if is_missing(value) else value.lower() for value in values]
    return parse_numbers([[one] for one in values], lambda row, _: cells.place(row, column))[:, 0]
