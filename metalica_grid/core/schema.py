"""Every stored array, declared once with its dimensions and its meaning."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr


class Array(NamedTuple):
    dims: tuple[str, ...]  # in the cube, those that follow the grid's
    meaning: str
    no_answer: Any = np.nan


def declared(schema: Mapping[str, Array], arrays: Mapping[str, Any], **coords: Any) -> xr.Dataset:
    """Label some of a schema's arrays."""
    return xr.Dataset(
        {
            name: (schema[name].dims, values, {"description": schema[name].meaning})
            for name, values in arrays.items()
        },
        coords=coords,
    )


_VISIT = ("alignment", "subject", "visit")
_CELL = (*_VISIT, "variable")
SERIES_ARRAYS = {
    "value": Array(_CELL, "what the learners are given"),
    "uncentred": Array(_CELL, "the value without trend and covariates, but with its level"),
    "observed": Array(_CELL, "the value as it was measured, on the scale of the analysis"),
    "detected": Array(_CELL, "whether it was above the limit of detection", False),
    "covariate": Array((*_VISIT, "term"), "a covariate's value, or 1 for the visit's category"),
    "time": Array(_VISIT, "the time of the visit"),
    "step": Array(("alignment",), "the time between the two visits of a lagged pair"),
    "time_name": Array(("alignment",), "the name of the time column"),
    "warp_stretch": Array(("subject",), "a, where t becomes a * t + b on the reference's clock"),
    "warp_shift": Array(("subject",), "b, where t becomes a * t + b on the reference's clock"),
    "warp_error": Array(("subject",), "the mean squared gap to the reference after warping"),
}

_EDGE = ("lag", "source", "target")
EDGE_ARRAYS = {
    "support": Array(_EDGE, "share of replicates with the directed edge"),
    "weight": Array(_EDGE, "mean weight over the replicates that have the edge"),
    "allowed": Array(_EDGE, "whether the edge was a candidate", False),
    "mark_support": Array(_EDGE, "share of replicates in which the edge has this mark"),
}
DONE, FAILED = "done", "failed"
EXPERIMENT_ARRAYS = {
    "status": Array((), "how the experiment ended: done or failed", FAILED),
    "replicates": Array((), "bootstrap draws or subjects behind the support", 0),
    "error": Array((), "why the experiment failed", ""),
    "fingerprint": Array((), "equal for cells that are the very same experiment", ""),
}
