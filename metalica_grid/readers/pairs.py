"""Small tables of two named columns: known links, and labels."""

from typing import Any

from metalica_grid.errors import InputError
from metalica_grid.readers.cells import read_cells


def read_pairs(source: Any, name: str, columns: tuple[str, str], key: str) -> list[tuple[str, str]]:
    """Read a path or a DataFrame. Other columns are ignored. `key` is the setting that names it."""
    cells = read_cells(
        source, name, is_header=lambda row: set(columns) <= {cell.lower() for cell in row}
    )
    places = [cells.column(column, key) for column in columns]
    pairs = list(zip(*map(cells.values, places), strict=True))
    for row, pair in enumerate(pairs):
        if "" in pair:
            place = cells.place(row, places[pair.index("")])
            raise InputError(f"{place} is empty. Fill it in, or remove the row.")
    return pairs
