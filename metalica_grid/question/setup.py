"""What a question is given: a study's series and settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import ForecastTable, Inputs
from metalica_grid.data.constraints import Constraint
from metalica_grid.data.facts import Knowledge
from metalica_grid.data.layers import Role, layers_in
from metalica_grid.data.panel import Panel, Panels, View
from metalica_grid.data.series import Series
from metalica_grid.question.tasks import Problem, digest


@dataclass(frozen=True)
class Request(Inputs):
    """What a study asks for."""

    path: Path
    seed: int
    omics: tuple[str, ...] | None
    min_support: float
    methods: Mapping[str, Any]
    constraints: Mapping[str, Constraint]  # those that a method uses
    tested: Mapping[str, Constraint]  # links that any of these allows are tested
    swaps: int
    replicate: bool
    forecast: ForecastTable | None


def too_wide(study: Request, what: str, limit: int) -> InputError:
    return InputError(
        f"{study.path}: {what}, and the limit is {limit:,}. Raise min_prevalence or set "
        "max_features for the largest layer, or use a higher rank."
    )


@dataclass(frozen=True)
class Setup:
    study: Request
    series: Mapping[str, Series]  # by alignment
    provenance: Mapping[str, Any]  # their files, and how they were prepared
    letters: Mapping[str, str]  # of the layers in the series
    omics: tuple[str, ...]
    swaps: range
    smoothed: bool
    panels: Panels
    known: Bools | None  # [source, target], among the `ends`
    knowledge: Knowledge
    strata: pd.DataFrame

    @property
    def view(self) -> View:
        """Every visit, on real time if there is any."""
        return View("unaligned" if "unaligned" in self.series else "aligned", complete=False)

    @property
    def whole(self) -> Series:
        return self.series[self.view.alignment]

    def variables_of(self, subset: str, *also: Role) -> Ints:
        own = np.isin(self.whole.layer, layers_in(subset, self.letters))
        return np.flatnonzero(own | self.whole.variables.having(*also))

    def problem(self, variables: Ints, allowed: Bools | None = None) -> Problem:
        """Give tasks these variables of the whole series."""
        allowed = np.zeros((2, 0, 0), dtype=bool) if allowed is None else allowed
        contents = self.whole.take(variables).contents()
        return Problem(self.view, variables, allowed, digest(*contents, np.packbits(allowed)))

    def ends_of(self, problem: Problem) -> Ints:
        """Place a problem's variables, and after them the events, among the study's `ends`."""
        events = np.arange(len(self.whole.names), len(self.whole.ends))
        return np.append(problem.variables, events).astype(np.int32)

    def data(self, view: View) -> Panel | Series:
        return self.panels[view] if view.complete else self.series[view.alignment]

    def given(self, problem: Problem) -> Any:
        """Give the panel or the series that a problem's tasks get."""
        return self.data(problem.view).take(problem.variables)
