"""Every stored array, declared once with its dimensions and its meaning."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray


class Array(NamedTuple):
    dims: tuple[str, ...]  # in the cube, those that follow the grid's
    meaning: str
    no_answer: Any = np.nan


def labels(words: Iterable[Any]) -> NDArray[Any]:
    """Make a coordinate. Text is kept as objects, since Zarr cuts fixed-width strings short."""
    listed = list(words)
    return np.array(listed, dtype=object if isinstance(listed[0], str) else None)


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

_LINK = ("source", "target")
LINK_ARRAYS = {
    "effect": Array(_LINK, "the slope of the target on the source, given the controls"),
    "low": Array(_LINK, "the lower end of the effect's 95% interval"),
    "high": Array(_LINK, "the upper end of the effect's 95% interval"),
    "p": Array(_LINK, "the two-sided p-value"),
    "q": Array(_LINK, "the false discovery rate of the links that are at least as sure"),
    "local_fdr": Array(_LINK, "the chance that this very link is false"),
    "subjects": Array(_LINK, "subjects in which both ends vary", 0),
    "known": Array(_LINK, "whether the table of known links has it", False),
}
CHAIN_ARRAYS = {
    "node": Array(("chain", "position"), "its variables, from source to target", ""),
    "lag": Array(("chain", "step"), "the lag of each link", -1),
    "q": Array(("chain",), "the false discovery rate of the chains that are at least as sure"),
    "direct_effect": Array(("chain",), "the source's effect on the target"),
    "direct_given_via": Array(("chain",), "the same, given the intermediaries"),
    "shrink_p": Array(("chain",), "one-sided, that it moves against the chain's net sign"),
}
COUNT_ARRAYS = {
    "n_tested": Array(("swap",), "links between two omic layers that have a q"),
    "n_links": Array(("swap",), "those of them that are found"),
    "n_chains": Array(("swap",), "chains that are found"),
}
