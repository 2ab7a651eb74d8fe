"""The default recipe: log-ratios of the visits that happened, less what is not dynamics."""

import warnings

import numpy as np
import pandas as pd

from metalica_grid.arrays import Floats
from metalica_grid.audit import Audit
from metalica_grid.errors import InputError
from metalica_grid.preprocess.visits import Layer, within_cap
from metalica_grid.readers.sheet import Sheet

_FEWEST_FOR_A_REFERENCE = 5


def observed_layer(
    layer: Layer, sheet: Sheet, trend_degree: int, audit: Audit
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a layer's values by visit, without and then with its subjects' own levels."""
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
    # Fitted within subjects, so that differences between them cannot pose as a trend.
    effects = np.linalg.lstsq(changes, _less_subject_means(values).fillna(0), rcond=1e-9)[0]
    adjusted = values - terms.to_numpy() @ effects
    levels = adjusted.groupby(level=0).transform("mean").fillna(adjusted.mean())
    uncentred = adjusted.fillna(levels)
    centred = uncentred - levels
    # What the terms explain in full must be constant, and not rounding noise.
    return centred.mask(centred.abs() < 1e-12 * values.abs().max(), 0.0), uncentred


def _transformed(layer: Layer) -> Floats:
    if layer.table.values == "transformed":
        return layer.values
    detected = np.where(layer.values > 0, layer.values, np.nan)
    # A zero is below the limit of detection. A missing value is unknown, and stays so.
    logs = np.log(np.where(layer.values == 0, np.nanmin(detected, axis=0) / 2, layer.values))
    if layer.table.values == "absolute" or len(layer.features) < _FEWEST_FOR_A_REFERENCE:
        return np.asarray(logs)
    # The reference is the median feature's change, which one blooming taxon cannot move.
    changes = _less_subject_means(layer.frame(np.log(detected))).to_numpy()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        reference = np.nan_to_num(np.nanmedian(changes, axis=1, keepdims=True))
    return np.asarray(logs - reference)


def _less_subject_means(frame: pd.DataFrame) -> pd.DataFrame:
    return frame - frame.groupby(level=0).transform("mean") if frame.shape[1] else frame


def _terms(layer: Layer, sheet: Sheet, trend_degree: int, audit: Audit) -> pd.DataFrame:
    """The shared trend's and the covariates' columns, each under (covariate, level)."""
    time = layer.visits.get_level_values(1).to_numpy()
    unit = (time - time.mean()) / (np.ptp(time) or 1.0)
    columns = {("", str(power)): unit**power for power in range(trend_degree + 1)}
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
