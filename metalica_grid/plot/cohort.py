"""Figures of the input."""

from typing import Any

import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.plot.style import INK, Figure, figure, plain
from metalica_grid.results import figures
from metalica_grid.results.results import Results

_HUES = (figures.POSITIVE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", figures.NEGATIVE, INK)
_MOST_NAMED = 70


def visits(results: Results) -> Figure:
    """Draw each subject's visits on a time line.

    Parameters
    ----------
    results : Results

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mg.plot.visits(results)
    """
    table = figures.visit_table(results.series)
    rows, subjects = pd.factorize(table["subject"])
    drawn = figure(9, 1.4 + 0.15 * min(len(subjects), _MOST_NAMED))
    axes = drawn.subplots()
    for complete, name in ((True, "every layer"), (False, "some layers")):
        own = table["complete"] == complete
        style: Any = {
            "color": figures.POSITIVE,
            "mfc": figures.POSITIVE if complete else "white",
            "ms": 4,
        }
        axes.plot(table["time"][own], rows[own], "o", label=name, **style)
    if len(subjects) <= _MOST_NAMED:
        axes.set_yticks(range(len(subjects)), [plain(name, 24) for name in subjects], size=8)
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

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mg.plot.alignment(results, "E. coli")  # doctest: +SKIP
    """
    series = results.series
    if series.sizes["alignment"] < 2:
        raise InputError(f"{results.path} does not have both unaligned and aligned series.")
    at = (figures.most_varying(series, 1) if variable is None else results.variables(variable))[0]
    drawn = figure(10, 3.6)
    panels = drawn.subplots(1, 2, sharey=True)
    for axes, name in zip(panels, ("unaligned", "aligned"), strict=True):
        own = series.sel(alignment=name).isel(variable=at)
        axes.set_prop_cycle(color=_HUES)
        axes.plot(own["time"].values.T, own["value"].values.T, lw=1)
        axes.set(title=name, xlabel=_clock(results))
    panels[0].set_ylabel(plain(results.labels[at], 34, 2))
    return drawn


def _clock(results: Results) -> str:
    return plain(results.series["time_name"].values[0])
