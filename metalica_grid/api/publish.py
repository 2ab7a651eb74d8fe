"""Turning saved work into a finished folder, in steps that workers can share.

Any step can be cut off and done again. None can touch the results that are in place.
"""

import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from metalica_grid.core.errors import LeftOutWarning, TooManyError
from metalica_grid.exports.tables import write_table
from metalica_grid.io.files import replacing
from metalica_grid.io.folder.finished import open_stores
from metalica_grid.io.folder.handover import hand_over
from metalica_grid.io.folder.layout import REPORT, Folder
from metalica_grid.io.stores.contents import Listing, listing, signature
from metalica_grid.io.stores.store import seal
from metalica_grid.report.html import report_page
from metalica_grid.report.listings import contents_of
from metalica_grid.report.summary import results_text
from metalica_grid.results.results import Results, declared_tables, open_results

_LOADED_BYTES = 128e6
_MOST_PASSED_ON = 100_000  # rows of a table; the report works a longer one out again

Steps = Mapping[str, Callable[[], Any]]
Share = Callable[[str, Steps], Mapping[str, Any]]  # performs a stage's steps, and gives each value


class Staged(NamedTuple):
    run: str
    omitted: Mapping[str, str]  # why, by the table's name
    shortened: Mapping[str, str]  # likewise, and how
    summary: str = ""


class _Table(NamedTuple):
    omitted: str = ""
    shortened: str = ""
    excerpt: pd.DataFrame | None = None


def in_turn(_stage: str, steps: Steps) -> dict[str, Any]:
    return {name: step() for name, step in steps.items()}


def stage(
    folder: Folder, parts: Mapping[str, Callable[[Path], object]], share: Share = in_turn
) -> Staged:
    """Write the stores, the tables and the report, within `staging`.

    Each of `parts` writes a store, or a group of one such as "cube.zarr/dbn", at the path given.
    Parts whose names differ only after a space are merged.
    """
    run, places = _stage_stores(folder, parts, share), (folder.path, folder.next)
    try:
        steps = {f"{name}.csv": partial(_write_table, *places, name) for name in declared_tables()}
        tables = {Path(name).stem: one for name, one in share("tables", steps).items()}
        omitted = {name: one.omitted for name, one in tables.items() if one.omitted}
        shortened = {name: one.shortened for name, one in tables.items() if one.shortened}
        excerpts = {name: one.excerpt for name, one in tables.items() if one.excerpt is not None}
        staged = Staged(run, omitted, shortened)
        report = partial(_write_report, *places, staged, excerpts)
        return staged._replace(summary=share("report", {REPORT: report})[REPORT])
    finally:
        forget_staged()


def publish(folder: Folder, staged: Staged, say: Callable[[str], None]) -> Results:
    """Replace the earlier results with the staged ones."""
    for remark in hand_over(folder, staged.run, staged.omitted, staged.shortened):
        say(remark)
    for reason in staged.omitted.values():
        warnings.warn(reason, LeftOutWarning, stacklevel=3)
    results = open_results(folder.path)
    results.summary = staged.summary
    return results


def _stage_stores(
    folder: Folder, parts: Mapping[str, Callable[[Path], object]], share: Share
) -> str:
    """Return the run's ID, which the stores' values decide."""
    steps = {name: partial(_draft, write, folder.drafts) for name, write in parts.items()}
    stores: dict[str, Listing] = defaultdict(dict)
    for name, (draft, files) in sorted(share("stores", steps).items()):  # a group after its parent
        place = name.partition(" ")[0]
        _merge(draft, folder.next / place)
        store, *group = place.split("/")
        stores[store] = {"/".join([*group, k]): entry for k, entry in files.items()} | stores[store]
    run = signature(list(stores.values()))
    seals = {
        f"index of {name}": partial(seal, folder.next / name, run, files)
        for name, files in stores.items()
    }
    share("indexes", seals)
    return run


def _merge(draft: Path, place: Path) -> None:
    """Move in whatever is not there yet."""
    if not place.exists():
        draft.replace(place)
    elif place.is_dir():
        for one in draft.iterdir():
            _merge(one, place / one.name)


def _draft(write: Callable[[Path], object], drafts: Path) -> tuple[Path, Listing]:
    """Each try has a place of its own, as a worker that was given up for dead may still write."""
    write(path := drafts / uuid.uuid4().hex)
    return path, listing(path)


@lru_cache(maxsize=1)
def _staged_results(path: Path, staged: Path) -> Results:
    """The steps that one process performs share what they load."""
    results = Results(path, open_stores(staged))
    # Most tables go through these, and Zarr reads a whole array far faster than chunk by chunk.
    names, nodes = ("support", "allowed"), results.cube.subtree
    often = [node.variables[name] for node in nodes for name in names if name in node.variables]
    if sum(array.nbytes for array in often) <= _LOADED_BYTES:
        for array in often:
            array.load()
    return results


def forget_staged() -> None:
    _staged_results.cache_clear()


def _write_table(path: Path, staged: Path, name: str) -> _Table:
    results = _staged_results(path, staged)
    if not (table := declared_tables()[name]).is_in(results):
        return _Table()
    try:
        shortened, excerpt = write_table(table, rows := table.rows(results), staged), rows.excerpt()
        too_long = excerpt is not None and len(excerpt) > _MOST_PASSED_ON
        return _Table("", shortened, None if too_long else excerpt)
    except TooManyError as error:
        return _Table(f"{name}.csv was not written. {error}")


def _write_report(
    path: Path, staged: Path, notes: Staged, excerpts: Mapping[str, pd.DataFrame]
) -> str:
    """Return the summary too, since this process has loaded all that it needs."""
    results = _staged_results(path, staged)
    results.omitted, results.shortened = dict(notes.omitted), dict(notes.shortened)
    page = report_page(contents := contents_of(results, excerpts))
    with replacing(staged / REPORT) as file:
        file.write(page)
    return results_text(contents)
