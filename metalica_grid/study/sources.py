"""The data that a study names: ready series, or a sample sheet and raw tables."""

import json
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import (
    EventsTable,
    FileTable,
    KnowledgeFile,
    LayerTable,
    LoadTable,
    PreprocessTable,
    SamplesTable,
    as_list,
)
from metalica_grid.io.containers.opening import holds_assays, is_container
from metalica_grid.io.files import user_path
from metalica_grid.study import schema
from metalica_grid.study.schema import validated

Named = TypeVar("Named", bound=FileTable)

_TABLE_SUFFIX = re.compile(r"\.([ct]sv|txt|xlsx|gz|parquet|rds)$", re.IGNORECASE)
_ONLY_FOR = {
    "observed": {"trend_degree"},
    "paper": {"align_on", "reference", "max_stretch", "max_shift", "min_overlap"},
}


def sources(
    file: schema.StudyFile,
    layers: Mapping[str, LayerTable],
    preprocess: PreprocessTable,
    folder: Path,
) -> tuple[dict[str, Any], SamplesTable | None, dict[str, LayerTable]]:
    """Find the files, and refuse settings that would have no effect on them."""
    given = validated(schema.SeriesTable, file.series, "series")
    named = {alignment: source for alignment, source in given if source is not None}
    if bool(named) == (file.samples is not None):
        raise InputError(
            "name the data either under [samples] and [layers.NAME], or as ready series under "
            "[series]. `metalica-grid init` writes the first kind."
        )
    if file.samples is None:
        for layer, table in layers.items():
            _refuse(table.model_fields_set - {"letter"}, f"layers.{layer}", "ready series")
        _refuse(preprocess.model_fields_set - {"step"}, "preprocess", "ready series")
        return {k: table_at(one, folder, f"[series] {k}") for k, one in named.items()}, None, {}

    samples = _located(validated(SamplesTable, file.samples, "samples"), folder, "samples")
    if not layers:
        raise InputError('no table is named. Add [layers.taxa] with file = "your_table.tsv".')
    tables = {name: _layer(one, samples, folder, f"layers.{name}") for name, one in layers.items()}
    shared = [name for name, table in tables.items() if table.file is None]
    for layer, table in tables.items():
        if layer in shared and len(shared) > 1 and not (table.columns or table.ignore):
            raise InputError(
                f"[layers.{layer}] shares the sheet with another layer. Say which columns are its "
                'own, as in columns = ["Butyrate", "*_OD"].'
            )
        if table.values == "transformed" and table.non_detects:
            _refuse({"non_detects"}, f"layers.{layer}", 'values = "transformed"')
    recipe = f'recipe = "{preprocess.recipe}"'
    for other, keys in _ONLY_FOR.items():
        if other != preprocess.recipe:
            _refuse(preprocess.model_fields_set & keys, "preprocess", recipe)
    if preprocess.recipe == "paper":
        design = ("covariates", "group", "outcomes", "cluster", "treatments")
        _refuse({key for key in design if getattr(samples, key)}, "samples", recipe)
        for layer, table in tables.items():
            _refuse({"values"} if table.values != "relative" else set(), f"layers.{layer}", recipe)
            _refuse(
                table.model_fields_set & {"load", "spike_in", "inoculum"}, f"layers.{layer}", recipe
            )
    inocula = [name for name, one in tables.items() if one.inoculum]
    if inocula[1:] or any(tables[name].values == "transformed" for name in inocula):
        raise InputError("Set inoculum for one layer only, in which what is absent has a 0.")
    if preprocess.align_on not in (None, *tables):
        raise InputError(
            f"[preprocess] align_on is no layer. {suggest(preprocess.align_on, tables)}"
        )
    return {}, samples, tables


def events_of(
    file: schema.StudyFile, preprocess: PreprocessTable, folder: Path
) -> EventsTable | None:
    if file.events is None:
        return None
    if file.samples is None or preprocess.recipe == "paper":
        other = "ready series" if file.samples is None else 'recipe = "paper"'
        raise InputError(f"[events] cannot be used with {other}. Give the raw visits.")
    return _located(validated(EventsTable, file.events, "events"), folder, "events")


