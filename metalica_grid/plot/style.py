"""What the figures share."""

import io
import textwrap
from collections.abc import Iterable

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from metalica_grid.core.errors import InputError
from metalica_grid.core.names import LONGEST_LABEL
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures

INK = "#39454f"
HUES = (figures.POSITIVE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", figures.NEGATIVE, INK)
SHADES = ("#cde7f5", "#fde3b8", "#d7ecd9", "#efd6e6", "#d9d9d9")
SIGNED = LinearSegmentedColormap.from_list("", [figures.NEGATIVE, "white", figures.POSITIVE])
MARKERS = {"circle": "o", "diamond": "D", "square": "s", "triangle": "^", "hexagon": "h"}


class Figure(matplotlib.figure.Figure):
    """Shows in a notebook without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def check_results(results: object) -> None:
    if not isinstance(results, Results):
        raise InputError('Give the results first, as mg.open_results("out") returns them.')


def figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def plain(name: object, width: int = LONGEST_LABEL) -> str:
    """Wrap a name to its place, and keep matplotlib from reading dollars as mathematics."""
    return textwrap.fill(str(name), width).replace("$", r"\$")


def inches(names: Iterable[str], size: float) -> float:
    """Measure the widest line of some names, at a font size."""
    font, lines = FontProperties(size=size), "\n".join(names).splitlines()
    widths = (text_to_path.get_text_width_height_descent(one, font, False)[0] for one in lines)
    return max(widths) / 72


def quantity(results: Results, effects: pd.DataFrame) -> str:
    """Name the axis of some effects."""
    pairs = effects[["unit", "target"]].itertuples(index=False)
    kinds = {figures.quantity(unit, results.units.get(target)) for unit, target in pairs}
    return plain(kinds.pop()) if len(kinds) == 1 else "effect, in its own unit"


def marker(layer: str) -> str:
    return MARKERS[figures.shape_of(layer)]


def sign_colour(value: float) -> str:
    return figures.POSITIVE if value > 0 else figures.NEGATIVE if value < 0 else figures.NEUTRAL


def shaded_table(table: pd.DataFrame, title: str) -> Figure:
    """Draw values from 0 to 1, with a dash where there is none."""
    if table.empty:
        raise InputError("There is nothing to draw: no finished networks have nested subsets.")
    rows = [plain(name) for name in table.index]
    width = max(1 + 0.08 * max(map(len, rows)) + 1.1 * table.shape[1], 6)
    drawn = figure(width, 1 + 0.26 * len(rows) + 0.17 * title.count("\n"))
    axes, values = drawn.subplots(), table.to_numpy(float)
    axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=1.7, edgecolors="white")
    for (row, column), value in np.ndenumerate(values):
        words = "–" if np.isnan(value) else f"{value:.2f}"
        axes.text(column + 0.5, row + 0.5, words, ha="center", va="center", size=9)
    axes.set_xticks(np.arange(table.shape[1]) + 0.5, [plain(name) for name in table], size=9)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=9)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    drawn.suptitle(title, size=10)
    return drawn
