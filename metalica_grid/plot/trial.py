"""Figures of what a treatment did over time."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.effects.arrays import KEY, LOG_FOLD
from metalica_grid.effects.queries import comparison_names
from metalica_grid.plot import style
from metalica_grid.results.results import Results

_MOST_PANELS, _PANELS_BY_DEFAULT = 12, 4


def means(results: Results, variable: Any = None) -> style.Figure:
    """Draw each arm's mean over time, with its 95% interval.

    Parameters
    ----------
    results : Results
    variable : str or list of str, optional
        Each gets a panel, and 12 fit. By default, the four that move most surely.

    Examples
    --------
    >>> figure = mg.plot.means(results, "Bifidobacterium")  # doctest: +SKIP
    """
    style.check_results(results)
    rows = results.means(variable=variable)
    return _panels(results, rows.assign(name=rows["arm"]), "mean", variable is None)


def courses(results: Results, variable: Any = None, *, cause: Any = None) -> style.Figure:
    """Draw effects over time, with their 95% intervals. Points are filled during the treatment.

    Parameters
    ----------
    results : Results
    variable : str or list of str, optional
        Each gets a panel, and 12 fit. By default, the four that move most surely.
    cause : str or list of str, optional
        Draw only the effects of these events, columns of treatments, or levels.

    Examples
    --------
    >>> figure = mg.plot.courses(results, "Bifidobacterium", cause="inulin")  # doctest: +SKIP
    """
    style.check_results(results)
    rows = results.courses(variable=variable, cause=cause)
    names = comparison_names(rows[KEY]) + " against " + rows["versus"].astype(object)
    return _panels(results, rows.assign(name=names), "effect", variable is None)


def _panels(results: Results, rows: pd.DataFrame, value: str, by_default: bool) -> style.Figure:
    if rows.empty:
        raise InputError(
            "There is nothing to draw: arms need [events], or treatments or a group under "
            "[samples]. The effects of inoculated species have only courses."
        )
    targets = rows["target"].unique()[: _PANELS_BY_DEFAULT if by_default else _MOST_PANELS]
    rows, effects = rows[rows["target"].isin(targets)], results.effects()
    units = effects.drop_duplicates("target").set_index("target")["unit"]
    hues = dict(zip(rows["name"].unique(), cycle(style.HUES)))
    label = results.label_of
    across = int(np.ceil(np.sqrt(len(targets))))
    down = -(-len(targets) // across)
    drawn = style.figure(max(4.6 * across, 6.5), 3 * down + 0.3 + 0.12 * len(hues))
    keys: dict[str, Any] = {}
    for at, target in enumerate(targets):
        axes, own = drawn.add_subplot(down, across, at + 1), rows[rows["target"] == target]
        keys |= _series(axes, own, value, hues)
        quantity = units[target]
        if value == "mean":
            quantity = "mean natural log of the abundance" if quantity == LOG_FOLD else "mean"
        else:
            quantity = style.quantity(results, effects[effects["target"] == target])
            axes.axhline(0, color=style.INK, lw=0.8)
        clocks = style.plain(", or ".join(own["clock"].unique()), 50)
        axes.set(xlabel=clocks, ylabel=quantity)
        axes.set_title(style.plain(label.get(target, target), 50), size=10, loc="left")
    names = [style.plain(name, 40) for name in keys]
    drawn.legend(keys.values(), names, loc="outside upper center", ncols=2 + across // 2)
    return drawn


def _series(axes: Any, rows: pd.DataFrame, value: str, hues: dict[str, str]) -> dict[str, Any]:
    """Set the series a little apart in time, so that no interval hides another."""
    apart, keys = 0.4 * (np.ptp(rows["time"]) or 1) / rows["time"].nunique() / len(hues), {}
    for at, (name, hue) in enumerate(hues.items()):
        if len(own := rows[rows["name"] == name]):
            time, size = own["time"] + apart * (at - (len(hues) - 1) / 2), 4 - 2 * (len(own) > 30)
            axes.vlines(time, own["low"], own["high"], color=hue, alpha=0.5, lw=1)
            (keys[name],) = axes.plot(time, own[value], "o-", color=hue, lw=1, ms=size)
            if "phase" in own:
                off = own["phase"] != "during"
                axes.plot(time[off], own[value][off], "o", color=hue, mfc="white", ms=size)
    return keys
