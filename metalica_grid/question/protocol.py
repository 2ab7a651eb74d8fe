"""What a question declares. The engine, the stores, the exports and the report loop over this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.schema import Schema
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.layers import Variables
from metalica_grid.question.setup import Request, Setup
from metalica_grid.question.tasks import Answer, Saved, Task, Work

MOST_LINKS_OF_NOISE = 20_000

Pages = Iterator[pd.DataFrame]
Earlier = Mapping[str, Sequence[Work]]  # by question
Answered = Iterable[tuple[Work, Answer | None]]  # None if the work failed
Nodes = Iterator[tuple[str, xr.Dataset]]  # by their paths in evidence.zarr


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
    most_noise: int = 250_000  # the row past which its file lists only what was found

    @property
    def query(self) -> str:
        return self.method or self.name

    def is_in(self, results: Any) -> bool:
        if self.exists:
            return self.exists(results)
        return results.has_tests and len(getattr(results, self.query)()) > 0

    def rows(self, results: Any) -> Rows:
        return self.paged(results) if self.paged else whole(getattr(results, self.query)())


class Question(ABC):
    name: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()  # the questions that it builds on, in their order
    tables: ClassVar[tuple[Table, ...]]

    def check(self, study: Request, variables: Variables, subsets: Mapping[str, list[str]]) -> None:
        """Refuse what is past a limit, before any time is spent. `subsets` gives their layers."""
        return

    @abstractmethod
    def work(self, setup: Setup, earlier: Earlier) -> Sequence[Work]:
        """List what is to be computed."""

    def remarks(self, setup: Setup, work: Sequence[Work]) -> Iterable[str]:
        """Warn of how the data will be used."""
        return ()

    def tasks(self, setup: Setup, work: Sequence[Work], finished: Collection[str]) -> list[Task]:
        """List the tasks that are still needed, the most urgent first."""
        named = {task.job.names[0]: task for one in work for task in one.tasks}
        return [task for name, task in named.items() if name not in finished]

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        """Label its answers for the evidence."""
        return iter(())

    def shares(self, work: Work) -> Sequence[Collection[str]]:
        """Name some arrays of a large answer for each other worker that can help to write it.

        `nodes` is then given that answer once for each share, without the arrays of the others.
        """
        return ()

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        """Give what the evidence's root should say of how they came about."""
        return {}

    def parts(
        self, setup: Setup, work: Sequence[Work], saved: Saved, errors: Mapping[str, str]
    ) -> dict[str, Callable[[Path], None]]:
        """Give a writer for each array store of its own, if its answers outgrow the memory."""
        return {}
