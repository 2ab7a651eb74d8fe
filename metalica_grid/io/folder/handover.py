"""How a run's results replace the last ones, which stay whole until then."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from metalica_grid.io.files import PARTIAL, read_json, remove, replacing, set_aside
from metalica_grid.io.folder.layout import CUBE, EXPORT, EXPORTS, REPORT, STORES, Folder
from metalica_grid.io.folder.stamp import is_edited
from metalica_grid.io.stores.contents import CONTENTS, fault_of, listing, write_contents
from metalica_grid.io.stores.formats import format_attributes
from metalica_grid.io.stores.migrations import wrote_in_version_1
from metalica_grid.io.stores.store import run_of

_MOVES = "moves.json"


@contextmanager
def staging(folder: Folder) -> Iterator[Path]:
    """Give an empty place for a run's stores, tables and report."""
    settle(folder)
    folder.next.mkdir()
    try:
        yield folder.next
    finally:
        for place in (folder.next, folder.drafts):
            with suppress(OSError):  # a worker is still writing, and the next run will clear it
                remove(place)


def hand_over(
    folder: Folder, run: str, omitted: Mapping[str, str], shortened: Mapping[str, str]
) -> list[str]:
    """Put the staged results in place. Return a remark on each file that was set aside."""
    new = sorted(path.name for path in folder.next.iterdir())
    files = listing(folder.next, folder.next.glob("*.csv"))
    facts = {"run": run, "stores": sorted(STORES.keys() & new), "files": files}
    facts |= {"omitted": omitted, "shortened": shortened}
    write_contents(folder.next, format_attributes("results") | facts)
    moves = {"new": new, "ours": _ours(folder.path), "changed": run != run_of(folder.path / CUBE)}
    (folder.next / _MOVES).write_text(json.dumps(moves))
    folder.confirm()
    folder.next.rename(folder.ready)  # from here on, readers and later runs take the new results
    return settle(folder)


def settle(folder: Folder) -> list[str]:
    """Move whole results into place. If this is cut off, doing it again finishes it."""
    remarks = []
    moves = read_json(folder.ready / _MOVES)
    folder.confirm()
    if moves:
        remarks += _clear_exports(folder) if moves["changed"] else []
        present = {*_tables(folder.ready), *_tables(folder.path)}
        tables = sorted({*moves["new"], *moves["ours"]} & present)
        for name in (*tables, REPORT, *STORES):
            folder.confirm()
            new, old = folder.ready / name, folder.path / name
            if name in moves["new"] and not new.exists():
                continue
            if name in moves["ours"]:
                remove(old)
            elif new.exists() and old.exists():
                remarks.append(f"Your own {name} is now {set_aside(old, 'kept').name}")
            if new.exists():
                new.rename(old)
        folder.confirm()
        with suppress(FileNotFoundError):
            (folder.ready / CONTENTS).replace(folder.path / CONTENTS)
        remove(folder.work / "stores")  # where format version 1 kept them
    remove(folder.ready)
    return remarks


def _tables(path: Path) -> list[str]:
    return sorted(one.name for one in path.glob("*.csv"))


def _ours(path: Path) -> list[str]:
    """Name what an earlier run wrote, and nobody has changed since."""
    tables = [name for name in _tables(path) if (path / name).is_file()]
    if listed := (read_json(path / CONTENTS) or {}).get("files"):
        tables = [one for one in tables if one in listed and not fault_of(path / one, listed[one])]
    else:
        tables = [name for name in tables if wrote_in_version_1(path / name)]
    return [*tables, *[REPORT] * (not is_edited(path / REPORT)), *STORES]


def note_exports(folder: Folder, made: list[Path]) -> None:
    """Remember the exports that stand among the results, for when those are replaced."""
    root = folder.path.resolve()
    if inside := [path.resolve() for path in made if path.resolve().is_relative_to(root)]:
        files = listing(root, (one for path in inside for one in (path, *path.rglob("*"))))
        folder.work.mkdir(exist_ok=True)
        with replacing(folder.exports) as file:
            file.write(json.dumps((read_json(folder.exports) or {}) | files).encode())


def _clear_exports(folder: Folder) -> list[str]:
    """Delete the old results' exports. Those that we cannot vouch for are renamed instead."""
    outdated, default = [], folder.path / EXPORT
    for litter in default.glob(f".*{PARTIAL}"):
        remove(litter)
    for name, entry in (read_json(folder.exports) or {}).items():
        # The record came with the folder, and so is trusted with nothing outside it.
        path = folder.path / name
        if not path.is_file() or not path.resolve().is_relative_to(folder.path.resolve()):
            continue
        if fault_of(path, entry):
            outdated.append(path)
        else:
            path.unlink()
            with suppress(OSError):  # the first folder that holds more ends it
                for parent in path.parents:
                    parent.rmdir()
    remarks = [
        f"{path} is of the earlier results, and is now {set_aside(path, 'old').name}"
        for path in [*(default / name for name in EXPORTS.values()), *outdated]
        if path.exists()
    ]
    remove(folder.exports)
    return remarks
