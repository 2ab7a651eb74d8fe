"""The columns of the sheet that say what each sample's subject was given."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.data.design import Treatment
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.measures import holds_measures, read_measures
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.text import folded, is_missing

MOST_LEVELS = 50
_is_idle = re.compile(
    r"(none|no|untreated|off|base.?line|screening|run.?in|wash.?out|follow.?up|recovery|before|after"
    r"|(pre|post).?(treatment|dose|intervention)?)\W?\d?"
).fullmatch


def read_treatment(
    cells: Cells, name: str, control: Any, visits: Sequence[tuple[str, float]]
) -> tuple[str, Treatment]:
    """Give the column's own name, and each row's level. A column of numbers holds doses."""
    key = f"[samples] treatments.{name}"
    if not isinstance(control, str | int | float):
        raise InputError(f'{key} must be the one value that means untreated, like "none" or 0.')
    column = cells.column(name, key)
    values = [one.rstrip(".,;") for one in cells.categories(column)]
    wanted = "" if is_missing(str(control)) else folded(control)
    numeric = holds_measures(cells, column) and column not in cells.categorical
    if numeric := numeric and is_number(wanted):
        numbers = read_measures(cells, column)
        values = ["" if np.isnan(one) else dose_name(one) for one in numbers]
        wanted = dose_name(float(wanted.replace(",", ".")))
    spelled = {folded(one): one for one in reversed(values) if one or not wanted}
    if wanted not in spelled:
        raise InputError(
            f"{cells.place(0, column)} and below: no sample in use has '{control}', which {key} "
            f"names as the control. {suggest(control, filter(None, spelled.values()))}"
            + (' If a blank means untreated, give "".' if "" in values else "")
        )
    order = [wanted, *sorted(spelled.keys() - {wanted}, key=float if numeric else None)]
    if len(order) < 2 or (len(order) > MOST_LEVELS and not numeric):
        raise InputError(
            f"{cells.name}, column '{name}' must have 2 to {MOST_LEVELS} treatments among the "
            f"samples in use, with the control, and has {len(order):,}."
        )
    level = pd.Index(order).get_indexer(list(map(folded, values)))
    _check_visits(cells, column, level, visits)
    level = _for_all_of_a_subject(level, [subject for subject, _ in visits])
    levels = tuple(spelled[one] or "untreated" for one in order)
    doses = tuple(map(float, order)) if numeric else ()
    passing = pd.Series(level).groupby([who for who, _ in visits]).transform("nunique") > 1
    idle = [
        at
        for at, one in enumerate(order)
        if at and _is_idle(one) and passing[level == at].mean() > 0.5
    ]
    idle = idle if len(idle) < len(order) - 1 else []
    return cells.header.cells[column], Treatment(levels, level, doses, tuple(idle))


def dose_name(dose: float) -> str:
    return f"{dose + 0.0:.12g}"


def _check_visits(
    cells: Cells, column: int, level: Any, visits: Sequence[tuple[str, float]]
) -> None:
    first: dict[tuple[str, float], int] = {}
    for row in np.flatnonzero(level >= 0).tolist():
        if level[row] != level[earlier := first.setdefault(visits[row], row)]:
            raise InputError(
                f"{cells.place(row, column)} differs from line {cells.rows[earlier].line}, which "
                "has the same subject and time. Correct one, or if these are different subjects, "
                "add this column to [samples] subject."
            )


def _for_all_of_a_subject(level: Any, subjects: list[str]) -> Any:
    """Where no subject has more than one row filled in, that row speaks for the others."""
    own = pd.Series(level).where(level >= 0).groupby(np.array(subjects))
    return own.transform("max").fillna(-1).to_numpy(int) if own.count().max() == 1 else level
