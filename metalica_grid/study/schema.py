"""The keys of a study file, and plain messages for the ones that do not fit.

A key that takes `Any` names a file, which from Python may be a DataFrame.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import OneOrMany, Settings

Model = TypeVar("Model", bound=BaseModel)


Table = dict[str, Any]
Alignment = Literal["unaligned", "aligned"]


class StudyFile(Settings):
    seed: Annotated[int, Field(ge=0)] = 1
    series: Table = Field(default_factory=dict)
    samples: Table | None = None
    layers: dict[str, Table] = Field(default_factory=dict)
    events: Table | None = None
    preprocess: Table = Field(default_factory=dict)
    grid: Table = Field(default_factory=dict)
    evidence: Table = Field(default_factory=dict)
    knowledge: Table = Field(default_factory=dict)
    forecast: Table | None = None
    report: Table = Field(default_factory=dict)
    methods: dict[str, Table] = Field(default_factory=dict)
    constraints: dict[str, Table] = Field(default_factory=dict)


class SeriesTable(Settings):
    unaligned: Any = None
    aligned: Any = None


class GridTable(Settings):
    omics: Annotated[OneOrMany[str], Field(min_length=1)] | None = None
    alignment: Annotated[OneOrMany[Alignment], Field(min_length=1)] | None = None
    min_support: Annotated[float, Field(gt=0, le=1)] = 0.1


class EvidenceTable(Settings):
    swaps: Annotated[int, Field(ge=0, le=1000)] = 5
    replicate: bool = False
    constraint: Annotated[OneOrMany[str], Field(min_length=1)] | None = None
    known: Any = None


class KnowledgeTable(Settings):
    files: OneOrMany[Any] = Field(default_factory=list)  # each a path, a DataFrame or a section
    synonyms: Any = None


class ReportTable(Settings):
    labels: Any = None


class ConstraintTable(Settings):
    same_time: OneOrMany[str] = Field(default_factory=list)
    lagged: OneOrMany[str] = Field(default_factory=list)
    file: Any = None
    project: bool = False


def validated(
    model: type[Model], table: Mapping[str, Any], section: str, *, also: Iterable[str] = ()
) -> Model:
    """Validate one table of the file. `also` names keys that the caller has taken out."""
    prefix = f"[{section}] " if section else ""
    known = [*model.model_fields, *also]
    for key in table:
        if key not in known:
            raise InputError(f"{prefix}unknown setting '{key}'. {suggest(key, known)}")
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        raise InputError(prefix + key + _explain(problem, model)) from None


def _explain(problem: Any, model: type[BaseModel]) -> str:
    value, kind = problem["input"], problem["type"]
    if kind == "missing":
        return " is missing. Add it."
    if kind == "too_short":
        return " is an empty list. Give at least one value."
    if kind == "dict_type":
        return f" must be a section of its own, like [{'.'.join(problem['loc'])}]."
    if kind == "value_error":
        return f" = {value!r}: {problem['ctx']['error']}"
    choices = get_args(model.model_fields[problem["loc"][0]].annotation)
    if kind == "literal_error" and choices and all(isinstance(choice, str) for choice in choices):
        return f" = {value!r} is not known. {suggest(value, choices)}"
    quoted = isinstance(value, str) and "_type" in kind
    unquote = " Write it without quotes or units." if quoted else ""
    return f" = {value!r} {problem['msg'].partition(' ')[2]}.{unquote}"
