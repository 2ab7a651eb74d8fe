"""The audit's account of a series' visits."""

import numpy as np

from metalica_grid.core.audit import Audit
from metalica_grid.data.panel import Panel
from metalica_grid.data.series import Series


def audit_visits(series: Series, alignment: str, panel: Panel, audit: Audit) -> None:
    """Record what the learners' panel holds, and what of the series it leaves out."""
    missing = np.isnan(series.values) & ~series.sampled
    partly = np.zeros_like(missing)
    for layer in series.layers:
        own = missing[:, series.layer == layer]
        if lacking := own.all(axis=1).sum():
            audit.count(alignment, lacking, f"visits lack {layer}, and are in no network")
        partly[:, series.layer == layer] = own & ~own.all(axis=1, keepdims=True)
    if partly.any():
        lacking = partly.any(axis=1).sum()
        audit.count(alignment, lacking, "visits lack values, and are in no network")
        audit.name(alignment, series.names[partly.any(axis=0)], "variables have missing values")

    subjects, pairs = len(np.unique(panel.subject)), int(panel.follows.sum())
    audit.count(alignment, subjects, "subjects have complete visits")
    followed = (np.bincount(panel.subject) >= 5).sum()
    audit.count(alignment, followed, "subjects have 5 or more complete visits")
    if (units := len(np.unique(panel.stretch))) > subjects:
        audit.count(alignment, units, "stretches of time stand in for so few subjects")
    audit.count(alignment, len(panel.values), "visits are complete")
    if np.isfinite(series.step):
        audit.count(alignment, series.step, f"units of '{series.clock}' make one time step")
    audit.count(alignment, pairs, "lagged pairs are usable")
    if unpaired := len(panel.values) - subjects - pairs:
        hint = "; for another step, set it under [preprocess]" if unpaired >= pairs else ""
        audit.count(
            alignment, unpaired, f"gaps are not 0.5 to 1.5 steps long, and give no pair{hint}"
        )
    paired = series.complete().subjects[panel.subject[panel.follows]]
    audit.name(alignment, {*series.subjects} - {*paired}, "subjects have no lagged pair")
    if pairs:
        constant = series.names[np.ptp(panel.values, axis=0) == 0]
        audit.name(
            alignment,
            constant,
            "variables are constant, or only follow the design, and get no edges",
        )
