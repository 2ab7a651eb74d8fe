"""Tables of pairs: the ends of facts and of known links, synonyms, and labels."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.io.abundances.ranks import RANKS, taxonomy_labels
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.side import (
    Roles,
    audit_unused,
    columns_for,
    filled_columns,
    one_column_each,
    plain_title,
    read_side_table,
)
from metalica_grid.io.tables.text import Row, is_missing, is_remark

ENDS: Roles = {
    "source": [
        "source",
        "from|cause|taxon|species|organism|microbe|gut microbiota",
        "(kegg )?ko|gene",
        "ec( number)?|enzyme",
    ],
    "target": [
        "target",
        "to|(small molecule )?(metabolite|compound)( or macromolecule)?|ch ebi name",
        "ch ebi identifier|ec( number)?|(kegg )?ko|gene",
    ],
}
_SYNONYMS: Roles = {
    "name": [r"name|(old|original|previous|former|first|from)( ?name)?"],
    "synonym": [r"synonyms?|alias|(new|other|current|second|to)( ?name)?"],
}
_LABELS: Roles = {
    "id": ["id", r"(feature|otu|asv|compound|metabolite|gene) ?id"],
    "label": ["label", "name", r".*(name|label).*"],
}
_is_an_id = re.compile(r"[A-Za-z]+:\S*\d\S*|[KRC]\d{5}").fullmatch


def read_ends(source: Any, what: str, roles: Roles) -> tuple[Cells, list[int]]:
    """Find a table's sources and targets. KEGG's files are two columns of IDs with no header."""
    cells = read_side_table(source, what, roles)
    if len(titles := cells.header.cells) == 2 and all(map(_is_an_id, titles)):
        return replace(cells, header=Row(0, [*roles]), rows=[cells.header, *cells.rows]), [0, 1]
    if "target" not in map(plain_title, titles):  # a source is then likelier to be a citation
        roles = {**roles, "source": [*roles["source"][1:], roles["source"][0]]}
    return cells, [*one_column_each(cells, roles).values()]


def several(cell: str, separator: str | None = None) -> list[str]:
    """List the names in a cell. A semicolon parts them, unless it is a lineage's."""
    is_lineage = "__" in cell or cell.startswith("Bacteria;")
    parts = [cell] if is_lineage and not separator else cell.split(separator or ";")
    return [one for one in map(str.strip, parts) if one != "-" and not is_missing(one)]


def read_known(source: Any, audit: Audit) -> list[tuple[str, str]]:
    cells, columns = read_ends(source, "the table of known links", ENDS)
    audit_unused(cells, columns, "known links", audit)
    pairs = list(zip(*map(cells.values, columns), strict=True))
    for row, pair in enumerate(pairs):
        if "" in pair:
            place = cells.place(row, columns[pair.index("")])
            raise InputError(f"{place} is empty. Fill it in, or remove the row.")
    return pairs


def read_synonyms(source: Any, audit: Audit) -> list[tuple[str, str]]:
    """Read the columns that are named so, or else the first two that are no remarks."""
    cells = read_side_table(source, "the table of synonyms", _SYNONYMS)
    titled = [at for own in columns_for(cells.header.cells, _SYNONYMS).values() for at in own]
    if len(columns := titled if len(titled) == 2 else _others(cells)[:2]) < 2:
        raise InputError(f"{cells.name} needs two columns: a name, and another for the same thing.")
    audit_unused(cells, columns, "synonyms", audit)
    return [
        pair for _, (a, b) in _pairs(cells, *columns) for pair in product(several(a), several(b))
    ]


def read_labels(source: Any, audit: Audit | None = None) -> dict[str, str]:
    """Read the columns `id` and `label` or `name`, a taxonomy's ranks, or else the only two."""
    cells = read_side_table(source, "the table of labels", _LABELS)
    header, titled = cells.header.cells, columns_for(cells.header.cells, _LABELS)
    ids = titled["id"][0] if titled["id"] else cells.first_labels()
    lower = {one.lower() for one in header}
    ranked = "genus" in lower and len(lower & {*RANKS.values()}) > 2
    if "label" not in lower and (ranked or (lower & {"taxon", "taxonomy"} and "name" not in lower)):
        taxonomy = pd.DataFrame([[*row.cells] for row in cells.rows], columns=[*header])
        return taxonomy_labels(cells.values(ids), taxonomy)
    others = [at for at in titled["label"] if at != ids] or [k for k in _others(cells) if k != ids]
    if len(others) > 1:
        raise InputError(
            f"{cells.name} has several columns that may hold the labels. Call one 'label'."
        )
    if not others:
        raise InputError(f"{cells.name} needs two columns: id and label.")
    audit_unused(cells, [ids, *others], "labels", audit or Audit())
    labels: dict[str, str] = {}
    for line, (name, label) in _pairs(cells, ids, others[0]):
        if labels.setdefault(name, label) != label:
            raise InputError(f"{cells.name}, line {line} gives '{name}' a second label. Keep one.")
    if labels.keys() <= {header[ids]}:
        raise InputError(f"{cells.name} has no row with both an ID and a label.")
    return labels


def _others(cells: Cells) -> list[int]:
    columns = filled_columns(cells)
    plain = [at for at in columns if not is_remark(plain_title(cells.header.cells[at]))]
    return plain if len(plain) > 1 else columns


def _pairs(cells: Cells, first: int, second: int) -> list[tuple[int, tuple[str, str]]]:
    """If the table has no header, its first line is a pair too. A real header matches nothing."""
    pairs = ((line, (row[first], row[second])) for line, row in (cells.header, *cells.rows))
    return [(line, pair) for line, pair in pairs if not any(map(is_missing, pair))]
