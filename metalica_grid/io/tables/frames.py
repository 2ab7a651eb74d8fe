"""A small table of any columns, as a DataFrame."""

from pathlib import Path

import pandas as pd

from metalica_grid.io.tables.cells import read_cells
from metalica_grid.io.tables.text import is_missing


def read_frame(path: Path, names: str) -> pd.DataFrame:
    """The column `names` stays text. So does a first column without a title, which becomes it."""
    cells, columns = read_cells(path, str(path)), []
    for at, title in enumerate(cells.header.cells):
        title = names if title.lower() == names or not (at or title) else title
        if title == names or cells.has_text(at):
            values = pd.Series([None if is_missing(one) else one for one in cells.values(at)])
        else:
            values = pd.Series(cells.numbers(range(len(cells.rows)), [at], limits=False)[:, 0])
        if title and not (at == 0 and cells.first_labels()):
            columns.append(values.rename(title))
    return pd.concat(columns, axis=1)
