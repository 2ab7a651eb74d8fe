"""Guessing which of a sheet's columns are treatments, and which is the cluster."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.data.design import Treatment
from metalica_grid.io.sheet.groups import by_subject
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.io.sheet.treatments import read_treatment
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.measures import holds_measures, read_measures
from metalica_grid.io.tables.side import words_in
from metalica_grid.io.tables.text import folded

_GIVEN = re.compile(
    "treat(ments?|ed)?|trt|arm|diet|drugs?|antibiotics?|abx|dos(e|age)|intervention|supplement"
    "|pr[eo]biotics?|therapy|medication|fib(re|er)"
).fullmatch
# As in antibiotic_days or diet_notes, which say something else of it.
_ABOUT = re.compile(
    "(day|week|month|year|date|time|note|comment|score)s?|start|end|since|duration|history|prior"
    "|previous|response|id"
).fullmatch
_INERT = ("placebo", "vehicle", "sham", "untreated")  # these mark a treatment, whatever its name
_CONTROLS = (*_INERT, "control", "ctrl", "none", "no", "n", "false", "0", "chow", "pbs", "saline")
_CLUSTERS = ("cage", "pen", "tank", "isolator", "household", "family", "litter", "cluster")
_NO_MEASUREMENTS = {"total", "sum", "age", "hour", "load", "copies", "reads", "depth"}
_NUMBERED = {"id", "no", "nr", "num", "number", "code", "name"}


def treatment_columns(
    sheet: Sheet, taken: Collection[str]
) -> dict[str, tuple[str, Treatment] | None]:
    """Give each likely column's control value and levels, or None if no value is like a control.

    A column that only sums up another, as a crossover's arm does its periods, is passed over.
    """
    cells, visits, found = sheet.cells, list(zip(sheet.subject, sheet.time, strict=True)), {}
    for at, name in enumerate(cells.header.cells):
        words, spelled = words_in(name), {folded(one): one for one in cells.values(at)}
        is_named = any(map(_GIVEN, words)) or not spelled.keys().isdisjoint(_INERT)
        if name.lower() not in taken and is_named and not any(map(_ABOUT, words)):
            control = next((spelled[one] for one in _CONTROLS if one in spelled), None)
            with suppress(InputError):
                _, levels = read_treatment(cells, name, control or max(spelled.values()), visits)
                found[name] = None if control is None else (control, levels)
    for name, own in list(found.items()):
        others = (one for key, one in found.items() if one and key != name)
        if own and any(_sums_up(own[1], other[1], sheet.subject) for other in others):
            del found[name]
    return found


def _sums_up(coarse: Treatment, fine: Treatment, subjects: list[str]) -> bool:
    level, given = pd.Series(coarse.level), pd.Series(fine.level)
    if level.groupby(subjects).nunique().max() == 1:
        given = pd.Series(subjects).map(given.groupby(subjects).agg(lambda own: str(own.unique())))
    return bool(level.groupby(given).nunique().max() == 1)


def cluster_columns(sheet: Sheet) -> Iterator[tuple[str, str]]:
    """Give each likely column, and why it cannot be the cluster, if so."""
    named = {frozenset(words_in(name) - _NUMBERED): name for name in sheet.cells.header.cells}
    for name in filter(None, (named.get(frozenset([word])) for word in _CLUSTERS)):
        try:
            own = by_subject(sheet.cells, sheet.cells.column(name, ""), sheet.subject, "cluster")
        except InputError:
            yield name, "it changes within subjects"
        else:
            if 1 < len(set(own.values())) < len(own):
                yield name, ""


def measured_columns(sheet: Cells, subjects: Sequence[str], taken: Collection[str]) -> list[str]:
    """Find the fractions that change within subjects, such as acids, and are no times or totals."""
    found = []
    for at, name in enumerate(sheet.header.cells):
        words = words_in(name)
        is_other = any(map(_ABOUT, words)) or any(map(_GIVEN, words)) or words & _NO_MEASUREMENTS
        if name and name.lower() not in taken and not is_other and holds_measures(sheet, at):
            with suppress(InputError):
                values = pd.Series(read_measures(sheet, at))
                if (values % 1 > 0).any() and values.groupby([*subjects]).nunique().median() > 1:
                    found.append(name)
    return found
