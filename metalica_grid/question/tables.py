"""How a question declares a table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.schema import Schema
from metalica_grid.data.grades import LEVEL

Pages = Iterator[pd.DataFrame]


class Rows(NamedTuple):
    """A table that has been worked out once, to be read in pages. Text takes far more memory."""

    # Given a page's size, and the row past which a long table lists only what was found.
    pages: Callable[[int, int], Pages]
    length: int = 0  # of the whole table, if its pages may leave rows out
    excerpt: Callable[[], pd.DataFrame | None] = lambda: None  # what the report needs of it


def whole(frame: pd.DataFrame) -> Rows:
    return Rows(lambda _size, _most: iter([frame]), excerpt=lambda: frame)


def found_and_best(pages: Iterable[pd.DataFrame], most: int) -> Pages:
    """Shorten a table that is sorted by q."""
    for page in pages:
        yield page[kept := (page["q"] <= LEVEL) | (np.arange(len(page)) < most)]
        most -= len(page)
        if not kept.all():
            return


@dataclass(frozen=True)
class Table:
    """A CSV file, a sheet of the workbook, and a method of `Results`.

    A table that is stored as it is shown needs only a name, its `arrays` and a `title`.
    """

    name: str
    arrays: Schema = field(default_factory=dict)  # of the evidence's node of the same name
    title: str = ""  # under which the report lists it, unless that has a layout of its own for it
    method: str = ""  # if it is not the table's name
    exists: Callable[[Any], bool] | None = None  # by default, if there are tests and it has rows
    paged: Callable[[Any], Rows] | None = None  # by default, it is its method's answer
    in_workbook: bool = True

    @property
    def query(self) -> str:
        return self.method or self.name

    def is_in(self, results: Any) -> bool:
        if self.exists:
            return self.exists(results)
        return results.has_tests and len(getattr(results, self.query)()) > 0

    def rows(self, results: Any) -> Rows:
        return self.paged(results) if self.paged else whole(getattr(results, self.query)())
