"""The layout of series.zarr."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.data.panel import learned_values
from metalica_grid.data.schema import SERIES_ARRAYS, declared, labels
from metalica_grid.data.series import Series
from metalica_grid.data.trends import detrended


def series_dataset(aligned: Mapping[str, Series]) -> xr.Dataset:
    """Lay series with the same variables out by alignment, subject and visit."""
    every, first = list(aligned.values()), next(iter(aligned.values()))
    subjects = labels(sorted({name for series in every for name in series.subjects}))
    shape = len(every), len(subjects), max(np.bincount(one.subject).max() for one in every)
    arrays: dict[str, Any] = {}
    for at, series in enumerate(every):
        subject = np.searchsorted(subjects, series.subjects)[series.subject]
        visit = np.arange(len(subject)) - np.searchsorted(subject, subject)
        for name, values in _by_visit(series).items():
            blank = np.full((*shape, *values.shape[1:]), SERIES_ARRAYS[name].no_answer)
            arrays.setdefault(name, blank)[at, subject, visit] = values
        arrays |= {f"warp_{key}": own.values for key, own in series.warps.reindex(subjects).items()}
    for key, own in first.windows.items():
        arrays[f"window_{key}"] = labels(own) if key in ("event", "subject") else own.to_numpy()
    if first.groups:
        starts = np.unique(first.subject, return_index=True)[1]
        arrays["group"] = labels([*first.groups, ""])[first.group[starts]]
    arrays["step"] = np.array([series.step for series in every], dtype=float)
    arrays["time_name"] = labels(series.clock for series in every)
    coords = {"alignment": labels(aligned), "subject": subjects, "variable": first.names}
    coords |= {"term": labels(first.terms)} if first.terms else {}
    return declared(SERIES_ARRAYS, arrays, **coords, layer=("variable", first.layer))


def _by_visit(series: Series) -> dict[str, Any]:
    arrays: dict[str, Any] = {"value": learned_values(series), "time": series.time}
    if not series.ready:
        arrays["uncentred"] = detrended(series).values
        arrays |= {"observed": series.values, "detected": series.detected}
    return arrays | ({"covariate": series.covariates} if series.terms else {})


def stored_series(dataset: xr.Dataset) -> Series:
    """Read the unaligned series back, without their trend and covariates."""
    real = dataset.sel(alignment="unaligned")
    visited = real["time"].notnull().values
    rows = [real["subject"].values[np.nonzero(visited)[0]], real["time"].values[visited]]
    values = real["uncentred" if "uncentred" in real else "value"].values[visited]
    table = pd.DataFrame(values, rows, [real["layer"].values, real["variable"].values])
    series = Series.of(table, real["time_name"].item(), dataset.attrs["preprocess"]["step"])
    return replace(series, ready=False) if "uncentred" in real else detrended(series)
