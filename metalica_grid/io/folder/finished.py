"""Opening the stores of a finished folder, which must all be of one run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import xarray as xr

from metalica_grid.core.errors import InputError
from metalica_grid.io.files import read_json
from metalica_grid.io.folder.layout import CUBE, EVIDENCE, REPORT, SERIES, STORES, Folder
from metalica_grid.io.stores.contents import CONTENTS, damaged, fault_of, read_contents
from metalica_grid.io.stores.formats import refuse_newer
from metalica_grid.io.stores.migrations import stores_of_version_1
from metalica_grid.io.stores.store import open_store, run_of


@dataclass
class Stores:
    """The cube, and its series and evidence unless `lacking` says why there are none."""

    cube: xr.DataTree
    series: xr.Dataset | None = None
    evidence: xr.DataTree | None = None
    lacking: str = ""
    run: str | None = None
    omitted: Mapping[str, str] = field(default_factory=dict)  # why, by the table's name
    shortened: Mapping[str, str] = field(default_factory=dict)  # likewise, and how


def open_stores(path: Path) -> Stores:
    cube, listed = _place(path, CUBE), read_json(_place(path, CONTENTS)) or {}
    refuse_newer(listed, "results", path)
    if not cube.is_dir():
        if listed:
            raise damaged(cube, "is missing")
        raise InputError(f"{path} holds no {CUBE}. Name the folder of a run that has ended.")
    notes = {key: listed.get(key, {}) for key in ("omitted", "shortened")}
    stores = Stores(run=run_of(cube), cube=open_store(cube, "cube"), **notes)
    others = [_place(path, name) for name in (SERIES, EVIDENCE)]
    if "imported" in stores.cube.children:
        stores.lacking = "these networks were learned elsewhere, and came without their data"
    elif not listed and not any(map(Path.exists, others)):
        stores.lacking = f"the cube came without {SERIES} and {EVIDENCE}"
    else:
        for other in others:
            if not other.is_dir():
                raise damaged(other, "is missing")
        stores.series = open_store(others[0], "series").to_dataset()
        stores.evidence = open_store(others[1], "evidence")
        for other in others:
            if run_of(other) != stores.run:
                raise damaged(other, f"is of another run than {CUBE}")
    return stores


def current_run(path: Path) -> str | None:
    return run_of(_place(path, CUBE))


def _place(path: Path, name: str) -> Path:
    """Find a part of the results, also while they are being moved into place."""
    if (ready := Folder(path).ready / name).exists():
        return ready
    if name in STORES and not (path / name).is_dir() and (older := stores_of_version_1(path)):
        return older / name
    return path / name


def faults_in(path: Path) -> Iterator[str]:
    """Name whatever of a finished folder is not as its run left it."""
    try:
        stores, listed = open_stores(path), read_contents(_place(path, CONTENTS).parent)
    except InputError as error:
        yield str(error)
        return
    if (listed or {}).get("run") != stores.run:
        yield f"{path / CONTENTS} is missing, or is of another run."
    for name, entry in listed["files"].items() if listed else ():
        if fault := fault_of(_place(path, name), entry):
            yield f"{path / name} {fault}."
    # `report` writes this one again, so it has no checksum.
    if not (report := _place(path, REPORT)).exists() or b"</html>" not in report.read_bytes()[-9:]:
        yield f"{report} is missing or cut short."
