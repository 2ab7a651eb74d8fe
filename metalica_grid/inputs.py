"""A study's data, from either kind of input, as one labelled dataset."""

from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import xarray as xr

from metalica_grid.audit import Audit
from metalica_grid.errors import InputError, some
from metalica_grid.preprocess.raw import series_from_tables
from metalica_grid.readers.typed_series import read_typed_series
from metalica_grid.series import assemble
from metalica_grid.study import Study


def load_series(study: Study, audit: Audit) -> xr.Dataset:
    """Read and preprocess a study's files, with subjects and variables sorted."""
    sources: dict[str, Any] = dict(study.series)
    if study.samples is None:
        series = _ready_series(study)
    else:
        series = series_from_tables(study, study.samples, audit)
        sources = {"samples": study.samples.file} | {k: t.file for k, t in study.tables.items()}
    series.attrs["input_sha256"] = {name: _digest(source) for name, source in sources.items()}
    filters = {"values", "min_prevalence", "max_features"}
    series.attrs["preprocess"] = study.preprocess.model_dump() | {
        "covariates": study.samples.covariates if study.samples else [],
        "layers": {name: table.model_dump(include=filters) for name, table in study.tables.items()},
    }
    return series


def _ready_series(study: Study) -> xr.Dataset:
    tables = {name: read_typed_series(path, study.letters) for name, path in study.series.items()}
    (first, reference), *others = tables.items()
    for alignment, visits in others:
        if differing := set(visits.variables) ^ set(reference.variables):
            raise InputError(
                f"{study.series[first]} and {study.series[alignment]} differ in their columns: "
                f"{some(sorted(name for _, name in differing))}. Give both the same ones."
            )
    return assemble(tables, step=study.preprocess.step)


def _digest(source: Any) -> str:
    if not isinstance(source, Path):
        return sha256(source.to_csv().encode()).hexdigest()
    with source.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
