"""Figures of many effects at once."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.queries import comparison_names
from metalica_grid.plot import style
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures
from metalica_grid.results.views.claims import GRADED, LOOKS, NOT_TESTED, Look, is_discounted
from metalica_grid.results.views.matrix import MOST_ON_A_SIDE, by_layers, graded_links, matrix_of

_MOST_ROWS, _CELL = 500, 0.2  # the cell in inches


def forest(results: Results, table: pd.DataFrame | None = None, *, top: int = 25) -> style.Figure:
    """Draw a forest plot: each effect with its 95% interval. Those not found are hollow and grey.

    Parameters
    ----------
    results : Results
    table : pandas.DataFrame, optional
        Rows of their effects, links, events or differences. By default, the richest subsets'
        direct links. For links, the plot shows the direct effect, whatever the grade.
    top : int
        Draw only this many rows, the first. At most 500.

    Examples
    --------
    >>> figure = mg.plot.forest(results, results.links(omics="TGM", top=10))
    """
    style.check_results(results)
    _check_top(top)
    table = results.links(omics=results.richest, grade="direct") if table is None else table
    every, quantity = _estimates(results, table)
    rows = every[:top]
    height = 0.1 + 0.16 * max(name.count("\n") + 1 for name in rows["name"])
    drawn = style.figure(5 + style.inches(rows["name"], 9), 1.1 + height * len(rows))
    axes, places = drawn.subplots(), np.arange(len(rows))
    for y, row in enumerate(rows.itertuples()):
        colour = style.sign_colour(row.effect if row.found else 0)
        axes.plot([row.low, row.high], [y, y], color=colour)
        axes.plot(row.effect, y, "o", color=colour, mfc=colour if row.found else "white")
    axes.axvline(0, color=style.INK, lw=0.8)
    axes.set(xlabel=f"{quantity}, with its 95% interval", ylim=(len(rows) - 0.4, -0.6))
    axes.set_yticks(places, rows["name"], size=9)
    axes.secondary_yaxis("right").set_ticks(places, [f"q {q:.2g}" for q in rows["q"]], size=9)
    if len(rows) < len(every):
        axes.set_title(f"The first {len(rows)} of {len(every):,}", size=10)
    return drawn


def _estimates(results: Results, table: Any) -> tuple[pd.DataFrame, str]:
    rows = table if isinstance(table, pd.DataFrame) else pd.DataFrame()
    quantity = "difference" if "groups" in rows else "direct effect"
    rows = rows.rename(columns={"event": "cause", "difference": "effect"})
    if "cause" in rows:
        quantity = style.quantity(results, rows) if "unit" in rows and len(rows) else "effect"
        rows = rows.assign(source=comparison_names(rows) if "level" in rows else rows["cause"])
    if not {"source", "target", "effect", "low", "high", "q"} <= {*rows}:
        raise InputError("Give a table of effects, links or differences, like results.links().")
    if (rows := rows.dropna(subset=["low", "q"])).empty:
        raise InputError("There is nothing to draw: no direct link, or no row with an interval.")
    found = rows["q"] <= LEVEL
    if "grade" in rows:
        found &= ~is_discounted(results, rows)
    label = results.label_of
    several = "omics" in rows and rows["omics"].nunique() > 1

    def name(row: dict[str, Any]) -> str:
        ends = [label.get(row[end], row[end]) for end in ("source", "target")]
        if "cause" not in row:
            figures.nodes_of(results.variables.place, row)  # it must be of these results
        against = row.get("versus") and f"against {row['versus']}"
        when = row.get("lag") and "a step later"
        more: list[Any] = [when, row.get("groups"), against, several and row["omics"]]
        words = [style.plain(one, 60) for one in (*ends, ", ".join(filter(None, more)))]
        joint = " →\n" if sum(map(len, words)) > 60 else " → "
        return joint.join(words[:2]) + (f" ({words[2]})" if words[2] else "")

    return rows.assign(found=found, name=list(map(name, rows.to_dict("records")))), quantity


def heat_map(
    results: Results,
    source: str | None = None,
    target: str | None = None,
    *,
    top: int = MOST_ON_A_SIDE,
) -> style.Figure:
    """Draw the links from one layer to another. Colour is the effect, and a mark gives the grade.

    Only links with a grade are coloured. Each is shown at its surer lag, and in the richest subset
    that allows it.

    Parameters
    ----------
    results : Results
    source, target : str, optional
        The layers of the rows and of the columns. By default, taxa and metabolites if any such
        link has a grade, and else the two layers with the most.
    top : int
        Draw only this many rows and columns, those of the strongest links. At most 500.

    Examples
    --------
    >>> figure = mg.plot.heat_map(results, "taxa", "genes")
    """
    style.check_results(results)
    _check_top(top)
    known = list(dict.fromkeys(results.variables.kind))
    for layer in {source, target} - {None, *known}:
        raise InputError(f"These results have no layer {layer!r}. {suggest(layer, known)}")
    parts = by_layers(results, graded_links(results))
    layers = next((one for one in parts if (source or one[0], target or one[1]) == one), None)
    if layers is None:
        others = f" Some do from {some(map(' to '.join, parts), most=12)}." if parts else ""
        raise InputError(f"There is nothing to draw: no such link has a grade.{others}")
    matrix = matrix_of(results, layers, parts[layers], top)
    sides = matrix.sources, matrix.targets
    rows, columns = ([style.plain(results.labels[at]) for at in side] for side in sides)
    claims = matrix.cells["claim"].to_numpy().reshape(len(rows), -1)
    shades = matrix.cells["shade"].to_numpy().reshape(len(rows), -1)
    sizes = (
        _CELL * len(columns) + style.inches(rows, 8),
        _CELL * len(rows) + style.inches(columns, 8),
    )
    drawn = style.figure(max(sizes[0] + 1.7, 6), max(sizes[1], 2) + 1.3)
    axes: Any = drawn.subplots()
    mesh = axes.pcolormesh(shades, cmap=style.SIGNED, alpha=0.8, vmin=-1, vmax=1)
    bar = drawn.colorbar(mesh, label="effect", extend="both", shrink=min(1, 12 / len(rows)))
    ticks = np.linspace(-1, 1, 5)
    bar.set_ticks(list(ticks), labels=[f"{one:.2g}" for one in matrix.limit * ticks * abs(ticks)])
    keys: list[Any] = []
    for claim in (one for one in (*GRADED, NOT_TESTED) if one in claims):
        y, x = np.nonzero(claims == claim)
        keys += axes.plot(x + 0.5, y + 0.5, ls="", label=claim, **_mark(LOOKS[claim]))
    keys.append(Patch(facecolor="white", edgecolor="#c9d0d6", label="not found"))
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, size=8, rotation=90)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=8)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    axes.tick_params(length=0)
    drawn.legend(
        handles=keys, loc="outside upper center", ncols=5, title=matrix.title, frameon=False
    )
    return drawn


def _mark(look: Look) -> dict[str, Any]:
    if not look.shape:
        return {"marker": [(-1, -1), (1, 1)], "color": "#c9d0d6", "ms": 9}
    size = {"ms": 5} if look.filled else {"ms": 3, "mfc": "none", "mew": 0.6}
    return {"marker": style.MARKERS[look.shape], "color": "black", **size}


def _check_top(top: int) -> None:
    check_limits(top)
    if not top or top > _MOST_ROWS:
        raise InputError(f"top is {top}. Give a number from 1 to {_MOST_ROWS}.")
