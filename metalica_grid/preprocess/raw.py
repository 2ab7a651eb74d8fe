"""A study's raw tables as series, by either recipe."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.audit import Audit
from metalica_grid.core.series import assemble
from metalica_grid.core.settings import Inputs, SamplesTable
from metalica_grid.io.readers.sheet import Sheet, read_sheet
from metalica_grid.io.readers.typed_series import Visits
from metalica_grid.preprocess.observed import observed_layer
from metalica_grid.preprocess.visits import Layer, read_layer, usable_features


def series_from_tables(inputs: Inputs, samples: SamplesTable, audit: Audit) -> xr.Dataset:
    sheet = read_sheet(samples, {name: table.id for name, table in inputs.tables.items()}, audit)
    paper = inputs.preprocess.recipe == "paper"
    if paper and sheet.dated:  # warps start from each subject's own first day
        enrolled = pd.Series(sheet.time).groupby(sheet.subject).transform("min").to_numpy()
        sheet = replace(sheet, time=sheet.time - enrolled)
    layers = []
    for name, table in inputs.tables.items():
        # Metabolites are measured on scales of their own, so their total means little.
        shares = table.values == "relative" and (paper or name != "metabolites")
        layers.append(usable_features(read_layer(name, table, sheet, audit, shares=shares), audit))
    whole = frozenset.intersection(*(layer.sheet_rows for layer in layers))
    audit.count("sheet", len(whole), "samples have every layer")
    series = (_paper if paper else _observed)(inputs, sheet, layers, audit)
    lost = set(sheet.subject) - set(series["subject"].values)
    audit.name("sheet", lost, "subjects have no data left")
    return series


def _observed(inputs: Inputs, sheet: Sheet, read: Sequence[Layer], audit: Audit) -> xr.Dataset:
    settings = inputs.preprocess
    layers = {one.name: observed_layer(one, sheet, settings.trend_degree, audit) for one in read}

    def assembled(array: str) -> xr.Dataset:
        joined = pd.concat({name: own[array] for name, own in layers.items()}, axis=1, sort=True)
        return assemble({"unaligned": _visits(joined, sheet)}, step=settings.step)

    series = assembled("value")
    series["uncentred"] = assembled("uncentred")["value"]
    series["referenced"] = assembled("referenced")["value"] == 1
    return series


def _paper(inputs: Inputs, sheet: Sheet, read: Sequence[Layer], audit: Audit) -> xr.Dataset:
    from metalica_grid.preprocess.paper import paper_series  # it loads Dask and numba

    frames, step, warps = paper_series(
        read, sheet.clock, inputs.preprocess, audit, aligned="aligned" in inputs.alignments
    )
    series = assemble({name: _visits(frame, sheet) for name, frame in frames.items()}, step=step)
    if warps is not None:
        for name, values in warps.reindex(series["subject"].values).items():
            series[f"warp_{name}"] = ("subject", values.to_numpy())
    return series


def _visits(frame: pd.DataFrame, sheet: Sheet) -> Visits:
    subject, time = (frame.index.get_level_values(level) for level in (0, 1))
    return Visits(list(subject), np.array(time, float), frame.to_numpy(), list(frame), sheet.clock)
