"""The layout of series.zarr."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.schema import Array, declared, labels
from metalica_grid.data.layers import Role, Variables
from metalica_grid.data.panel import learned_values
from metalica_grid.data.series import Series
from metalica_grid.data.trends import detrended

_VISIT = ("alignment", "subject", "visit")
_CELL = (*_VISIT, "variable")
SERIES_ARRAYS = {
    "value": Array(_CELL, "what the learners are given"),
    "uncentred": Array(_CELL, "the value without trend and covariates, but with its level"),
    "observed": Array(_CELL, "the value as it was measured, on the scale of the analysis"),
    "detected": Array(_CELL, "whether it was above the limit of detection", False),
    "covariate": Array((*_VISIT, "term"), "a covariate's value, or 1 for the visit's category"),
    "time": Array(_VISIT, "the time of the visit"),
    "group": Array(("subject",), "the subject's group; empty if it has none", ""),
    "cluster": Array(("subject",), "a number that the subjects of one cluster share", -1),
    "window_event": Array(("window",), "the event that the window is of", ""),
    "window_subject": Array(("window",), "the subject that it is for", ""),
    "window_start": Array(("window",), "its first time"),
    "window_end": Array(("window",), "its last time"),
    "window_dose": Array(("window",), "its dose, if the table of events gives one"),
    "step": Array(("alignment",), "the time between the two visits of a lagged pair"),
    "time_name": Array(("alignment",), "the name of the time column"),
    "warp_stretch": Array(("subject",), "a, where t becomes a * t + b on the reference's clock"),
    "warp_shift": Array(("subject",), "b, where t becomes a * t + b on the reference's clock"),
    "warp_error": Array(("subject",), "the mean squared gap to the reference after warping"),
}


def series_dataset(aligned: Mapping[str, Series]) -> xr.Dataset:
    """Lay series with the same variables out by alignment, subject and visit."""
    every, first = list(aligned.values()), next(iter(aligned.values()))
    subjects = labels(sorted({name for series in every for name in series.subjects}))
    shape = len(every), len(subjects), max(np.bincount(one.subject).max() for one in every)
    arrays: dict[str, Any] = {}
    design = first.design
    for at, series in enumerate(every):
        subject = np.searchsorted(subjects, series.subjects)[series.subject]
        visit = np.arange(len(subject)) - np.searchsorted(subject, subject)
        for name, values in _by_visit(series).items():
            blank = np.full((*shape, *values.shape[1:]), SERIES_ARRAYS[name].no_answer)
            arrays.setdefault(name, blank)[at, subject, visit] = values
        arrays |= {f"warp_{key}": own.values for key, own in series.warps.reindex(subjects).items()}
    for key, own in design.windows.items():
        arrays[f"window_{key}"] = labels(own) if key in ("event", "subject") else own.to_numpy()
    starts = np.unique(first.subject, return_index=True)[1]
    if design.clustered_by:
        arrays["cluster"] = design.cluster[starts]
    if design.groups:
        arrays["group"] = labels([*design.groups, ""])[design.group[starts]]
    arrays["step"] = np.array([series.step for series in every], dtype=float)
    arrays["time_name"] = labels(series.clock for series in every)
    terms = [f"{name}: {level}" if level else name for name, level in design.terms]
    coords = {"alignment": labels(aligned), "subject": subjects} | first.variables.coords()
    coords |= {"term": labels(terms)} if terms else {}
    return declared(SERIES_ARRAYS, arrays, **coords)


def _by_visit(series: Series) -> dict[str, Any]:
    arrays: dict[str, Any] = {"value": learned_values(series), "time": series.time}
    if not series.ready:
        arrays["uncentred"] = detrended(series).values
        arrays |= {"observed": series.values, "detected": series.detected}
    return arrays | ({"covariate": series.design.covariates} if series.design.terms else {})


def stored_series(dataset: xr.Dataset) -> Series:
    """Read the unaligned series back, without their trend and covariates."""
    real = dataset.sel(alignment="unaligned")
    visited = real["time"].notnull().values
    rows = [real["subject"].values[np.nonzero(visited)[0]], real["time"].values[visited]]
    values = real["uncentred" if "uncentred" in real else "value"].values[visited]
    table = pd.DataFrame(values, rows, [real["layer"].values, real["variable"].values])
    step = dataset.attrs["preprocess"]["step"]
    outcomes = Variables.stored_in(real).layers(Role.OUTCOME)
    series = Series.of(table, real["time_name"].item(), step, outcomes)
    series = replace(series, design=replace(series.design, windows=window_table(dataset)))
    return replace(series, ready=False) if "uncentred" in real else detrended(series)


def window_table(series: xr.Dataset) -> pd.DataFrame:
    """One row for each window of each event, with its `subject`, `start` and `end`."""
    keys = ["event", "subject", "start", "end"]
    if "window_event" not in series:
        return pd.DataFrame(columns=keys)
    return pd.DataFrame({key: series[f"window_{key}"].values for key in keys})


def visit_table(series: xr.Dataset) -> pd.DataFrame:
    """One row for each visit, on real time if there is any."""
    chosen = series.sel(alignment="unaligned" if "unaligned" in series["alignment"] else "aligned")
    learned = chosen["value"].isel(variable=Variables.stored_in(series).learned)
    subject, visit = np.nonzero(chosen["time"].notnull().values)
    names, time = series["subject"].values[subject], chosen["time"].values[subject, visit]
    complete = learned.notnull().all("variable").values[subject, visit]
    return pd.DataFrame({"subject": names, "time": time, "complete": complete})
