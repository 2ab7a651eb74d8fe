"""The unit of saved work: how often one block of replicates found each edge."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from metalica_grid.io.files import replacing
from metalica_grid.methods.protocol import MARKS, Edges

# One record for each edge and mark that some replicate found. `position` is a flat index into
# (lag, source, target), and `weight` is summed over the `found` replicates.
RECORD = np.dtype([("position", "<i4"), ("mark", "i1"), ("found", "<i4"), ("weight", "<f8")])
Tally = NDArray[Any]


def tally(networks: Sequence[Edges]) -> Tally:
    """Count the edges of a block's replicates."""
    keys = [
        edges.position.astype(np.int64) * len(MARKS) + (0 if edges.mark is None else edges.mark)
        for edges in networks
    ]
    distinct, which, found = np.unique(
        np.concatenate(keys), return_inverse=True, return_counts=True
    )
    records = np.empty(len(distinct), dtype=RECORD)
    records["position"], records["mark"] = np.divmod(distinct, len(MARKS))
    records["found"] = found
    records["weight"] = np.bincount(which, np.concatenate([edges.weight for edges in networks]))
    return records


class TaskFiles:
    """A folder of immutable tallies, each named by a hash of all that decides its content."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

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

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"

    def write(self, name: str, records: Tally) -> None:
        with replacing(self._path(name)) as file:
            np.savez(file, tally=records)

    def read(self, name: str) -> Tally | None:
        """Return a tally, or None if its file is absent or fails its checksum."""
        try:
            with self._path(name).open("rb") as file, np.load(file) as archive:
                return archive["tally"]
        except (OSError, BadZipFile, EOFError, KeyError, ValueError, NotImplementedError):
            return None
