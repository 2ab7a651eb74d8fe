"""What the experimenter set or recorded: events, groups and covariates."""

from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints, Names
from metalica_grid.data.windows import Windows

EVENTS = "event windows"  # stands for a layer in the rules of links that start at an event


@dataclass(frozen=True)
class Design:
    covariates: Floats  # (visit, term); a category is one term
    group: Ints  # (visit,): its subject's position in `groups`, or -1
    terms: tuple[str, ...] = ()  # the covariates' names
    groups: tuple[str, ...] = ()
    # Rows of `event`, `subject`, `start` and `end`, in that order.
    windows: pd.DataFrame = field(default_factory=pd.DataFrame)

    def of_visits(self, rows: Bools) -> Self:
        return replace(self, covariates=self.covariates[rows], group=self.group[rows])

    def events(self, subjects: Names) -> dict[str, Windows]:
        place = pd.Index(subjects).get_indexer
        return {
            name: Windows(place(own["subject"]), own["start"].to_numpy(), own["end"].to_numpy())
            for name, own in (self.windows.groupby("event") if len(self.windows) else ())
        }
