"""Writing a study file for the tables that a user has."""

import json
import os
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some, writing_to
from metalica_grid.core.settings import FileTable, LayerTable, SamplesTable, as_list
from metalica_grid.data.layers import LETTERS, layer_named
from metalica_grid.engine.planning.plan import Plan, plan
from metalica_grid.io.containers.contents import MAIN, Container
from metalica_grid.io.containers.opening import holds_assays, is_container, opened
from metalica_grid.io.files import replacing, user_path
from metalica_grid.io.sheet.columns import is_batch
from metalica_grid.io.sheet.groups import is_group, second_bodies
from metalica_grid.io.sheet.proposals import cluster_columns, measured_columns, treatment_columns
from metalica_grid.io.sheet.roles import (
    has_subject_and_time,
    id_column,
    subject_column,
    time_columns,
)
from metalica_grid.io.sheet.sheet import read_sheet
from metalica_grid.io.tables.cells import Cells, read_cells
from metalica_grid.preprocess.inocula import have_grown, looks_inoculated
from metalica_grid.preprocess.inputs import load_series
from metalica_grid.preprocess.spike_ins import likely_spike_ins
from metalica_grid.study.draft import Key, parse_key, study_text
from metalica_grid.study.load import study_from
from metalica_grid.study.schema import validated
from metalica_grid.study.sources import names_a_table

_SHOWN = {"values", "min_prevalence", "keep"}
_SIDE_TABLES = {"load", "strata", "synonyms", "known", "labels"}
_REST: dict[Key, Any] = {
    ("preprocess", "recipe"): "observed",
    ("methods", "dbn", "max_parents"): [3, 4],
    ("methods", "dbn", "constraint"): "skeleton",
    ("methods", "dbn", "bootstraps"): 100,
}


