"""A page that carries its own checksum, since it is written again apart from its run."""

import re
from hashlib import sha256
from pathlib import Path

_STAMP = re.compile(rb"<!-- sha256 ([0-9a-f]{64}) -->\n")


def stamped(page: str) -> bytes:
    return f"<!-- sha256 {sha256(page.encode()).hexdigest()} -->\n{page}".encode()


def is_edited(path: Path) -> bool:
    """A page without a stamp counts as edited, as nothing vouches for it."""
    if not path.is_file():
        return False
    stamp = _STAMP.match(page := path.read_bytes())
    return not stamp or sha256(page[stamp.end() :]).hexdigest() != stamp[1].decode()
