"""The numbers behind the figures, which the report and matplotlib both draw."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import InputError
from metalica_grid.data.layers import CLINICAL
from metalica_grid.data.series import Series
from metalica_grid.data.trends import less_level, subject_means
from metalica_grid.effects.arrays import LOG_FOLD

# Okabe and Ito's, which readers with any colour vision can tell apart.
POSITIVE, NEGATIVE, NEUTRAL = "#0072b2", "#d55e00", "#5f6b76"
_SHAPES = {"taxa": "circle", "genes": "diamond", "metabolites": "square"}
_SHAPES |= dict.fromkeys([CLINICAL, "events", "outcomes"], "triangle")


def quantity(unit: str, named: str | None) -> str:
    """Say what an effect is measured in, given any unit that the study has `named`."""
    if unit == "difference":
        return f"difference, in {named or 'the units of the table'}"
    return "natural log of the fold change" if unit == LOG_FOLD else unit or "effect"


def shape_of(kind: str) -> str:
    return _SHAPES.get(kind, "hexagon")


def nodes_of(place: Mapping[str, int], row: Mapping[str, Any]) -> list[int]:
    """Turn a row of any table into positions: source, intermediaries or confounder, target."""

    def splits(text: str) -> Iterator[list[str]]:
        # A name may itself hold the separator.
        words = text.split(" > ")
        for cut in range(1, len(words) + 1):
            if (head := " > ".join(words[:cut])) in place:
                rest = splits(" > ".join(words[cut:])) if words[cut:] else [[]]
                yield from ([head, *others] for others in rest)

    try:
        middle = [row["confounder"]] if "confounder" in row else []
        middle = next(splits(row["via"])) if "via" in row else middle
        return [place[name] for name in (row["source"], *middle, row["target"])]
    except (AttributeError, KeyError, StopIteration, TypeError):
        raise InputError("Give one row of these results, like results.chains().iloc[0].") from None


def deviations(cohort: Series) -> Floats:
    """Each value's distance from its subject's mean, in the variable's standard deviations."""
    changes = np.where(np.isnan(cohort.values), np.nan, less_level(cohort.values, cohort.subject))
    spread = np.sqrt(np.nansum(changes**2, axis=0) / np.isfinite(changes).sum(axis=0).clip(1))
    return np.asarray(changes / np.where(spread > 0, spread, 1.0))


def measured_values(series: xr.Dataset, variables: Any) -> Floats:
    """Give some variables' values at each visit on real time, before any adjustment."""
    real = series.sel(alignment="unaligned")
    values = real["observed" if "observed" in real else "value"].values
    return np.asarray(values[real["time"].notnull().values][:, variables])


def measured_in(series: xr.Dataset, variables: Any) -> str:
    """Say what the values of some variables are, before any adjustment."""
    layers = series.attrs["preprocess"]["layers"]
    kinds = {layers.get(one, {}).get("values") for one in series["layer"].values[variables]}
    return (
        "natural log of the abundance"
        if kinds <= {"relative", "absolute"}
        else "value, as analysed"
    )


def undetected(series: xr.Dataset, variables: Any) -> Bools:
    """Mark some variables' zeros at each visit on real time. Only raw abundances have any."""
    real = series.sel(alignment="unaligned")
    visited = real["time"].notnull().values
    if "detected" not in real:
        return np.zeros((visited.sum(), len(variables)), dtype=bool)
    layers = series.attrs["preprocess"]["layers"]
    counted = [name for name, one in layers.items() if one["values"] != "transformed"]
    zeros = ~real["detected"].values[visited][:, variables]
    return np.asarray(zeros & np.isin(real["layer"].values[variables], counted))


def levels(cohort: Series) -> Floats:
    """Each subject's mean, in standard deviations from that of all."""
    means = pd.DataFrame(subject_means(cohort.values, cohort.subject))
    return np.asarray((means - means.mean()) / means.std().replace(0, 1))


def paired_visits(cohort: Series, target: str) -> dict[str, Ints]:
    """For each source layer, each visit's earlier sample if that counts for much, or else -1."""
    pasts = cohort.past(target).items()
    return {layer: np.where(weight > 0.5, visit, -1) for layer, (visit, weight) in pasts}


def share_table(shares: pd.DataFrame, *, by_setting: bool) -> pd.DataFrame:
    """Pool `unrolled_share` by method and alignment, and by alpha or a method's first setting.

    There is a column for each richer subset of the smallest base, and one for the mean score.
    """
    if shares.empty:
        return pd.DataFrame()
    base = min(shares["base"], key=lambda subset: (subset != "T", len(subset)))
    shares = shares[shares["base"] == base]
    settings = list(shares.columns[2 : list(shares).index("base")])  # after method and alignment
    settings.sort(key=lambda key: (key != "alpha", key == "constraint"))

    def title(row: Mapping[str, Any]) -> str:
        own = [f"{key} {row[key]}" for key in settings if by_setting and pd.notna(row[key])]
        return ", ".join([row["method"], row["alignment"], *own[:1]])

    titles = [title(row) for row in shares.to_dict("records")]
    shares = shares.assign(row=titles, total=shares["mean_score"] * shares["unrollings"])
    sums = shares.groupby(["row", "richer"], sort=False)[["unrolled", "edges"]].sum()
    table = (sums["unrolled"] / sums["edges"]).unstack(sort=False)
    table = table.rename(columns=lambda richer: f"{base} in {richer}")
    scores = shares.groupby("row")[["total", "unrollings"]].sum()
    return table.assign(**{"score": scores["total"] / scores["unrollings"]})


def most_varying(series: xr.Dataset, count: int) -> list[int]:
    """Choose the variables on which an alignment shows best: taxa, if there are any."""
    values, layer_of = series["value"].values[0], series["layer"].values
    spread = np.nan_to_num(pd.DataFrame(values.reshape(-1, len(layer_of))).std())
    order = np.lexsort((-spread, layer_of != "taxa", layer_of == CLINICAL))
    return list(order[:count].tolist())


def time_courses(series: xr.Dataset, variable: int) -> dict[str, Floats]:
    """Give each subject's `[visit, time, value or whether it was missed]`, unadjusted."""
    own = series.sel(alignment="unaligned").isel(variable=variable)
    missed = np.zeros(own["time"].shape)
    missed[own["time"].notnull().values] = undetected(series, [variable])[:, 0]
    points = np.stack([own["time"].values, own["observed"].values, missed], axis=-1)
    seen = np.isfinite(points).all(axis=-1)
    subjects = zip(series["subject"].values, points, seen, strict=True)
    return {name: rows[kept] for name, rows, kept in subjects if kept.any()}
