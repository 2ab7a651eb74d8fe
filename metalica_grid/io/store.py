"""Stores on disk: format versions, and writes that a reader never sees half done."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from metalica_grid.core.errors import InputError

FORMAT_VERSIONS = {"series": 1, "cube": 1, "evidence": 2, "run": 1}


def labels(words: Iterable[Any]) -> NDArray[Any]:
    """Make a coordinate. Text is kept as objects, since Zarr cuts fixed-width strings short."""
    listed = list(words)
    return np.array(listed, dtype=object if isinstance(listed[0], str) else None)


def format_attributes(kind: str) -> dict[str, Any]:
    return {"format": f"metalica-grid {kind}", "format_version": FORMAT_VERSIONS[kind]}


def check_format(attributes: Any, kind: str, path: Path) -> None:
    """Refuse anything but a store of this kind that this release can read."""
    if attributes.get("format") != format_attributes(kind)["format"]:
        raise InputError(f"{path} is not a metalica-grid {kind}. Check the path.")
    if attributes["format_version"] > FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{path} has format version {attributes['format_version']}, and this release reads "
            f"up to {FORMAT_VERSIONS[kind]}. Upgrade metalica-grid."
        )


def open_store(path: Path, kind: str) -> xr.DataTree:
    """Open a store lazily. A link is resolved now, so that later runs cannot change the answer."""
    try:
        tree = xr.open_datatree(path.resolve(), engine="zarr", chunks=None, consolidated=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot open {path} ({error}). Run the study again.") from None
    check_format(tree.attrs, kind, path)
    tree.children = dict(sorted(tree.children.items()))  # Zarr lists them in no fixed order
    return tree


def seal(path: Path) -> None:
    """Index a finished store, which lets plain xarray open it quickly and without a warning."""
    import zarr

    with warnings.catch_warnings():
        # Zarr warns that the index can go stale. Ours cannot, as stores are never changed.
        warnings.filterwarnings("ignore", message="Consolidated metadata")
        zarr.consolidate_metadata(path)
