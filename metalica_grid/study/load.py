"""Reading a study file."""

import re
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import (
    FileTable,
    ForecastTable,
    LayerTable,
    PreprocessTable,
    as_list,
)
from metalica_grid.data.constraints import BUILT_IN, Constraint, Rule
from metalica_grid.data.layers import CLINICAL, LETTERS, layer_named
from metalica_grid.io.files import UserPath, user_path
from metalica_grid.io.knowledge.facts import read_facts
from metalica_grid.io.knowledge.pairs import read_known, read_labels, read_synonyms
from metalica_grid.io.metalica.matrix import read_matrix
from metalica_grid.io.tables.text import read_toml
from metalica_grid.networks.experiments import MethodGrid
from metalica_grid.networks.learners.registry import LEARNERS
from metalica_grid.study import schema
from metalica_grid.study.model import Study
from metalica_grid.study.schema import validated
from metalica_grid.study.sources import events_of, knowledge_file, side_table, sources, table_at

_QUICK_GRID = {"dbn": {"max_parents": [3, 4]}}


def load_study(path: UserPath | Mapping[str, Any], data: UserPath | None = None) -> Study:
    """Read and validate a study file. InputError names the key at fault and the remedy.

    Parameters
    ----------
    path : path or dict
        The file, or a dictionary of the same sections, in which any file may be a DataFrame.
    data : path, optional
        The folder that the study's paths are relative to. By default, that of the study file.

    Examples
    --------
    >>> mg.load_study("study.toml").seed
    1
    """
    if isinstance(path, Mapping):
        return study_from(path, Path("study"), user_path(data or "."))
    path = user_path(path)
    return study_from(read_toml(path), path, path.parent if data is None else user_path(data))


def as_study(study: Study | UserPath | Mapping[str, Any]) -> Study:
    return study if isinstance(study, Study) else load_study(study)


def study_from(document: Mapping[str, Any], path: Path, folder: Path) -> Study:
    try:
        return _study(path, document, folder)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _study(path: Path, document: Mapping[str, Any], folder: Path) -> Study:
    file = validated(schema.StudyFile, document, "")
    grid = validated(schema.GridTable, file.grid, "grid")
    layers = {
        layer_named(name): validated(LayerTable, table, f"layers.{name}")
        for name, table in file.layers.items()
    }
    if len(layers) < len(file.layers):
        raise InputError(f"two of [layers] {', '.join(file.layers)} are the same layer. Keep one.")
    letters = _letters(layers)
    constraints = BUILT_IN | {
        name: _constraint(name, table, [CLINICAL, *letters], folder)
        for name, table in file.constraints.items()
    }
    asked = file.methods or _QUICK_GRID
    methods = {name: _method(name, table, constraints) for name, table in asked.items()}
    used = [name for method in methods.values() for name in method.axes["constraint"]]
    evidence = validated(schema.EvidenceTable, file.evidence, "evidence")
    tested = evidence.constraint or [_default_for_tests(constraints, layers.keys() - LETTERS)]
    _check_known(tested, constraints, "evidence")
    chosen = evidence.constraint or any("constraint" in table for table in file.methods.values())
    if file.constraints and not chosen:
        name = next(iter(file.constraints))
        raise InputError(
            f'no method uses [constraints.{name}]. Add constraint = "{name}" under [methods.dbn] '
            "or another method, or remove that section."
        )
    preprocess = validated(PreprocessTable, file.preprocess, "preprocess")
    series, samples, tables = sources(file, layers, preprocess, folder)
    made = ["unaligned", "aligned"] if preprocess.recipe == "paper" else ["unaligned"]
    available = list(series) or made
    for alignment in grid.alignment or ():
        if alignment not in available:
            remedy = "Name their file in [series]" if series else 'Set recipe = "paper"'
            raise InputError(f"[grid] asks for '{alignment}' series. {remedy}.")
    report = validated(schema.ReportTable, file.report, "report")
    knowledge, audit = validated(schema.KnowledgeTable, file.knowledge, "knowledge"), Audit()

    def read(reader: Callable[[Any, Audit], Any], given: Any, section: str, key: str) -> Any:
        return (
            None
            if given is None
            else reader(side_table(FileTable, given, folder, section, key), audit)
        )

    files = [knowledge_file(one, folder) for one in knowledge.files]
    return Study(
        path=path,
        seed=file.seed,
        series=series,
        letters=letters,
        samples=samples,
        tables=tables,
        events=events_of(file, preprocess, folder),
        preprocess=preprocess,
        omics=tuple(grid.omics) if grid.omics else None,
        alignments=tuple(dict.fromkeys(grid.alignment or available)),
        min_support=grid.min_support,
        methods=methods,
        constraints={name: constraints[name] for name in used},
        tested={name: constraints[name] for name in tested},
        swaps=evidence.swaps,
        replicate=evidence.replicate,
        forecast=None
        if file.forecast is None
        else validated(ForecastTable, file.forecast, "forecast"),
        known=read(read_known, evidence.known, "evidence", "known"),
        facts=[fact for one in files for fact in read_facts(one, audit)],
        synonyms=read(read_synonyms, knowledge.synonyms, "knowledge", "synonyms") or [],
        labels=read(read_labels, report.labels, "report", "labels") or {},
        audited=audit.entries,
    )


def _default_for_tests(constraints: Mapping[str, Constraint], own_layers: set[str]) -> str:
    """The skeleton, unless it lacks a layer of the user's own. No method has a say in it."""
    covered = {
        name: len(own_layers & {layer for rule in one.rules for layer in rule[:2]})
        for name, one in constraints.items()
    }
    return max(covered, key=lambda name: covered[name])


def _check_known(chosen: list[Any], constraints: Collection[str], section: str) -> None:
    for name in chosen:
        if not isinstance(name, str) or name not in constraints:
            raise InputError(
                f"[{section}] constraint {name!r} is not known. {suggest(name, constraints)} "
                "Define your own under [constraints.NAME]."
            )


def _letters(layers: Mapping[str, LayerTable]) -> dict[str, str]:
    letters = dict(LETTERS)
    for layer, table in layers.items():
        if (letter := table.letter or letters.get(layer)) is None:
            raise InputError(
                f"[layers.{layer}] letter is missing. A layer of your own needs one. "
                + suggest(layer, LETTERS)
            )
        if layer in (CLINICAL, "id") or not re.fullmatch(r"\w+", layer):
            raise InputError(f"[layers.{layer}] cannot be a layer. Choose another one-word name.")
        for other, taken in letters.items():
            if taken == letter and other != layer:
                raise InputError(f"[layers.{layer}] letter {letter} is {other}. Choose another.")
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
    if given.file is not None:
        rules |= read_matrix(table_at(given.file, folder, f"[{section}] file"), layers)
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
    _check_known(chosen, constraints, section)

    def cleaned(key: str, value: Any) -> Any:
        return getattr(validated(learner.settings, {key: value}, section, also=["constraint"]), key)

    values = {key: [default] for key, default in learner.settings().model_dump().items()}
    values |= {key: [cleaned(key, one) for one in as_list(many)] for key, many in given.items()}
    swept = [key for key in values if key in learner.axes or isinstance(given.get(key), list)]
    # A slice of the cube needs numbers in order.
    ordered = {k: sorted(one) for k, one in values.items() if all(isinstance(x, Real) for x in one)}
    axes = {key: ordered.get(key, values[key]) for key in swept} | {"constraint": chosen}
    return MethodGrid(
        learner,
        axes={key: tuple(dict.fromkeys(listed)) for key, listed in axes.items()},
        fixed={key: listed[0] for key, listed in values.items() if key not in swept},
    )
