"""Users' paths, and writes that a reader never sees half done."""

import functools
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

PARTIAL = ".partial"
UserPath = str | os.PathLike[str]


def user_path(path: UserPath) -> Path:
    """Expand a leading `~`. Unlike Path.expanduser, leave one that names nobody as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_json(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return None


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def set_aside(path: Path, word: str) -> Path:
    """Rename a file or a folder to a free name with this word in it."""
    names = (f"{path.stem}.{word}-{number}{path.suffix}" for number in count(1))
    return path.rename(next(free for free in map(path.with_name, names) if not free.exists()))


@contextmanager
def replacing(path: Path, *, durable: bool = True, private: bool = False) -> Iterator[BinaryIO]:
    """Write a file that appears at `path` whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    opener = functools.partial(os.open, mode=0o600 if private else 0o666)
    try:
        with open(partial, "wb", opener=opener) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
