"""What a worker is given, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from metalica_grid.core.arrays import Arrays, Bools, Ints
from metalica_grid.core.errors import FullDiskError, writing_to
from metalica_grid.engine.task_files import TaskFiles


class View(NamedTuple):
    """Names a cohort that is made from a study's series."""

    alignment: str
    swap: int = 0  # counted from 1, if the layers are swapped between subjects
    complete: bool = True  # only the visits with every layer, as the learners' panel


@dataclass(frozen=True)
class Problem:
    """The data and the mask that a method is given."""

    view: View
    variables: Ints  # positions in the series
    allowed: Bools
    digest: str


@dataclass
class Outcome:
    errors: dict[str, str] = field(default_factory=dict)  # by the name of the unwritten file

    def save(self, files: TaskFiles, name: str, arrays: Arrays) -> None:
        try:
            with writing_to(files.folder):
                files.write(name, arrays)
        except OSError as error:
            self.errors[name] = f"its result could not be saved: {error.strerror or error}"


class Job(Protocol):
    @property
    def label(self) -> str:
        """Its progress bar in the dashboard."""

    @property
    def names(self) -> Sequence[str]:
        """The files that it writes."""

    @property
    def needs(self) -> Sequence[str]:
        """The files that it reads."""

    def perform(self, data: Any, allowed: Bools, files: TaskFiles) -> Outcome: ...


class Task(NamedTuple):
    job: Job
    problem: Problem
    seconds: float  # estimated


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, FullDiskError) else f"{type(error).__name__}: {error}"
