"""Guessing which of a sheet's columns are the subject, the time and a table's sample IDs."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances.layouts import count_matches, open_table
from metalica_grid.io.sheet.clocks import is_another_time, times_in
from metalica_grid.io.sheet.times import are_dates, clock_seconds, has_clock, unreadable
from metalica_grid.io.tables.cells import Cells
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.side import plain_title
from metalica_grid.io.tables.text import is_missing

# Of plain titles, likeliest first.
SUBJECT = (
    "subj",
    "participant",
    "patient",
    "individual|person|recipient|donor|mouse|mice|infant|study ?id|animal|volunteer|reactor|"
    "proband",
    r"^(host|child|baby|rat|pig|piglet|cow|calf|sheep|dog|cat|horse|bird|fish|p|pt|pat) ?(id|no|"
    r"name)?$",
    "^(well|vessel|flask|culture|community|fermenter|chemostat|mesocosm|plot) ?(id)?$",
)
_TIME = (
    "^(time|day|week|date)s?$",
    "^time ?points?$",
    "^(day|week|time ?point)",
    r"day|week|time|month|hour|visit|^dp[it]$|^measurement ?id$",  # the last is MDSINE's
    "date",
    r"\bage\b",
)
_is_only_a_subject = re.compile(r"\w+( (id|no|number|name))?").fullmatch
_is_a_trait = re.compile(r"\b(age|sex|weight|bmi|diet|group|status|type)\b").search
_is_just_a_time = re.compile(
    r"(time|point|hour|day|week|month|date|visit|collection|sampling|study|num(ber)?|s| )+"
).fullmatch


def has_subject_and_time(titles: Sequence[str]) -> bool:
    subject, time = (_named(titles, "|".join(patterns)) for patterns in (SUBJECT, _TIME))
    return bool(subject and time) and len({*subject, *time}) > 1


def subject_column(sheet: Cells) -> str:
    header = sheet.header.cells

    def could_be(column: int) -> bool:
        values = _given(sheet, column)
        return 1 < len(set(values)) < len(values) and not _is_a_trait(plain_title(header[column]))

    def holds(outer: int, inner: int) -> bool:
        """As a donor does the mice that got their stool."""
        sizes = (len({*sheet.joined(own)}) for own in ([outer], [inner], [outer, inner]))
        return next(sizes) < next(sizes) == next(sizes)

    tiers = [list(filter(could_be, _named(header, one))) for one in (*SUBJECT, "^id$")]
    named = [at for tier in tiers for at in tier if _is_only_a_subject(plain_title(header[at]))]
    finest = ([at for at in tier if not any(holds(at, one) for one in named)] for tier in tiers)
    best = next(filter(None, finest), [])
    # An ID and a name that tell the same subjects apart are one choice.
    if len({pd.factorize(np.array(sheet.values(at)))[0].tobytes() for at in best}) == 1:
        best = best[:1]
    best = [at for at in best if plain_title(header[at]).endswith("id")] or best
    return _only(sheet, best, "subject", [*filter(could_be, range(len(header)))])


def time_columns(sheet: Cells, subjects: Sequence[str]) -> str | list[str]:
    """Name the column of times, and that of their clocks too if there is one."""
    header = sheet.header.cells
    titled = {one.lower(): one for one in header}
    if {"year", "month", "day"} <= titled.keys():
        return [titled[one] for one in ("year", "month", "day")]
    clocks = [at for at in _named(header, "time|clock|hour") if _is_clock(sheet, at)]

    def could_be(column: int) -> bool:
        values = _given(sheet, column)
        strange = set(unreadable(values))
        readable = [value for value in values if value not in strange]
        changes = len({*zip(subjects, sheet.values(column), strict=True)}) > len(set(subjects))
        usable = 2 * len(readable) >= len(values) > 0 and (
            clocks or (changes and len(set(readable)) > 1)
        )
        return bool(usable) and not is_another_time(header[column]) and column not in clocks

    # Beside a month, "day" may well be the day of the month.
    patterns = () if {"day", "month"} <= set(map(str.lower, header)) else _TIME
    tiers = [list(filter(could_be, _named(header, pattern))) for pattern in patterns]
    best = next(filter(None, tiers), [])
    # V1 and V2 give only an order, so a column of real times is as likely.
    if any(re.fullmatch(r"[^\W\d]+[ -]?\d+", _given(sheet, at)[0]) for at in best):
        best = sorted({at for tier in tiers for at in tier})
    # Beside any other time, antibiotic_days or day_of_week is doubtful.
    if not all(_is_just_a_time(plain_title(header[at])) for at in best):
        others = _named(header, "|".join(_TIME[:-1]))
        best = [at for at in others if not is_another_time(header[at]) and at not in clocks] or best
    possible = {*_named(header, "|".join(_TIME)), *filter(could_be, range(1, len(header)))}
    name = _only(sheet, best, "time", sorted(possible))
    days = [one for one in times_in(sheet, best[0]) if not is_missing(one)]
    whole_days = (
        not any(map(has_clock, days))
        if are_dates(days)
        else "day" in name.lower() and all(map(str.isdigit, days))
    )
    return [name, header[clocks[0]]] if whole_days and len(clocks) == 1 else name


def _is_clock(sheet: Cells, column: int) -> bool:
    """A bare 1430 is a clock beside a date, and a bare 14 only under a title that says so."""
    values, title = _given(sheet, column), sheet.header.cells[column]
    marked = all(re.search(r"\d[:h]\d|[ap]\.?m", one, re.IGNORECASE) for one in values)
    marked |= (
        all(re.fullmatch(r"\d{4}", one) for one in values)
        and len(_named(sheet.header.cells, "date|day")) > 0
    )
    marked |= bool(re.search("clock|of.?day", title, re.IGNORECASE))
    undated = not any(map(has_clock, values)) or len({one[:10] for one in values}) == 1
    valid = bool(values) and marked and undated and np.isfinite(clock_seconds(values)).mean() > 0.9
    return valid and not is_another_time(title)


def id_column(sheet: Cells, layer: str, table: LayerTable) -> str | None:
    """Name the column with most of the table's samples, unless that is the first."""
    first = sheet.first_labels()
    columns = range(first, len(sheet.header.cells))
    ids = {at: sheet.values(at) for at in columns if sheet.is_distinct(at)}
    if ids.keys() <= {first}:
        return None
    anyone = SampleMatcher([one for values in ids.values() for one in values], table.sample_names)
    opened = open_table(table, layer, anyone)
    matchers = ((at, SampleMatcher(own, table.sample_names)) for at, own in ids.items())
    found = {at: count_matches(opened, matcher) for at, matcher in matchers}
    best = max(found, key=lambda column: found[column])
    return sheet.header.cells[best] if best != first else None


def _named(titles: Sequence[str], pattern: str) -> list[int]:
    return [at for at, title in enumerate(titles) if re.search(pattern, plain_title(title))]


def _given(sheet: Cells, column: int) -> list[str]:
    return [value for value in sheet.values(column) if not is_missing(value)]


def _only(sheet: Cells, columns: list[int], role: str, possible: list[int]) -> str:
    titles = sheet.header.cells
    if len(columns) != 1:
        choices = some(filter(None, [titles[at] for at in columns or possible] or titles), most=30)
        raise InputError(f"{sheet.name}: name the {role} column with --{role}, from: {choices}.")
    return titles[columns[0]]
