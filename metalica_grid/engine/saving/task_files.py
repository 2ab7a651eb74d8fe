"""The unit of saved work: an immutable file of arrays, named by all that decides them."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np

from metalica_grid.core.arrays import Bools
from metalica_grid.core.errors import ClusterError, describe_error, writing_to
from metalica_grid.io.files import replacing
from metalica_grid.question.tasks import Answer, Job, Saved, Wanted

Errors = dict[str, str]  # by the name of the block that was not saved
# An archive's own index has no checksum. This entry has one, and lists the arrays, and as "name/"
# the dictionaries, which may be empty.
_INDEX = "_index"
_MOST_PACKED_BYTES = 1e6  # a larger block would take longer to pack than to compute


class TaskFiles(Saved):
    def __init__(self, folder: Path, token: Path | None = None) -> None:
        """With a token, saving ends once that file has gone, as when another run takes over."""
        self.folder, self._token = folder, token

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in self.folder.glob("*.npz"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return self._path(name).exists()

    def part(self, name: str, wanted: Wanted) -> Answer:
        """A file that fails its checksum counts as absent."""
        try:
            with ZipFile(self._path(name)) as archive:
                answer: Answer = {}
                for key in _array(archive, _INDEX).tolist():
                    part, _, own = key.rpartition("/")
                    within = answer.setdefault(part, {}) if part else answer
                    within |= {own: _array(archive, key)} if own and wanted(part, own) else {}
                return answer
        except (OSError, BadZipFile, EOFError, ValueError, RuntimeError, zlib.error):
            raise KeyError(name) from None

    def intact(self, names: set[str]) -> set[str]:
        """Return those of the names that are saved, and are neither damaged nor given up."""
        return {name for name in names & set(self) if self.get(name) is not None}

    def size_of(self, name: str) -> int:
        return self._path(name).stat().st_size if name in self else 0

    def give_up(self, names: Iterable[str]) -> None:
        """Free some blocks' space. An empty file stays, so that a task done again does nothing."""
        for name in (one for one in names if self.size_of(one)):
            with suppress(OSError), replacing(self._path(name), durable=False):
                pass

    def clear(self, names: Iterable[str]) -> None:
        for name in names:
            self._path(name).unlink(missing_ok=True)

    def keep_only(self, names: set[str]) -> None:
        self.clear(set(self) - names)

    def _path(self, name: object) -> Path:
        return self.folder / f"{name}.npz"

    def write(self, name: str, answer: Answer) -> None:
        parts = [key for key, own in answer.items() if isinstance(own, dict)]
        arrays = {key: own for key, own in answer.items() if key not in parts}
        arrays |= {f"{part}/{key}": own for part in parts for key, own in answer[part].items()}
        arrays |= {key: own.astype(str) for key, own in arrays.items() if own.dtype == object}
        arrays[_INDEX] = np.array([*(f"{part}/" for part in parts), *arrays], dtype=str)
        # One that a power cut tears fails its checksum, and is computed again.
        with writing_to(self.folder), replacing(self._path(name), durable=False) as file:
            if self._token and not self._token.exists():
                raise ClusterError(f"This task's run no longer holds {self.folder}.")
            is_small = sum(own.nbytes for own in arrays.values()) < _MOST_PACKED_BYTES
            with ZipFile(file, "w") as archive:
                for key, own in arrays.items():
                    is_packed = is_small and own.dtype != float  # which would hardly shrink
                    archive.compression = ZIP_DEFLATED if is_packed else ZIP_STORED
                    with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                        np.save(entry, own, allow_pickle=False)

    def perform(self, job: Job, data: Any, allowed: Bools) -> Errors:
        """Run a job and save its blocks."""
        errors = {}
        try:
            for name, answer in job.run(data, allowed, self):
                if isinstance(answer, Exception):
                    errors[name] = describe_error(answer)
                    continue
                try:
                    self.write(name, answer)
                except OSError as error:
                    errors[name] = f"its result could not be saved: {error.strerror or error}"
        except Exception as error:
            return {name: describe_error(error) for name in job.names if name not in self}
        return errors


def _array(archive: ZipFile, key: str) -> Any:
    # Read to its end first, where its checksum is compared. NumPy would trust a damaged header.
    return np.load(BytesIO(archive.read(f"{key}.npy")))