def init(
    samples: str | PathLike[str],
    layers: Mapping[str, str | PathLike[str]] | None = None,
    out: str | PathLike[str] = "study.toml",
    *,
    subject: str | None = None,
    time: str | None = None,
    date_format: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    """Write a commented study file for a sample sheet and its tables.

    It proposes the columns that look like batches, treatments or a cluster, notices inocula and
    spike-ins, and says so in the plan's remarks. Raises InputError, and writes nothing, if the
    study could not run or if `out` exists.

    Parameters
    ----------
    samples : path
        The sample sheet, or a container such as a phyloseq object.
    layers : dict, optional
        The path of each layer's table. The column of sample IDs is found automatically. By default,
        the layers are those of the container.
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
    given = _with_relative_paths(given, out)
    path = user_path(samples)
    tables = {layer_named(name): user_path(one) for name, one in (layers or {}).items()}
    try:
        keys = {key[1]: one for key, one in given.items() if key[0] == "samples"}
        keys = {key: keys[key] for key in keys.keys() & FileTable.model_fields}
        table = validated(FileTable, keys, "samples").placed(path, "{} under [samples]")
        sheet = read_cells(table, "", needed=has_subject_and_time)
        proposed, remarks = _proposed(sheet, path, tables or _layers_in(path, given), out, given)
        design, said = _design(path, proposed | given)

        def drafted() -> tuple[str, Plan]:
            text = study_text(proposed | design | _REST | given)
            return text, plan(study_from(tomllib.loads(text), out, out.parent))

        text, planned = drafted()
        noticed, noted = _noticed(planned, given)
        if noticed:
            design |= noticed
            text, planned = drafted()
        remarks += said + noted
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


def _with_relative_paths(given: Mapping[Key, Any], out: Path) -> dict[Key, Any]:
    """Like the tables, other files are typed from where the user stands."""
    flat: dict[Key, Any] = {}
    for key, value in given.items():
        if key[0] == "samples" or key[-1] not in _SIDE_TABLES:
            flat[key] = value
        elif isinstance(value, Mapping):
            flat |= {(*key, name): one for name, one in value.items()}
        elif key[-1] == "load" and not names_a_table(value, Path()):
            flat[(*key, "columns") if _has_more(key, given) else key] = value
        elif _has_more(key, given):
            flat[(*key, "file")] = value
        else:
            flat[key] = _relative(value, out)
    for key in [one for one in flat if one[0] != "samples" and one[-1] == "file"]:
        flat[key] = _relative(flat[key], out)
    if files := flat.get(("knowledge", "files")):
        keyed = (one if isinstance(one, Mapping) else None for one in as_list(files))
        flat["knowledge", "files"] = [
            {**own, "file": _relative(own.get("file", ""), out)} if own else _relative(one, out)
            for one, own in zip(as_list(files), keyed, strict=True)
        ]
    return flat


def _has_more(key: Key, given: Mapping[Key, Any]) -> bool:
    return any(other[:-1] == key for other in given)


def _layers_in(path: Path, given: Mapping[Key, Any]) -> dict[str, Path]:
    """Each part of a container is a layer. The main one holds the taxa."""
    if isinstance(held := opened(path) if is_container(path) else None, Container):
        # Beside the main one, parts of other names are mostly the same taxa by rank.
        parts = [layer_named(one or "taxa") for one in held.parts]
        return {one: path for one in parts if one in LETTERS or MAIN not in held.parts}
    if any(key[0] == "layers" and key[-1] == "columns" for key in given):
        return {}
    raise InputError("Name at least one table beside the sheet, like taxa=table.tsv.")


def _noticed(planned: Plan, given: Mapping[Key, Any]) -> tuple[dict[Key, Any], list[str]]:
    """Propose what only the taxa's values show, and say so."""
    series, taxa = planned.whole, planned.study.tables.get("taxa")
    found: dict[str, Any] = {}
    remarks: list[str] = []
    if taxa is None or planned.study.preprocess.recipe == "paper":
        return {}, remarks
    is_free = taxa.values == "relative" and not taxa.has_loads
    names = likely_spike_ins(series.names[series.layer == "taxa"], planned.facts["labels"])
    if names and is_free and ("layers", "taxa", "spike_in") not in given:
        found["spike_in"] = names
        remarks.append(f"{some(names)} looks like a spike-in, and is proposed to give the loads")
    if ("layers", "taxa", "inoculum") not in given and looks_inoculated(series, "taxa"):
        found["inoculum"] = True
        remarks.append("the first samples look like inocula, so each species is a treatment")
        if is_free and "taxa" not in series.limits and ("layers", "taxa", "values") not in given:
            absolute = {"taxa": taxa.model_copy(update={"values": "absolute"})}
            inputs = replace(planned.study, tables={**planned.study.tables, **absolute})
            if have_grown(load_series(inputs, Audit())["unaligned"], "taxa"):
                found["values"] = "absolute"
                remarks.append(
                    "the taxa's totals grow, as optical densities do, so they are absolute"
                )
    return {("layers", "taxa", key): value for key, value in found.items()}, remarks


def _design(path: Path, settings: Mapping[Key, Any]) -> tuple[dict[Key, Any], list[str]]:
    """Propose the treatments and the cluster, and say so."""
    keys = tomllib.loads(study_text(settings))["samples"] | {"file": path}
    samples = validated(SamplesTable, keys, "samples").placed(path, "{} under [samples]")
    sheet = read_sheet(samples, {}, Audit())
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
) -> tuple[dict[Key, Any], list[str]]:
    """Find the columns in the files, where they are not given."""
    subject, remarks = given.get(("samples", "subject")) or subject_column(sheet), []
    subjects = sheet.joined([sheet.column(one, "[samples] subject") for one in as_list(subject)])
    time = given.get(("samples", "time")) or time_columns(sheet, subjects)
    for name, shared in second_bodies(sheet, subjects, sites=False).items():
        is_guess = isinstance(subject, str) and ("samples", "subject") not in given
        if is_guess and 2 * len(shared) >= len(set(subjects)):
            subject = [subject, name]
            remarks.append(f"{name} changes within subjects, so each of its values is a subject")
    roles = {str(name).lower() for name in [*as_list(subject), *as_list(time)]}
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
    inside = {key[1]: None for key in given if key[0] == "layers" and key[-1] == "columns"}
    measured = measured_columns(sheet, subjects, roles)
    for name, file in {**tables, **{k: None for k in inside if k not in tables}}.items():
        keys = {key[2]: value for key, value in given.items() if key[:2] == ("layers", name)}
        keys = {key: value for key, value in keys.items() if key not in _SIDE_TABLES}
        table = validated(LayerTable, keys, f"layers.{name}").placed(
            file, f"{{}} under [layers.{name}]"
        )
        own: dict[str, Any] = {"file": _relative(file, out)} if file else {}
        if name not in LETTERS:
            own["letter"] = name[:1].upper() if name[:1].upper() in free else free[0]
            free.remove(own["letter"])
        is_sheet = not file or (file.resolve() == path.resolve() and not table.worksheet)
        own |= table.model_dump(include=_SHOWN)
        # Beside other files, the sheet holds a few amounts, and no shares of a total.
        if not file or (is_sheet and not holds_assays(file) and len(set(tables.values())) > 1):
            own |= {"values": "absolute"} | (
                {} if table.columns or table.ignore else {"columns": measured}
            )
        known = is_sheet or table.id or ("samples", "id") in given
        if not known and (column := id_column(sheet, name, table)):
            own["id"] = column
        settings |= {("layers", name, key): value for key, value in own.items()}
    stated = [one for key, value in given.items() for one in as_list(value) if isinstance(one, str)]
    if (unused := [k for k in measured if k not in stated]) and path not in tables.values():
        listed = ",".join(unused[:8])
        remarks.append(
            f"{some(unused)} look like measurements; to make them a layer, add "
            f"--set {shlex.quote(f'layers.metabolites.columns=[{listed}]')}"
            if "metabolites" not in (*tables, *inside)
            else f"{some(unused)} look like measurements, which could be outcomes under [samples]"
        )
    return settings, remarks
