"""The default recipe: log-ratios of the visits that happened."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import PreprocessTable
from metalica_grid.data.layers import FEWEST_FEATURES
from metalica_grid.data.series import Original, Series
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.preprocess.visits import Layer, within_cap


def observed_series(
    layers: Sequence[Layer], sheet: Sheet, settings: PreprocessTable, audit: Audit
) -> Series:
    """Join the layers' visits, with their gaps, their covariates and the outcomes."""
    covariates = _covariates(sheet, audit)
    values, detected, limits, originals = {}, {}, {}, {}
    for layer in layers:
        kept = within_cap(layer, audit)
        logs, reference = _transformed(layer)
        capped = layer.only(kept)
        values[layer.name] = own = capped.frame(logs[:, kept])
        originals[layer.name] = (
            pd.Series(reference, layer.visits),
            layer.total,
            capped.left_out,
        )
        if layer.limit is not None:
            limits[layer.name] = pd.Series(np.log(layer.limit) - reference, layer.visits)
        detected[layer.name] = (capped.frame() > 0) * 1.0  # so that gaps keep it numeric
        if imputed := int(own.isna().sum().sum()):
            audit.count(layer.name, imputed, "missing values are set to their subject's level")
        _check_covariates(layer, covariates.reindex(layer.visits), audit)
    values |= (outcomes := _outcome_layers(sheet, pd.concat(values, axis=1).index, audit))
    table = pd.concat(values, axis=1).sort_index()
    others = sheet.others.keys() - {name for layer in layers for name in layer.features}
    series = Series.of(
        table,
        sheet.clock.name,
        settings.step,
        outcomes,
        sampled=pd.concat(
            {name: (own.notna() | True) * 1.0 for name, own in values.items()}, axis=1
        ),
        detected=pd.concat(detected, axis=1),
        limits={name: own.reindex(table.index).to_numpy() for name, own in limits.items()},
        loads={
            one.name: pd.Series(np.log(one.load), one.visits).reindex(table.index).to_numpy()
            for one in layers
            if one.load is not None
        },
        originals={
            name: Original(own.reindex(table.index).to_numpy(), total, left_out)
            for name, (own, total, left_out) in originals.items()
        },
        trend_degree=settings.trend_degree,
        ready=False,
        sheet=pd.DataFrame(sheet.others, [sheet.subject, sheet.time])
        .filter([name for name in sheet.others if name in others])
        .groupby(level=[0, 1])
        .first()
        .reindex(table.index),
    )
    enrolled = pd.Series(sheet.time).groupby(sheet.subject).min()[series.subjects].to_numpy()
    relative = np.isin(series.layer, [one.name for one in layers if _has_reference(one)])
    logged = np.isin(series.layer, [k.name for k in layers if k.table.values != "transformed"])
    for layer_name, (name,) in outcomes.items():
        logged[series.layer == layer_name] = _is_logged(name, sheet.outcomes[name])
    terms = {term: own.to_numpy(float) for term, own in covariates.reindex(table.index).items()}
    design, elapsed = series.design.with_terms(terms), series.time - enrolled[series.subject]
    return replace(series, design=design, elapsed=elapsed, relative=relative, logged=logged)


def _outcome_layers(sheet: Sheet, visits: pd.MultiIndex, audit: Audit) -> dict[str, pd.DataFrame]:
    """Give each outcome at the visits that have it, also those without any omic sample."""
    layers = {}
    for number, (name, values) in enumerate(sorted(sheet.outcomes.items()), start=1):
        given = pd.DataFrame({name: values}, [sheet.subject, sheet.time]).dropna()
        logged = _is_logged(name, values)
        scale = "on the log scale" if logged else "as it is"
        own = (np.log(given) if logged else given).groupby(level=[0, 1]).mean()
        own = own[own.index.isin(visits.unique(0), level=0)]
        if (own.groupby(level=0)[name].nunique() == 1).all():
            # It then describes the subject, whichever of their rows holds it.
            own = own.groupby(level=0).first().reindex(visits.get_level_values(0))
            own = own.set_axis(visits).dropna()
        layers[f"outcome {number}"] = own  # the space keeps it apart from any layer of a user's
        audit.count("outcomes", len(own), f"visits have {name}, which is taken {scale}")
    return layers


def _is_logged(name: str, values: Floats) -> bool:
    """What is always positive changes by factors, but a pH is a logarithm already."""
    return not (values <= 0).any() and not re.search(r"(?<![a-z])(pH|ph|PH)(?![A-Za-z])", name)


def _has_reference(layer: Layer) -> bool:
    return layer.table.values == "relative" and len(layer.features) >= FEWEST_FEATURES


def _transformed(layer: Layer) -> tuple[Floats, Floats]:
    """Give the values on the scale of the analysis, and the reference that each visit's lost."""
    reference = np.zeros(len(layer.values))
    if layer.table.values == "transformed":
        return layer.values, reference
    logs = np.log(np.where(layer.values > 0, layer.values, np.nan))
    if _has_reference(layer):
        # The reference is the median feature's change, which one blooming taxon cannot move.
        changes = logs - layer.frame(logs).groupby(level=0).transform("mean").to_numpy()
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            reference = np.nan_to_num(np.nanmedian(changes, axis=1))
        logs -= reference[:, None]
    # A zero is below the limit of detection, and takes no part of the reference, which absent
    # features would otherwise share. A missing value is unknown, and stays so.
    return np.where(layer.values == 0, np.nanmin(logs, axis=0) - np.log(2), logs), reference


def _covariates(sheet: Sheet, audit: Audit) -> pd.DataFrame:
    """Give each visit's covariates, in columns under (covariate, category)."""
    samples = pd.MultiIndex.from_arrays([sheet.subject, sheet.time])
    columns: dict[tuple[str, str], pd.Series] = {}
    for name, values in sheet.covariates.items():
        numeric = isinstance(values, np.ndarray)
        given = pd.Series(values, samples)
        if unknown := int((given.isna() if numeric else given == "").sum()):
            rule = "their subject's mean" if numeric else "a category of their own"
            audit.count("sheet", unknown, f"samples without {name} get {rule}")
        coded = given.to_frame("") if numeric else pd.get_dummies(given, dtype=float)
        by_visit = coded.groupby(level=[0, 1]).mean()
        by_visit = by_visit.fillna(by_visit.groupby(level=0).transform("mean"))
        by_visit = by_visit.fillna(by_visit.mean()).fillna(0.0)
        columns |= {(name, level): by_visit[level] for level in by_visit}
    return pd.DataFrame(columns, samples.unique())


def _check_covariates(layer: Layer, covariates: pd.DataFrame, audit: Audit) -> None:
    varying = [term for term, own in covariates.items() if own.groupby(level=0).nunique().max() > 1]
    fixed = {name for name, _ in covariates} - {name for name, _ in varying}
    audit.name(layer.name, fixed, "covariates never change within a subject, and adjust its level")
    if 2 * len(varying) > len(layer.visits) - len(layer.visits.unique(0)) > 0:
        raise InputError(
            f"The covariates have too many categories for the {len(layer.visits)} visits with "
            f"{layer.name}, and would remove all signal. Name fewer under [samples] covariates."
        )
