"""Figures of a whole trial: its design, and all that each treatment changed."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from metalica_grid.core.errors import InputError
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.queries import comparison_names
from metalica_grid.plot import style
from metalica_grid.results.results import Results

_MOST_PANELS, _LEAST_POINTS, _NAMED, _MOST_ROWS = 6, 10, 3, 25


def design(results: Results) -> style.Figure:
    """Draw the arms, with the windows of their treatments and the times of their visits.

    Parameters
    ----------
    results : Results

    Examples
    --------
    >>> figure = mg.plot.design(results)
    """
    style.check_results(results)
    clock, arms, arm_of, _ = results.timeline
    label, keys = results.label_of, dict[str, Any]()
    names = [f"{style.plain(label.get(arm.name, arm.name), 40)}\n{arm.size}" for arm in arms]
    drawn = style.figure(6 + style.inches(names, 9), 1.4 + 0.5 * len(arms))
    axes = drawn.subplots()
    given = dict.fromkeys(name for arm in arms for name, _, _ in arm.windows)
    shades = dict(zip(given, cycle(style.SHADES)))
    for y, arm in enumerate(arms):
        for name, start, end in arm.windows:
            look: Any = {"color": shades[name], "edgecolor": shades[name], "linewidth": 3}
            keys[style.plain(label.get(name, name), 30)] = axes.barh(
                y, end - start, 0.7, start, **look
            )
        axes.scatter(
            arm.times, [y] * len(arm.times), 22 * np.array(arm.shares), style.INK, zorder=2
        )
    keys["a visit; larger: more subjects"] = Line2D(
        [], [], ls="", marker="o", ms=4, color=style.INK
    )
    axes.set_yticks(range(len(arms)), names, size=9)
    axes.use_sticky_edges = False
    axes.set(xlabel=style.plain(clock), ylim=(len(arms) - 0.4, -0.6))
    if (every := len(set(arm_of.values()))) > len(arms):
        axes.set_title(f"The largest {len(arms)} of {every} arms", size=10)
    drawn.legend(keys.values(), keys, loc="outside upper center", ncols=3, frameon=False)
    return drawn


def volcano(results: Results, cause: Any = None) -> style.Figure:
    """Draw every feature's effect against its q, with a panel for each of up to six comparisons.

    Parameters
    ----------
    results : Results
    cause : str or list of str, optional
        The events, columns of treatments, or levels. By default, those with the surest effects.

    Examples
    --------
    >>> figure = mg.plot.volcano(results, "inulin")  # doctest: +SKIP
    """
    every = _comparisons(results, cause)
    panels = ([rows for rows in every if len(rows) >= _LEAST_POINTS] or every)[:_MOST_PANELS]
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)
    drawn = style.figure(max(4.2 * across, 5.5), 0.4 + 3.6 * down)
    for at, rows in enumerate(panels):
        axes, height = drawn.add_subplot(down, across, at + 1), -np.log10(rows["q"].clip(1e-300))
        found = rows["q"] <= LEVEL
        axes.scatter(
            rows["effect"], height, 14, list(map(style.sign_colour, rows["effect"] * found))
        )
        axes.axhline(-np.log10(LEVEL), color=style.INK, lw=0.7, ls=":")
        for k, (row, y) in enumerate(zip(rows[found][:_NAMED].itertuples(), height, strict=False)):
            axes.annotate(
                style.plain(results.label_of.get(row.target, row.target), 40),
                (row.effect, y),
                (0.03, 0.95 - 0.075 * k),
                textcoords="axes fraction",
                size=8,
                arrowprops={"arrowstyle": "-", "lw": 0.4, "color": style.INK, "relpos": (1, 0)},
            )
        top = 1.35 * max(height.max(), 1)
        axes.set(xlabel=style.quantity(results, rows), ylabel="−log10 q", ylim=(-top / 30, top))
        axes.set_title(_title(results, rows), size=10, loc="left")
    keys = [
        Line2D([], [], ls="", marker="o", color=style.sign_colour(sign), label=name)
        for name, sign in {"raised": 1, "lowered": -1, f"not found (q > {LEVEL})": 0}.items()
    ]
    drawn.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False)
    return drawn


def effects_over_time(results: Results, cause: Any = None) -> style.Figure:
    """Draw a heat map of one comparison's effect at each time, on the 25 surest features.

    Parameters
    ----------
    results : Results
    cause : str, optional
        An event, a column of treatments, or a level. By default, that with the surest effect.

    Examples
    --------
    >>> figure = mg.plot.effects_over_time(results, "inulin")  # doctest: +SKIP
    """
    rows = _comparisons(results, cause)[0]
    rows = (found if len(found := rows[rows["q"] <= LEVEL]) else rows)[:_MOST_ROWS]
    if (points := rows[[*KEY, "target"]].merge(results.courses())).empty:
        raise InputError("There is nothing to draw: that effect has no course over time.")
    points = points[points["clock"] == points["clock"].iloc[0]]
    table = points.pivot_table("effect", "target", "time", sort=False).sort_index(axis=1)
    names = [style.plain(results.label_of.get(one, one), 60) for one in table.index]
    drawn = style.figure(6 + style.inches(names, 8), 1.8 + 0.2 * max(len(names), 5))
    axes, limit = drawn.subplots(), table.abs().max().max()
    axes.set_facecolor("#e3e7eb")
    mesh = axes.pcolormesh(table.to_numpy(), cmap=style.SIGNED, vmin=-limit, vmax=limit)
    drawn.colorbar(mesh, label=style.quantity(results, rows))
    during = table.columns.isin(points.loc[points["phase"] == "during", "time"])
    axes.plot(np.flatnonzero(during) + 0.5, np.full(during.sum(), -0.4), "s", color=style.INK, ms=3)
    shown = np.arange(0, table.shape[1], -(-table.shape[1] // 10))
    axes.set_xticks(shown + 0.5, [f"{time:.3g}" for time in table.columns[shown]])
    axes.set_yticks(np.arange(len(names)) + 0.5, names, size=8)
    clock = style.plain(points["clock"].iloc[0])
    axes.set(xlabel=f"{clock} (a square marks the treatment)", ylim=(len(names), -0.8))
    axes.set_title(_title(results, rows), size=10, loc="left")
    return drawn


def _comparisons(results: Results, cause: Any) -> list[pd.DataFrame]:
    """Give the effects of each comparison in each unit, the surest first."""
    style.check_results(results)
    if (rows := results.effects(cause=cause).dropna(subset="q")).empty:
        raise InputError("There is nothing to draw: no effect of a treatment or group was tested.")
    return [own for _, own in rows.groupby([*KEY, "unit"], sort=False)]


def _title(results: Results, rows: pd.DataFrame) -> str:
    name, versus = comparison_names(rows[:1]).item(), rows["versus"].iloc[0]
    return style.plain(results.label_of.get(name, name) + f" against {versus}" * bool(versus), 50)
