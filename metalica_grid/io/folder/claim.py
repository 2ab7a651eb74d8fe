"""One process's hold on a directory, among all the nodes that share it.

File locks are local to a node on some file systems and absent on others, and nodes' clocks differ.
So a claim is a file of a unique name, in a directory that is renamed into place. That fails while
another's file is there. The holder keeps changing its file, and one that stays the same is deleted.
"""

import errno
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from metalica_grid.io.files import PARTIAL, read_json, remove

_BEAT_SECONDS, _LOOK_SECONDS = 1.0, 0.25
_GONE = (errno.ENOENT, errno.ESTALE)


class Claim:
    def __init__(self, place: Path) -> None:
        self._place, self._file = place, place / uuid.uuid4().hex
        self._holder = {
            "host": socket.gethostname(),
            "node": _node(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "file": str(self._file.resolve()),
        }
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def take(self, patience: float, on_wait: Callable[[], None]) -> dict[str, Any] | None:
        """Take the place, from a holder that is dead or silent if need be. Or return its holder."""
        while True:
            for file in _files_in(self._place):
                if holder := _living(file, patience, on_wait):
                    return holder
                file.unlink(missing_ok=True)  # by its own name, and so never a newer claim
            if self._move_in():
                self._heart.start()
                return None

    def is_lost(self) -> bool:
        try:
            self._file.open().close()  # NFS asks the server on opening, but caches a mere look
        except OSError as error:
            if error.errno not in _GONE:
                raise
            return True
        return False

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        with suppress(OSError):
            self._file.unlink()
            self._place.rmdir()

    def _move_in(self) -> bool:
        draft = self._place.with_name(f".{self._file.name}{PARTIAL}")
        draft.mkdir()
        try:
            (draft / self._file.name).write_bytes(self._record(0))
            with suppress(OSError):  # not every file system renames onto an empty directory
                self._place.rmdir()
            draft.replace(self._place)
        except OSError as error:
            # Another was quicker, and may even have cleared our draft away.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, *_GONE):
                raise
        finally:
            remove(draft)
        return not self.is_lost()

    def _record(self, beat: int) -> bytes:
        return json.dumps(self._holder | {"beat": f"{beat:012}"}).encode()

    def _beat(self) -> None:
        for beat in count(1):
            if self._released.wait(_BEAT_SECONDS):
                return
            # In place, which needs no free space and cannot bring back a claim that is lost.
            with suppress(OSError), self._file.open("r+b") as file:
                file.write(self._record(beat))
                file.flush()
                os.fsync(file.fileno())


def is_held(place: Path, patience: float) -> bool:
    return any(_living(file, patience, lambda: None) for file in _files_in(place))


def _files_in(place: Path) -> list[Path]:
    try:
        return list(place.iterdir())
    except FileNotFoundError:
        return []


def _living(file: Path, patience: float, on_wait: Callable[[], None]) -> dict[str, Any] | None:
    """Return what a claim says of its holder, if that shows life within `patience` seconds."""
    first = read_json(file) or {}
    if first.get("node") == _node():
        if not psutil.pid_exists(first["pid"]):
            return None
        with suppress(psutil.Error):  # other users' processes may be hidden
            process = psutil.Process(first["pid"])
            if process.status() == psutil.STATUS_ZOMBIE:
                return None
            # Otherwise the number has been used again, or this is a copy of the holder's folder.
            if (process.create_time(), str(file.resolve())) == (first["started"], first["file"]):
                return first
    # Looks are counted, not timed, since a stall of ours says nothing about the holder.
    for look in range(round(patience / _LOOK_SECONDS)):
        if look == round(2 * _BEAT_SECONDS / _LOOK_SECONDS):
            on_wait()
        time.sleep(_LOOK_SECONDS)
        if not file.exists():
            return None
        if (now := read_json(file)) and now != first:
            return now
    return None


def _node() -> str:
    """Name where a process number has meaning. Host names repeat, and containers share them."""
    parts = [socket.gethostname()]
    with suppress(OSError):  # only Linux has these
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return " ".join(parts)
