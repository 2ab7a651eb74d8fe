"""The unit of saved work: an immutable file of arrays, named by all that decides them."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from metalica_grid.core.arrays import Arrays
from metalica_grid.core.errors import ClusterError
from metalica_grid.io.files import replacing


def digest(*parts: Any) -> str:
    hashed = sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            hashed.update(json.dumps(part, sort_keys=True).encode())
    return hashed.hexdigest()[:32]


class TaskFiles:
    def __init__(self, folder: Path, token: Path | None = None) -> None:
        """With a token, saving ends once that file has gone, as when another run takes over."""
        self.folder, self._token = folder, token

    def names(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.npz")}

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def intact(self, names: set[str]) -> set[str]:
        """Return those of the names that are saved. A damaged file is deleted."""
        saved = names & self.names()
        for name in (damaged := {name for name in saved if self.read(name) is None}):
            self._path(name).unlink(missing_ok=True)
        return saved - damaged

    def keep_only(self, names: set[str]) -> None:
        for name in self.names() - names:
            self._path(name).unlink()

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"

    def write(self, name: str, arrays: Arrays) -> None:
        with replacing(self._path(name)) as file:
            if self._token and not self._token.exists():
                raise ClusterError(f"This task's run no longer holds {self.folder}.")
            np.savez(file, allow_pickle=False, **arrays)

    def read(self, name: str) -> Arrays | None:
        """Return a file's arrays, or None if it is absent or fails its checksum."""
        try:
            with self._path(name).open("rb") as file, np.load(file) as archive:
                return dict(archive)
        except (OSError, BadZipFile, EOFError, KeyError, ValueError, NotImplementedError):
            return None
