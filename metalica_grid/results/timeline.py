"""A study's design: its arms, with their windows, visits and clusters."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.errors import counted
from metalica_grid.effects.arrays import ARM_ARRAYS
from metalica_grid.io.stores.evidence import Evidence
from metalica_grid.io.stores.series import visit_table, window_table

EVERYONE = "all subjects"
_MOST_ARMS, _MOST_TIMES, _MOST_WINDOWS = 8, 120, 50


class Arm(NamedTuple):
    name: str
    size: str  # its subjects and clusters, in words
    times: list[float]
    shares: list[float]  # of its subjects that were sampled at each time
    windows: list[tuple[str, float, float]]  # a treatment, with its usual start and end


class Timeline(NamedTuple):
    clock: str
    arms: list[Arm]  # the largest
    arm_of: dict[str, str]  # by subject
    zero: dict[str, float]  # the time from which each subject's clock counts


def timeline_of(series: xr.Dataset, evidence: Evidence) -> Timeline:
    visits, clock = visit_table(series), str(series["time_name"].values[0])
    if (windows := evidence.table("arms", ARM_ARRAYS)).empty:
        windows = window_table(series).rename(columns={"event": "treatment"})
        each = windows.groupby("subject")["treatment"]
        windows["arm"] = each.transform(lambda own: " + ".join(sorted(set(own))))
    first = visits.groupby("subject")["time"].transform("min")
    step = series["step"].values[0] if "step" in series else np.inf
    if first.std(ddof=0) > step:
        clock += " since enrolment"
    else:
        first *= 0
    zero = dict(zip(visits["subject"], first, strict=True))
    given = dict(zip(windows["subject"], windows["arm"], strict=True))
    arm_of = {subject: given.get(subject, "untreated" if given else EVERYONE) for subject in zero}
    time = visits["time"] - first
    ends = windows[["start", "end"]].astype(float).sub(windows["subject"].map(zero), axis=0)
    windows = windows.assign(**ends.clip(time.min(), time.max())).dropna(subset="start")
    if time.nunique() > _MOST_TIMES:
        time = time.groupby(pd.cut(time, _MOST_TIMES), observed=True).transform("mean")
    visits = visits.assign(time=time, arm=visits["subject"].map(arm_of))
    largest = sorted(pd.Series(arm_of).value_counts()[:_MOST_ARMS].index)
    arms = [
        _arm(name, series, visits[visits["arm"] == name], windows[windows["arm"] == name])
        for name in largest
    ]
    return Timeline(clock, arms, arm_of, zero)


def _arm(name: str, series: xr.Dataset, visits: pd.DataFrame, windows: pd.DataFrame) -> Arm:
    size = counted(len(subjects := visits["subject"].unique()), "subject")
    if "cluster" in series:
        size += " in " + counted(series["cluster"].to_series()[subjects].nunique(), "cluster")
    shares = visits.groupby("time")["subject"].nunique() / len(subjects)
    windows = windows.sort_values("start")
    turn = windows.groupby(["subject", "treatment"]).cumcount()
    usual = windows.groupby(["treatment", turn])[["start", "end"]].median().sort_values("start")
    listed = [(key[0], start, end) for key, start, end in usual[:_MOST_WINDOWS].itertuples()]
    return Arm(name, size, shares.index.tolist(), shares.tolist(), listed)
