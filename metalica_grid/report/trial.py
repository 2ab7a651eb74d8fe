"""What the report shows of the treatments beside their effects: arms, courses and who responds."""

from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.queries import comparison_names
from metalica_grid.report import packing
from metalica_grid.report.listings import Contents

_MOST_POINTS, _MOST_RESPONSES = 30_000, 25


def trial_data(contents: Contents) -> dict[str, Any]:
    """Both tables start with the targets that move most surely, and those that fit are given."""
    results = contents.results
    means, courses = _fitting(results.means(), ["target"]), results.courses()
    courses = _fitting(courses, [*KEY, "target"]).rename(columns={"effect": "mean"})
    drawn = ["target", "clock", "time", "mean", "low", "high"]
    tables = {"means": means[["arm", *drawn]], "courses": courses[[*KEY, "phase", *drawn]]}
    return {
        name: packing.columns(own.assign(target=own["target"].map(contents.place)))
        for name, own in tables.items()
    }


def _fitting(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    head = table[: _MOST_POINTS + 1]
    series = head.groupby(keys, sort=False).ngroup().to_numpy()
    return head[series < (series[-1] if len(head) > _MOST_POINTS else np.inf)]


def who_responds(contents: Contents) -> dict[str, list[dict[Any, Any]]]:
    """Give the surest rows that were found of each table."""
    results, found = contents.results, {}
    for name in ("responses", "predictors") if results.has_tests else ():
        if len(rows := getattr(results, name)(max_q=LEVEL, top=_MOST_RESPONSES)):
            found[name] = rows.assign(comparison=comparison_names(rows)).to_dict("records")
    return found
