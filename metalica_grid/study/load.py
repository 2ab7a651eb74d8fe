"""Reading a study file."""

import re
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from metalica_grid.constraints import BUILT_IN, Constraint, Rule
from metalica_grid.errors import InputError, suggest
from metalica_grid.layers import CLINICAL, LETTERS, layer_named
from metalica_grid.learners.registry import LEARNERS
from metalica_grid.readers.matrix import read_matrix
from metalica_grid.readers.text import read_toml, user_path
from metalica_grid.study import schema
from metalica_grid.study.model import MethodGrid, Study
from metalica_grid.study.schema import as_list, validated

_QUICK_GRID = {"dbn": {"max_parents": [3, 4]}}


def load_study(path: str | PathLike[str], data: str | PathLike[str] | None = None) -> Study:
    """Read and validate a study file. Its paths are relative to it, or to `data` if given.

    Raises InputError, naming the key at fault and the remedy.
    """
    path = user_path(path)
    document = read_toml(path)
    folder = path.parent if data is None else user_path(data)
    try:
        return _study(path, document, folder)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _study(path: Path, document: Mapping[str, Any], folder: Path) -> Study:
    file = validated(schema.StudyFile, document, "")
    grid = validated(schema.GridTable, file.grid, "grid")
    letters = _letters(file.layers)
    constraints = BUILT_IN | {
        name: _constraint(name, table, [CLINICAL, *letters], folder)
        for name, table in file.constraints.items()
    }
    methods = {
        name: _method(name, table, constraints)
        for name, table in (file.methods or _QUICK_GRID).items()
    }
    used = [name for method in methods.values() for name in method.axes["constraint"]]
    if file.constraints and not any("constraint" in table for table in file.methods.values()):
        name = next(iter(file.constraints))
        raise InputError(
            f'no method uses [constraints.{name}]. Add constraint = "{name}" under [methods.dbn] '
            "or another method, or remove that section."
        )
    step = validated(schema.PreprocessTable, file.preprocess, "preprocess").step
    series = _series(file.series, folder)
    for alignment in grid.alignment or ():
        if alignment not in series:
            raise InputError(f"[grid] asks for '{alignment}' series. Name their file in [series].")
    return Study(
        path=path,
        seed=file.seed,
        series=series,
        letters=letters,
        step=step,
        omics=tuple(grid.omics) if grid.omics else None,
        alignments=tuple(dict.fromkeys(grid.alignment or series)),
        min_support=grid.min_support,
        methods=methods,
        constraints={name: constraints[name] for name in used},
    )


def _series(table: schema.Table, folder: Path) -> dict[str, Path]:
    named = validated(schema.SeriesTable, table, "series").model_dump(exclude_none=True)
    if not named:
        raise InputError('no data is named. Add [series] with unaligned = "your_file.tsv".')
    return {key: _existing(folder, name, f"[series] {key}") for key, name in named.items()}


def _existing(folder: Path, name: str, key: str) -> Path:
    path = (folder / user_path(name)).absolute()
    if not path.is_file():
        raise InputError(
            f"{key}: there is no file {path}. Correct the path, which is relative to the study "
            "file or to --data."
        )
    return path


def _letters(tables: Mapping[str, schema.Table]) -> dict[str, str]:
    letters = dict(LETTERS)
    for name, table in tables.items():
        layer = layer_named(name)
        letter = validated(schema.LayerTable, table, f"layers.{name}").letter
        if layer in (CLINICAL, "id") or not re.fullmatch(r"\w+", layer):
            raise InputError(f"[layers.{name}] cannot be a layer. Choose another one-word name.")
        for other, taken in letters.items():
            if taken == letter and other != layer:
                raise InputError(f"[layers.{name}] letter {letter} is {other}. Choose another.")
        letters[layer] = letter
    return letters


def _constraint(
    name: str, table: schema.Table, layers: Collection[str], folder: Path
) -> Constraint:
    section = f"constraints.{name}"
    if name in BUILT_IN:
        raise InputError(f"[{section}] has the name of a built-in constraint. Choose another.")
    given = validated(schema.ConstraintTable, table, section)
    rules = {_rule(text, 0, layers, f"[{section}] same_time") for text in given.same_time}
    rules |= {_rule(text, 1, layers, f"[{section}] lagged") for text in given.lagged}
    if given.file:
        rules |= read_matrix(_existing(folder, given.file, f"[{section}] file"), layers)
    for rule in sorted(rules):
        if rule.target == CLINICAL:
            raise InputError(
                f"[{section}] allows {rule.source} -> clinical, but clinical variables have no "
                "parents except their own past. Remove that rule."
            )
    return Constraint(frozenset(rules), project=given.project)


def _rule(text: str, lag: int, layers: Collection[str], key: str) -> Rule:
    ends = [layer_named(end) for end in re.split(r"-+>|→", text)]
    if len(ends) != 2:
        raise InputError(f"{key}: '{text}' is not a rule. Write each like \"taxa -> genes\".")
    for end in ends:
        if end not in layers:
            raise InputError(f"{key}: '{end}' in '{text}' is not a layer. {suggest(end, layers)}")
    return Rule(ends[0], ends[1], lag)


def _method(name: str, table: Mapping[str, Any], constraints: Collection[str]) -> MethodGrid:
    section = f"methods.{name}"
    if name not in LEARNERS:
        raise InputError(f"[{section}] is not a known method. {suggest(name, LEARNERS)}")
    learner = LEARNERS[name]
    for key, value in table.items():
        if value == []:
            raise InputError(f"[{section}] {key} is an empty list. Give at least one value.")
    given = dict(table)
    chosen = as_list(given.pop("constraint", "skeleton"))
    for constraint in chosen:
        if not isinstance(constraint, str) or constraint not in constraints:
            raise InputError(
                f"[{section}] constraint {constraint!r} is not known. "
                f"{suggest(constraint, constraints)} Define your own under [constraints.NAME]."
            )

    def cleaned(key: str, value: Any) -> Any:
        return getattr(validated(learner.settings, {key: value}, section, also=["constraint"]), key)

    values = {key: [default] for key, default in learner.settings().model_dump().items()}
    values |= {key: [cleaned(key, one) for one in as_list(many)] for key, many in given.items()}
    swept = [key for key in values if key in learner.axes or isinstance(given.get(key), list)]
    axes = {key: values[key] for key in swept} | {"constraint": chosen}
    return MethodGrid(
        learner,
        axes={key: tuple(dict.fromkeys(listed)) for key, listed in axes.items()},
        fixed={key: listed[0] for key, listed in values.items() if key not in swept},
    )
