"""The units of a question's work. They know nothing of Dask or files."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.data.panel import View
from metalica_grid.data.series import Series
from metalica_grid.io.stores.cube import experiment_name

Answer = dict[str, Any]  # arrays by name, which may be grouped in dictionaries of their own
Wanted = Callable[[str, str], bool]  # given an array's group, or "", and its name
Reader = Callable[[Wanted], Answer]  # gives some arrays of a block, each at most once


class Saved(Mapping[str, Answer]):
    """Answers, by the name of their block."""

    def __getitem__(self, name: str) -> Answer:
        return self.part(name, lambda *_: True)

    @abstractmethod
    def part(self, name: str, wanted: Wanted) -> Answer:
        """Give only some arrays of one, since all of them may not fit in memory."""


def only(answer: Answer, wanted: Wanted, group: str = "") -> Answer:
    return {
        key: only(own, wanted, key) if isinstance(own, dict) else own
        for key, own in answer.items()
        if isinstance(own, dict) or wanted(group, key)
    }


def digest(*parts: Any) -> str:
    hashed = sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype == object:  # its bytes are only addresses
            part = part.tolist()
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ravel(part).view(np.uint8).data)
        else:
            hashed.update(json.dumps(part, sort_keys=True, default=_within).encode())
    return hashed.hexdigest()[:32]


def _within(part: np.ndarray | pd.DataFrame) -> str:
    return digest(part.to_csv() if isinstance(part, pd.DataFrame) else part)


@dataclass(frozen=True)
class Problem:
    """The data that a task is given, and the links that it may look at."""

    view: View
    variables: Ints  # positions in the series, or in the panel
    allowed: Bools  # (lag, source, target)
    digest: str

    @cached_property
    def links(self) -> int:
        return int(np.count_nonzero(self.allowed))

    def __getstate__(self) -> dict[str, Any]:
        """A wide cohort's mask is as large as its values, and goes to every worker."""
        return vars(self) | {"allowed": (np.packbits(self.allowed), self.allowed.shape)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        bits, shape = state["allowed"]
        allowed = np.unpackbits(bits, count=prod(shape)).view(bool).reshape(shape)
        vars(self).update(state, allowed=allowed)


class Job(Protocol):
    @property
    def label(self) -> str:
        """Its progress bar in the dashboard."""

    @property
    def names(self) -> Sequence[str]:
        """The blocks that it computes, each named by all that decides it."""

    @property
    def needs(self) -> Sequence[str]:
        """The blocks that it reads."""

    def run(
        self, data: Any, allowed: Bools, saved: Saved
    ) -> Iterator[tuple[str, Answer | Exception]]:
        """Give each of its blocks that is not saved yet, or the reason why there is none."""


class Task(NamedTuple):
    job: Job
    problem: Problem
    seconds: float  # estimated


@dataclass(frozen=True)
class Step:
    """A job of one block."""

    label: str
    names: tuple[str]
    needs: tuple[str, ...]
    compute: Callable[..., Answer]
    whole: int  # how many of its needs it is given whole. It gets a Reader for each of the rest.

    def run(self, data: Series, allowed: Bools, saved: Saved) -> Iterator[tuple[str, Answer]]:
        if self.names[0] in saved:
            return
        earlier = [saved.get(name) for name in self.needs[: self.whole]]
        if None in earlier or not all(name in saved for name in self.needs[self.whole :]):
            raise RuntimeError("an earlier step's file is missing")
        readers = (partial(saved.part, name) for name in self.needs[self.whole :])
        yield self.names[0], self.compute(data, allowed, *earlier, *readers)


@dataclass
class Work:
    """What succeeds or fails as one, and has a line in `status`: an experiment, or some steps."""

    kind: str
    cell: Mapping[str, Any]  # what tells it from the others of its kind
    problem: Problem
    version: int = 1  # raise it whenever the same input would give another answer
    tasks: list[Task] = field(default_factory=list)  # each after those that it needs
    bulky: bool = False  # its blocks are large for the time they take, and are not kept once used

    @property
    def name(self) -> str:
        return experiment_name(self.kind, self.cell)

    @property
    def blocks(self) -> list[str]:
        """The last holds the answer."""
        return [name for task in self.tasks for name in task.job.names]

    def step(
        self,
        compute: Callable[..., Answer],
        needs: Sequence[str] = (),
        seconds: float = 0.1,
        in_parts: Sequence[str] = (),
        **options: Any,
    ) -> str:
        """Add `compute(series, allowed, *answers that it needs, **options)`, and name its block.

        After those answers, it gets a Reader for each of the blocks that it needs `in_parts`.
        """
        whole, needs = len(needs), (*needs, *in_parts)
        function = compute.__module__, compute.__qualname__
        name = digest(function, self.version, self.problem.digest, needs, options)
        job = Step(self.kind.replace("/", "_"), (name,), needs, partial(compute, **options), whole)
        self.tasks.append(Task(job, self.problem, seconds))
        return name
