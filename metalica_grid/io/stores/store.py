"""Zarr stores that know their own files, and never give what another run or damage put there."""

import warnings
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import xarray as xr
import zarr
from zarr.buffer.cpu import Buffer
from zarr.codecs import BloscCodec
from zarr.storage import MemoryStore

from metalica_grid.core.errors import InputError
from metalica_grid.io.files import read_json
from metalica_grid.io.stores import contents, migrations
from metalica_grid.io.stores.contents import CONTENTS, Listing, damaged, fault_of, read_contents
from metalica_grid.io.stores.formats import format_attributes, refuse_newer

_SIDE = 512
_HELD_BYTES = 256e6  # a store up to this size is read at once, and so outlasts later runs


def write_group(store: Path, path: str, node: xr.Dataset) -> None:
    """Add a group, and any parents that it lacks.

    Large arrays are packed by their bytes, and in chunks that let one feature be read alone.
    """
    packed = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")
    encoding = {
        name: {"compressors": [packed], "chunks": tuple(min(k, _SIDE) for k in own.shape)}
        if own.dims == ("source", "target")
        else {"compressors": [packed]}
        for name, own in node.data_vars.items()
        if own.size > _SIDE * 16 and own.dtype.kind in "fi"
    }
    # Zarr looks for many files before it writes one, which in memory takes no time.
    files: dict[str, Any] = {}
    node.to_zarr(MemoryStore(files), group=path, consolidated=False, encoding=encoding)
    for key, data in files.items():
        file = store / key
        if file.is_relative_to(store / path.strip("/")) or not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data.as_buffer_like())


def seal(store: Path, run: str, files: Listing) -> None:
    """Index a finished store, and give it the list of its files. Doing so again is harmless."""
    with warnings.catch_warnings():
        # Zarr warns that the index can go stale. Ours cannot, as stores are never changed.
        warnings.filterwarnings("ignore", message="Consolidated metadata")
        zarr.consolidate_metadata(store)
    indexed = contents.listing(store, store.rglob("zarr.json"))
    contents.write_contents(store, {"run": run, "files": files | indexed})


def run_of(store: Path) -> str | None:
    """Give the ID of the run that wrote a store. Format version 1 has none."""
    return (read_json(store / CONTENTS) or {}).get("run")


def root_attributes(store: Path, kind: str) -> dict[str, Any]:
    """Read what can be read of them, and refuse the work of a newer release."""
    attributes = dict((read_json(store / "zarr.json") or {}).get("attributes", {}))
    refuse_newer(attributes, kind, store)
    return attributes


class _CheckedFiles(Mapping[str, Buffer]):
    def __init__(self, path: Path, files: Listing) -> None:
        self._path, self._files, self._run = path, files, run_of(path)
        self._held: dict[str, bytes] = {}
        for key, entry in files.items():
            if fault := fault_of(path / key, entry, read=False):
                raise self._error(key, fault)
        if sum(size for size, _ in files.values()) <= _HELD_BYTES:
            self._held = {key: self._read(key) for key in files}

    def __getitem__(self, key: str) -> Buffer:
        return Buffer.from_bytes(self._held.get(key) or self._read(key))

    def __contains__(self, key: object) -> bool:
        return key in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def _read(self, key: str) -> bytes:
        _, checksum = self._files[key]
        try:
            data = (self._path / key).read_bytes()
        except FileNotFoundError:
            raise self._error(key, "is missing") from None
        if sha256(data).hexdigest() != checksum:
            raise self._error(key, "has been changed")
        return data

    def _error(self, key: str, fault: str) -> InputError:
        if run_of(self._path) != self._run or not self._path.exists():
            return InputError(f"A later run has replaced {self._path}. Open the results again.")
        return damaged(self._path / key, fault)


def open_store(path: Path, kind: str) -> xr.DataTree:
    """Open a store of any format version so far. Arrays are decoded only when they are used."""
    attributes = root_attributes(path, kind)
    if listed := read_contents(path):
        files = listed["files"]
    elif attributes.get("format_version") == 1:
        files = migrations.listing_of_version_1(path)
    else:
        raise damaged(path / (CONTENTS if attributes else "zarr.json"), "is missing or unreadable")
    checked: Any = _CheckedFiles(path, files)
    if attributes.get("format") != format_attributes(kind)["format"]:
        raise InputError(f"{path} is not a metalica-grid {kind}. Check the path.")
    store: Any = MemoryStore(checked, read_only=True)
    groups = xr.open_groups(store, engine="zarr", chunks=None, consolidated=True)
    if not listed:
        migrations.check_chunks_of_version_1(path, groups, files)
    tree = xr.DataTree.from_dict(groups)
    tree.children = dict(sorted(tree.children.items()))  # Zarr lists them in no fixed order
    return tree
