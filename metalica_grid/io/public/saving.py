"""Putting a data set into a data folder: whole, checked, and never over a file that differs.

A file that cannot be had is a problem, given as a sentence, and does not hold up the others.
"""

import gzip
import os
import zlib
from pathlib import Path

import pandas as pd
import pooch
import requests

from metalica_grid.core.errors import InputError
from metalica_grid.io.files import replacing
from metalica_grid.io.public.catalogue import PublicFile

RESUME = "Files that arrived whole are kept, and the same command fetches the rest."


def download(file: PublicFile, folder: Path, mirror: str | None) -> str | None:
    """Return the problem, if any. A server that does not answer ends the whole fetch."""
    path, address = folder / file.path, file.address(mirror)
    if os.path.lexists(path):  # pooch would replace a file whose checksum differs
        is_same = path.is_file() and pooch.file_hash(str(path)) == file.sha256
        return None if is_same else _in_the_way(path)
    remedy = "Check the mirror." if mirror else "Try again later, or name a copy with --mirror."
    try:
        pooch.retrieve(address, f"sha256:{file.sha256}", path.name, path.parent)
    except requests.HTTPError as error:
        return f"The server refuses a file ({error}). {remedy}"
    except requests.RequestException as error:
        raise InputError(
            f"Cannot download {address}: the connection failed ({type(error).__name__}). "
            f"{remedy} {RESUME}"
        ) from error
    except ValueError:
        return (
            f"{address} does not have the checksum {file.sha256}, so it was not kept. The file has "
            f"changed, or something else answered, such as a login page. {remedy}"
        )
    path.chmod(path.parent.stat().st_mode & 0o666)  # pooch lets only its owner read it
    return None


def save_table(table: pd.DataFrame, path: Path) -> str | None:
    """Return the problem, if any."""
    text = table.to_csv(sep="\t", lineterminator="\n").encode()
    if os.path.lexists(path):
        return None if _text_of(path) == text else _in_the_way(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(gzip.compress(text, mtime=0) if path.suffix == ".gz" else text)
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
