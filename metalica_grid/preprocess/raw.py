"""A study's raw tables as series, by either recipe."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import Inputs, LayerTable, SamplesTable
from metalica_grid.data.series import Series
from metalica_grid.io.sheet.events import read_windows
from metalica_grid.io.sheet.sheet import read_sheet
from metalica_grid.io.tables.side import audit_unused
from metalica_grid.preprocess.assigned import arms_and_periods, with_design
from metalica_grid.preprocess.inocula import with_inocula, with_members_kept
from metalica_grid.preprocess.observed import observed_series
from metalica_grid.preprocess.visits import read_layer, usable_features


def series_from_tables(inputs: Inputs, samples: SamplesTable, audit: Audit) -> dict[str, Series]:
    ids = {name: table.id for name, table in inputs.tables.items()}
    inside = [name for name, table in inputs.tables.items() if table.file is None]
    listed = (one.load for one in inputs.tables.values() if one.load and one.load.file is None)
    loads = [name for load in listed for name in load.columns]
    sheet = read_sheet(samples, ids, audit, own_layers=inside, loads=loads)
    paper = inputs.preprocess.recipe == "paper"
    if paper and sheet.clock.times.form:  # warps start from each subject's own first day
        enrolled = pd.Series(sheet.time).groupby(sheet.subject).transform("min").to_numpy()
        sheet = replace(sheet, time=sheet.time - enrolled)
    windows, matched = pd.DataFrame(), set[str]()
    if inputs.events:
        windows, matched = read_windows(inputs.events, sheet, audit)
    layers = []
    for name, table in inputs.tables.items():
        # Metabolites are measured on scales of their own, so their total means little.
        closed = paper or name != "metabolites" or table.has_loads
        shares = table.values == "relative" and closed
        lender = _lender(name, inputs.tables)
        layer = read_layer(name, table, sheet, audit, shares=shares, borrows=lender != name)
        what = f"layer shares its load with {lender}, so only its effects use that"
        audit.name("loads", [name] * (lender != name), what)
        layer = with_members_kept(layer) if table.inoculum else layer
        layers.append(usable_features(layer, arms_and_periods(layer.visits, sheet, windows), audit))
    used = {
        *sheet.in_use,
        *map(str.lower, [*samples.select, *samples.exclude, *samples.replicates]),
    }
    used |= {
        k.lower() for one in layers if one.name in inside for k in (*one.features, *one.left_out)
    }
    used |= matched
    titles = sheet.whole.header.cells
    audit_unused(
        sheet.whole, [at for at, k in enumerate(titles) if k.lower() in used], "sheet", audit
    )
    whole = frozenset.intersection(*(layer.sheet_rows for layer in layers))
    audit.count("sheet", len(whole), "samples have every layer")
    if paper:
        from metalica_grid.preprocess.paper.recipe import paper_series  # it loads Dask and numba

        aligned = "aligned" in inputs.alignments
        series = paper_series(layers, sheet.clock.name, inputs.preprocess, audit, aligned=aligned)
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
    labels = {name: label for layer in layers for name, label in layer.labels.items()}
    return {
        name: replace(
            one, predicted=predicted, strata=strata, labels=labels, named_by=samples.subject[0]
        )
        for name, one in series.items()
    }


def _lender(layer: str, tables: Mapping[str, LayerTable]) -> str:
    """Of the layers that have this one's load, name the taxa, or else the first."""
    own = tables[layer].load
    loads = ((name, one.load) for name, one in tables.items() if own and one.load)
    alike = [name for name, one in loads if one.is_same_as(own) and one.columns == own.columns]
    return "taxa" if "taxa" in alike else next(iter(alike), layer)
