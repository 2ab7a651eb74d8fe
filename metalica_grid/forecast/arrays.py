"""How a fitted model, its held-out forecasts and its skill are stored."""

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Arrays
from metalica_grid.core.schema import Array, declared
from metalica_grid.forecast.cases import Outline
from metalica_grid.forecast.process import Process
from metalica_grid.forecast.scales import Scales
from metalica_grid.forecast.skill import BASELINES
from metalica_grid.forecast.training import Trained

_TABLES = {
    "setting": {
        "name": "a species, treatment, event, group or first value",
        "kind": "species, dose, choice, event, group or first",
        "level": "of a choice or a group; or an event's two levels, on two lines",
        "usual": "its value if none is named",
        "low": "its least value in the study",
        "high": "its greatest",
    },
    "window": {
        "setting": "the position of its event",
        "start": "in a typical subject",
        "end": "in a typical subject",
        "leeway": "how far apart the subjects' starts were",
        "share": "its dose, as a share of the event's highest",
    },
    "feature": {
        "name": "the variable",
        "layer": "its layer",
        "logged": "whether it is an amount, which cannot be negative",
        "sequenced": "whether it is relative, or comes from reads",
        "total": "of which it is a share; infinite if it is none",
        "member": "whether it was put in",
        "least": "its least value other than 0",
        "most": "its greatest",
    },
}
_ONE, _COLUMN = ("study",), ("column",)
MODEL_ARRAYS = {
    **{
        f"{dim}_{key}": Array((dim,), text)
        for dim, own in _TABLES.items()
        for key, text in own.items()
    },
    "clock": Array(_ONE, "the name of the time column"),
    "step": Array(_ONE, "the usual time between visits"),
    "staggered": Array(_ONE, "whether time counts from each subject's first visit"),
    "largest": Array(_ONE, "the root of the largest amount of any species"),
    "times": Array(("time",), "at which the study has visits"),
    "ignored": Array(("unused",), "columns of a start that no forecast uses"),
    "ignored_layer": Array(
        ("unused",), "the layer, if such a column is a dropped feature; or subject"
    ),
    "tried": Array(("condition", "setting"), "the distinct things that subjects were given"),
    "power": Array(
        _COLUMN, "the scale of each feature, and last of the species' total; 0 is the log"
    ),
    "floor": Array(_COLUMN, "what stands for a zero on the log scale"),
    "process_of": Array(_COLUMN, "its process; -1 if it was never measured"),
    "centre": Array(_COLUMN, "its mean on that scale"),
    "spread": Array(_COLUMN, "its standard deviation on that scale"),
    "weights": Array(("column", "point"), "that turn the kernel into its standardised mean"),
    "relevance": Array(("process", "input"), "the inverse length scale of each input"),
    "sizes": Array(
        ("process", "size"), "Matérn, linear, lasting, passing and noise variances; duration"
    ),
    "points": Array(("process", "point", "input"), "that stand for the study's visits"),
    "sure": Array(("process", "point", "direction"), "what the data took off the prior variance"),
}
_CELL = ("held_visit", "feature")
HELD_OUT_ARRAYS = {
    "who": Array(_CELL[:1], "the subject"),
    "when": Array(_CELL[:1], "the time"),
    "measured": Array(_CELL, "in the user's units; NaN for a species that was not put in"),
    "mean": Array(
        _CELL, "its forecast from the first visit, by a model that never saw the subject"
    ),
    "low": Array(_CELL, "the lower end of that forecast's 95% interval"),
    "high": Array(_CELL, "the upper end"),
}
_ROW = ("row",)
SKILL_ARRAYS = {
    "target": Array(_ROW, "the variable", ""),
    "layer": Array(_ROW, "its layer", ""),
    "against_baselines": Array(_ROW, "better than all, no better, or worse than one", ""),
    **{
        name + end: Array(_ROW, meaning.format(text))
        for name, text in ({"skill": "the model"} | BASELINES).items()
        for end, meaning in (
            ("", "the share of unseen subjects' variance that is forecast by {}"),
            ("_low", "the lower end of its 95% interval"),
            ("_high", "the upper end"),
        )
    },
    "r": Array(_ROW, "the correlation of forecasts and measurements"),
    "coverage": Array(_ROW, "the share of measurements inside their 95% interval"),
    "scale": Array(_ROW, "on which skill is judged: log or linear", ""),
    "visits": Array(_ROW, "how many were forecast", 0),
}


def as_arrays(model: Trained) -> Arrays:
    """Processes with fewer points are padded with zeros, which change nothing."""
    outline, count = model.outline, len(model.scales.power)
    tables = zip(_TABLES, outline[:3], strict=True)
    found = {f"{dim}_{key}": np.array(table[key]) for dim, table in tables for key in _TABLES[dim]}
    found |= {key: getattr(outline, key) for key in ("times", "ignored", "ignored_layer")}
    found |= {"clock": np.array([outline.clock], dtype=object), "step": np.array([outline.step])}
    found |= {"staggered": np.array([outline.staggered]), "largest": np.array([model.largest])}
    for key in ("relevance", "sizes", "points", "sure"):
        parts = [getattr(one, key) for one in model.processes]
        shape = np.max([own.shape for own in parts], axis=0)
        found[key] = np.array([np.pad(own, [(0, k) for k in shape - own.shape]) for own in parts])
    found |= {
        "centre": np.zeros(count),
        "spread": np.zeros(count),
        "process_of": np.full(count, -1),
    }
    found["weights"] = np.zeros((count, found["points"].shape[1]), np.float32)
    for at, (own, one) in enumerate(zip(model.columns, model.processes, strict=True)):
        found["process_of"][own], found["centre"][own], found["spread"][own] = (
            at,
            one.centre,
            one.spread,
        )
        found["weights"][own, : len(one.weights)] = one.weights.T
    return found | model.scales._asdict() | {"tried": model.tried}


def from_arrays(found: Arrays) -> Trained:
    tables = (
        pd.DataFrame({key: found[f"{dim}_{key}"] for key in own}) for dim, own in _TABLES.items()
    )
    facts = {key: found[key].tolist()[0] for key in ("clock", "step", "staggered")}
    facts |= {key: found[key] for key in ("times", "ignored", "ignored_layer")}
    outline = Outline(**dict(zip(Outline._fields, tables, strict=False)), **facts)
    columns = [np.flatnonzero(found["process_of"] == at) for at in range(len(found["sizes"]))]
    processes = []
    for at, own in enumerate(columns):
        used = found["sure"][at].any(axis=1)
        points, sure = found["points"][at, used], found["sure"][at, used]
        ends = found["centre"][own], found["spread"][own], points, found["weights"][own].T[used]
        processes.append(
            Process(found["relevance"][at], found["sizes"][at], *ends, sure[:, sure.any(axis=0)])
        )
    scales = Scales(found["power"], found["floor"])
    return Trained(outline, scales, columns, processes, found["tried"], found["largest"].item())


def held_out_node(found: Arrays) -> xr.Dataset:
    return declared(
        HELD_OUT_ARRAYS, {key: found[key] for key in HELD_OUT_ARRAYS}, feature=found["name"]
    )
