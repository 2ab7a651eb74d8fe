"""How the answers about effects are stored: most as matrices, with a column for each target."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Arrays, Names
from metalica_grid.core.schema import Array, Schema, declared
from metalica_grid.stats.estimates import estimate_arrays

KEY = ["cause", "level", "versus"]
LOG_FOLD = "log fold change"


def _named(row: str) -> dict[str, Array]:
    return {
        "cause": Array((row,), "an event, a column of treatments, or the column of groups", ""),
        "level": Array((row,), "which of the cause's levels this is the effect of", ""),
        "versus": Array((row,), "what that level is compared with", ""),
    }


def _estimated(cell: tuple[str, str], meaning: str, name: str = "effect") -> dict[str, Array]:
    """Intervals and p-values follow from these, and are worked out when a table is read."""
    arrays = estimate_arrays(cell, meaning, name)
    subjects = Array(cell, "the subjects under that level; -1 where there is no such row", -1)
    return {key: arrays[key] for key in (name, "se", "df")} | {"subjects": subjects}


_ROW, _CELL = ("comparison",), ("comparison", "target")
_UNIT = Array(("target",), "what its effects are measured in", "")
EFFECT_ARRAYS = {
    **_named("comparison"),
    "basis": Array(_ROW, "controls, crossover, before or observed", ""),
    "event": Array(_ROW, "the source of links that this is the whole effect of, if any", ""),
    "in_events": Array(_ROW, "whether events.csv lists it too", False),
    "unit": _UNIT,
    **_estimated(_CELL, "the target's change"),
    "joint_p": Array(_CELL, "the p-value of the claim that it shows in every reading"),
    "q": Array(_CELL, "the false discovery rate of that claim"),
    "reason": Array(_CELL, "why there is no q, or why it is large although p is small", ""),
    "clusters": Array(_CELL, "the independent replicates on both sides", -1),
    "detected": Array(_CELL, "the share of the level's samples in which the target is detected"),
    "detected_versus": Array(_CELL, "that share in the samples that they are compared with"),
}
# Format version 2 kept these, and not the error that they follow from.
INTERVAL_ARRAYS = {
    k: one for k, one in estimate_arrays(_CELL, "").items() if k not in EFFECT_ARRAYS
}
_POINT = ("point", "target")
_TIMED = {
    "clock": Array(("point",), "what the time is counted in, and from when", ""),
    "time": Array(("point",), "the time of these visits, or their mean time"),
}
COURSE_ARRAYS = {
    **_named("point"),
    **_TIMED,
    "phase": Array(("point",), "before, during or after the treatment", ""),
    **_estimated(_POINT, "the effect at that time"),
}
MEAN_ARRAYS = {
    "arm": Array(("point",), "all that its subjects were given", ""),
    **_TIMED,
    **_estimated(_POINT, "the arm's mean, on the scale of the analysis", "mean"),
}
RESPONSE_ARRAYS = {
    **_named("comparison"),
    "spread": Array(_CELL, "the standard deviation of the subjects' true responses"),
    **_estimated(_CELL, "how much further apart their changes lie than changes without it"),
    "q": Array(_CELL, "the false discovery rate of the claim that subjects differ in response"),
}
MATRICES = {
    "effects": EFFECT_ARRAYS,
    "courses": COURSE_ARRAYS,
    "means": MEAN_ARRAYS,
    "responses": RESPONSE_ARRAYS,
}
PREDICTOR_ARRAYS = {
    **_named("row"),
    "target": Array(("row",), "what responds", ""),
    "predictor": Array(("row",), "the feature whose baseline may predict the response", ""),
    **estimate_arrays(("row",), "the response's change for one standard deviation of that"),
    "q": Array(("row",), "the false discovery rate of the claim that it predicts the response"),
    "subjects": Array(("row",), "the treated subjects that have a response", -1),
}
ARM_ARRAYS = {
    "subject": Array(("row",), "it has a row for each of its windows, or else one", ""),
    "arm": Array(("row",), "all that it was given", ""),
    "treatment": Array(("row",), "what it was under in this window", ""),
    "start": Array(("row",), "the window's first time"),
    "end": Array(("row",), "its last time"),
}
EVENT_ARRAYS = {
    **estimate_arrays(("event", "target"), "the target's change"),
    "q": Array(("event", "target"), "the false discovery rate of the claim that it changes"),
    "subjects": Array(("event", "target"), "the subjects that were seen in a window", 0),
}


def as_matrices(schema: Schema, frames: Sequence[pd.DataFrame]) -> Arrays:
    """Lay out tables that have a `target`, and a column for each array. There may be none."""
    if not (frames := [one for one in frames if len(one)]):
        return {}
    table = pd.concat(frames, ignore_index=True)
    keys = [name for name, one in schema.items() if "target" not in one.dims]
    row = table.groupby(keys, sort=False).ngroup().to_numpy()
    column, targets = pd.factorize(table["target"])
    arrays = {"target": np.asarray(targets, dtype=object)}
    for name, array in schema.items():
        at = tuple(column if dim == "target" else row for dim in array.dims)
        kind = object if isinstance(array.no_answer, str) else None
        arrays[name] = np.full([own.max() + 1 for own in at], array.no_answer, kind)
        arrays[name][at] = table[name].to_numpy()
    return arrays


def matrix_node(schema: Schema, arrays: Arrays) -> xr.Dataset:
    own = {key: one.astype(object) if one.dtype.kind == "U" else one for key, one in arrays.items()}
    targets = own.pop("target")
    return declared(schema, own, target=targets)


def as_rows(schema: Schema, arrays: Arrays) -> pd.DataFrame:
    """Undo `as_matrices`."""
    if not arrays:
        kinds = {name: pd.Series([one.no_answer])[:0] for name, one in schema.items()}
        return pd.DataFrame({"target": pd.Series([""])[:0]} | kinds)
    row, column = np.nonzero(arrays["subjects"] >= 0)
    places = {
        name: tuple(column if dim == "target" else row for dim in one.dims)
        for name, one in schema.items()
    }
    columns = {name: arrays[name][at] for name, at in places.items()}
    return pd.DataFrame({"target": arrays["target"][column]} | columns)


def by_point(points: pd.DataFrame, targets: Names, arrays: Arrays) -> pd.DataFrame:
    """Make one table of some points' labels and their `[point, target]` arrays."""
    rows = points.iloc[np.repeat(np.arange(len(points)), len(targets))]
    columns = {name: own.ravel() for name, own in arrays.items()}
    return rows.assign(target=np.tile(targets, len(points)), **columns)
