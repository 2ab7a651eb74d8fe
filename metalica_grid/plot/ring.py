"""A network in the manner of the paper's Figure 1."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.errors import InputError, some
from metalica_grid.plot.style import (
    INK,
    Figure,
    check_results,
    figure,
    inches,
    marker,
    plain,
    sign_colour,
)
from metalica_grid.results.results import Results

MOST_PLACES = 400
_SLICES = {"this visit": "#f6e7a1", "previous visit": "#c9d0d6"}  # by lag


def network(
    results: Results,
    graph: Any = None,
    *,
    top: int | None = 150,
    min_support: float | None = None,
    **wanted: Any,
) -> Figure:
    """Draw a network as a ring, with the previous visit on the left and this one on the right.

    A node's shape gives its layer. An edge's colour gives its sign, its width its weight, and its
    opacity its support.

    Parameters
    ----------
    results : Results
    graph : networkx graph or DataFrame, optional
        A consensus, a network or a table of links. By default, `results.network(**wanted)`.
    top : int, optional
        Draw only this many edges, the best. Own lags are never drawn.
    min_support : float, optional
        The support that an edge needs to count as present. By default, the study's.
    **wanted
        Keywords of `Results.network`.

    Examples
    --------
    >>> figure = mg.plot.network(results, results.links(omics="TGM", top=20))
    """
    check_results(results)
    check_limits(top, min_support=min_support)
    if graph is None:
        graph = results.network(min_support=min_support, **wanted)
    elif wanted:
        raise InputError(f"Choose {some(wanted)} when you make the graph, or give no graph.")
    edges, title = _edges(graph, min_support)
    if top and len(edges) > top:
        edges, title = edges[-top:], f"The best {top:,} of {len(edges):,} edges. {title}"
    nodes = {
        name: {"layer": results.variables.kind[at], "label": results.labels[at]}
        for name, at in results.variables.place.items()
    }
    sources = edges["source"].groupby(edges["lag"]).unique()
    slices = [
        sorted({*sources.get(lag, ()), *more}, key=lambda name: (nodes[name]["layer"], name))
        for lag, more in enumerate((edges["target"], ()))
    ]
    if (places := sum(map(len, slices))) > MOST_PLACES:
        raise InputError(f"{places} nodes are too many to draw. Lower top.")
    radius = max(1.6, 0.022 * places)  # inches, as are the axes' units
    shown = (plain(nodes[name]["label"]) for names in slices for name in names)
    half = radius + max(0.4 + inches(shown, 7.5), 1.5)
    drawn = figure(2 * half, 2 * half + 0.6)
    axes: Any = drawn.subplots()
    step = min(2 * np.pi / (places + 8), 0.3)
    place = {}
    for lag, (names, colour) in enumerate(zip(slices, _SLICES.values(), strict=True)):
        offsets = (np.arange(len(names)) - (len(names) - 1) / 2) * step
        band = np.linspace(-0.5, 0.5, 100) * len(names) * step + lag * np.pi
        if names:
            axes.plot(radius * np.cos(band), radius * np.sin(band), color=colour, lw=13, zorder=0)
        for name, angle in zip(names, np.pi + offsets if lag else -offsets, strict=True):
            place[lag, name] = at = radius * np.array([np.cos(angle), np.sin(angle)])
            axes.plot(*at, marker(nodes[name]["layer"]), color=INK, ms=5)
            upright = np.degrees(angle) + (180 if at[0] < 0 else 0)
            turn = {"rotation": upright, "rotation_mode": "anchor"}
            anchor = {"ha": "right" if at[0] < 0 else "left", "va": "center", "size": 7.5}
            axes.text(*at * (1 + 0.15 / radius), plain(nodes[name]["label"]), **turn, **anchor)
    heavy = edges["weight"].abs().quantile(0.9) or 1.0
    for edge in edges.fillna({"weight": 0.0}).itertuples():
        start, end = place[edge.lag, edge.source], place[0, edge.target]
        points = [start, 0.2 * (start + end), end * (1 - 0.05 / radius)]
        look = {"color": sign_colour(edge.weight), "alpha": np.clip(edge.support, 0.1, 1)}
        look |= {"lw": 0.5 + 2 * np.fmin(abs(edge.weight) / heavy, 1), "mutation_scale": 8}
        curve = Path(points, [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        axes.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", **look))
    axes.set(xlim=(-half, half), ylim=(-half, half), aspect="equal")
    axes.set_axis_off()
    layers = sorted({nodes[name]["layer"] for _, name in place})
    keys = [Line2D([], [], color=colour, lw=8, label=name) for name, colour in _SLICES.items()]
    keys += [Line2D([], [], ls="", marker=marker(one), color=INK, label=one) for one in layers]
    signs = {"positive": 1, "negative": -1}
    keys += [Line2D([], [], color=sign_colour(sign), label=name) for name, sign in signs.items()]
    drawn.legend(handles=keys, loc="outside upper center", ncols=4, title=title, frameon=False)
    return drawn


def _edges(graph: Any, min_support: float | None) -> tuple[pd.DataFrame, str]:
    """List edges with a weight and a support, the best last, and say what those stand for."""
    edges = graph
    if not isinstance(graph, pd.DataFrame):
        edges = pd.DataFrame({"source": a, "target": b, **own} for a, b, own in graph.edges.data())
    title = "Wider: more weight; fainter: less support"
    if "effect" in edges and "lag" in edges:
        edges = edges.assign(weight=edges["effect"], support=1 - edges["q"].fillna(1))
        title = "Wider: larger effect; fainter: higher q"
    elif "share" in edges:
        edges = edges.assign(weight=np.sign(edges["weight"]) * edges["share"])
        title = "Wider: in more settings; fainter: less support"
    elif len(edges) and not {"lag", "weight", "support"} <= {*edges}:
        raise InputError("Give a network, a consensus, or a table of links or of edges.")
    if len(edges):
        supported = edges["support"] >= (min_support or 0)
        edges = edges[(edges["source"] != edges["target"]) & supported]
    if edges.empty:
        raise InputError("That network has no edge between two variables. Lower min_support.")
    # A link that is tested in several subsets is drawn once.
    ordered = edges.sort_values("support", kind="stable")
    return ordered.drop_duplicates(["source", "target", "lag"], keep="last"), title
