"""Figures of the whole sweep."""

from typing import Any

import numpy as np

from metalica_grid.core.errors import InputError
from metalica_grid.plot.style import Figure, check_results, figure, shaded_table
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures


def unrolled_share(results: Results, *, by_setting: bool = False, **wanted: Any) -> Figure:
    """Draw the share of edges that unroll, as in the paper's Figure 3.

    Parameters
    ----------
    results : Results
    by_setting : bool
        Whether to split each method by its main setting, as in its Figure 2.
    **wanted
        Keywords of `Results.unrolled_share`.

    Examples
    --------
    >>> figure = mg.plot.unrolled_share(results, by_setting=True)
    """
    check_results(results)
    shares = results.unrolled_share(**wanted)
    title = "Share of edges unrolled, and the unrollings' mean score"
    return shaded_table(figures.share_table(shares, by_setting=by_setting), title)


def negative_control(results: Results) -> Figure:
    """Draw the DBN's unrollings on the real cohort beside those on swapped layers.

    Parameters
    ----------
    results : Results

    Examples
    --------
    >>> figure = mg.plot.negative_control(results)
    """
    check_results(results)
    control = results.negative_control()
    if control.empty:
        raise InputError("There is no negative control. It needs the DBN, and swaps above 0.")
    groups = control.groupby(["alignment", "base", "richer"])
    drawn = figure(9, 1.4 + 0.25 * len(groups))
    titles = "share unrolled", "unrollings per setting", "best score"
    measures = dict(zip(("share", "unrollings", "best_score"), titles, strict=True))
    panels, real = drawn.subplots(1, len(measures), sharey=True), control["swap"] == 0
    for axes, (column, title) in zip(panels, measures.items(), strict=True):
        x, y = control[column], groups.ngroup()
        axes.plot(x[~real], y[~real], "x", color=figures.NEGATIVE, label="swapped")
        axes.plot(x[real], y[real], "o", color=figures.POSITIVE, label="real")
        axes.set_xlabel(title)
    names = [f"{alignment}, {base} in {richer}" for (alignment, base, richer), _ in groups]
    panels[0].set_yticks(np.arange(len(names)), names)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    drawn.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return drawn
