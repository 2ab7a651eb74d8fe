"""What many tasks need, passed through the folder that all workers share.

Dask would have one worker send it to each of the others, and would start every task on that one.
"""

import pickle
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from metalica_grid.core.errors import ClusterError
from metalica_grid.io.files import PARTIAL


class Parcel(NamedTuple):
    path: Path
    checksum: str  # travels with the tasks, since a pickle runs code and others may write there


@contextmanager
def parcel_of(value: Any, folder: Path) -> Iterator[Parcel]:
    path, content = folder / f".{uuid.uuid4().hex}{PARTIAL}", cloudpickle.dumps(value)
    parcel = Parcel(path, sha256(content).hexdigest())
    try:
        path.write_bytes(content)
        del content
        yield parcel
    finally:
        path.unlink(missing_ok=True)


@lru_cache(maxsize=1)
def unpacked(parcel: Parcel) -> Any:
    if sha256(content := parcel.path.read_bytes()).hexdigest() != parcel.checksum:
        raise ClusterError(f"{parcel.path} has been changed. Finished work is kept; run again.")
    return pickle.loads(content)


def forget_parcels() -> None:
    unpacked.cache_clear()
