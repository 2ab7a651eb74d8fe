"""The default recipe: log-ratios of the visits that happened, less what is not dynamics."""

import warnings

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.io.readers.sheet import Sheet
from metalica_grid.preprocess.visits import Layer, within_cap

_FEWEST_FOR_A_REFERENCE = 5


def observed_layer(
    layer: Layer, sheet: Sheet, trend_degree: int, audit: Audit
) -> dict[str, pd.DataFrame]:
    """Return a layer's arrays of the series, by visit."""
    name = layer.name
    kept = within_cap(layer, audit)
    values = layer.only(kept).frame(_transformed(layer)[:, kept])
    if imputed := int(values.isna().sum().sum()):
        audit.count(name, imputed, "missing values are set to their subject's level")

    terms = _terms(layer, sheet, trend_degree, audit)
    changes = _less_subject_means(terms)
    scale = changes.std(ddof=0)
    varying = scale > 1e-9 * terms.abs().max()
    fixed = {covariate for covariate, _ in terms} - {
        covariate for covariate, _ in varying[varying].index
    }
    audit.name(
        name, fixed - {""}, "covariates never change within a subject, and go with its level"
    )
    terms, changes = (x.loc[:, varying] / scale[varying] for x in (terms - terms.mean(), changes))
    subjects = len(layer.visits.unique(0))
    if 2 * terms.shape[1] > len(values) - subjects > 0 and sheet.covariates:
        raise InputError(
            f"The covariates have too many categories for the {len(values)} visits with {name}, "
            "and would remove all signal. Name fewer under [samples] covariates."
        )
    # A feature that is absent or flat in a subject has no trend there. Taking one out would give
    # all such features the same shape, and so edges.
    by_subject = values.groupby(level=0)
    moves = by_subject.transform("max") > by_subject.transform("min")
    adjusted, wanted = values.copy(), _less_subject_means(values)
    for feature in values:
        # Fitted within subjects, so that differences between them cannot pose as a trend.
        rows = moves[feature] & values[feature].notna()
        effects = np.linalg.lstsq(changes[rows], wanted.loc[rows, feature], rcond=1e-9)[0]
        adjusted[feature] -= terms.to_numpy() @ effects * moves[feature]
    levels = adjusted.groupby(level=0).transform("mean").fillna(adjusted.mean())
    uncentred = adjusted.fillna(levels)
    centred = uncentred - levels
    # What the terms explain in full must be constant, and not rounding noise.
    return {
        "value": centred.mask(centred.abs() < 1e-12 * values.abs().max(), 0.0),
        "uncentred": uncentred,
        "referenced": 1.0 * (moves & (layer.values[:, kept] > 0) & _has_reference(layer)),
    }


def _has_reference(layer: Layer) -> bool:
    return layer.table.values == "relative" and len(layer.features) >= _FEWEST_FOR_A_REFERENCE


def _transformed(layer: Layer) -> Floats:
    if layer.table.values == "transformed":
        return layer.values
    logs = np.log(np.where(layer.values > 0, layer.values, np.nan))
    if _has_reference(layer):
        # The reference is the median feature's change, which one blooming taxon cannot move.
        changes = _less_subject_means(layer.frame(logs)).to_numpy()
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            logs -= np.nan_to_num(np.nanmedian(changes, axis=1, keepdims=True))
    # A zero is below the limit of detection, and takes no part of the reference, which absent
    # features would otherwise share. A missing value is unknown, and stays so.
    return np.where(layer.values == 0, np.nanmin(logs, axis=0) - np.log(2), logs)


def _less_subject_means(frame: pd.DataFrame) -> pd.DataFrame:
    return frame - frame.groupby(level=0).transform("mean") if frame.shape[1] else frame


def _terms(layer: Layer, sheet: Sheet, trend_degree: int, audit: Audit) -> pd.DataFrame:
    """The shared trend's and the covariates' columns, each under (covariate, level)."""
    time = pd.Series(layer.visits.get_level_values(1), layer.visits)
    enrolled = pd.Series(sheet.time, sheet.subject).groupby(level=0).min()
    columns = {("", "level"): np.ones(len(time))}
    # Subjects can share the calendar, the course of a treatment, or both.
    for clock, times in (("given", time), ("own", time.sub(enrolled, level=0))):
        unit = ((times - times.mean()) / (np.ptp(times) or 1.0)).to_numpy()
        columns |= {("", f"{clock} {power}"): unit**power for power in range(1, trend_degree + 1)}
    samples = pd.MultiIndex.from_arrays([sheet.subject, sheet.time])
    for name, values in sheet.covariates.items():
        numeric = isinstance(values, np.ndarray)
        given = pd.Series(values, samples)
        if unknown := int((given.isna() if numeric else given == "").sum()):
            rule = "their subject's mean" if numeric else "a category of their own"
            audit.count(layer.name, unknown, f"samples without {name} get {rule}")
        coded = given.to_frame("") if numeric else pd.get_dummies(given, dtype=float)
        by_visit = coded.groupby(level=[0, 1]).mean()
        by_visit = by_visit.fillna(by_visit.groupby(level=0).transform("mean"))
        by_visit = by_visit.fillna(by_visit.mean()).reindex(layer.visits)
        columns |= {(name, level): by_visit[level].to_numpy() for level in by_visit}
    return pd.DataFrame(columns, layer.visits)
