"""From a layer's samples to its visits, and the features that are worth keeping."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances.abundances import read_abundances
from metalica_grid.io.sheet.loads import read_loads
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.io.tables.measures import without_units
from metalica_grid.preprocess.spike_ins import without_spike_ins

MOST_MISSING = 0.2
_RICH = 20  # features in a sample, from which on its rarest is likely to be near the limit
_FEWEST_SIGHTINGS = 5  # in one arm or period, for a feature that is rare elsewhere


@dataclass(frozen=True)
class Layer:
    """One layer's values, with a row for each visit that has it."""

    name: str
    table: LayerTable
    visits: pd.MultiIndex  # subject and time, sorted
    features: list[str]
    values: Floats  # NaN where missing
    sheet_rows: frozenset[int]  # of the samples behind them
    strata: pd.DataFrame
    predicted: bool
    load: Floats | None  # (visit,)
    limit: Floats | None  # (visit,): the least value that it could show, if that is the sample's
    total: float = np.inf  # of which its values are shares: 100 for percentages, and else 1
    left_out: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)

    def only(self, features: Bools) -> "Layer":
        names = [name for name, kept in zip(self.features, features, strict=True) if kept]
        left_out = (*self.left_out, *sorted({*self.features} - {*names}))
        return replace(self, features=names, values=self.values[:, features], left_out=left_out)

    def frame(self, values: Floats | None = None) -> pd.DataFrame:
        return pd.DataFrame(self.values if values is None else values, self.visits, self.features)


def read_layer(
    name: str, table: LayerTable, sheet: Sheet, audit: Audit, *, shares: bool, borrows: bool = False
) -> Layer:
    """Read a layer and average its repeated visits. `shares` divides each sample by its total.

    A layer with loads is then multiplied by those, and counts as absolute. If it `borrows`
    another layer's, they are kept beside it, since their error would link all of the two.
    """
    inside = sheet.as_table(table) if table.file is None else None
    if inside:
        inside = without_units(inside, table.columns) if table.columns else inside
        own = {"file": sheet.whole.table.file, "missing": inside.table.missing}
        table = table.model_copy(update=own)
    read = read_abundances(
        table,
        name,
        sheet.known_ids[name],
        audit,
        sheet_columns=sheet.columns,
        in_use=sheet.in_use,
        sheet=inside,
        by_line=inside is not None and sheet.by_line,
        excluded=sheet.known_ids[name] - set(sheet.ids[name]),
    )
    loads = None
    if table.spike_in:
        read, loads = without_spike_ins(read, table.spike_in, name, audit)
    row_of = {sample: row for row, sample in enumerate(sheet.ids[name]) if sample}
    if unnamed := len(sheet.subject) - len(row_of):
        audit.count(name, unnamed, "samples of the sheet have no ID for this table")
    audit.name(name, row_of.keys() - read.samples, "samples of the sheet are not in this table")
    used = np.array([sample in row_of for sample in read.samples])
    audit.count(name, used.sum(), "samples are matched")
    signal = np.isfinite(read.values) if table.values == "transformed" else read.values > 0
    empty = used & ~signal.any(axis=1)
    audit.name(name, np.array(read.samples)[empty], "samples are empty, and are left out")
    used &= ~empty
    if shares and used.any():
        least = _least_reads(name, table, read.values[used])
        shallow = used & (np.nansum(read.values, axis=1) < least)
        why = f"samples have under {least:,} reads, and are left out"
        audit.name(name, np.array(read.samples)[shallow], why)
        used &= ~shallow
    if table.load is not None:
        load_of = dict(
            zip(sheet.ids[name], read_loads(table.load, name, sheet, audit), strict=True)
        )
        loads = np.array([load_of.get(sample, np.nan) for sample in read.samples])
    if loads is not None:
        unloaded = np.array(read.samples)[used & np.isnan(loads)]
        audit.name(name, unloaded, "samples have no load, and are left out")
        used &= np.isfinite(loads)
    if not used.any():
        source = table.described(f"the {name} table")
        raise InputError(f"{source} has values for none of the samples in use. Check [samples].")

    audit.count(name, used.sum(), "samples are kept")
    rows = [row_of[sample] for sample, kept in zip(read.samples, used, strict=True) if kept]
    values = np.ascontiguousarray(read.values[used])  # so that sums round alike either way round
    limit = _limits(name, table, values, shares=shares)
    load = loads[used] if loads is not None else np.ones(len(values))
    whole, scaled = np.inf, loads is not None and not borrows
    if shares:
        total = np.nansum(values, axis=1)
        if not scaled:
            whole = 100.0 if np.allclose(np.median(total), 100, rtol=0.05) else 1.0
        values, limit = values / total[:, None], limit * (load if scaled else 1) / total
    if scaled:
        values *= load[:, None]
        table = table.model_copy(update={"values": "absolute"})
    index = pd.MultiIndex.from_arrays([[sheet.subject[row] for row in rows], sheet.time[rows]])
    repeated = index[index.duplicated()].unique()
    if len(repeated) >= max(3, 0.1 * index.nunique()):
        _check_replicates(sheet, rows, index)
    twice = [f"{who} at {when:g}" for who, when in repeated]
    audit.name(name, twice, "repeated visits are averaged")
    means = pd.DataFrame(values, index, copy=False)
    means = means.groupby(level=[0, 1]).mean() if twice else means.sort_index()
    visits = means.index, read.features, means.to_numpy()
    of_visit = pd.DataFrame({"load": load, "limit": limit}, index).groupby(level=[0, 1])
    return Layer(
        *(name, table, *visits, frozenset(rows), read.strata, read.predicted),
        load=of_visit["load"].mean().to_numpy() if loads is not None else None,
        limit=(of_visit["limit"].mean() / of_visit.size()).to_numpy()
        if np.isfinite(limit).all()
        else None,
        total=whole,
        labels=read.labels,
    )


