"""Writing a study file for the tables that a user has."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from metalica_grid.core.errors import InputError, some
from metalica_grid.core.layers import LETTERS, layer_named
from metalica_grid.core.settings import LayerTable
from metalica_grid.engine.plan import Plan, plan
from metalica_grid.io.files import user_path
from metalica_grid.io.readers.abundances import count_matches, open_table
from metalica_grid.io.readers.cells import Cells, read_cells
from metalica_grid.io.readers.sheet import is_batch
from metalica_grid.io.readers.text import is_missing
from metalica_grid.io.readers.times import unreadable
from metalica_grid.study.load import study_from

# Likeliest first.
_SUBJECT = (
    "subject",
    "participant",
    "patient",
    "individual|person|donor|mouse|host|infant|studyid",
)
_TIME = ("^(time|day|week|date)s?$", "^(day|week|time.?point)", "day|week|time|month|visit", "date")


def init(
    samples: str | PathLike[str],
    layers: Mapping[str, str | PathLike[str]],
    out: str | PathLike[str] = "study.toml",
    *,
    subject: str | None = None,
    time: str | None = None,
    date_format: str | None = None,
) -> Plan:
    """Write a commented study file for a sample sheet and its tables.

    Raises InputError, and writes nothing, if the study could not run or if `out` exists.

    Parameters
    ----------
    samples : path
        The sample sheet.
    layers : dict
        A table's path for each layer. Its ID column is found by its samples.
    out : path
        The new study file.
    subject, time : str, optional
        The sheet's columns. By default they are found by their names.
    date_format : str, optional
        Such as "%d/%m/%Y".

    Returns
    -------
    Plan

    Examples
    --------
    >>> mg.init("samples.tsv", {"taxa": "taxa.tsv"}, "mine.toml").omics
    ('T',)
    """
    out, sheet_path = user_path(out), user_path(samples)
    if out.exists():
        raise InputError(f"{out} already exists. Name another file with --out.")
    sheet = read_cells(sheet_path, str(sheet_path))
    subject = subject or _guess(sheet, _SUBJECT, "subject")
    time = time or _guess(sheet, _TIME, "time")
    tables = {layer_named(name): user_path(path) for name, path in layers.items()}
    batches = [
        name
        for at, name in enumerate(sheet.header.cells)
        if is_batch(name, sheet.values(at)) and name.lower() not in (subject.lower(), time.lower())
    ]

    def relative(path: Path) -> str:
        return _quoted(os.path.relpath(path.resolve(), out.resolve().parent))

    lines = [
        "# Check the columns below, then: metalica-grid run THIS_FILE --out results",
        "seed = 1",
        "",
        "[samples]",
        f"file = {relative(sheet_path)}",
        f"subject = {_quoted(subject)}",
        f"time = {_quoted(time)}  # numbers or dates",
        *([f"date_format = {_quoted(date_format)}"] if date_format else []),
        f"covariates = [{', '.join(map(_quoted, batches))}]  # columns whose effects are removed, "
        "such as batches or antibiotics",
        '# select = { diagnosis = ["CD"] }  # use only these samples',
        *([] if date_format else _exclusions(sheet, time)),
    ]
    free = list("PLVABCDEFIJKNOQRSUWXYZ")
    for name, path in tables.items():
        lines += ["", f"[layers.{name}]", f"file = {relative(path)}"]
        if name not in LETTERS:
            letter = name[:1].upper() if name[:1].upper() in free else free[0]
            free.remove(letter)
            lines.append(f'letter = "{letter}"  # give it rules under [constraints.NAME]')
        if column := _id_column(sheet, name, path):
            lines.append(f"id = {_quoted(column)}  # the sheet's column with this table's IDs")
        lines.append(_LAYER_DEFAULTS)
    text = "\n".join([*lines, _REST])
    planned = plan(study_from(tomllib.loads(text), out, out.parent))
    out.write_text(text, encoding="utf-8")
    proposed = [f"{name} looks like a batch, and is proposed as a covariate" for name in batches]
    return replace(planned, remarks=(*planned.remarks, *proposed))


_DEFAULT = LayerTable()
_LAYER_DEFAULTS = f"""\
values = "{_DEFAULT.values}"  # or "absolute", or "transformed" if they are already logs
min_prevalence = {_DEFAULT.min_prevalence}  # the share of visits at which a feature must be present
max_features = {_DEFAULT.max_features}  # the most prevalent and abundant are kept
keep = []  # features to keep whatever those two say"""
_REST = """
[preprocess]
recipe = "observed"  # or "paper", which smooths and aligns, and so invents evidence
# step = 7  # the gap that makes a lagged pair; by default each layer's usual one

[evidence]
# constraint = "augmented"  # the links that are tested; by default those of "skeleton"

[methods.dbn]  # a list is swept; there are also tsgfci and pcmci
max_parents = [3, 4]
constraint = "skeleton"
bootstraps = 100
"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _guess(sheet: Cells, patterns: tuple[str, ...], role: str) -> str:
    header, names = sheet.header.cells, []
    # Beside a month, "day" may well be the day of the month.
    calendar = role == "time" and {"day", "month"} <= set(map(str.lower, header))
    for pattern in () if calendar else patterns:
        named = [at for at, name in enumerate(header) if re.search(pattern, name, re.IGNORECASE)]
        if names := [header[at] for at in named if _could_be(role, sheet.values(at))]:
            break
    if len(names) != 1:
        choices = some(names or filter(None, header), most=12)
        raise InputError(f"{sheet.name}: name the {role} column with --{role}, from: {choices}.")
    return names[0]


def _could_be(role: str, values: list[str]) -> bool:
    given = [value for value in values if not is_missing(value)]
    if role == "subject":
        return 2 < len(set(given)) < len(given)
    strange = set(unreadable(given))
    return len(set(given) - strange) > 1 and 5 * sum(one in strange for one in given) < len(given)


def _exclusions(sheet: Cells, time: str) -> Iterator[str]:
    values = sheet.values(sheet.column(time, "--time"))
    if _could_be("time", values) and (strange := unreadable(values)):
        listed = ", ".join(map(_quoted, strange))
        yield f"exclude = {{ {_quoted(time)} = [{listed}] }}  # these are no times"


def _id_column(sheet: Cells, layer: str, path: Path) -> str | None:
    """Name the column with most of the table's samples, unless that is the first."""
    opened, first = open_table(LayerTable(file=path), layer), sheet.first_labels()
    matches = {
        column: count_matches(opened, sheet.values(column))
        for column in range(first, len(sheet.header.cells))
        if sheet.is_distinct(column)
    }
    best = max(matches, key=lambda column: matches[column], default=first)
    return sheet.header.cells[best] if best != first else None
