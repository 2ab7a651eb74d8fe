"""Figures of one row of chains, links, unrollings or de-confoundings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.analysis.networks import Setting
from metalica_grid.core.errors import InputError
from metalica_grid.core.layers import EVENTS
from metalica_grid.io.series import stored_series
from metalica_grid.plot.style import INK, Figure, figure, heat_map, marker, plain, sign_colour
from metalica_grid.results import figures
from metalica_grid.results.results import Results


class _Finding:
    def __init__(self, results: Results, row: Mapping[str, Any]) -> None:
        self.nodes = figures.nodes_of(results.axes, row)
        self.confounded = "confounder" in row
        self.edges = figures.edges_of(self.nodes, confounded=self.confounded)
        self.base = row.get("base")
        self.richer = row.get("richer") or row["omics"]
        subset = row.get("omics") or self.richer
        self.tests = [results.link(subset, *edge, row.get("lag")) for edge in self.edges]
        for step, test in enumerate(self.tests, start=1):
            if row.get(f"grade_{step}") == "known":
                test["grade"] = "known"


def chain(results: Results, row: Mapping[str, Any]) -> Figure:
    """Draw a finding as in the paper's Figure 4: the base edge above what replaces it.

    Parameters
    ----------
    results : Results
    row : pandas.Series
        One row of their chains, links, unrollings or de-confoundings.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mg.plot.chain(results, results.chains().iloc[0])
    """
    found = _Finding(results, row)
    drawn, last = figure(2.4 * len(found.nodes), 2.6), len(found.nodes) - 1
    axes = drawn.subplots()

    def join(start: float, end: float, y: float, words: str, **style: Any) -> None:
        style |= {"arrowstyle": "-|>", "shrinkA": 12, "shrinkB": 12, "lw": 2}
        axes.annotate("", (end, y), (start, y), arrowprops=style)
        axes.text((start + end) / 2, y + 0.1, words, ha="center", size=9)

    for step, test in enumerate(found.tests):
        effect, words = _claim(test)
        if words:
            size = "" if np.isnan(effect) else f"{effect:+.2g}, "
            words = f"{size}{'lagged' if test['lag'] else 'same visit'}\n{words}"
        ends = (1, 2 * step) if found.confounded else (step, step + 1)
        join(
            *ends,
            0,
            words,
            color=sign_colour(effect),
            ls=":" if test.get("grade") in ("associated", "known") else "-",
        )
    for x, node in enumerate(found.nodes):
        heights = [0, 1] if found.base and x in (0, last) else [0]
        axes.plot([x] * len(heights), heights, marker(results.layers[node]), color=INK, ms=14)
        axes.text(x, -0.2, plain(results.labels[node], 22, 3), ha="center", va="top")
    axes.text(-0.5, 0, found.richer, weight="bold", va="center")
    if found.base:
        join(0, last, 1, _direct_edge(results, found), color=figures.NEUTRAL, ls="--")
        axes.text(-0.5, 1, found.base, weight="bold", va="center")
    if row.get("grade") in ("lead", "one of a set", "associated"):
        drawn.suptitle(f"{row['grade']}: not shown to be direct", size=10)
    elif pd.notna(row.get("q")):
        drawn.suptitle(f"q = {row['q']:.2g}", size=10)
    axes.set(xlim=(-0.55, last + 0.5), ylim=(-0.8, 1.3))
    axes.set_axis_off()
    return drawn


def _claim(test: Mapping[str, Any]) -> tuple[float, str]:
    """Give the effect and the q of a link's own grade. An untested one has no words."""
    if test.get("grade") == "known":
        return np.nan, "only known"
    if test.get("grade") == "measured":
        return test["share"], "measured"
    if test.get("grade") == "associated":
        return test["association_effect"], f"associated, q {test['association_q']:.2g}"
    return test.get("effect", np.nan), f"q {test['q']:.2g}" if pd.notna(test.get("q")) else ""


