"""From a layer's samples to its visits, and the features that are worth keeping."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.readers.abundances import read_abundances
from metalica_grid.io.readers.sheet import Sheet

MOST_MISSING = 0.2


@dataclass(frozen=True)
class Layer:
    """One layer's values, with a row for each visit that has it."""

    name: str
    table: LayerTable
    visits: pd.MultiIndex  # subject and time, sorted
    features: list[str]
    values: Floats  # NaN where missing
    sheet_rows: frozenset[int]  # of the samples behind them

    def only(self, features: Bools) -> "Layer":
        names = [name for name, kept in zip(self.features, features, strict=True) if kept]
        return replace(self, features=names, values=self.values[:, features])

    def frame(self, values: Floats | None = None) -> pd.DataFrame:
        return pd.DataFrame(self.values if values is None else values, self.visits, self.features)


def read_layer(name: str, table: LayerTable, sheet: Sheet, audit: Audit, *, shares: bool) -> Layer:
    """Read a layer and average its repeated visits. `shares` divides each sample by its total."""
    read = read_abundances(table, name, sheet.known_ids[name], audit, sheet.columns)
    row_of = {sample: row for row, sample in enumerate(sheet.ids[name]) if sample}
    audit.name(name, row_of.keys() - read.samples, "samples of the sheet are not in this table")
    used = np.array([sample in row_of for sample in read.samples])
    audit.count(name, used.sum(), "samples are matched")
    signal = np.isfinite(read.values) if table.values == "transformed" else read.values > 0
    empty = used & ~signal.any(axis=1)
    audit.name(name, np.array(read.samples)[empty], "samples are empty, and are left out")
    used &= ~empty
    if not used.any():
        source = table.described(f"the {name} table")
        raise InputError(f"{source} has values for none of the samples in use. Check [samples].")

    rows = [row_of[sample] for sample, kept in zip(read.samples, used, strict=True) if kept]
    values = read.values[used]
    if shares:
        values /= np.nansum(values, axis=1, keepdims=True)
    index = pd.MultiIndex.from_arrays([[sheet.subject[row] for row in rows], sheet.time[rows]])
    repeated = index[index.duplicated()].unique()
    audit.name(
        name, [f"{who} at {when:g}" for who, when in repeated], "repeated visits are averaged"
    )
    means = pd.DataFrame(values, index, copy=False).groupby(level=[0, 1]).mean()
    return Layer(name, table, means.index, read.features, means.to_numpy(), frozenset(rows))


def usable_features(layer: Layer, audit: Audit) -> Layer:
    """Drop features that are often missing, constant or rare, unless the user keeps them."""
    table, values, names = layer.table, layer.values, np.array(layer.features, dtype=object)
    for name in table.keep:
        if name not in layer.features:
            raise InputError(
                f"[layers.{layer.name}] keep: there is no feature '{name}'. {suggest(name, names)}"
            )
    missing = np.isnan(values)
    audit.count(layer.name, len(names), "features are read")
    if missing.any():
        audit.count(layer.name, (~missing.any(axis=1)).sum(), "visits have no missing value")
    optional, kept = ~np.isin(names, table.keep), np.ones(len(names), dtype=bool)
    faults = {
        f"more than {MOST_MISSING:.0%} missing": optional & (missing.mean(axis=0) > MOST_MISSING),
        "constant": ~(np.fmax.reduce(values) > np.fmin.reduce(values)),
        f"present at under {table.min_prevalence:.0%} of visits": optional
        & (_prevalence(layer) < table.min_prevalence),
    }
    for fault, has_it in faults.items():
        audit.name(layer.name, names[kept & has_it], f"features are {fault}, and are left out")
        kept &= ~has_it
    if not kept.any():
        raise InputError(
            f"[layers.{layer.name}]: every feature is rare, constant or often missing. Lower "
            "min_prevalence, or name features to keep."
        )
    return layer.only(kept)


def within_cap(layer: Layer, audit: Audit) -> Bools:
    """Mark the features to keep: those named, then the most prevalent, then the most abundant."""
    table, names = layer.table, np.array(layer.features, dtype=object)
    named = np.isin(names, table.keep)
    size = np.nanstd if table.values == "transformed" else np.nanmean
    order = np.lexsort((-size(layer.values, axis=0), -_prevalence(layer), ~named))
    kept = np.zeros(len(names), dtype=bool)
    kept[order[: max(table.max_features, named.sum())]] = True
    audit.name(
        layer.name,
        names[~kept],
        f"features are past the cap of {table.max_features}, and are left out",
    )
    audit.count(layer.name, kept.sum(), "features are kept")
    return kept


def _prevalence(layer: Layer) -> Floats:
    measured = np.isfinite(layer.values)
    return np.asarray((measured & (layer.values != 0)).sum(axis=0) / measured.sum(axis=0).clip(1))
