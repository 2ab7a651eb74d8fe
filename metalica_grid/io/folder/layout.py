"""The output folder: its layout, and who may write to it."""

import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError, is_full_disk, some, writing_to
from metalica_grid.io.files import PARTIAL, read_json, remove, replacing, user_path
from metalica_grid.io.folder.claim import Claim, is_held
from metalica_grid.io.stores.contents import CONTENTS
from metalica_grid.io.stores.formats import format_attributes, refuse_newer
from metalica_grid.io.stores.store import root_attributes

CUBE, SERIES, EVIDENCE = "cube.zarr", "series.zarr", "evidence.zarr"
STORES = {CUBE: "cube", SERIES: "series", EVIDENCE: "evidence"}
REPORT = "report.html"
EXPORT = "export"
EXPORTS = {"graphml": "networks", "csv": "settings", "xlsx": "findings.xlsx", "netcdf": "cube.nc"}
# How long a run on another node may be silent. A wrong `status` costs less than a wrong takeover.
TAKEOVER_SECONDS, STATUS_SECONDS = 60, 10


class Folder:
    """A folder of results. What is needed only to run lives in `work`."""

    def __init__(self, path: Path) -> None:
        self.path = user_path(path).absolute()
        self.work = self.path / "work"
        self.tasks = self.work / "tasks"
        self.logs = self.work / "logs"
        self.pulse = self.work / "pulse.json"
        self.dashboard = self.work / "dashboard.txt"  # private, and there only during a run
        self.next = self.work / f".{uuid.uuid4().hex}{PARTIAL}"  # results that we are writing
        self.drafts = self.work / f".{uuid.uuid4().hex}{PARTIAL}"  # parts of their stores
        self.ready = self.work / "ready"  # whole results that are being moved into place
        self.exports = self.work / "exports.json"
        self._manifest = self.work / "run.json"
        self._mark = self.work / "metalica-grid.lock"  # marks the folder as ours
        self._owner = self.work / "owner"
        self._claim: Claim | None = None

    @property
    def keys(self) -> Path:
        """Private, and there only while jobs may start. A run that lost the folder is refused."""
        self.confirm()
        return self.work / "keys"

    @property
    def launches(self) -> Path:
        """Names the runs that may have jobs. A run that lost the folder is refused."""
        self.confirm()
        return self.work / "launches"

    @contextmanager
    def claimed(self, say: Callable[[str], None] = lambda _: None) -> Iterator[None]:
        """Be the folder's only writer, on any node."""
        self._check_ours()
        with writing_to(self.path):
            self._claim = claim = self._take(say)
            try:
                self._check_formats()
                self._clear_litter()
                yield
            except Exception:
                self.confirm()  # the loss of the folder is the cause of whatever followed it
                raise
            finally:
                with suppress(InputError, OSError):
                    self.confirm()
                    self.dashboard.unlink()
                self._claim = None
                claim.release()

    def _take(self, say: Callable[[str], None]) -> Claim:
        claim = Claim(self._owner)
        notice = f"Waiting up to {TAKEOVER_SECONDS} s to be sure that the last run here has stopped"
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            self._mark.open("a").close()
            holder = claim.take(TAKEOVER_SECONDS, lambda: say(notice))
        except OSError as error:
            if is_full_disk(error):
                raise
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another output folder."
            ) from None
        if holder:
            raise InputError(
                f"Another run is writing to {self.path} (process {holder['pid']} on "
                f"{holder['host']}). Wait for it, or choose another folder."
            )
        return claim

    def _clear_litter(self) -> None:
        """Should the last run wake after all, it finds nothing of its own to move into place."""
        self.tasks.mkdir(exist_ok=True)
        for place in (self.path, self.work, self.tasks):
            for litter in place.glob(f".*{PARTIAL}"):
                with suppress(FileNotFoundError):  # a rival's claim, which it has withdrawn
                    remove(litter)
        remove(self.pulse)
        remove(self.dashboard)

    def confirm(self) -> None:
        """Raise InputError if we claimed the folder, and another run has taken it since."""
        if self._claim and self._claim.is_lost():
            raise InputError(
                f"This run has lost {self.path}. Another run took it while this one was "
                "suspended, or it was moved or deleted. Ask `metalica-grid status` about it."
            ) from None

    @contextmanager
    def token(self) -> Iterator[Path]:
        """Give a file by which workers can tell that they see this very folder."""
        path = self.tasks / f".{uuid.uuid4().hex}{PARTIAL}"
        path.touch()
        try:
            self.confirm()
            yield path
        finally:
            path.unlink(missing_ok=True)

    def is_claimed(self) -> bool:
        return is_held(self._owner, STATUS_SECONDS)

    def _check_ours(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a new or empty folder for the output.")
        kind = (read_json(self.path / CONTENTS) or {}).get("format")
        marked = self._mark.exists() or kind == format_attributes("results")["format"]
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
        self.write(self._manifest, json.dumps({**format_attributes("run"), **manifest}))

    def write(self, path: Path, text: str, *, durable: bool = True, private: bool = False) -> None:
        """Replace a file in `work`, unless the folder has been lost."""
        with replacing(path, durable=durable, private=private) as file:
            self.confirm()  # a run that takes over after this deletes the unfinished file
            file.write(text.encode())


def _ignorable(item: Path) -> bool:
    """A file manager's litter, or the empty `work` of a run that was killed as it began."""
    is_work = item.name == "work" and item.is_dir()
    return item.name == ".DS_Store" or (is_work and not any(item.iterdir()))
