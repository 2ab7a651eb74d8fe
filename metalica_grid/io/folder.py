"""The output folder: its layout, and who may write to it."""

import fcntl
import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError, some
from metalica_grid.io.contents import CONTENTS
from metalica_grid.io.files import PARTIAL, read_json, replacing, user_path
from metalica_grid.io.formats import format_attributes, refuse_newer
from metalica_grid.io.store import root_attributes

CUBE, SERIES, EVIDENCE = "cube.zarr", "series.zarr", "evidence.zarr"
STORES = {CUBE: "cube", SERIES: "series", EVIDENCE: "evidence"}
REPORT = "report.html"
EXPORT = "export"
EXPORTS = {"graphml": "networks", "csv": "settings", "xlsx": "findings.xlsx", "netcdf": "cube.nc"}
TABLES = (
    "chains.csv",
    "links.csv",
    "events.csv",
    "differences.csv",
    "mechanisms.csv",
    "measured.csv",
    "factors.csv",
    "unrollings.csv",
    "deconfoundings.csv",
    "bidirected.csv",
    "edges.csv",
    "unrolled_share.csv",
    "negative_control.csv",
    "enrichment.csv",
    "audit.csv",
)


class Folder:
    """A folder of results. What is needed only to run lives in `work`."""

    def __init__(self, path: Path) -> None:
        self.path = user_path(path).absolute()
        self.work = self.path / "work"
        self.tasks = self.work / "tasks"
        self.logs = self.work / "logs"
        self.keys = self.work / "keys"  # private, and there only while jobs may start
        self.launches = self.work / "launches"  # names the runs that may have jobs
        self.pulse = self.work / "pulse.json"
        self.next = self.work / "next"  # results that are being written
        self.ready = self.work / "ready"  # whole results that are being moved into place
        self.exports = self.work / "exports.json"
        self._manifest = self.work / "run.json"
        self._lock = self.work / "metalica-grid.lock"  # also marks the folder as ours

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the folder's only writer. The lock dies with the process, so it is never stale."""
        self._check_ours()
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            lock = self._lock.open("a")
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another output folder."
            ) from None
        with lock:
            # The second try outwaits a `status` that is looking at the lock just now.
            if not _take(lock, fcntl.LOCK_EX) and not _take(lock, fcntl.LOCK_EX, after=0.2):
                raise InputError(
                    f"Another run is writing to {self.path}. Wait for it, or choose another folder."
                )
            self._check_formats()
            self.tasks.mkdir(exist_ok=True)
            for place in (self.path, self.work, self.tasks):
                for litter in place.glob(f".*{PARTIAL}"):
                    litter.unlink(missing_ok=True)
            self.pulse.unlink(missing_ok=True)
            yield

    @contextmanager
    def token(self) -> Iterator[Path]:
        """Give a file by which workers can tell that they see this very folder."""
        path = self.tasks / f".{uuid.uuid4().hex}{PARTIAL}"
        path.touch()
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def is_claimed(self) -> bool:
        if not self._lock.exists():
            return False
        with self._lock.open() as lock:
            return not _take(lock, fcntl.LOCK_SH)

    def _check_ours(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a new or empty folder for the output.")
        kind = (read_json(self.path / CONTENTS) or {}).get("format")
        marked = self._lock.exists() or kind == format_attributes("results")["format"]
        if marked or not self.path.exists():
            return
        if others := sorted(item.name for item in self.path.iterdir() if not _ignorable(item)):
            raise InputError(
                f"{self.path} holds other things ({some(others, most=3)}). Name a new or empty "
                "folder for the output, or that of an earlier run."
            )

    def _check_formats(self) -> None:
        """Refuse to write over the work of a newer release."""
        self.manifest()
        refuse_newer(read_json(self.path / CONTENTS) or {}, "results", self.path)
        for name, kind in STORES.items():
            root_attributes(self.path / name, kind)

    def manifest(self) -> dict[str, Any] | None:
        """Return what the latest run recorded about itself, if there is such a record."""
        if manifest := read_json(self._manifest):
            refuse_newer(manifest, "run", self._manifest)
        return manifest

    def record(self, manifest: Mapping[str, Any]) -> None:
        with replacing(self._manifest) as file:
            file.write(json.dumps({**format_attributes("run"), **manifest}).encode())


def _take(lock: Any, kind: int, *, after: float = 0.0) -> bool:
    time.sleep(after)
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _ignorable(item: Path) -> bool:
    """A file manager's litter, or the empty `work` of a run that was killed as it began."""
    return item.name == ".DS_Store" or (
        item.name == "work" and item.is_dir() and not any(item.iterdir())
    )
