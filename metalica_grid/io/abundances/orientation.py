"""Which way round a table is, and which of its columns labels the rows."""

import re

from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.numbers import is_text
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.text import is_missing

_ROWS_SAMPLED = 20
_LIKE_A_SAMPLE = re.compile(r"id|sample|(.*[\W_])?sample[\W_]?(id|name)", re.IGNORECASE)
_LIKE_AN_ID = re.compile(r"^$|(\b|_)id\b|feature|otu|asv|name|compound|metabolite|gene", re.I)
_LIKE_A_NAME = re.compile(
    r"((metabolite|compound|chemical|feature)\W?_?)?(name|identification)|metabolite|compound|"
    r"biochemical",
    re.IGNORECASE,
)


def id_columns(cells: Cells, match: SampleMatcher) -> dict[int, int]:
    """Count the samples in each column that may hold IDs. Counts can look like IDs, but repeat."""
    tops = enumerate(zip(*(row.cells for row in cells.rows[:_ROWS_SAMPLED]), strict=True))
    likely = [
        column
        for column, top in tops
        if column == 0
        or 2 * len(match.ids.intersection(top)) > len(top)
        or _LIKE_A_SAMPLE.fullmatch(cells.header.cells[column])
        or is_text(max(top, key=len))
    ]
    found = {column: match.count(cells.values(column)) for column in likely}
    real = {column: count for column, count in found.items() if not cells.counts_rows(column)}
    return real if 2 * max(real.values(), default=0) > max(found.values()) else found


def orientation(cells: Cells, match: SampleMatcher, table: LayerTable) -> tuple[bool, int]:
    """Say whether samples are in rows, and which column labels the rows."""
    header = cells.header.cells
    if table.names:
        named = cells.column(table.names, "names")
        found = {named: match.count(cells.values(named))}
    else:
        found = id_columns(cells, match)
    down, across = max(found.values()), match.count(header)
    best, *rivals = (column for column, count in found.items() if count == down)
    if not down and not across:
        raise no_samples(cells, match)
    samples_in = table.samples_in
    if samples_in is None and min(down, across) > max(1, max(down, across) / 2):
        if best <= cells.first_labels() or not any(is_text(header[at]) for at in match(header)):
            raise InputError(
                f"{cells.name}: both its rows and its columns are named like samples. Say which "
                'they are, with samples_in = "rows" or "columns".'
            )
        samples_in = "columns"  # an annotation names a sample for each feature
    if samples_in == "columns" or (samples_in is None and across > down):
        return False, named if table.names else _feature_column(cells, match)

    reading = match(cells.values(best))
    if down > 1 and any(match(cells.values(rival)) != reading for rival in rivals):
        raise _ask_for_names(cells, [best, *rivals], "sample IDs")
    if match([header[best]]):
        raise InputError(f"{cells.name} has no header. Add a first row that names the features.")
    return True, best


def no_samples(cells: Cells, match: SampleMatcher) -> InputError:
    first = cells.first_labels()
    return InputError(
        f"{cells.name} has none of the sheet's samples. Its rows are "
        f"{some(cells.values(first), most=3)}; its columns are "
        f"{some(list(cells.header.cells)[first + 1 :], most=4)}; and the sheet has "
        f"{some(sorted(match.ids), most=3)}. Name the sheet's column with these IDs, with id; or "
        'say where the ID stands in a name, as in sample_names = "Sample_*".'
    )


def _feature_column(cells: Cells, match: SampleMatcher) -> int:
    header, first, samples = cells.header.cells, cells.first_labels(), match(cells.header.cells)
    others = [column for column in range(len(header)) if column not in samples]
    text = [column for column in others if cells.has_text(column)]
    numbered = [
        column
        for column in others
        if (not text or (_LIKE_AN_ID.search(header[column]) and not cells.counts_rows(column)))
        and all(row.cells[column].isdigit() for row in cells.rows)
        and cells.is_distinct(column)
    ]
    candidates = sorted(text + numbered)
    leading = [column for column in candidates[:1] if column <= first]
    if named := leading + [at for at in text if _LIKE_A_NAME.fullmatch(header[at])]:
        return max(named, key=lambda at: len({x for x in cells.values(at) if not is_missing(x)}))
    if not candidates and first in others and cells.is_distinct(first):
        return first  # masses, say
    distinct = [column for column in candidates if cells.is_distinct(column)] or candidates
    if len(distinct) != 1:
        raise _ask_for_names(cells, distinct, "feature names")
    return distinct[0]


def _ask_for_names(cells: Cells, columns: list[int], what: str) -> InputError:
    if not columns:
        return InputError(f"{cells.name} has no column of {what}. Add one, or name the index.")
    choices = some(repr(cells.header.cells[column]) for column in columns)
    return InputError(f"{cells.name}: {choices} could each be the {what}. Choose one with names.")