def _direct_edge(results: Results, found: _Finding) -> str:
    held = results.grid.places(results.axes.names[[found.nodes[0], found.nodes[-1]]]) >= 0
    if found.base not in results.axes.subsets or not held.all():
        return "the direct edge (not learned)"
    best = np.nan_to_num(_supports(results, found).iloc[:, 0].max())
    said = "in no network" if best < results.threshold(None) else f"support up to {best:.2f}"
    return f"the direct edge ({said})"


def points(results: Results, row: Mapping[str, Any]) -> Figure:
    """Draw the visits behind each link, as distances from their subject's mean.

    A link that rests on differences between subjects shows those means instead.

    Parameters
    ----------
    results : Results
    row : pandas.Series
        One row of their chains, links, unrollings or de-confoundings.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mg.plot.points(results, results.chains().iloc[0])
    """
    found = _Finding(results, row)
    if "unaligned" not in results.series["alignment"]:
        raise InputError(f"{results.path} has no unaligned series to draw.")
    cohort = stored_series(results.series)
    values = figures.deviations(cohort)
    drawn = figure(3.3 * len(found.edges), 3.4)
    panels = drawn.subplots(1, len(found.edges), squeeze=False)[0]
    for axes, (source, target), test in zip(panels, found.edges, found.tests, strict=True):
        lag, colour = test.get("lag", 1), sign_colour(_claim(test)[0])
        earlier = figures.paired_visits(cohort, cohort.layer[target])[cohort.layer[source]]
        x, y = values[:, source], values[:, target]
        x = np.append(x, np.nan)[earlier] if lag else x
        unit = "(SD, a step earlier)" if lag else "(SD)"
        if test.get("rests_on") == "between subjects":
            (x, y), unit = figures.levels(cohort).T[[source, target]], "(subjects' means, SD)"
        if cohort.layer[source] == EVENTS:  # whose effect the other values have lost
            observed = results.series["observed"].sel(alignment="unaligned")[..., target].values
            seen = observed[results.series["time"].sel(alignment="unaligned").notnull().values]
            y = figures.deviations(replace(cohort, values=seen[:, None]))[:, 0]
            x, unit = cohort.values[:, source], "(1 in its windows)"
        axes.plot(x, y, ".", color=colour, alpha=0.3, mew=0)
        axes.set_xlabel(f"{plain(results.labels[source], 30, 2)}\n{unit}")
        axes.set_ylabel(plain(results.labels[target], 26, 2) + " (SD)")
        effect, rate = _claim(test)
        axes.set_title(f"effect {effect:.2g}, {rate}" if rate else "not tested", size=10)
    return drawn


def settings(results: Results, row: Mapping[str, Any]) -> Figure:
    """Draw the support of a finding's edges in every setting.

    Parameters
    ----------
    results : Results
    row : pandas.Series
        One row of their chains, links, unrollings or de-confoundings.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mg.plot.settings(results, results.chains().iloc[0])
    """
    found = _Finding(results, row)
    label = [plain(name, 30) for name in results.labels]
    key = [f"link {k + 1}: {label[a]} → {label[b]}" for k, (a, b) in enumerate(found.edges)]
    return heat_map(_supports(results, found), "\n".join(["Support", *key]))


def _supports(results: Results, found: _Finding) -> pd.DataFrame:
    subsets = results.axes.subsets
    columns = {f"link {k + 1}": (found.richer, edge) for k, edge in enumerate(found.edges)}
    if found.base in subsets:
        ends = found.nodes[0], found.nodes[-1]
        columns = {f"direct in {found.base}": (found.base, ends)} | columns

    def support(setting: Setting, subset: str, ends: tuple[int, int]) -> float:
        source, target = results.grid.places(results.axes.names[list(ends)])
        own = setting.read("support", subsets.index(subset))[:, source, target]
        return own.max() if min(source, target) >= 0 else np.nan

    table = {
        setting.title: {name: support(setting, *own) for name, own in columns.items()}
        for setting in results.settings()
    }
    return pd.DataFrame(table).T