def _limits(name: str, table: LayerTable, values: Floats, *, shares: bool) -> Floats:
    """Give what one read amounts to in each sample. It is NaN if the values do not come from reads.

    In a rich profile that has lost its counts, the sample's least value stands for one read.
    """
    if shares and _is_counted(values):
        return np.ones(len(values))
    sequenced = shares or (table.values == "absolute" and name in ("taxa", "genes"))
    detected, absent = (np.median(one.sum(axis=1)) for one in (values > 0, values == 0))
    if sequenced and detected >= _RICH and absent:
        return np.asarray(np.min(values, axis=1, where=values > 0, initial=np.inf))
    return np.full(len(values), np.nan)


def _is_counted(values: Floats) -> bool:
    return not any((np.floor(row) < row).any() for row in values)


def _least_reads(name: str, table: LayerTable, values: Floats) -> int:
    """Give the depth under which a sample of counts has failed: a hundredth of the usual one."""
    if values.shape[1] == 1 or np.nanmax(values) == np.nanmin(values[values > 0]) == 1:
        held = "one feature" if values.shape[1] == 1 else "only presence and absence"
        raise InputError(
            f"{table.described(f'the {name} table')} has {held}, so it has no shares of a total. "
            f'Give all the abundances, or set values = "absolute" under [layers.{name}].'
        )
    if table.min_reads is not None:
        return table.min_reads
    usual = np.median(np.nansum(values, axis=1))
    return int(min(usual / 100, 1000)) if _is_counted(values) else 0


def _check_replicates(sheet: Sheet, rows: list[int], visits: pd.MultiIndex) -> None:
    """Refuse to average samples that the sheet tells apart, such as stool and saliva."""
    for name, kinds in sheet.kinds.items():
        own = pd.Series([kinds[row] for row in rows], visits)[visits.duplicated(keep=False)]
        if (own.groupby(level=[0, 1]).nunique() > 1).mean() >= 0.25:
            raise InputError(
                f"Subject '{own.index[0][0]}' and others have several samples at one time, which "
                f"differ in '{name}' ({some(sorted(set(own)), most=3)}). Under [samples], choose "
                f'one kind, as in select."{name}" = "{own.iloc[0]}"; or, if they are different '
                f'subjects, list both columns, as in subject = ["{name}", ...]; or, if they may '
                f'be averaged, set replicates = "{name}".'
            )


def usable_features(layer: Layer, parts: Iterable[Bools], audit: Audit) -> Layer:
    """Drop features that are often missing, constant or rare, unless the user keeps them.

    A feature is not rare if it is common in one of the `parts`, which mark an arm or a period.
    """
    table, values, names = layer.table, layer.values, np.array(layer.features, dtype=object)
    for name in table.keep:
        if name not in layer.features:
            raise InputError(
                f"[layers.{layer.name}] keep: there is no feature '{name}'. {suggest(name, names)}"
            )
    missing = np.isnan(values)
    if missing.any():
        audit.count(layer.name, (~missing.any(axis=1)).sum(), "visits have no missing value")
    optional, kept = ~np.isin(names, table.keep), np.ones(len(names), dtype=bool)
    common = _prevalence(layer) >= table.min_prevalence
    for part in parts:
        seen = (~missing[part] & (values[part] != 0)).sum(axis=0)
        common |= seen >= max(table.min_prevalence * part.sum(), _FEWEST_SIGHTINGS)
    faults = {
        f"more than {MOST_MISSING:.0%} missing": optional & (missing.mean(axis=0) > MOST_MISSING),
        "constant": ~(np.fmax.reduce(values) > np.fmin.reduce(values)),
        f"present at under {table.min_prevalence:.0%} of visits": optional & ~common,
    }
    for fault, has_it in faults.items():
        audit.name(layer.name, names[kept & has_it], f"features are {fault}, and are left out")
        kept &= ~has_it
    if table.values != "transformed" and (missing.mean(axis=0) > MOST_MISSING).any():
        hint = "values are blank; set non_detects if they were too low, or keep if never measured"
        audit.count(layer.name, missing.sum(), hint)
    if not kept.any():
        raise InputError(
            f"[layers.{layer.name}]: every feature is rare, constant or often missing. Lower "
            'min_prevalence, name features to keep, or set non_detects = "*".'
        )
    return layer.only(kept)


def within_cap(layer: Layer, audit: Audit) -> Bools:
    """Mark the features to keep: those named, then the most prevalent, then the most abundant."""
    table, names = layer.table, np.array(layer.features, dtype=object)
    kept = np.ones(len(names), dtype=bool)
    if table.max_features is not None:
        named = np.isin(names, table.keep)
        size = np.nanstd if table.values == "transformed" else np.nanmean
        order = np.lexsort((-size(layer.values, axis=0), -_prevalence(layer), ~named))
        kept[order[max(table.max_features, named.sum()) :]] = False
    why = f"features are past the cap of {table.max_features}, and are left out"
    audit.name(layer.name, names[~kept], why)
    audit.name(layer.name, names[kept], "features are kept")
    return kept


def _prevalence(layer: Layer) -> Floats:
    measured = np.isfinite(layer.values)
    return np.asarray((measured & (layer.values != 0)).sum(axis=0) / measured.sum(axis=0).clip(1))
