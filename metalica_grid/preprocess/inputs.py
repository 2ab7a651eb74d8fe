"""A study's data, from either kind of input, as series."""

import pickle
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import Inputs
from metalica_grid.data.design import EVENTS
from metalica_grid.data.series import Series
from metalica_grid.io.abundances.profiles import profile_files
from metalica_grid.io.containers.opening import is_container, opened
from metalica_grid.io.metalica.typed_series import read_typed_series
from metalica_grid.preprocess.raw import series_from_tables


def load_series(inputs: Inputs, audit: Audit) -> dict[str, Series]:
    """Read and preprocess a study's files, by alignment."""
    if inputs.samples is not None:
        return series_from_tables(inputs, inputs.samples, audit)
    tables = {
        name: read_typed_series(source, inputs.source(name), inputs.letters)
        for name, source in inputs.series.items()
    }
    (first, (reference, _)), *others = tables.items()
    for alignment, (table, _) in others:
        if differing := set(table) ^ set(reference):
            raise InputError(
                f"{inputs.source(first)} and {inputs.source(alignment)} differ in their columns: "
                f"{some(sorted(name for _, name in differing))}. Give both the same ones."
            )
    return {name: Series.of(*read, inputs.preprocess.step) for name, read in tables.items()}


def provenance(inputs: Inputs) -> dict[str, Any]:
    """Say which files the series come from, and how they were prepared."""
    samples, tables = inputs.samples, inputs.tables
    sources: dict[str, Any] = {"samples": samples.file} if samples else dict(inputs.series)
    sources |= {name: table.file for name, table in tables.items()}
    sources |= {f"{name} load": one.load.file for name, one in tables.items() if one.load}
    sources |= {f"{name} strata": one.strata.file for name, one in tables.items() if one.strata}
    loads = [name for name, table in tables.items() if table.has_loads]
    sources |= {EVENTS: inputs.events.file} if inputs.events else {}
    filters = {"values", "unit", "non_detects", "min_reads", "min_prevalence", "max_features"}
    return {
        "input_sha256": {
            name: _digest(source) for name, source in sources.items() if source is not None
        },
        "preprocess": inputs.preprocess.model_dump()
        | {"covariates": samples.covariates if samples else [], "loads": loads}
        | {"layers": {name: table.model_dump(include=filters) for name, table in tables.items()}},
    }


def _digest(source: Any) -> str:
    if is_container(source) and not isinstance(source, Path):
        return sha256(pickle.dumps(opened(source))).hexdigest()
    if not isinstance(source, Path):
        return sha256(source.to_csv().encode()).hexdigest()
    if source.is_dir():
        files = (f"{path.name} {_digest(path)}" for path in profile_files(source))
        return sha256("\n".join(files).encode()).hexdigest()
    with source.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
