"""Figures of the input."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.io.stores.series import window_table
from metalica_grid.plot.style import HUES, Figure, check_results, figure, plain
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures

_SHADES = ("#d9d9d9", "#fde3b8", "#cde7f5", "#d7ecd9", "#efd6e6")
_MOST_NAMED, _MOST_PANELS = 70, 48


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

    It has a panel for each subject. Those with a window come first, and 48 fit.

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
    treated, shades = set(windows["subject"]), dict(zip(windows["event"].unique(), cycle(_SHADES)))
    everyone = sorted(results.series["subject"].values, key=lambda one: one not in treated)
    subjects = everyone[: min(max(2 * len(treated), 6), _MOST_PANELS)]
    columns = int(np.ceil(np.sqrt(len(subjects) / 3)))
    rows = -(-len(subjects) // columns)
    drawn = figure(max(9, 3.2 * columns), 1.6 + 1.3 * rows)
    panels = drawn.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    legend: dict[tuple[bool, Any], Any] = {}
    for axes, subject in zip(panels, subjects, strict=False):
        for one in windows[windows["subject"] == subject].itertuples():
            shaded = axes.axvspan(one.start, one.end, color=shades[one.event], alpha=0.6)
            legend[False, results.variables.place[one.event]] = shaded
        for at, hue in zip(chosen, HUES, strict=False):
            if subject in courses[at]:
                time, value = courses[at][subject].T
                (legend[True, at],) = axes.plot(time, value, ".-", color=hue, lw=1, ms=3)
        axes.set_title(plain(subject), size=9, loc="left")
    for axes in panels[len(subjects) :]:
        axes.set_visible(False)
    names = [plain(results.labels[at], 36) for _, at in sorted(legend)]
    handles = [legend[key] for key in sorted(legend)]
    drawn.legend(handles, names, loc="outside upper center", ncols=3)
    drawn.supxlabel(f"{_clock(results)} ({len(subjects)} of {len(everyone)} subjects)", size=10)
    drawn.supylabel("value, on the scale of the analysis", size=10)
    return drawn


def _clock(results: Results) -> str:
    return plain(results.series["time_name"].values[0])
