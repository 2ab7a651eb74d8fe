"""The list of files that a store or a folder should hold, by which damage is noticed."""

import json
from collections.abc import Iterable, Mapping
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError
from metalica_grid.io.files import read_json

CONTENTS = "contents.json"

Listing = dict[str, list[Any]]  # each file's size and SHA-256, by its path within the folder


def damaged(path: Path, fault: str) -> InputError:
    return InputError(
        f"{path} {fault}, so these results are damaged. Copy the folder again, or run the study "
        "again there: saved work is reused."
    )


def listing(folder: Path, files: Iterable[Path] | None = None) -> Listing:
    """List some of a folder's files, or all."""
    chosen = folder.rglob("*") if files is None else files
    paths = filter(Path.is_file, sorted(chosen))
    return {path.relative_to(folder).as_posix(): entry(path) for path in paths}


def entry(path: Path) -> list[Any]:
    with path.open("rb") as file:
        return [path.stat().st_size, file_digest(file, "sha256").hexdigest()]


def fault_of(path: Path, expected: list[Any], *, read: bool = True) -> str:
    """Say how a file differs from its entry, if it does. Its size shows without reading it."""
    if not path.is_file():
        return "is missing"
    if path.stat().st_size < expected[0]:
        return "is cut short"
    changed = path.stat().st_size > expected[0] or (read and entry(path) != expected)
    return "has been changed" if changed else ""


def signature(facts: Any) -> str:
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def write_contents(folder: Path, facts: Mapping[str, Any]) -> None:
    (folder / CONTENTS).write_text(json.dumps({**facts, "sha256": signature(facts)}, indent=1))


def read_contents(folder: Path) -> dict[str, Any] | None:
    """Return None if there is no list, and raise InputError if it is itself damaged."""
    if not (folder / CONTENTS).exists():
        return None
    facts = read_json(folder / CONTENTS) or {}
    if facts.pop("sha256", None) != signature(facts):
        raise damaged(folder / CONTENTS, "has been changed or cut short")
    return facts
