"""A study's raw tables as series, by either recipe."""

from dataclasses import replace

import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import Inputs, SamplesTable
from metalica_grid.data.series import Series
from metalica_grid.io.sheet.events import read_windows
from metalica_grid.io.sheet.sheet import read_sheet
from metalica_grid.preprocess.assigned import arms_and_periods, with_design
from metalica_grid.preprocess.inocula import with_inocula, with_members_kept
from metalica_grid.preprocess.observed import observed_series
from metalica_grid.preprocess.visits import read_layer, usable_features


def series_from_tables(inputs: Inputs, samples: SamplesTable, audit: Audit) -> dict[str, Series]:
    ids = {name: table.id for name, table in inputs.tables.items()}
    one_file = all(table.is_same_as(samples) for table in inputs.tables.values())
    listed = (table.load for table in inputs.tables.values() if isinstance(table.load, list))
    loads = [name for names in listed for name in names]
    sheet = read_sheet(samples, ids, audit, holds_layers=one_file, loads=loads)
    paper = inputs.preprocess.recipe == "paper"
    if paper and sheet.dated:  # warps start from each subject's own first day
        enrolled = pd.Series(sheet.time).groupby(sheet.subject).transform("min").to_numpy()
        sheet = replace(sheet, time=sheet.time - enrolled)
    windows = read_windows(inputs.events, samples, sheet) if inputs.events else pd.DataFrame()
    layers = []
    for name, table in inputs.tables.items():
        # Metabolites are measured on scales of their own, so their total means little.
        closed = paper or name != "metabolites" or table.load is not None
        shares = table.values == "relative" and closed
        layer = read_layer(name, table, sheet, audit, shares=shares)
        layer = with_members_kept(layer) if table.inoculum else layer
        layers.append(usable_features(layer, arms_and_periods(layer.visits, sheet, windows), audit))
    whole = frozenset.intersection(*(layer.sheet_rows for layer in layers))
    audit.count("sheet", len(whole), "samples have every layer")
    if paper:
        from metalica_grid.preprocess.paper.recipe import paper_series  # it loads Dask and numba

        aligned = "aligned" in inputs.alignments
        series = paper_series(layers, sheet.clock, inputs.preprocess, audit, aligned=aligned)
    else:
        observed = observed_series(layers, sheet, inputs.preprocess, audit)
        control = inputs.events.control if inputs.events else None
        observed = with_design(observed, sheet, windows, control, audit)
        for layer in (one for one in layers if one.table.inoculum):
            observed = with_inocula(observed, layer, audit)
        series = {"unaligned": observed}
    kept = {subject for one in series.values() for subject in one.subjects}
    audit.name("sheet", set(sheet.subject) - kept, "subjects have no data left")
    predicted = tuple(layer.name for layer in layers if layer.predicted and "taxa" in inputs.tables)
    what = "layers are predicted from the taxa, and are not tested against them"
    audit.name("sheet", predicted, what)
    found = [layer.strata.assign(layer=layer.name) for layer in layers if len(layer.strata)]
    strata = pd.concat(found, ignore_index=True) if found else pd.DataFrame()
    return {
        name: replace(one, predicted=predicted, strata=strata, named_by=samples.subject[0])
        for name, one in series.items()
    }
