"""Finding and checking the stores of format version 1, which have no checksums."""

import re
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numcodecs import Zstd

from metalica_grid.io.files import read_json
from metalica_grid.io.stores.contents import Listing, damaged, listing
from metalica_grid.io.stores.cube import DONE

_CHUNK = re.compile(r"/c([./]\d+)*$")
_HEADERS = {
    "chains.csv": b"source,via,target,q,signs,",
    "links.csv": b"omics,source,target,lag,effect,",
    "unrollings.csv": b"base,richer,source,via,",
    "deconfoundings.csv": b"base,richer,confounder,",
    "edges.csv": b"method,alignment,",
    "unrolled_share.csv": b"method,alignment,",
    "audit.csv": b"scope,number,what,",
    "enrichment.csv": b"omics,tested,known,",
    "negative_control.csv": b"alignment,base,richer,swap,",
    "bidirected.csv": b"verdict,method,omics,",
}
_BLANK_TOGETHER = {
    "value": "uncentred",
    "uncentred": "value",
    "time": "value",
    "direct_effect": "direct_given_via",
    "direct_given_via": "direct_effect",
    "shrink_p": "direct_effect",
}


def stores_of_version_1(folder: Path) -> Path | None:
    """Find the stores behind version 1's links, which a copy may have lost."""
    roots = folder.glob("work/stores/*/cube.zarr/zarr.json")
    indexed = (root.parents[1] for root in roots if _indexed(read_json(root) or {}))
    return max(indexed, default=None)


def wrote_in_version_1(table: Path) -> bool:
    """Without a list of its files, a folder's tables are known by their headers."""
    with table.open("rb") as file:
        return table.name in _HEADERS and file.read(100).startswith(_HEADERS[table.name])


def listing_of_version_1(store: Path) -> Listing:
    """Version 1 has no checksums, but its metadata must be there and its chunks must unpack."""
    root = read_json(store / "zarr.json") or {}
    for node in _indexed(root):
        if read_json(store / node / "zarr.json") is None:
            raise damaged(store / node / "zarr.json", "is missing or unreadable")
    for chunk in (path for path in store.rglob("*") if _CHUNK.search(path.as_posix())):
        try:
            if chunk.is_file():
                Zstd().decode(chunk.read_bytes())
        except (RuntimeError, ValueError):
            raise damaged(chunk, "has been changed or cut short") from None
    return listing(store)


def check_chunks_of_version_1(store: Path, groups: dict[str, xr.Dataset], files: Listing) -> None:
    """Zarr writes no chunk that is all blank. Refuse a store that lacks one which cannot be."""
    arrays = _indexed(read_json(store / "zarr.json") or {})
    # Others are judged by `status`, which must therefore be checked first.
    for array, facts in sorted(arrays.items(), key=lambda one: not one[0].endswith("/status")):
        if facts["node_type"] != "array":
            continue
        group, _, name = array.rpartition("/")
        node, sizes = groups[f"/{group}"], facts["chunk_grid"]["configuration"]["chunk_shape"]
        separator = facts["chunk_key_encoding"]["configuration"]["separator"]
        counts = [ceil(whole / size) for whole, size in zip(facts["shape"], sizes, strict=True)]
        if facts["data_type"] == "float64" and facts["fill_value"] == 0:
            continue  # as some releases of xarray write it, so that any chunk may be absent
        for index in np.ndindex(*counts):
            if (key := separator.join([f"{array}/c", *map(str, index)])) not in files:
                spans = (slice(k * n, (k + 1) * n) for k, n in zip(index, sizes, strict=True))
                part = node.isel(dict(zip(node[name].dims, spans, strict=True)))
                if not _may_be_blank(array, part, groups["/"].attrs, split=prod(counts) > 1):
                    raise damaged(store / key, "is missing")


def _indexed(root: dict[str, Any]) -> dict[str, Any]:
    return dict((root.get("consolidated_metadata") or {}).get("metadata", {}))


def _may_be_blank(array: str, part: xr.Dataset, root: Any, *, split: bool) -> bool:
    """Judge a part of one array by the same part of its neighbours."""
    method, name = array.partition("/")[0], array.rpartition("/")[2]
    if name in root.get("settings", {}).get(method, ()):
        asked = root["settings"][method][name]
        return not any(asked if isinstance(asked, list) else [asked])
    if name in part.coords or name in ("status", "fingerprint", "link"):
        return False
    if "status" in part:
        done, imported = part["status"] == DONE, method == "imported"
        if name == "weight":
            return imported or not (part["support"] > 0).any()
        unanswered = (imported and name == "replicates") or not done.any()
        return bool(done.all() if name == "error" else unanswered)
    if "risk" in part:
        if name in ("source", "target"):
            return bool(part["target" if name == "source" else "source"].to_series().is_unique)
        if name == "lag":
            return bool(part["source"].to_series().is_monotonic_increasing)
        if name == "subjects":
            return bool(part["effect"].isnull().all())
        return name == "known" or not (part["subjects"] >= (2 if name == "effect" else 8)).any()
    if name == "referenced":
        return True
    neighbour = _BLANK_TOGETHER.get(name)
    return bool(part[neighbour].isnull().all()) if neighbour in part else split
