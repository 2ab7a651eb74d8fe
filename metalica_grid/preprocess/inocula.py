"""Designed communities, in which each subject's first sample says what was put in."""

from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.data.design import Inoculum
from metalica_grid.data.series import Series
from metalica_grid.preprocess.visits import Layer

MOST_SPECIES = 200
CONDITION = "inoculum and treatments"
# Less is taken for stray reads: of what other wells got of that species, and of a whole inoculum.
_OF_THE_OTHERS, _OF_THE_WHOLE = 0.01, 0.001
_IN_STEP = (
    0.8  # if this share of the wells starts at one time, later ones that end with them lack it
)


def put_in(layer: Layer) -> pd.DataFrame:
    """Mark each `[subject, species]`. One that lacks its first sample, or is blank, has no row."""
    first = layer.frame().groupby(level=0).head(1).fillna(0).droplevel(1)
    time = layer.visits.to_frame(index=False, name=["subject", "time"]).groupby("subject")["time"]
    start, end, total = time.min(), time.max(), first.sum(axis=1)
    in_step = start == (usual := start.mode().iloc[0])
    late = (in_step.mean() >= _IN_STEP) & (start > usual) & (end <= end[in_step].max())
    first = first[~late & (total >= _OF_THE_OTHERS * total.median())]
    shares = first.div(first.sum(axis=1), axis=0)
    shares = shares.loc[:, shares.max() >= _OF_THE_WHOLE]
    if shares.shape[1] > MOST_SPECIES:
        raise InputError(
            f"[layers.{layer.name}] inoculum: the first samples hold {shares.shape[1]:,} features, "
            f"and the limit is {MOST_SPECIES}. It is for communities that were put together."
        )
    return shares >= _OF_THE_OTHERS * shares[shares >= _OF_THE_WHOLE].median()


def with_members_kept(layer: Layer) -> Layer:
    """A species that few wells got is not rare, but part of the design."""
    keep = [*layer.table.keep, *put_in(layer)]
    return replace(layer, table=layer.table.model_copy(update={"keep": keep}))


def with_inocula(series: Series, layer: Layer, audit: Audit) -> Series:
    """Wells with the same inoculum and treatments are replicates of one community."""
    members, design = put_in(layer), series.design
    names = {name: name if name in series.names else f"{layer.name}:{name}" for name in members}
    members = members.rename(columns=names).filter(series.names)
    known = np.isin(series.subjects, members.index)
    lacking = series.subjects[~known]
    audit.name(
        "inocula", lacking, "subjects are blank or lack a first sample, and are in no effect"
    )
    present = members.reindex(series.subjects, fill_value=False).to_numpy(bool)[series.subject]
    sampled = series.has(layer.name)
    start = (
        pd.Series(np.where(sampled, series.time, np.inf)).groupby(series.subject).transform("min")
    )
    grown = known[series.subject] & (series.time > start.to_numpy())
    if not grown.any():
        raise InputError(
            f"[layers.{layer.name}] inoculum: no subject has a second sample. The first must say "
            "what was put in, so add a row for the start, with 0 for each species left out."
        )
    if blanks := int(layer.frame().groupby(level=0).head(1).isna().to_numpy().sum()):
        audit.count("inocula", blanks, "cells of first samples are empty, and count as left out")
    audit.count("inocula", members.shape[1], "species were put in")
    audit.count("inocula", len(members.drop_duplicates()), "different communities were made")
    # What a well was given at the start is what it grew under.
    treatments = {
        name: one._replace(level=np.where(grown, one.level, np.roll(one.level, -1)))
        for name, one in design.treatments.items()
    }
    levels = [one.level for one in treatments.values()]
    # A strain that a column of treatments names is left to that column.
    kinds = (pd.DataFrame(present[grown]).groupby(one[grown]) for one in (grown, *levels))
    varied = np.all([one.nunique().max() > 1 for one in kinds], axis=0)
    shares = layer.table.values == "relative"
    inoculum = Inoculum(
        layer.name,
        members.columns.to_numpy(object),
        present,
        grown,
        varied,
        not design.clustered_by,
        shares,
    )
    design = replace(design, inoculum=inoculum, treatments=treatments)
    if not design.clustered_by and varied.any():
        windowed = (np.isin(series.subject, one.subject) for one in series.events.values())
        given = pd.DataFrame(np.column_stack([present, *levels, *windowed]))[grown]
        given = given.groupby(series.subject[grown]).max().reindex(range(len(known))).fillna(-1)
        cluster = np.unique(given.astype(float), axis=0, return_inverse=True)[1][series.subject]
        audit.count("clusters", len(set(cluster[grown])), "conditions are the effects' replicates")
        design = replace(design, cluster=cluster, clustered_by=CONDITION)
    return replace(series, design=design)


def looks_inoculated(series: Series, layer: str) -> bool:
    """Whether subjects start with different members, in even amounts, and gain no others."""
    cells = np.ix_(rows := series.has(layer), series.layer == layer)
    detected: Bools = series.detected[cells]
    values: Floats = np.where(detected, series.values[cells], np.nan)
    _, first, subject = np.unique(series.subject[rows], return_index=True, return_inverse=True)
    absent = ~detected[first][subject]
    absent[first] = False
    if detected.shape[1] > MOST_SPECIES or not absent.any() or not series.logged[cells[1]].all():
        return False
    spread = pd.DataFrame(values).std(axis=1)
    is_even = spread[first].median() < spread.drop(first).median() / 2
    amounts = np.nan_to_num(np.exp(values))  # stray reads may be anywhere, but are few
    return bool(is_even and (amounts * absent).sum() < 0.05 * amounts[absent.any(axis=1)].sum())


def have_grown(series: Series, layer: str) -> bool:
    """Whether the totals of a layer that is read as absolute rise from the first samples on."""
    cells = np.ix_(rows := series.has(layer), series.layer == layer)
    total = np.nansum(np.exp(series.values[cells]) * series.detected[cells], axis=1)
    first = np.diff(series.subject[rows], prepend=-1) != 0
    return bool(np.median(total[first]) < np.median(total[~first]) / 2)
