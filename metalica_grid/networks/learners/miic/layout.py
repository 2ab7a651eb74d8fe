"""What is known about a table's columns before any data: their order in time, and the mask."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from metalica_grid.core.arrays import Bools

Pair = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """Columns are `lag * variables + variable`. A static table has lag 0 alone."""

    allowed: Bools  # [lag, source, target]
    contextual: Bools  # (variable,): has no cause and no past, so only its column at lag 0 is used

    @classmethod
    def unconstrained(cls, contextual: Bools, lags: int = 0) -> "Layout":
        return cls(np.ones((lags + 1, len(contextual), len(contextual)), dtype=bool), contextual)

    @property
    def variables(self) -> int:
        return len(self.contextual)

    def columns(self) -> list[int]:
        used = np.tile(~self.contextual, len(self.allowed))
        used[: self.variables] = True
        return np.flatnonzero(used).tolist()

    def arrows(self) -> set[Pair]:
        """List the (cause, effect) pairs that may be learned. Every effect is at lag 0."""
        allowed = self.allowed & ~self.contextual
        allowed[0, self.contextual] = allowed[:, self.contextual].any(axis=0)
        allowed[1:, self.contextual] = False
        np.fill_diagonal(allowed[0], False)
        return {(x, y) for x, y in np.argwhere(np.vstack(list(allowed))).tolist()}

    def is_contextual(self, column: int) -> bool:
        return bool(self.contextual[column % self.variables])

    def is_present(self, column: int) -> bool:
        return column < self.variables and not self.is_contextual(column)

    def past_of(self, column: int) -> range:
        return range(column + self.variables, len(self.allowed) * self.variables, self.variables)

    def copies(self, x: int, y: int) -> Iterator[Pair]:
        """Yield a pair, and the same pair at each earlier time."""
        steps = [0 if self.is_contextual(one) else self.variables for one in (x, y)]
        for back in range(len(self.allowed) - max(x, y) // self.variables):
            yield x + back * steps[0], y + back * steps[1]
