"""Putting a data set into a data folder: whole, checked, and never over a file that differs.

A file that cannot be had is a problem, given as a sentence, and does not hold up the others.
"""

import gzip
import os
import zlib
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.io.files import replacing
from metalica_grid.io.public.catalogue import PublicFile

RESUME = "Files that arrived whole are kept, and the same command fetches the rest."


def download(file: PublicFile, folder: Path, mirror: str | None) -> str | None:
    """Return the problem, if any. A server that does not answer ends the whole fetch."""
    path, address = folder / file.path, file.address(mirror)
    if os.path.lexists(path):
        return None if path.is_file() and _is_whole(path.read_bytes(), file) else _in_the_way(path)
    remedy = "Check the mirror." if mirror else "Try again later, or name a copy with --mirror."
    try:
        with urlopen(address, timeout=60) as answer:
            content = answer.read(file.size + 1)
            answer.read(0 if len(content) > file.size else None)  # fails if it broke off
    except HTTPError as error:
        return f"The server refuses a file ({error.code} {error.reason}: {address}). {remedy}"
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"Cannot download {address}: the connection failed ({type(error).__name__}). "
            f"{remedy} {RESUME}"
        ) from error
    if not _is_whole(content, file):
        return (
            f"{address} does not have the checksum {file.sha256}, so it was not kept. The file has "
            f"changed, or something else answered, such as a login page. {remedy}"
        )
    _write(content, path)
    return None


def _is_whole(content: bytes, file: PublicFile) -> bool:
    return sha256(content).hexdigest() == file.sha256


def _write(content: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)


def save_table(table: pd.DataFrame, path: Path) -> str | None:
    """Return the problem, if any."""
    text = table.to_csv(sep="," if path.suffix == ".csv" else "\t", lineterminator="\n").encode()
    if os.path.lexists(path):
        return None if _text_of(path) == text else _in_the_way(path)
    _write(gzip.compress(text, mtime=0) if path.suffix == ".gz" else text, path)
    return None


def _text_of(path: Path) -> bytes | None:
    """Unpack it, since two versions of zlib may pack one text differently."""
    try:
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (EOFError, OSError, zlib.error):
        return None


def _in_the_way(path: Path) -> str:
    return (
        f"{path} differs from the file that belongs there, and is left as it is. Move it away, or "
        "choose another folder with --out."
    )
