"""What a learner is given, what it returns, and what it tells the planner."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel

# Read from source to target. A lagged edge's source is its earlier end; a symmetric mark on a
# same-time edge is listed in both directions.
MARKS = ("-->", "o->", "<->", "o-o", "---", "o--", "x-x")
DIRECTED_MARKS = ("-->", "o->")

Alpha = Annotated[float, Field(gt=0, lt=1)]


class Edges(NamedTuple):
    """One replicate's network. No position appears twice."""

    position: Ints  # flat index into (lag, source, target)
    weight: Floats
    mark: Ints | None = None  # index into the learner's `marks`; None if it has none


S = TypeVar("S", bound=Settings)


class Learner(ABC, Generic[S]):
    """A way to learn networks, from arrays, a mask and a seed. It knows no Dask, files or names.

    It returns a directed edge only where the mask `allowed[lag, source, target]` allows it.
    """

    name: ClassVar[str]
    version: ClassVar[int]  # raise it whenever the same input would give another answer
    title: ClassVar[str]  # for the report's methods paragraph
    settings: type[S]
    axes: ClassVar[tuple[str, ...]]  # settings that are cube dimensions even with one value
    together: ClassVar[tuple[str, ...]] = ()  # settings that one `learn` call may vary
    marks: ClassVar[tuple[str, ...]] = ()  # those of MARKS that it can return

    @abstractmethod
    def blocks(self, panel: Panel, settings: S) -> list[range]:
        """Number the replicates, in the fixed blocks that are saved together.

        Raises InputError if the data cannot support these settings.
        """

    @abstractmethod
    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[S]) -> float:
        """Size one replicate of these settings, computed together: its CPU seconds, roughly."""

    @abstractmethod
    def learn(
        self,
        panel: Panel,
        allowed: Bools,
        settings: Sequence[S],
        replicates: Sequence[int],
        seed: int,
    ) -> Iterator[list[Edges]]:
        """Yield, for each replicate in turn, one network for each of the settings.

        A network must not depend on which other settings or replicates are in the call.
        """

    def for_cohort(self, panel: Panel, settings: S) -> S:
        """Fill in the settings that follow from the data, given every layer.

        Subsets must share them, or an edge could vanish from one merely because they changed.
        """
        return settings

    def possible_marks(self, settings: S) -> tuple[str, ...]:
        """Name the marks that these settings can give. The cube has no answer for the others."""
        return self.marks

    def density(self, panel: Panel, allowed: Bools, settings: S) -> float:
        """Guess the share of candidates that will reach a support of 0.1, to size the findings."""
        past, present = (panel.values[panel.windows(1) - lag] for lag in (1, 0))
        # The smoother a series, the more edges are stable by chance.
        smooth = np.mean((present - past).var(axis=0) < 0.2 * present.var(axis=0))
        return float(min(0.1 + 0.45 * smooth, 18 * allowed.shape[1] / allowed.sum()))

    def memory(self, panel: Panel) -> float:
        """Estimate the most bytes that `learn` needs at once."""
        visits, variables = panel.values.shape
        return 400.0 * variables**2 + 100.0 * visits * variables

    def identity(self, settings: S) -> dict[str, Any]:
        """Return what, beside data, mask and seed, decides a replicate's network."""
        # The number of bootstraps stays out, so that raising it reuses the finished blocks.
        return {"version": self.version, **settings.model_dump(exclude={"bootstraps"})}

    def family(self, settings: S) -> Hashable:
        """Return a key that is equal for settings that one `learn` call can serve."""
        return settings.model_dump_json(exclude={"bootstraps", *self.together})

    def label(self, settings: S) -> str:
        """Name the tasks of these settings in the dashboard."""
        return self.name

    def remarks(self, panel: Panel, settings: S) -> list[str]:
        """Return what users should be told about how these settings will use the data."""
        return []


def is_directed(learner: Learner[Any]) -> Bools:
    """Say, for each of a learner's mark numbers, whether it counts as a directed edge."""
    return np.isin(learner.marks or "-->", DIRECTED_MARKS).reshape(-1)