def knowledge_file(given: Any, folder: Path) -> KnowledgeFile:
    keys = given if isinstance(given, Mapping) else {"file": given}
    table = _located(validated(KnowledgeFile, keys, "knowledge.files"), folder, "knowledge.files")
    return table.placed(table.file, "{} in a section [[knowledge.files]] with its file")


def side_table(kind: type[Named], given: Any, folder: Path, section: str, key: str) -> Named:
    """Find a table that one key names: by its file, or as `{ file = ..., worksheet = ... }`."""
    keys = given if isinstance(given, Mapping) else {"file": given}
    table = validated(kind, keys, f"{section}.{key}")
    named = json.dumps(str(table.file), ensure_ascii=False)
    own = f"file = {named}" if isinstance(table.file, str | PathLike) else "file = ..."
    form = f"{key} = {{ {own}, {{}} }} under [{section}]"
    if table.file is None and isinstance(table, LoadTable) and table.columns:
        return table.placed(None, form.replace(own, f"columns = {json.dumps(table.columns)}"))
    if table.file is None:
        raise InputError(f"[{section}] {key} names no table. Give its file.")
    return table.placed(table_at(table.file, folder, f"[{section}] {key}"), form)


def names_a_table(load: Any, folder: Path) -> bool:
    """Tell a table of loads from a column of the sheet."""
    if not isinstance(load, str):
        return not isinstance(load, list)
    return (folder / user_path(load)).is_file() or bool(_TABLE_SUFFIX.search(load))


def _layer(table: LayerTable, samples: SamplesTable, folder: Path, section: str) -> LayerTable:
    """Find a layer's files. One that the sheet holds has none of its own."""
    if table.file is None and table.columns:
        measured = {} if "values" in table.model_fields_set else {"values": "absolute"}
        table = table.model_copy(update=measured).placed(None, f"{{}} under [{section}]")
    elif (table := _located(table, folder, section)).is_same_as(samples) and not holds_assays(
        table.file
    ):
        table = table.model_copy(update={"file": None})
    found: dict[str, Any] = {}
    if table.strata is not None:
        found["strata"] = side_table(FileTable, table.strata, folder, section, "strata")
    if table.values != "relative":
        _refuse(
            table.model_fields_set & {"load", "spike_in"}, section, f'values = "{table.values}"'
        )
    if (load := table.load) is not None:
        _refuse({"spike_in"} if table.spike_in else set(), section, "load")
        if not names_a_table(load, folder):
            load = {"columns": list(map(str, as_list(load)))}
        found["load"] = side_table(LoadTable, load, folder, section, "load")
    return table.model_copy(update=found)


def existing(folder: Path, name: str | PathLike[str], key: str) -> Path:
    path = (folder / user_path(name)).absolute()
    if not path.is_file():
        raise InputError(
            f"{key}: there is no file {path}. Correct the path, which is relative to the study "
            "file or to --data."
        )
    return path


def table_at(source: Any, folder: Path, key: str) -> Any:
    """Find an optional table, which from Python may be a DataFrame."""
    if isinstance(source, str | PathLike):
        return existing(folder, source, key)
    if source is not None and not hasattr(source, "itertuples"):
        raise InputError(f'{key} must name a file, like "table.tsv".')
    return source


def _located(table: Named, folder: Path, section: str) -> Named:
    source: Any = table.file
    if isinstance(source, str | PathLike):
        path = (folder / user_path(source)).absolute()
        if not (isinstance(table, LayerTable) and path.is_dir()):  # of one profile for each sample
            path = existing(folder, source, f"[{section}] file")
        source = path
    elif not (hasattr(source, "itertuples") or is_container(source)):
        raise InputError(f'[{section}] needs a file, like file = "table.tsv".')
    return table.placed(source, f"{{}} under [{section}]")


def _refuse(keys: set[str], section: str, other: str) -> None:
    if keys:
        raise InputError(f"[{section}] {min(keys)} cannot be used with {other}. Remove it.")
