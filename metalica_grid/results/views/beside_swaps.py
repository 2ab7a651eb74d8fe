"""The real results beside those of swapped layers, and beside known biology."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.results.results import Results
from metalica_grid.results.wording.checks import lagged_counts

_GRADES = {
    "n_links": "direct links",
    "n_sets": "sets",
    "n_associated": "associated links",
    "n_chains": "chains",
    "n_leads": "leads",
}
_GRID_MEASURES = {
    "share": ("edges that unroll", "{:.0%}"),
    "unrollings": ("unrollings per setting", "{:,.0f}"),
    "mean_score": ("mean score", "{:.2f}"),
    "best_score": ("best score", "{:.2f}"),
}


class Contrast(NamedTuple):
    what: str
    real: str
    swapped: str  # the mean, and the range


def comparison(results: Results, control: pd.DataFrame | None) -> list[Contrast]:
    """Compare what the richest subsets give. `control` is the table of the DBN's unrollings."""
    rows, among = [], "" if results.variables.learned.all() else " among the features"
    for subset in results.richest:
        counts = results.counts(subset)
        if len(counts) > 1 and counts["n_tested"].get(0):
            for key, what in _GRADES.items():
                real, *swapped = counts[key]
                if key in ("n_links", "n_chains") or counts[key].any():
                    rows.append(_contrast(f"{subset}: {what}{among}", real, swapped, "{:,.6g}"))
        if results.has_tests and (lagged := lagged_counts(results.evidence, subset)):
            what = f"{subset}: lagged links, against shuffled visits"
            rows.append(_contrast(what, lagged[0], lagged[1:], "{:,.6g}"))
        if control is not None:
            rows += _grid_rows(control[control["richer"] == subset])
    return rows


def _grid_rows(control: pd.DataFrame) -> Iterator[Contrast]:
    if control.empty:
        return
    base = min(control["base"], key=lambda subset: (subset != "T", len(subset)))
    for alignment, own in control[control["base"] == base].groupby("alignment"):
        real, swapped = own[own["swap"] == 0], own[own["swap"] > 0]
        named = f", {alignment}" if control["alignment"].nunique() > 1 else ""
        for column, (what, style) in _GRID_MEASURES.items() if len(real) and len(swapped) else ():
            title = f"DBN{named}, {base} in {own['richer'].iloc[0]}: {what}"
            yield _contrast(title, real[column].item(), swapped[column].dropna().tolist(), style)


def _contrast(what: str, real: float, swapped: Sequence[float], style: str) -> Contrast:
    mean, low, high = (style.format(one(swapped or [0])) for one in (np.mean, np.min, np.max))
    spread = mean if low == high else f"{mean} ({low} to {high})"
    shown = "none" if pd.isna(real) else style.format(real)
    return Contrast(what, shown, spread if swapped else "none")


def enrichment_lines(results: Results) -> list[str]:
    table = results.enrichment()
    return [
        f"Known links in {row.omics}: {row.known_found} of the {row.found} found are among the "
        f"{row.known} known ones tested. Chance gives {row.expected:.1f} (p = {row.p:.2g})."
        for row in table[table["omics"].isin(results.richest)].itertuples()
    ]
