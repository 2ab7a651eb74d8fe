"""What the report's scripts are given of the subjects' visits and values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.io.stores.series import stored_series, window_table
from metalica_grid.report import packing
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures

_MOST_VALUES, _MOST_VISITS = 600_000, 20_000
_ALIGNED_VARIABLES, _ALIGNED_SUBJECTS = 6, 50


def cohort_data(results: Results, wanted: Sequence[int]) -> dict[str, Any]:
    """Give the visits, and the values of as many of the `wanted` variables as fit, in order."""
    series, visits = results.series, results.visits
    last = visits["subject"].iloc[min(_MOST_VISITS, len(visits)) - 1]
    kept = visits[: np.flatnonzero(visits["subject"] == last)[-1] + 1]
    if "group" in series:
        kept = kept.assign(group=kept["subject"].map(series["group"].to_series()))
    windows = window_table(series)
    data = {
        "clock": series["time_name"].values[0],
        "visits": packing.columns(kept),
        "groups": sorted(set(series["group"].values)) if "group" in series else None,
        "allSubjects": visits["subject"].nunique(),
        "windows": packing.columns(
            windows.assign(event=windows["event"].map(results.variables.place))
        ),
    }
    if "unaligned" in series["alignment"]:
        data["points"] = _points(series, kept, wanted)
    if series.sizes["alignment"] > 1:
        data["aligned"] = [
            {
                "variable": at,
                **{name: _curves(series, name, at) for name in ("unaligned", "aligned")},
            }
            for at in figures.most_varying(series, _ALIGNED_VARIABLES)
        ]
    return data


def _points(series: xr.Dataset, visits: pd.DataFrame, wanted: Sequence[int]) -> dict[str, Any]:
    """A layer's values are listed only at the visits that have it."""
    cohort, rows = stored_series(series), len(visits)
    seen = np.isfinite(cohort.values[:rows])
    members = {layer: cohort.layer == layer for layer in cohort.layers}
    sampled = {layer: np.flatnonzero(seen[:, own].any(axis=1)) for layer, own in members.items()}
    sizes = np.cumsum([len(sampled[layer]) for layer in cohort.layer[wanted]])
    chosen = np.sort(np.array(wanted)[sizes <= _MOST_VALUES])
    own = cohort.take(chosen)
    deviations, levels = figures.deviations(own), figures.levels(own)
    measured, zeros = figures.measured_values(series, chosen), figures.undetected(series, chosen)
    values = {
        at: {
            "deviations": packing.points(deviations[sampled[layer], k]),
            "unit": figures.measured_in(series, [at]),
            "measured": packing.points(measured[sampled[layer], k]),
            "zeros": np.flatnonzero(zeros[sampled[layer], k]).tolist(),
            "levels": packing.points(levels[: visits["subject"].nunique(), k]),
        }
        for k, (at, layer) in enumerate(zip(chosen.tolist(), own.layer, strict=True))
    }
    return {
        "sampled": {layer: own.tolist() for layer, own in sampled.items()},
        "values": values,
        "previous": {
            target: {
                source: own[:rows].tolist()
                for source, own in figures.paired_visits(cohort, target).items()
            }
            for target in cohort.layers
        },
    }


def _curves(series: xr.Dataset, alignment: str, variable: int) -> list[list[Any]]:
    chosen = series.sel(alignment=alignment)
    chosen = chosen.isel(variable=variable, subject=slice(_ALIGNED_SUBJECTS))
    pairs = np.stack([chosen["time"].values, chosen["value"].values], axis=-1)
    pairs = pairs[:, :: pairs.shape[1] // 200 + 1]
    return [[packing.numbers(pair) for pair in own[np.isfinite(own).all(axis=1)]] for own in pairs]
