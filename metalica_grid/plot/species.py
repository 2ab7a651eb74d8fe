"""A map of what the members of designed communities do to each other."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.errors import InputError
from metalica_grid.plot import style
from metalica_grid.results.results import Results
from metalica_grid.results.views.trial import MOST_ARROWS, species_effects


def species_map(results: Results, *, top: int | None = MOST_ARROWS) -> style.Figure:
    """Draw the species' total effects on each other, with the mediators on the arrows.

    An arrow's colour gives the sign, and its width the size. One without a known route is faint.

    Parameters
    ----------
    results : Results
        Of a study with `inoculum = true`.
    top : int, optional
        Draw only this many effects: the mediated ones, and then the surest.

    Examples
    --------
    >>> figure = mg.plot.species_map(results)  # doctest: +SKIP
    """
    style.check_results(results)
    check_limits(top)
    if (found := species_effects(results)).empty:
        raise InputError("There is nothing to draw: no inoculated species changes another.")
    label, edges = results.label_of, found[:top]
    species = sorted({*edges["cause"], *edges["target"]}, key=lambda one: label.get(one, one))
    names = [style.plain(label.get(one, one), 30) for one in species]
    radius = max(1.6, 0.11 * len(species))  # inches, as are the axes' units
    half = radius + 0.3 + style.inches(names, 9)
    drawn = style.figure(max(2 * half, 6), 2 * radius + 1.7)
    axes: Any = drawn.subplots()
    angles = 2 * np.pi * (np.arange(len(species)) + 0.25) / len(species)
    place = dict(
        zip(species, radius * np.column_stack([np.cos(angles), np.sin(angles)]), strict=True)
    )
    for at, name in zip(place.values(), names, strict=True):
        axes.plot(*at, "o", color=style.INK, ms=6)
        beside = at * (1 + np.array([0.12, 0.06 + 0.25 * (at[1] / radius) ** 8]) / radius)
        axes.text(*beside, name, ha="right" if at[0] < 0 else "left", va="center", size=9)
    for edge in edges[::-1].itertuples():
        start, end = place[edge.cause], place[edge.target]
        # Each bends to its own right, so that two opposite arrows stay apart.
        bend = 0.35 * (start + end) + 0.08 * (end - start)[::-1] * [1, -1]
        curve = Path(
            [start, bend, end * (1 - 0.06 / radius)], [Path.MOVETO, Path.CURVE3, Path.CURVE3]
        )
        width, colour = (
            0.6 + 2.4 * abs(edge.effect) / edges["effect"].abs().max(),
            style.sign_colour(edge.effect),
        )
        look = {"color": colour, "lw": width, "alpha": 1 if edge.via else 0.35}
        axes.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=11, **look))
        if edge.via:
            box = {"facecolor": "white", "edgecolor": colour, "boxstyle": "round"}
            middle = (start + 2 * bend + end) / 4
            axes.text(
                *middle, style.plain(edge.via, 20), ha="center", va="center", size=8, bbox=box
            )
    axes.set(xlim=(-half, half), ylim=(-radius - 0.5, radius + 0.5), aspect="equal")
    axes.set_axis_off()
    signs = {"raises": 1, "lowers": -1}
    keys = [
        Line2D([], [], color=style.sign_colour(sign), label=name) for name, sign in signs.items()
    ]
    some = f"{len(edges)} of " * (len(edges) < len(found))
    title = f"{some}{len(found)} total effects. Wider: larger; faint: no route is shown"
    drawn.legend(handles=keys, loc="outside upper center", ncols=2, title=title, frameon=False)
    return drawn
