"""Figures of one row of chains, links, unrollings or de-confoundings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.chains.mediated import MEDIATED
from metalica_grid.core.errors import InputError
from metalica_grid.data.design import is_during, phases
from metalica_grid.data.grades import CAUSED
from metalica_grid.data.layers import Role
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.queries import source_names
from metalica_grid.io.stores.series import stored_series
from metalica_grid.plot import style
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures
from metalica_grid.results.views.claims import GRADED, LOOKS, Look, base_support, steps_of, supports
from metalica_grid.results.views.names import named


class _Finding:
    def __init__(self, results: Results, row: Mapping[str, Any]) -> None:
        place, self.labels, others = named(results)
        self.nodes, self.kinds = (
            figures.nodes_of(place, row),
            [*results.variables.kind, *others.values()],
        )
        self.names = list(place)
        self.steps = steps_of(results, [row], [self.nodes]).to_dict("records")
        self.ends = np.array(self.nodes[:1]), np.array(self.nodes[-1:])
        self.base = row["base"] if isinstance(row.get("base"), str) else ""
        subsets = row.get("richer"), row.get("omics"), results.richest[0]
        self.richer = next(one for one in subsets if isinstance(one, str) and one)


def chain(results: Results, row: Mapping[str, Any]) -> style.Figure:
    """Draw a finding as in the paper's Figure 4: the base edge above what replaces it.

    A link that was not found is thin and grey, and the base edge is drawn only if a network has it.

    Parameters
    ----------
    results : Results
    row : pandas.Series
        One row of their chains, links, unrollings or de-confoundings.

    Examples
    --------
    >>> figure = mg.plot.chain(results, results.chains().iloc[0])
    """
    style.check_results(results)
    found = _Finding(results, row)
    last, (support,) = len(found.nodes) - 1, base_support(results, found.base, *found.ends)
    names, has_base = (
        [style.plain(found.labels[at], 22) for at in found.nodes],
        not np.isnan(support),
    )
    low, high = -0.4 - 0.2 * max(name.count("\n") + 1 for name in names), 0.6 + 0.8 * has_base
    drawn = style.figure(2.4 * len(found.nodes), 0.4 + high - low)
    axes = drawn.subplots()

    def join(start: float, end: float, y: float, words: str, look: Look, colour: str) -> None:
        width, gap = 0.7 * look.width, 0.09 * np.sign(end - start)
        dashes = (0, [one / look.width for one in look.dashes]) if look.dashes else "-"
        axes.plot([start + gap, end - gap], [y, y], color=colour, lw=width, ls=dashes)
        axes.plot(end - gap, y, ">" if end > start else "<", color=colour, ms=3 + 2 * look.width)
        axes.text((start + end) / 2, y + 0.12, words, ha="center", size=9)

    for at, step in enumerate(found.steps):
        when = {0: "same visit", 1: "a step later"}.get(step["lag"], "")
        ends = (1, 2 * at) if "confounder" in row else (at, at + 1)
        join(*ends, 0, f"{when}\n{_claimed(step)}".strip(), LOOKS[step["claim"]], _colour(step))
    for x, (node, name) in enumerate(zip(found.nodes, names, strict=True)):
        heights = [0, 1] if has_base and x in (0, last) else [0]
        shape = style.marker(found.kinds[node])
        axes.plot([x] * len(heights), heights, shape, color=style.INK, ms=14)
        axes.text(x, -0.2, name, ha="center", va="top")
    if has_base:
        words = f"the edge that {found.base} alone gives (support up to {support:.2f})"
        join(0, last, 1, words, Look(1.5, ()), figures.NEUTRAL)
        for y, subset in enumerate((found.richer, found.base)):
            axes.text(-0.5, y, subset, weight="bold", va="center")
    if row.get("grade") == MEDIATED:
        carried = f"{row['share']:.0%} ({row['share_low']:.0%} to {row['share_high']:.0%})"
        words = f"carries {carried} of the total effect, {row['total_effect']:+.2g}"
        drawn.suptitle(f"mediated, q = {row['q']:.2g}: {words}", size=10)
    elif row.get("grade") in ("lead", "one of a set", "associated"):
        drawn.suptitle(f"{row['grade']}: not shown to be direct", size=10)
    elif pd.notna(row.get("q")):
        drawn.suptitle(f"q = {row['q']:.2g}", size=10)
    axes.set(xlim=(-0.55, last + 0.5), ylim=(low, high))
    axes.set_axis_off()
    return drawn


def _claimed(step: Mapping[str, Any]) -> str:
    claim, effect, q = step["claim"], step["claim_effect"], step["claim_q"]
    words = {"known": "only known", "measured": f"measured, {effect:.0%} of the gene"}
    rate = "" if np.isnan(q) else f", q {q:.2g}"
    size = f", {effect:+.2g}" if claim in GRADED else ""
    return words.get(claim, claim + size + rate)


def _colour(step: Mapping[str, Any]) -> str:
    return style.sign_colour(step["claim_effect"] if step["claim"] in GRADED else 0)


def points(results: Results, row: Mapping[str, Any]) -> style.Figure:
    """Draw the visits behind each link, as distances from their subject's mean.

    The time course that subjects share is removed first. A visit at which either end was not
    detected is hollow. A link that rests on differences between subjects shows those means
    instead.

    Parameters
    ----------
    results : Results
    row : pandas.Series
        One row of their chains, links, unrollings or de-confoundings.

    Examples
    --------
    >>> figure = mg.plot.points(results, results.chains().iloc[0])
    """
    style.check_results(results)
    found = _Finding(results, row)
    if "unaligned" not in results.series["alignment"]:
        raise InputError(f"{results.title} has no unaligned series to draw.")
    cohort = stored_series(results.series)
    values = figures.deviations(cohort)
    drawn = style.figure(3.3 * len(found.steps), 3.4)
    panels = drawn.subplots(1, len(found.steps), squeeze=False)[0]
    for axes, step in zip(panels, found.steps, strict=True):
        (source, target), lag = step["nodes"], step["lag"] != 0
        if step["claim"] == CAUSED:
            _caused(axes, results, *(found.names[end] for end in (source, target)))
            axes.set_ylabel(f"effect on {style.plain(found.labels[target], 30)}")
            axes.set_title(f"{style.plain(found.labels[source], 30)}\n{_claimed(step)}", size=10)
            continue
        if results.variables.role[source] == Role.EVENT:  # whose effect the other values have lost
            seen = figures.measured_values(results.series, [target])
            y = figures.deviations(replace(cohort, values=seen))[:, 0]
            windows = cohort.events[results.variables.names[source]]
            x = 1.0 * is_during(
                phases(windows, cohort.subject, cohort.time, cohort.step_of(cohort.layer[target]))
            )
            (zero,), unit = figures.undetected(results.series, [target]).T, "(1 in its windows)"
        elif step["rests_on"] == "between subjects":
            (x, y), unit = figures.levels(cohort).T[[source, target]], "(subjects' means, SD)"
            zero = np.zeros(len(x), dtype=bool)
        else:
            x, y = values[:, source], values[:, target]
            lacking, zero = figures.undetected(results.series, [source, target]).T
            if lag:
                earlier = figures.paired_visits(cohort, cohort.layer[target])[cohort.layer[source]]
                x, lacking = np.append(x, np.nan)[earlier], lacking[earlier]
            unit, zero = "(SD, a step earlier)" if lag else "(SD)", zero | lacking
        axes.plot(x[~zero], y[~zero], ".", color=_colour(step), alpha=0.4, mew=0)
        if np.isfinite(x + y)[zero].any():
            axes.plot(x[zero], y[zero], ".", color="#c9d0d6", mfc="none", label="not detected")
            axes.legend(fontsize=8, handletextpad=0)
        axes.set_xlabel(f"{style.plain(found.labels[source], 30)}\n{unit}")
        axes.set_ylabel(style.plain(found.labels[target], 30) + "\n(SD)")
        axes.set_title(_claimed(step), size=10)
    return drawn


def _caused(axes: Any, results: Results, source: str, target: str) -> None:
    """What was assigned has no scatter. Its effect at each time is what the step rests on."""
    rows = results.courses(variable=target)
    rows = rows[
        (source_names(rows, results.variables.names) == source) & (rows["target"] == target)
    ]
    for _, own in list(rows.groupby(KEY, sort=False))[:1]:
        axes.vlines(own["time"], own["low"], own["high"], color=style.INK, lw=1)
        axes.plot(own["time"], own["effect"], "o-", color=style.INK, ms=4, lw=1)
        axes.set_xlabel(style.plain(own["clock"].iloc[0]))
    axes.axhline(0, color=style.INK, lw=0.8)


def settings(results: Results, row: Mapping[str, Any]) -> style.Figure:
    """Draw the support of a finding's edges in every setting.

    Parameters
    ----------
    results : Results
    row : pandas.Series
        One row of their chains, links, unrollings or de-confoundings.

    Examples
    --------
    >>> figure = mg.plot.settings(results, results.chains().iloc[0])
    """
    style.check_results(results)
    found, titles = _Finding(results, row), [one.title for one in results.settings]
    if not titles:
        raise InputError("There is nothing to draw: mg.test learns no networks.")
    source, target = np.transpose([step["nodes"] for step in found.steps])
    links = [f"link {k + 1}" for k in range(len(source))]
    table = pd.DataFrame(supports(results, found.richer, source, target), titles, links)
    if found.base in results.grid.subsets:
        table.insert(0, f"direct in {found.base}", supports(results, found.base, *found.ends))
    key = [
        f"{link}: {style.plain(found.labels[a], 70)} → {style.plain(found.labels[b], 70)}"
        for link, a, b in zip(links, source, target, strict=True)
    ]
    return style.shaded_table(table, "\n".join(["Support", *key]))
