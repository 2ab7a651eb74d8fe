"""Opening a container with its own library, which may be an extra."""

import warnings
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.io.containers.contents import MAIN, Assay, Container

# By suffix: what it is, its library, and the extra that brings that.
_KINDS = {
    ".h5ad": ("an AnnData", "anndata", "anndata"),
    ".h5mu": ("a MuData", "mudata", "mudata"),
    ".parquet": ("a Parquet", "pyarrow", "parquet"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], ("an R", "rdata", "")),
}


def is_container(source: Any) -> bool:
    """It may also be a plain table in one of their formats, or an object in memory."""
    if isinstance(source, Path):
        return source.suffix.lower() in _KINDS and not source.is_dir()
    return hasattr(type(source), "obs_names")


def holds_assays(source: Any) -> bool:
    return is_container(source) and isinstance(opened(source), Container)


def opened(source: Any) -> Container | pd.DataFrame:
    if not isinstance(source, Path):
        return _of_scverse(source)
    kind, library, extra = _KINDS[source.suffix.lower()]
    if extra and not find_spec(library):
        raise InputError(
            f"{source} is {kind} file, which needs the extra '{extra}'. Install metalica-grid "
            "again "
            f'with it, as with pip install ".[{extra}]" in its folder, or run pip install '
            f"{library}."
        )
    try:
        return _read(
            source.absolute(), library, (facts := source.stat()).st_mtime_ns, facts.st_size
        )
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(
            f"Cannot read {source} as {kind} file ({type(error).__name__}: {error}). Check the "
            "path, or save it again."
        ) from None


@lru_cache(maxsize=1)  # one file may be the sheet and every layer
def _read(path: Path, library: str, *_version: int) -> Container | pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        if library == "pyarrow":
            return pd.read_parquet(path)
        if library == "rdata":
            from metalica_grid.io.containers.r_objects import read_r

            return read_r(path)
        return _of_scverse(getattr(import_module(library), f"read_{path.suffix[1:].lower()}")(path))


def _of_scverse(data: Any) -> Container:
    """MuData keeps what describes the samples in its modalities too."""
    modalities, sheet, parts = getattr(data, "mod", {MAIN: data}), data.obs, {}
    for name, one in modalities.items():
        matrices = {"X": one.X, **{key: own for key, own in one.layers.items() if key}}
        names = [*map(str, one.obs_names)], [*map(str, one.var_names)]
        parts[name] = {
            k: Assay(*names, own, one.var) for k, own in matrices.items() if own is not None
        }
        if name != MAIN:
            sheet = sheet.drop(columns=[f"{name}:{key}" for key in one.obs], errors="ignore")
            order = sheet.columns.union(one.obs.columns, sort=False)
            whole = sheet.astype(object).combine_first(one.obs.astype(object))
            sheet = whole.reindex(sheet.index, columns=order).infer_objects()
    return Container(sheet, parts)
