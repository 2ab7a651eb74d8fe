"""The one reader of side tables, whose columns are found by their names."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.text import Row, is_missing, is_summary

# For each role, patterns for the plain title of its column. The likeliest comes first.
Roles = Mapping[str, Sequence[str]]

SAMPLE: Roles = {
    "sample": [r"sample( ?(id|name))?", r"(\w+ )?(sample|specimen) ?(id|name|no)s?|id"]
}


def plain_title(title: str) -> str:
    """Write `MiceID`, `mice_id` and `Mice ID (ear tag)` alike, as `mice id`."""
    bare = re.sub(r"(?<=.)[(\[].*[)\]]$", "", title)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare))).lower()


def words_in(title: str) -> set[str]:
    return set(map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+", title)))


def named(title: str) -> list[str]:
    """The pattern for a title that the study gives."""
    return [re.escape(plain_title(title))]


def columns_for(titles: Sequence[str], roles: Roles) -> dict[str, list[int]]:
    plain = list(map(plain_title, titles))
    found: dict[str, list[int]] = {}
    for role, patterns in roles.items():
        free = [at for at in range(len(plain)) if [at] not in found.values()]
        tiers = ([at for at in free if re.fullmatch(one, plain[at])] for one in patterns)
        found[role] = next(filter(None, tiers), [])
    return found


def read_side_table(
    source: Any, what: str, roles: Roles, fits: Callable[[Cells], object] | None = None
) -> Cells:
    """Read the table whose header has these roles, from whichever worksheet, without its total."""

    def needed(titles: Sequence[str]) -> bool:
        return bool(roles) and all(columns_for(titles, roles).values())

    cells = read_cells(source, what, needed=needed if roles else None, fits=fits)
    rows, first = list(cells.rows), [next(filter(None, row.cells), "") for row in cells.rows]
    while len(rows) > 1 and is_summary(last := first[len(rows) - 1]) and first.count(last) == 1:
        rows.pop()
    return replace(cells, rows=rows)


def one_column_each(cells: Cells, roles: Roles) -> dict[str, int]:
    found, titles = columns_for(cells.header.cells, roles), cells.header.cells
    for role, columns in found.items():
        if len(columns) != 1:
            choices = some((titles[at] for at in columns or range(len(titles))), most=12)
            raise InputError(
                f"{cells.name} has {'more than one' if columns else 'no'} column '{role}', among "
                f"{choices}. Give it one of that name."
            )
    return {role: column for role, (column,) in found.items()}


def check_one_unit(cells: Cells, names: Sequence[str]) -> list[int]:
    """Find the columns of units. Rows with the same name must have the same unit."""
    units = [
        at for at, one in enumerate(cells.header.cells) if plain_title(one) in ("unit", "units")
    ]
    for at in units:
        first: dict[str, str] = {}
        for row, (name, unit) in enumerate(zip(names, cells.categories(at), strict=True)):
            if unit and first.setdefault(name, unit) != unit:
                raise InputError(
                    f"{cells.place(row, at)}: {name} has another unit in an earlier row, "
                    f"'{first[name]}'. Give all its values in one."
                )
    return units


def filled_columns(cells: Cells) -> list[int]:
    """List those that hold more than blanks or row numbers."""
    columns = range(len(cells.header.cells))
    held = (at for at in columns if not all(is_missing(row.cells[at]) for row in cells.rows))
    return [at for at in held if not cells.counts_rows(at)]


def audit_unused(cells: Cells, used: Collection[int], scope: str, audit: Audit) -> None:
    unused = (at for at in filled_columns(cells) if at not in used)
    titles = [cells.header.cells[at] or f"column {at + 1}" for at in unused]
    audit.name(scope, titles, "columns are not used")


def with_whole_ids(cells: Cells, match: SampleMatcher) -> Cells:
    """Give sample IDs the letters that a core facility has left off, as in 7 for JH-007.

    That needs its title to say what it is, and all IDs of the sheet to start alike.
    """
    starts = {re.sub(r"\d+$", "", one) for one in match.ids}
    titled = columns_for(cells.header.cells, SAMPLE)["sample"] if len(starts) == 1 else []
    for at in (one for one in titled if "sample" in cells.header.cells[one].lower()):
        if sum(map(str.isdigit, own := cells.values(at))) > len(own) / 2 and not match(own):
            whole = [f"{min(starts)} {one}" if one.isdigit() else one for one in own]
            pairs = zip(cells.rows, whole, strict=True)
            rows = [Row(k.line, [*[*k.cells][:at], one, *[*k.cells][at + 1 :]]) for k, one in pairs]
            return replace(cells, rows=rows)
    return cells
