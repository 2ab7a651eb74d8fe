"""Writing a study file for the tables that a user has."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, writing_to
from metalica_grid.core.settings import LayerTable, SamplesTable, as_list
from metalica_grid.data.layers import LETTERS, layer_named
from metalica_grid.engine.planning.plan import Plan, plan
from metalica_grid.io.files import replacing, user_path
from metalica_grid.io.sheet.groups import is_group
from metalica_grid.io.sheet.proposals import cluster_columns, treatment_columns
from metalica_grid.io.sheet.roles import id_column, subject_column, time_column
from metalica_grid.io.sheet.sheet import is_batch, read_sheet
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.preprocess.inocula import looks_inoculated
from metalica_grid.study.draft import Key, parse_key, study_text
from metalica_grid.study.load import study_from
from metalica_grid.study.schema import validated
from metalica_grid.study.sources import names_a_table

_SHOWN = {"values", "min_prevalence", "keep"}
_PATHS = {("events", "file"), ("knowledge", "synonyms")}
_REST: dict[Key, Any] = {
    ("preprocess", "recipe"): "observed",
    ("methods", "dbn", "max_parents"): [3, 4],
    ("methods", "dbn", "constraint"): "skeleton",
    ("methods", "dbn", "bootstraps"): 100,
}


def init(
    samples: str | PathLike[str],
    layers: Mapping[str, str | PathLike[str]],
    out: str | PathLike[str] = "study.toml",
    *,
    subject: str | None = None,
    time: str | None = None,
    date_format: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    """Write a commented study file for a sample sheet and its tables.

    It proposes the columns that look like batches, treatments or a cluster, notices inocula,
    and says so in the plan's remarks. Raises InputError, and writes nothing, if the study could not
    run or if `out` exists.

    Parameters
    ----------
    samples : path
        The sample sheet.
    layers : dict
        The path of each layer's table. The column of sample IDs is found automatically.
    out : path
        The new study file.
    subject, time : str, optional
        The sheet's columns for the subject and the time. By default they are found by their names.
    date_format : str, optional
        The format of the dates in the sheet, such as "%d/%m/%Y".
    settings : dict, optional
        Any other keys of the study file, such as `{"layers.taxa.values": "absolute"}` or
        `{"events.file": "perturbations.tsv"}`.

    Examples
    --------
    >>> mg.init("samples.tsv", {"taxa": "taxa.tsv"}, "mine.toml").omics
    ('T',)
    """
    out = user_path(out)
    if out.exists():
        raise InputError(f"{out} already exists. Name another file with --out.")
    named = {"subject": subject, "time": time, "date_format": date_format}
    given: dict[Key, Any] = {("samples", key): value for key, value in named.items() if value}
    for dotted, value in (settings or {}).items():
        if value is None:
            continue
        key = parse_key(dotted)
        given[("layers", layer_named(key[1]), *key[2:]) if key[0] == "layers" else key] = value
    for key, value in given.items():
        # Like the tables, these are typed from where the user stands.
        is_load_table = key[-1] == "load" and names_a_table(value, Path())
        if key == ("knowledge", "files"):
            given[key] = [
                _relative(one, out) if isinstance(one, str | PathLike) else one
                for one in as_list(value)
            ]
        elif key in _PATHS or key[-1] == "strata" or is_load_table:
            given[key] = _relative(value, out)
    tables = {layer_named(name): user_path(path) for name, path in layers.items()}
    path = user_path(samples)
    try:
        sheet = read_cells(path, str(path), worksheet=given.get(("samples", "worksheet")))
        proposed = _proposed(sheet, path, tables, out, given)
        design, remarks = _design(path, proposed | given)
        text = study_text(proposed | design | _REST | given)
        planned = plan(study_from(tomllib.loads(text), out, out.parent))
        inoculum = "layers", "taxa", "inoculum"
        if "taxa" in tables and inoculum not in given and looks_inoculated(planned.whole, "taxa"):
            text = study_text(proposed | design | {inoculum: True} | _REST | given)
            planned = plan(study_from(tomllib.loads(text), out, out.parent))
            remarks.append("the first samples look like inocula, so each species is a treatment")
            if planned.study.tables["taxa"].values == "relative":
                remarks.append(
                    'if the taxa are optical densities, set values = "absolute" for them'
                )
    except (InputError, tomllib.TOMLDecodeError) as error:
        kind = type(error) if isinstance(error, InputError) else InputError
        raise kind(
            f"{error}\nNothing is written. init takes any setting as --set samples.KEY=VALUE or "
            "--set layers.NAME.KEY=VALUE."
        ) from None
    with writing_to(out.absolute().parent), replacing(out) as file:
        file.write(text.encode())
    batches = [] if ("samples", "covariates") in given else proposed["samples", "covariates"]
    remarks += [f"{name} looks like a batch, and is proposed as a covariate" for name in batches]
    if ("samples", "group") not in given:
        remarks += [
            f'{name} looks like a group; to compare links, add group = "{name}" under [samples]'
            for name in _group_columns(sheet, as_list(proposed["samples", "subject"]))
            if not any(name in (key[-1], value) for key, value in (design | given).items())
        ]
    return replace(planned, remarks=(*planned.remarks, *remarks))


def _design(path: Path, settings: Mapping[Key, Any]) -> tuple[dict[Key, Any], list[str]]:
    """Propose the treatments and the cluster, and say so."""
    keys = tomllib.loads(study_text(settings))["samples"] | {"file": path}
    sheet = read_sheet(samples := validated(SamplesTable, keys, "samples"), {}, Audit())
    design: dict[Key, Any] = {}
    remarks = []
    for name, obstacle in () if samples.cluster else cluster_columns(sheet):
        if obstacle:
            remarks.append(f"{name} looks like a cluster, but {obstacle}; give each its first")
        elif design.setdefault(("samples", "cluster"), name) == name:
            remarks.append(f"{name} is proposed as the cluster, whose subjects count as one")
    if samples.treatments or ("events", "file") in settings:  # which say what was given
        return design, remarks
    for name, found in treatment_columns(sheet, sheet.in_use).items():
        if not found:
            line = f'treatments.{json.dumps(name, ensure_ascii=False)} = "CONTROL VALUE"'
            remarks.append(f"{name} looks like a treatment; if so, add {line} under [samples]")
            continue
        control, treatment = found
        design["samples", "treatments", name] = 0 if treatment.doses else control
        remarks.append(f"{name} is proposed as a treatment, with '{control}' as its control")
        if pd.Series(treatment.level).groupby(sheet.subject).nunique().max() == 1:
            remarks[-1] += "; if it began after the first visit, give its window under [events]"
    return design, remarks


def _relative(file: str | PathLike[str], out: Path) -> str:
    return os.path.relpath(user_path(file).resolve(), out.resolve().parent)


def _group_columns(sheet: Cells, subject: list[str]) -> list[str]:
    subjects = sheet.joined([sheet.column(name, "[samples] subject") for name in subject])
    return [
        name
        for at, name in enumerate(sheet.header.cells)
        if name and not is_batch(name, sheet.values(at)) and is_group(sheet, name, subjects)
    ]


def _proposed(
    sheet: Cells, path: Path, tables: Mapping[str, Path], out: Path, given: Mapping[Key, Any]
) -> dict[Key, Any]:
    """Find the columns in the files, where they are not given."""
    subject = given.get(("samples", "subject")) or subject_column(sheet)
    time = given.get(("samples", "time")) or time_column(sheet)
    roles = {str(name).lower() for name in [*as_list(subject), time]}
    settings: dict[Key, Any] = {
        ("seed",): 1,
        ("samples", "file"): _relative(path, out),
        ("samples", "subject"): subject,
        ("samples", "time"): time,
        ("samples", "covariates"): [
            name
            for at, name in enumerate(sheet.header.cells)
            if is_batch(name, sheet.values(at)) and name.lower() not in roles
        ],
    }
    free = list("PLVABCDEFIJKNOQRSUWXYZ")
    for name, file in tables.items():
        keys = {key[2]: value for key, value in given.items() if key[:2] == ("layers", name)}
        table = validated(LayerTable, keys | {"file": file}, f"layers.{name}")
        own: dict[str, Any] = {"file": _relative(file, out)}
        if name not in LETTERS:
            own["letter"] = name[:1].upper() if name[:1].upper() in free else free[0]
            free.remove(own["letter"])
        is_sheet = file.resolve() == path.resolve() and not table.worksheet
        known = is_sheet or table.id or ("samples", "id") in given
        if not known and (column := id_column(sheet, name, table)):
            own["id"] = column
        own |= table.model_dump(include=_SHOWN)
        settings |= {("layers", name, key): value for key, value in own.items()}
    return settings
