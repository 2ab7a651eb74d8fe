"""Figures of forecasts: against the measurements, over time, and the trade-off between aims."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from metalica_grid.core.arguments import listed
from metalica_grid.core.errors import InputError
from metalica_grid.core.names import readable
from metalica_grid.forecast.forecaster import Forecaster
from metalica_grid.forecast.skill import BASELINES
from metalica_grid.plot.style import HUES, INK, Figure, figure, plain
from metalica_grid.results.results import Results

_MOST_PANELS, _SHOWN, _ACROSS = 48, 6, 3


def predicted(model: Forecaster | Results, variable: Any = None) -> Figure:
    """Draw the forecasts of unseen subjects against what was measured.

    Parameters
    ----------
    model : Forecaster or Results
        From `fit`, or of a study with forecasts.
    variable : str or list of str, optional
        By default, the six with the most skill.

    Examples
    --------
    >>> mg.plot.predicted(model, "metabolite_1").savefig("predicted.png")
    """
    drawn, panels = _panels(model := _model(model), variable)
    skill = model.skill.set_index("target")
    for name, axes in panels.items():
        own, row = model.held_out.sel(feature=name), skill.loc[name]
        axes.scatter(own["measured"], own["mean"], s=9, color=HUES[0], alpha=0.5, linewidths=0)
        if row["scale"] == "log":
            axes.set(xscale="log", yscale="log")
        ends = np.array([axes.get_xlim(), axes.get_ylim()])
        axes.plot(*[(ends.min(), ends.max())] * 2, color=INK, linewidth=0.7)
        words = f"skill {row['skill']:.2f}, best baseline {row[[*BASELINES]].max():.2f}"
        axes.set(xlabel=f"measured\n{words}", ylabel="forecast")
    return drawn


def forecast(model: Forecaster | Results, prediction: xr.Dataset, variable: Any = None) -> Figure:
    """Draw up to seven subjects' predicted series, or differences, with their 95% bands.

    Parameters
    ----------
    model : Forecaster or Results
        From `fit`, or of a study with forecasts.
    prediction : xarray.Dataset
        From its `predict` or `what_if`.
    variable : str or list of str, optional
        By default, the six with the most skill.

    Examples
    --------
    >>> mg.plot.forecast(model, model.predict({"taxon_1": 1, "taxon_2": 1})).savefig("series.png")
    """
    model, key = _model(model), "difference" if "difference" in prediction else "mean"
    prediction = prediction.isel(subject=slice(len(HUES))).sortby("time")
    absent = prediction["variable"].values[~prediction[key].any(["subject", "time"]).values]
    drawn, panels = _panels(model, variable, absent)
    for name, axes in panels.items():
        for at, hue in enumerate(HUES[: prediction.sizes["subject"]]):
            own = prediction.sel(variable=name).isel(subject=at)
            label = plain(own["subject"].item()) + " (outside the data)" * bool(
                own["outside"].item()
            )
            axes.plot(own["time"], own[key], ".-", color=hue, label=label)
            band = axes.fill_between if own.sizes["time"] > 1 else axes.vlines
            band(own["time"], own["low"], own["high"], color=hue, alpha=0.18)
        if key == "difference":
            axes.axhline(0, color=INK, linewidth=0.7)
        elif (model.skill.set_index("target")["scale"] == "log")[name]:
            axes.set_yscale("log")
        axes.set(
            xlabel=plain(prediction.attrs.get("clock", "time")),
            ylabel=key.replace("mean", "forecast"),
        )
    drawn.legend(
        handles=axes.get_lines()[: prediction.sizes["subject"]],
        loc="outside lower center",
        ncols=_ACROSS,
        frameon=False,
    )
    return drawn


def trade_off(proposals: pd.DataFrame) -> Figure:
    """Draw what proposals are predicted to reach in their first two aims, with 95% intervals.

    Parameters
    ----------
    proposals : DataFrame
        From a model's `design`. With one aim, the proposals are drawn side by side.

    Examples
    --------
    >>> mg.plot.trade_off(model.design("metabolite_1", "metabolite_2")).savefig("aims.png")
    """
    aims = [one for one in proposals if f"{one} low" in proposals and one.startswith("predicted ")]
    if not aims:
        raise InputError("Give the table that a model's design returns.")
    drawn = figure(5.5, 4.5)
    axes, number = drawn.subplots(), np.arange(1, len(proposals) + 1)
    y, *x = (proposals[aim].to_numpy() for aim in aims[:2])
    errors = [
        np.abs(proposals[[f"{k} low", f"{k} high"]].to_numpy().T - proposals[k].to_numpy())
        for k in aims[:2]
    ]
    across, wide = (x[0], errors[1]) if x else (number, None)
    axes.errorbar(
        across, y, errors[0], wide, fmt="o", color=HUES[0], ecolor="#c4ccd3", elinewidth=0.8
    )
    for label, point in zip(number, zip(*x, y, strict=True), strict=True) if x else ():
        axes.annotate(str(label), point, xytext=(4, 4), textcoords="offset points", size=8)
    axes.set(xlabel=plain(aims[1]) if x else "proposal", ylabel=plain(aims[0]))
    axes.spines[["top", "right"]].set_visible(False)
    return drawn


def _model(model: object) -> Forecaster:
    if not isinstance(model := model.model if isinstance(model, Results) else model, Forecaster):
        raise InputError("Give the model first, as mg.fit returns it, or the results that hold it.")
    return model


def _panels(model: Forecaster, variable: Any, absent: Any = ()) -> tuple[Figure, dict[str, Axes]]:
    best = [name for name in model.skill["target"] if name not in absent][:_SHOWN]
    names = best if variable is None else list(dict.fromkeys(map(model.variable, listed(variable))))
    if not 0 < len(names) <= _MOST_PANELS:
        raise InputError(f"Name 1 to {_MOST_PANELS} variables to draw.")
    across, down = min(len(names), _ACROSS), -(-len(names) // _ACROSS)
    drawn = figure(0.6 + 3 * across, 0.5 + 2.8 * down)
    panels = {name: drawn.add_subplot(down, across, at + 1) for at, name in enumerate(names)}
    for axes, label in zip(panels.values(), readable(names, model.labels), strict=True):
        axes.set_title(plain(label, 34), size=10)
        axes.spines[["top", "right"]].set_visible(False)
    return drawn, panels
