"""The labelled series of a study, and the plain panel that learners get from it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import xarray as xr

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.io.readers.typed_series import Visits
from metalica_grid.io.store import format_attributes, labels
from metalica_grid.methods.protocol import Panel

FEWEST_PAIRS = 10


def assemble(tables: Mapping[str, Visits], *, step: float | None) -> xr.Dataset:
    """Lay tables with the same variables out by alignment, subject, visit and variable."""
    name_of = _unique_names(next(iter(tables.values())).variables)
    variables = sorted(name_of, key=name_of.__getitem__)
    subjects = sorted({subject for visits in tables.values() for subject in visits.subject})
    longest = max(max(Counter(visits.subject).values()) for visits in tables.values())
    time = np.full((len(tables), len(subjects), longest), np.nan)
    value = np.full((*time.shape, len(variables)), np.nan)
    for layout, visits in enumerate(tables.values()):
        subject = np.searchsorted(labels(subjects), labels(visits.subject))
        order = np.lexsort((visits.time, subject))
        subject = subject[order]
        visit = np.arange(len(order)) - np.searchsorted(subject, subject)
        column_of = {variable: column for column, variable in enumerate(visits.variables)}
        columns = [column_of[variable] for variable in variables]
        time[layout, subject, visit] = visits.time[order]
        value[layout, subject, visit] = visits.values[order][:, columns]
    steps = [step or _median_gap(*one) for one in zip(time, _complete(value), strict=True)]
    return xr.Dataset(
        {
            "value": (("alignment", "subject", "visit", "variable"), value),
            "time": (("alignment", "subject", "visit"), time),
            "step": ("alignment", np.array(steps, dtype=float)),
            "time_name": ("alignment", labels(visits.clock for visits in tables.values())),
        },
        coords={
            "alignment": labels(tables),
            "subject": labels(subjects),
            "variable": labels(name_of[variable] for variable in variables),
            "layer": ("variable", labels(layer for layer, _ in variables)),
        },
        attrs=format_attributes("series"),
    )


def panel_of(series: xr.Dataset, alignment: str) -> Panel:
    """Return the visits at which every variable was observed, whatever subset is learned."""
    chosen = series.sel(alignment=alignment)
    complete = _complete(chosen["value"].values)
    subject = np.unique(np.nonzero(complete)[0], return_inverse=True)[1]
    gaps = np.diff(chosen["time"].values[complete], prepend=np.nan) / float(chosen["step"])
    # The margin keeps a gap of exactly half a step from being lost to rounding.
    follows = (np.abs(gaps - 1) <= 0.5 + 1e-9) & (np.diff(subject, prepend=-1) == 0)
    return Panel(chosen["value"].values[complete], subject, follows)


def audit_panel(series: xr.Dataset, alignment: str, panel: Panel, audit: Audit) -> None:
    """Record what a panel holds, and what of the series it leaves out."""
    chosen = series.sel(alignment=alignment)
    names, layer_of = series["variable"].values, series["layer"].values
    visited = chosen["time"].notnull().values
    missing = np.isnan(chosen["value"].values[visited])
    partly = np.zeros_like(missing)
    for layer in sorted(set(layer_of)):
        own = missing[:, layer_of == layer]
        if lacking := own.all(axis=1).sum():
            audit.count(alignment, lacking, f"visits lack {layer}, and are in no network")
        partly[:, layer_of == layer] = own & ~own.all(axis=1, keepdims=True)
    if partly.any():
        audit.count(
            alignment, partly.any(axis=1).sum(), "visits lack values, and are in no network"
        )
        audit.name(alignment, names[partly.any(axis=0)], "variables have missing values")

    subjects, pairs = len(np.unique(panel.subject)), int(panel.follows.sum())
    audit.count(alignment, subjects, "subjects have complete visits")
    audit.count(alignment, (np.bincount(panel.subject) >= 5).sum(), "subjects have 5 or more")
    audit.count(alignment, len(panel.values), "visits are complete")
    if np.isfinite(step := float(chosen["step"])):
        audit.count(alignment, step, f"is one step, in '{chosen['time_name'].item()}'")
    audit.count(alignment, pairs, "lagged pairs are usable")
    if unpaired := len(panel.values) - subjects - pairs:
        audit.count(alignment, unpaired, "gaps are not 0.5 to 1.5 steps long, and give no pair")
    present = series["subject"].values[_complete(chosen["value"].values).any(axis=1)]
    paired = set(present[panel.subject[panel.follows]])
    audit.name(
        alignment,
        set(series["subject"].values[visited.any(axis=1)]) - paired,
        "subjects have no lagged pair",
    )
    if pairs:
        audit.name(
            alignment,
            names[np.ptp(panel.values, axis=0) == 0],
            "variables are constant, and get no edges",
        )


def _unique_names(variables: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    uses = Counter(name for _, name in variables)
    names = {
        (layer, name): f"{layer}:{name}" if uses[name] > 1 else name for layer, name in variables
    }
    if clashes := [name for name, times in Counter(names.values()).items() if times > 1]:
        raise InputError(f"Two variables would both be called '{clashes[0]}'. Rename one column.")
    return names


def _complete(value: Floats) -> Bools:
    return np.asarray(~np.isnan(value).any(axis=-1))


def _median_gap(time: Floats, complete: Bools) -> float:
    subject = np.nonzero(complete)[0]
    gaps = np.diff(time[complete])[np.diff(subject) == 0]
    return float(np.median(gaps)) if len(gaps) else np.nan
