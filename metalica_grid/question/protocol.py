"""What a question declares. The engine, the stores, the exports and the report loop over this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import xarray as xr

from metalica_grid.data.layers import Variables
from metalica_grid.question.setup import Request, Setup
from metalica_grid.question.tables import Table
from metalica_grid.question.tasks import Answer, Saved, Task, Work

Earlier = Mapping[str, Sequence[Work]]  # by question
Answered = Iterable[tuple[Work, Answer | None]]  # None if the work failed
Nodes = Iterator[tuple[str, xr.Dataset]]  # by their paths in evidence.zarr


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

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        """Give what the evidence's root should say of how they came about."""
        return {}

    def parts(
        self, setup: Setup, work: Sequence[Work], saved: Saved, errors: Mapping[str, str]
    ) -> dict[str, Callable[[Path], None]]:
        """Give a writer for each array store of its own, if its answers outgrow the memory."""
        return {}
