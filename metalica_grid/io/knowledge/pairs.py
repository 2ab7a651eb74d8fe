"""The small tables of known links and of labels, from a path or a DataFrame."""

from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError
from metalica_grid.io.abundances.ranks import RANKS
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.text import is_missing

_ENDS = ("source", "target")


def read_known(source: Any) -> list[tuple[str, str]]:
    name = str(source) if isinstance(source, Path) else "the table of known links"
    cells = read_cells(source, name, needed=_ENDS)
    columns = [cells.column(end, "a known link") for end in _ENDS]
    pairs = list(zip(*map(cells.values, columns), strict=True))
    for row, pair in enumerate(pairs):
        if "" in pair:
            place = cells.place(row, columns[pair.index("")])
            raise InputError(f"{place} is empty. Fill it in, or remove the row.")
    return pairs


def read_labels(source: Any) -> dict[str, str]:
    """Read the columns `id` and `label` or `name`, a taxonomy's ranks, or else the only two."""
    name = str(source) if isinstance(source, Path) else "the table of labels"
    cells = read_cells(source, name)
    header, first = [cell.lower() for cell in cells.header.cells], cells.first_labels()
    ids = header.index("id") if "id" in header else first
    ranks = [at for at, title in enumerate(header) if title in RANKS.values()]
    if "genus" in header and len(ranks) > 2 and "label" not in header:
        return _deepest_names(cells, ids, ranks)
    others = [at for at in range(first, len(header)) if at != ids]
    if not others:
        raise InputError(f"{name} needs two columns: id and label.")
    for title in ("label", "name"):
        others = [at for at in others if header[at] == title] or others
    others = [at for at in others if "name" in header[at] or "label" in header[at]] or others
    if len(others) > 1:
        raise InputError(f"{name} has several columns that may hold the labels. Call one 'label'.")
    (words,) = others
    labels: dict[str, str] = {}
    # If the table has no header, its first line is a label too. A real header matches nothing.
    for line, row in (cells.header, *cells.rows):
        if is_missing(row[ids]) or is_missing(row[words]):
            continue
        if labels.setdefault(row[ids], row[words]) != row[words]:
            raise InputError(f"{name}, line {line} gives '{row[ids]}' a second label. Keep one.")
    if labels.keys() <= {cells.header.cells[ids]}:
        raise InputError(f"{name} has no row with both an ID and a label.")
    return labels


def _deepest_names(cells: Cells, ids: int, ranks: list[int]) -> dict[str, str]:
    """Label each sequence by its deepest rank. DADA2 gives a species without its genus."""
    labels = {}
    for _, row in cells.rows:
        named = [row[at] for at in ranks if not is_missing(row[at])]
        if named:
            is_epithet = named[-1][0].islower() and "__" not in named[-1]
            labels[row[ids]] = " ".join(named[-2:]) if is_epithet else named[-1]
    return labels
