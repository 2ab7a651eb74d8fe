"""Tables of what is known: who makes, uses or carries what, and which enzyme touches what."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import KnowledgeFile
from metalica_grid.data.facts import Fact
from metalica_grid.io.tables.cells import read_cells
from metalica_grid.io.tables.text import is_missing

_KINDS = {
    "produces": r"produc|mak|export|secret",
    "consumes": r"consum|import|uses?\b|utili|uptake|degrad",
    "carries": r"carr|encod",
    "raises": r"rais|promot|increas|activat|stimulat|positiv",
    "lowers": r"lower|inhibit|decreas|suppress|inactivat|deactivat|negativ",
}
_DENIED = re.compile(r"\b(not?|non|never|cannot)\b|n't|\([-−]\)|(?<=\w) negative$")


def read_facts(table: KnowledgeFile) -> list[Fact]:
    """Rows that lack an end say nothing, as for a reaction that has no EC number."""
    ends = table.source, table.target
    name, needed = table.described("a table of knowledge"), [one.lower() for one in ends]
    cells = read_cells(table.file, name, worksheet=table.worksheet, needed=needed)
    columns = [cells.column(end, "[knowledge] files") for end in ends]
    titles, kind = [one.lower() for one in cells.header.cells], table.kind or "kind"
    if kind.lower() in titles or (table.kind and not any(one for one, _ in _kinds(kind))):
        kinds = cells.values(cells.column(kind, "[knowledge] kind"))
    else:
        for at in () if table.kind else set(range(len(titles))) - set(columns):
            understood = sum(any(one for one, _ in _kinds(cell)) for cell in cells.values(at))
            if 2 * understood > len(cells.rows):
                raise InputError(
                    f"{name}, column '{cells.header.cells[at]}' seems to hold the kinds. Call it "
                    "'kind', or name it with kind under [[knowledge.files]]."
                )
        kinds = [table.kind or ""] * len(cells.rows)
    meanings = {one: list(_kinds(one)) for one in set(kinds)}

    def names(cell: str) -> Iterator[str]:
        parts = cell.split(table.separator) if table.separator else [cell]
        return (one.strip() for one in parts if not is_missing(one.strip()))

    facts = (
        Fact(source, target, *meaning)
        for row, own in zip(cells.rows, kinds, strict=True)
        for source, target in product(*(names(row.cells[at]) for at in columns))
        for meaning in meanings[own]
    )
    return list(dict.fromkeys(facts))


def _kinds(cell: str) -> Iterator[tuple[str, bool]]:
    """Read `produces`, `not_consumes`, or `Consumption (import) (-), Production (export)`."""
    words = re.sub(r"\bnon-?", "non ", cell.lower().replace("_", " "))
    for part in re.split(r"[,;/]| and ", words):
        kinds = (name for name, stems in _KINDS.items() if re.search(rf"\b({stems})", part))
        kind = next(kinds, "")
        yield kind, bool(_DENIED.search(part))


def read_synonyms(source: Any) -> list[tuple[str, str]]:
    """Read the first two columns. If the table has no header, its first line is a pair too."""
    cells = read_cells(source, str(source) if isinstance(source, Path) else "the table of synonyms")
    if len(cells.header.cells) < (first := cells.first_labels()) + 2:
        raise InputError(f"{cells.name} needs two columns: a name, and another for the same thing.")
    pairs = ((row[first], row[first + 1]) for _, row in (cells.header, *cells.rows))
    return [pair for pair in pairs if not any(map(is_missing, pair))]
