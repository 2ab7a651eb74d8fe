"""A study's data, from either kind of input, as one labelled dataset."""

from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import xarray as xr

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.series import assemble
from metalica_grid.core.settings import Inputs
from metalica_grid.io.readers.typed_series import read_typed_series
from metalica_grid.preprocess.raw import series_from_tables


def load_series(inputs: Inputs, audit: Audit) -> xr.Dataset:
    """Read and preprocess a study's files, with subjects and variables sorted."""
    sources: dict[str, Any] = dict(inputs.series)
    if inputs.samples is None:
        series = _ready_series(inputs)
    else:
        series = series_from_tables(inputs, inputs.samples, audit)
        sources = {"samples": inputs.samples.file} | {k: t.file for k, t in inputs.tables.items()}
    series.attrs["input_sha256"] = {name: _digest(source) for name, source in sources.items()}
    filters = {"values", "min_prevalence", "max_features"}
    series.attrs["preprocess"] = inputs.preprocess.model_dump() | {
        "covariates": inputs.samples.covariates if inputs.samples else [],
        "layers": {
            name: table.model_dump(include=filters) for name, table in inputs.tables.items()
        },
    }
    return series


def _ready_series(inputs: Inputs) -> xr.Dataset:
    tables = {name: read_typed_series(path, inputs.letters) for name, path in inputs.series.items()}
    (first, reference), *others = tables.items()
    for alignment, visits in others:
        if differing := set(visits.variables) ^ set(reference.variables):
            raise InputError(
                f"{inputs.series[first]} and {inputs.series[alignment]} differ in their columns: "
                f"{some(sorted(name for _, name in differing))}. Give both the same ones."
            )
    return assemble(tables, step=inputs.preprocess.step)


def _digest(source: Any) -> str:
    if not isinstance(source, Path):
        return sha256(source.to_csv().encode()).hexdigest()
    with source.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
