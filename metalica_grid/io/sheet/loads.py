"""Each sample's total load, from qPCR or cell counts."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LoadTable
from metalica_grid.io.sheet.clocks import read_clock
from metalica_grid.io.sheet.roles import SUBJECT
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.measures import holds_measures, read_measures
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.side import (
    audit_unused,
    check_one_unit,
    columns_for,
    filled_columns,
    named,
    plain_title,
    read_side_table,
    with_whole_ids,
    words_in,
)

_NO_LOADS = frozenset({"ct", "cq", "sd", "se", "sem", "std", "stdev", "cv", "error", "dilution"})
_is_a_load = re.compile(r"cop(y|ies)|cell|load|cfu|count|16s|qpcr|biomass|quantity|density").search
_NUMBERING = re.compile(r"\d|\b([a-f]|i+|rep|replicate|first|second|third)\b| ")
_BASES = {"linear": 0.0, "log10": np.log(10), "log2": np.log(2), "ln": 1.0}
_MOST_APART = 3  # the ratio between two replicates in the typical sample


def read_loads(table: LoadTable, layer: str, sheet: Sheet, audit: Audit) -> Floats:
    """Give each sample of the sheet the geometric mean of its replicates, or NaN."""
    if table.file is None:
        cells, keys = replace(sheet.as_table(table), rows=sheet.cells.rows), list[int]()
        sample_of = list(range(len(sheet.subject)))
    else:
        match = SampleMatcher(sheet.known_ids[layer])
        cells = read_side_table(
            table, "the table of loads", {}, lambda one: _has_loads(one, table, match, sheet)
        )
        if match.count(cells.header.cells) > max(1, len(cells.header.cells) / 2):
            cells = cells.transposed()
        cells, sample_of, keys = _matched(with_whole_ids(cells, match), table, layer, sheet)
    stated = [cells.column(name, f"[layers.{layer}] load") for name in table.columns]
    columns = stated or _replicates(cells, table, keys, sheet)
    if table.file is not None:
        units = check_one_unit(cells, ["the load"] * len(cells.rows))
        audit_unused(cells, [*keys, *columns, *units], "loads", audit)
    audit.name("loads", [cells.header.cells[at] for at in columns], "columns give the loads")
    logs = np.transpose([_log_loads(cells, at, table) for at in columns])
    gaps = pd.DataFrame(logs - logs[:, :1]).median().abs()
    stems = np.array([_NUMBERING.sub("", plain_title(cells.header.cells[at])) for at in columns])
    for at in np.flatnonzero((gaps > np.log(_MOST_APART)) | ((stems != stems[0]) & (not stated))):
        first, other = (cells.header.cells[columns[one]] for one in (0, at))
        line = table.setting(f'columns = ["{first}"]')
        raise InputError(
            f"{cells.name}: the columns '{first}' and '{other}' differ too much to be replicates "
            f"of one load. Name the right ones, as in {line}."
        )
    apart = pd.Series(logs[:, 0]).groupby(sample_of).agg(np.ptp)
    if apart.median() > 2 * np.log(_MOST_APART):
        rows = np.flatnonzero(np.equal(sample_of, apart.idxmax()))[:2]
        raise InputError(
            f"{cells.name}, lines {' and '.join(str(cells.rows[at].line) for at in rows)}: a "
            "sample's rows differ too much to be replicates. Keep only those of one target."
        )
    by_sample = pd.Series(logs.ravel()).groupby(np.repeat(sample_of, len(columns)))
    return np.exp(by_sample.mean().reindex(range(len(sheet.subject))).to_numpy())


def _has_loads(cells: Cells, table: LoadTable, match: SampleMatcher, sheet: Sheet) -> bool:
    titles, columns = cells.header.cells, filled_columns(cells)
    own = [at for at in columns if titles[at].lower() not in sheet.columns]
    has_keys = (
        table.in_order
        or bool(_visit_columns(cells, sheet))
        or any(map(match.count, (titles, *map(cells.values, columns))))
    )
    return has_keys and any(holds_measures(cells, at) for at in own)


def _matched(
    cells: Cells, table: LoadTable, layer: str, sheet: Sheet
) -> tuple[Cells, list[int], list[int]]:
    """Keep the rows of the samples in use, and give those samples and the columns that say so.

    Rows go by sample IDs, or else by subject and time. A sample may have a row for each replicate.
    """
    match, ids, whole = SampleMatcher(sheet.known_ids[layer]), sheet.ids[layer], sheet.whole
    found = {at: match(cells.values(at)) for at in range(len(cells.header.cells))}
    best = max(found, key=lambda at: (not cells.counts_rows(at), len(set(found[at].values()))))
    best = best if 2 * len(found[best]) > len(found[0]) else 0
    visit = _visit_columns(cells, sheet)
    theirs: list[Any]
    ours: list[Any]
    if table.in_order:
        if len(cells.rows) != len(whole.rows):
            raise InputError(
                f"{cells.name} has {len(cells.rows)} rows, and the sheet has {len(whole.rows)}, so "
                "they cannot be in the same order. Give the loads their samples' IDs."
            )
        rows = pd.Index([row.line for row in whole.rows]).get_indexer(
            [k.line for k in sheet.cells.rows]
        )
        ordered = replace(cells, rows=[cells.rows[at] for at in rows])
        if visit and _visits(ordered, visit, sheet) != [
            *zip(sheet.subject, sheet.time, strict=True)
        ]:
            raise InputError(f"{cells.name} is not in the order of the sheet. Remove in_order.")
        keys, theirs, ours = [], [k.line for k in whole.rows], [k.line for k in sheet.cells.rows]
    elif visit and 2 * len(found[best]) <= len(cells.rows):
        keys, theirs = visit, _visits(cells, visit, sheet)
        ours = [*zip(sheet.subject, sheet.time, strict=True)]
    else:
        keys, theirs, ours = [best], [found[best].get(at) for at in range(len(cells.rows))], ids
    pairs = pd.Series(theirs, name="key", dtype=object).rename_axis("row").dropna().reset_index()
    pairs = pairs.merge(
        pd.Series(ours, name="key", dtype=object).rename_axis("sample").reset_index()
    )
    if pairs.empty:
        raise InputError(
            f"{cells.name} has none of the samples in use. Its first column has "
            f"{some(cells.values(0), most=3)}, and should have IDs like {some(ids, most=3)}. If "
            "its rows are those of the sheet, in that order, set "
            f"{table.setting('in_order = true')}."
        )
    return replace(cells, rows=[cells.rows[at] for at in pairs["row"]]), [*pairs["sample"]], keys


def _visit_columns(cells: Cells, sheet: Sheet) -> list[int]:
    """Find the columns of subjects and, last, that of times, if there are both."""
    roles = {one: [*named(one), f".*({'|'.join(SUBJECT)}).*"] for one in sheet.named_by}
    found = columns_for(
        cells.header.cells, roles | {"": [*named(sheet.clock.name), "time( ?point)?"]}
    )
    return [own[0] for own in found.values()] if all(found.values()) else []


def _visits(cells: Cells, columns: list[int], sheet: Sheet) -> list[Any]:
    find, clock = SampleMatcher(sheet.all_subjects).exactly, sheet.clock
    times = clock.elapsed(read_clock(cells, columns[-1:], clock.table).times.values)
    return [*zip(map(find, cells.joined(columns[:-1])), times, strict=True)]


def _replicates(cells: Cells, table: LoadTable, keys: list[int], sheet: Sheet) -> list[int]:
    """Find the loads among the other numbers that a qPCR machine or a lab writes."""
    titles = {at: cells.header.cells[at] for at in filled_columns(cells) if at not in keys}
    numeric = [
        at
        for at, title in titles.items()
        if holds_measures(cells, at)
        and title.lower() not in sheet.in_use
        and _NO_LOADS.isdisjoint(words_in(title))
        and not re.fullmatch(r"(\w+ )?(rep|replicate|well|plate|run|id)", plain_title(title))
    ]
    for preferred in (
        _is_a_load,
        lambda title: not _scale_in(title),
        lambda title: "mean" not in title,
    ):
        numeric = [at for at in numeric if preferred(titles[at].lower())] or numeric
    if not numeric:
        raise InputError(
            f"{cells.name} has no column of loads, such as copies or cells per gram, among "
            f"{some(titles.values())}. Name it with {table.setting('columns = [...]')}."
        )
    return numeric


def _scale_in(title: str) -> str:
    found = re.search(r"(?<![a-z])(log ?_?(10|2)?|ln)(?![a-z0-9])", title.lower())
    return re.sub("[ _]", "", found[0]) if found else ""


def _log_loads(cells: Cells, column: int, table: LoadTable) -> Floats:
    title, loads = cells.header.cells[column], read_measures(cells, column)
    scale = table.scale or _scale_in(title)
    if not table.scale and not _NO_LOADS.isdisjoint(words_in(title)):
        raise InputError(
            f"{cells.name}, column '{title}' looks like a cycle or a spread. Give only the loads "
            "themselves, such as copies or cells per gram."
        )
    if scale == "log" or (not scale and 4 < np.fmin.reduce(loads) <= np.fmax.reduce(loads) < 15):
        line = table.setting('scale = "log10"')
        raise InputError(
            f"{cells.name}, column '{title}': the loads look like logarithms. Say which they are, "
            f'with {line}, or "log2", "ln" or "linear".'
        )
    if base := _BASES.get(scale):
        return base * loads
    for row in np.flatnonzero(loads <= 0).tolist():
        raise InputError(
            f"{cells.place(row, column)}: a load of {loads[row]:g} is not positive. Correct it "
            f"or, if the measurement failed, set {table.setting(f'missing = {loads[row]:g}')}."
        )
    return np.log(loads)
