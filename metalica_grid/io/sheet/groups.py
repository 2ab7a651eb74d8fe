"""What each subject has one of: a group, such as a diagnosis, and a cluster, such as a cage."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from metalica_grid.core.errors import InputError, some
from metalica_grid.data.stretches import FEWEST_SUBJECTS
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.side import plain_title
from metalica_grid.io.tables.text import folded

MOST_GROUPS = 8
_names_a_body = re.compile(
    r"((host|subject|family) )?(role|sex|gender|member|generation|relation(ship)?|species)"
).fullmatch
_names_a_site = re.compile(r"(host )?body (site|habitat)|(sample|specimen) type|tissue").fullmatch
_BODIES = frozenset(
    {"mother", "mom", "mum", "maternal", "dam", "father", "infant", "baby", "child", "pup"}
    | {"offspring", "donor", "recipient", "male", "female"}
)


def by_subject(cells: Cells, column: int, subjects: Sequence[str], kind: str) -> dict[str, str]:
    """Give the value of each subject that has one. One row of a subject may name it for all."""
    spelled: dict[str, str] = {}
    first: dict[str, int] = {}
    values = [spelled.setdefault(folded(one), one) for one in cells.categories(column)]
    for row, (subject, value) in enumerate(zip(subjects, values, strict=True)):
        if value and value != values[earlier := first.setdefault(subject, row)]:
            raise InputError(
                f"{cells.place(row, column)}: subject '{subject}' is in the {kind} '{value}' here, "
                f"and in '{values[earlier]}' on line {cells.rows[earlier].line}. A subject has one "
                f"{kind}. Give what changes in time as a treatment, or as a covariate."
            )
    return {subject: values[row] for subject, row in first.items()}


def read_groups(cells: Cells, name: str, subjects: Sequence[str]) -> dict[str, str]:
    column = cells.column(name, "[samples] group")
    groups = by_subject(cells, column, subjects, "group")
    if not 1 < len(found := sorted(set(groups.values()))) <= MOST_GROUPS:
        raise InputError(
            f"{cells.name}, column '{cells.header.cells[column]}' must name 2 to {MOST_GROUPS} "
            f"groups among the samples in use, and has {some(found) or 'none'}."
        )
    return groups


def is_group(cells: Cells, name: str, subjects: Sequence[str]) -> bool:
    """Whether a column puts the subjects into a few groups that could be compared."""
    try:
        sizes = Counter(read_groups(cells, name, subjects).values())
    except InputError:
        return False
    return sorted(sizes.values())[-2] >= FEWEST_SUBJECTS and min(sizes.values()) > 1


def second_bodies(
    cells: Cells, subjects: Sequence[str], *, sites: bool = True
) -> dict[str, list[str]]:
    """Find what a body has only one of, such as a sex, and the subjects that have several."""
    found = {}
    for at, name in enumerate(cells.header.cells):
        title, kinds = plain_title(name), {*map(str.lower, cells.values(at))}
        named = _names_a_body(title) or (sites and _names_a_site(title))
        if named or len(_BODIES & kinds) > 1:
            given = pd.Series([one.lower() or None for one in cells.categories(at)])
            counts = given.groupby(pd.Series(subjects)).nunique()
            found[name] = counts.index[counts > 1].tolist()
    return {name: own for name, own in found.items() if own}
