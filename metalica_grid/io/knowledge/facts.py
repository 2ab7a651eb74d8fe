"""Tables of what is known: who makes, uses or carries what, and which enzyme touches what."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import KnowledgeFile
from metalica_grid.data.facts import Fact
from metalica_grid.io.knowledge.pairs import ENDS, read_ends, several
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.side import audit_unused, filled_columns, named, plain_title
from metalica_grid.io.tables.text import folded, is_remark

TABLE_READ = "table is read"
_KINDS = {
    "produces": r"produc|mak|export|secret",
    "consumes": r"consum|import|uses?\b|utili|uptake|degrad",
    "carries": r"carr|encod",
    "raises": r"rais|promot|increas|activat|stimulat|positiv",
    "lowers": r"lower|inhibit|decreas|suppress|inactivat|deactivat|negativ",
}
_DENIED = re.compile(r"\b(not?|non|never|cannot)\b|n't|\([-−]\)|(?<=\w) negative$")


def read_facts(table: KnowledgeFile, audit: Audit) -> list[Fact]:
    """Rows that lack an end say nothing, as for a reaction that has no EC number."""
    stated = {end: named(title) for end in ENDS if (title := getattr(table, end))}
    cells, columns = read_ends(table, "a table of knowledge", {**ENDS, **stated})
    column = _kind_column(cells, table, columns)
    audit_unused(cells, [*columns, column], "knowledge", audit)
    kinds = cells.values(column) if column >= 0 else [table.kind or ""] * len(cells.rows)
    titles = {plain_title(cells.header.cells[at]) for at in columns}
    separator = table.separator or ("," if "kegg ko" in titles else None)  # as eggNOG-mapper has
    meanings = {one: list(_kinds(one)) for one in set(kinds)}
    names = partial(several, separator=separator)
    facts = (
        Fact(source, target, *meaning)
        for row, own in zip(cells.rows, kinds, strict=True)
        for source, target in product(*(names(row.cells[at]) for at in columns))
        for meaning in meanings[own]
    )
    name = table.file.name if isinstance(table.file, Path) else cells.name
    audit.name("knowledge", [name], TABLE_READ)
    if empty := sum(not all(any(names(row.cells[at])) for at in columns) for row in cells.rows):
        fate = "so that none of it is usable" if empty == len(cells.rows) else "and are left out"
        audit.count("knowledge", empty, f"rows of {name} lack a source or a target, {fate}")
    return list(dict.fromkeys(facts))


def _kind_column(cells: Cells, table: KnowledgeFile, ends: list[int]) -> int:
    """Find it by its name, or else by its words. It is -1 if there is none."""
    titles, kind = [one.lower() for one in cells.header.cells], table.kind or "kind"
    if kind.lower() in titles or (table.kind and not _is_understood(kind)):
        return cells.column(kind, "[knowledge] kind")
    free = [] if table.kind else [at for at in filled_columns(cells) if at not in ends]
    free = [at for at in free if not is_remark(plain_title(titles[at]))]
    found = [at for at in free if 2 * sum(map(_is_understood, cells.values(at))) > len(cells.rows)]
    if len(found) > 1:
        line = table.setting(f'kind = "{cells.header.cells[found[0]]}"')
        raise InputError(f"{cells.name}: several columns may hold the kinds. Choose, with {line}.")
    return min(found, default=-1)


@cache
def _is_understood(cell: str) -> bool:
    return any(kind for kind, _ in _kinds(cell))


def _kinds(cell: str) -> Iterator[tuple[str, bool]]:
    """Read `produces`, `not_consumes`, or `Consumption (import) (-), Production (export)`."""
    words = re.sub(r"\bnon-?", "non ", folded(cell).replace("_", " "))
    for part in re.split(r"[,;/]| and ", words):
        kinds = (name for name, stems in _KINDS.items() if re.search(rf"\b({stems})", part))
        kind = next(kinds, "")
        yield kind, bool(_DENIED.search(part))
