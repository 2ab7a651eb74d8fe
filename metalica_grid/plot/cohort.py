"""Figures of the input."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.errors import InputError
from metalica_grid.io.stores.series import window_table
from metalica_grid.plot.style import HUES, SHADES, Figure, check_results, figure, plain
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures

_MOST_NAMED, _MOST_PANELS = 70, 12


def visits(results: Results) -> Figure:
    """Draw each subject's visits on a time line.

    Parameters
    ----------
    results : Results

    Examples
    --------
    >>> figure = mg.plot.visits(results)
    """
    check_results(results)
    table = results.visits
    rows, subjects = pd.factorize(table["subject"])
    drawn = figure(9, 1.4 + 0.15 * min(len(subjects), _MOST_NAMED))
    axes = drawn.subplots()
    for complete, name in ((True, "every layer"), (False, "some layers")):
        own = table["complete"] == complete
        style: Any = {"color": figures.POSITIVE, "mfc": None if complete else "white", "ms": 4}
        axes.plot(table["time"][own], rows[own], "o", label=name, **style)
    if len(subjects) <= _MOST_NAMED:
        axes.set_yticks(range(len(subjects)), [plain(name) for name in subjects], size=8)
    else:
        axes.set_yticks([])
    axes.set(xlabel=_clock(results), ylabel=f"{len(subjects)} subjects", ylim=(len(subjects), -1))
    drawn.legend(loc="outside upper center", ncols=2)
    return drawn


def alignment(results: Results, variable: str | None = None) -> Figure:
    """Draw every subject's curve of one variable, before and after alignment.

    Parameters
    ----------
    results : Results
    variable : str, optional
        By default, the taxon that varies most.

    Examples
    --------
    >>> figure = mg.plot.alignment(results, "E. coli")  # doctest: +SKIP
    """
    check_results(results)
    series = results.series
    if series.sizes["alignment"] < 2:
        raise InputError(f"{results.title} does not have both unaligned and aligned series.")
    at = (figures.most_varying(series, 1) if variable is None else results.positions(variable))[0]
    drawn = figure(10, 3.6)
    panels = drawn.subplots(1, 2, sharey=True)
    for axes, name in zip(panels, ("unaligned", "aligned"), strict=True):
        own = series.sel(alignment=name).isel(variable=at)
        axes.set_prop_cycle(color=HUES)
        axes.plot(own["time"].values.T, own["value"].values.T, lw=1)
        axes.set(title=name, xlabel=_clock(results))
    panels[0].set_ylabel(plain(results.labels[at], 34))
    return drawn


def events(results: Results, variable: Any = None) -> Figure:
    """Draw each subject's series as they were measured, with the events' windows shaded.

    It has a panel for each subject. More than 12 get a panel for each arm, with its mean in bold.
    At a hollow point, the feature was not detected.

    Parameters
    ----------
    results : Results
    variable : str or list of str, optional
        By default, the feature that each event moves most surely.

    Examples
    --------
    >>> figure = mg.plot.events(results, "E. coli")  # doctest: +SKIP
    """
    check_results(results)
    if (windows := window_table(results.series)).empty:
        raise InputError(f"{results.title} has no events. Name their table under [events].")
    effects = results.effects()
    effects = effects[effects["target"].isin(results.variables.names)]
    surest = effects.drop_duplicates("cause")["target"].unique().tolist()
    chosen = results.positions(surest if variable is None else variable)[: len(HUES)]
    courses = {at: figures.time_courses(results.series, at) for at in chosen}
    clock, arms, arm_of, zero = results.timeline
    if len(arm_of) > _MOST_PANELS:
        panels = {
            f"{results.label_of.get(arm.name, arm.name)} ({arm.size})": (
                [one for one in arm_of if arm_of[one] == arm.name],
                arm.windows,
            )
            for arm in arms
        }
    else:
        clock, zero = results.series["time_name"].values[0], dict.fromkeys(zero, 0.0)
        spans = windows.set_index("subject")
        panels = {one: ([one], spans[spans.index == one].to_numpy().tolist()) for one in arm_of}
    given = dict.fromkeys(name for _, own in panels.values() for name, _, _ in own)
    shades, step = dict(zip(given, cycle(SHADES))), results.series["step"].values[0]
    columns = int(np.ceil(np.sqrt(len(panels) / 3)))
    rows = -(-len(panels) // columns)
    drawn = figure(9, 1.8 + 1.5 * rows)
    places = drawn.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    legend: dict[str, Any] = {}
    for axes, (title, (subjects, own)) in zip(places, panels.items(), strict=False):
        for name, start, end in own:
            shaded = axes.axvspan(start, end, color=shades[name], alpha=0.6)
            legend[results.label_of.get(name, name)] = shaded
        for at, hue in zip(chosen, HUES, strict=False):
            if series := [courses[at][k] - [zero[k], 0, 0] for k in subjects if k in courses[at]]:
                legend[results.labels[at]] = _courses(axes, series, step, hue)
        axes.set_title(plain(title), size=9, loc="left")
    for axes in places[len(panels) :]:
        axes.set_visible(False)
    names = [plain(name, 36) for name in legend]
    drawn.legend(legend.values(), names, loc="outside upper center", ncols=3)
    drawn.supxlabel(f"{plain(clock)} (hollow: not detected)", size=10)
    drawn.supylabel(figures.measured_in(results.series, chosen), size=10)
    return drawn


def _courses(axes: Any, series: list[Floats], step: float, hue: str) -> Any:
    """Draw some subjects' `[visit, time, value or whether it was missed]`, and their mean."""
    alpha = 1 if len(series) == 1 else 0.25
    for own in series:
        (line,) = axes.plot(own[:, 0], own[:, 1], color=hue, lw=1, alpha=alpha)
    time, value, missed = np.vstack(series).T
    for shown, fill in ((missed == 0, hue), (missed == 1, "white")):
        axes.plot(time[shown], value[shown], "o", color=hue, mfc=fill, ms=2.5, alpha=alpha)
    if len(series) > 1:
        slots = pd.DataFrame({"time": time, "value": value}).groupby(np.round(time / step))
        means = slots.mean()[slots.size() >= len(series) / 4]  # a stray visit is no arm's mean
        (line,) = axes.plot(means["time"], means["value"], color=hue, lw=2.5)
    return line


def _clock(results: Results) -> str:
    return plain(results.series["time_name"].values[0])
