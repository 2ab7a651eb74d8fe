"""Frozen settings, and those that say where a study's data is and how to prepare it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

NETWORK_FEATURES = 200  # of each layer, unless the study says otherwise

Item = TypeVar("Item")
Rank = Literal["kingdom", "phylum", "class", "order", "family", "genus", "species", "strain", "all"]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


OneOrMany = Annotated[list[Item], BeforeValidator(as_list)]


class Settings(BaseModel):
    """One validated section of a study file, or one experiment's values of a method's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class FileTable(Settings):
    """Where any table is, and how it writes its numbers."""

    file: Any = None  # a path, or from Python a DataFrame
    worksheet: str | None = None
    decimal: Literal[".", ","] | None = None  # the other mark separates thousands
    missing: OneOrMany[str | float] | None = None  # the table's own codes
    _form: str = PrivateAttr("{} beside its file")

    def setting(self, line: str) -> str:
        """Say how to write a key of this table in the study file."""
        return self._form.replace("{}", line, 1)

    def placed(self, file: Any, form: str) -> Self:
        copy = self.model_copy(update={"file": file})
        copy._form = form
        return copy

    def described(self, otherwise: str) -> str:
        return str(self.file) if isinstance(self.file, Path) else otherwise

    def is_same_as(self, other: "FileTable") -> bool:
        if isinstance(self.file, Path) and isinstance(other.file, Path):
            return self.file.samefile(other.file) and self.worksheet == other.worksheet
        return self.file is other.file


class DatedTable(FileTable):
    date_format: str | None = None


class SamplesTable(DatedTable):
    id: str | None = None
    subject: Annotated[OneOrMany[str], Field(min_length=1)]
    time: Annotated[OneOrMany[str], Field(min_length=1, max_length=3)]  # a date may have parts
    times: dict[str, float] = Field(default_factory=dict)
    replicates: OneOrMany[str] = Field(default_factory=list)
    covariates: OneOrMany[str] = Field(default_factory=list)
    group: str | None = None
    cluster: str | None = None
    treatments: dict[str, Any] = Field(default_factory=dict)  # each column's control value
    outcomes: OneOrMany[str] = Field(default_factory=list)
    select: dict[str, OneOrMany[Any]] = Field(default_factory=dict)
    exclude: dict[str, OneOrMany[Any]] = Field(default_factory=dict)


class LoadTable(FileTable):
    """Without a file, the loads are `columns` of the sheet."""

    columns: OneOrMany[str] = Field(default_factory=list)
    scale: Literal["linear", "log10", "log2", "ln"] | None = None
    in_order: bool = False  # it has no IDs, and its rows are those of the sheet


class LayerTable(FileTable):
    letter: Annotated[str, Field(pattern="^[A-Z]$")] | None = None
    id: str | None = None
    samples_in: Literal["rows", "columns"] | None = None
    names: str | None = None
    sample_names: str | None = None
    columns: OneOrMany[str] = Field(default_factory=list)
    ignore: OneOrMany[str] = Field(default_factory=list)
    rank: Rank | None = None
    values: Literal["relative", "absolute", "transformed"] = "relative"
    unit: str | None = None  # only to be shown
    inoculum: bool = False  # a subject's first sample says what was put in
    load: Any = None  # a LoadTable, once the study is loaded
    spike_in: OneOrMany[str] = Field(default_factory=list)
    assay: str | None = None  # of a container that holds several
    strata: Any = None  # a stratified table, if `file` is not
    predicted: bool | None = None  # from the taxa; by default, if it is PICRUSt2's
    non_detects: OneOrMany[str] = Field(default_factory=list)
    min_reads: Annotated[int, Field(ge=0)] | None = None
    min_prevalence: Annotated[float, Field(ge=0, le=1)] = 0.3
    max_features: Annotated[int, Field(ge=0)] | None = None
    network_features: Annotated[int, Field(ge=1)] | None = None
    keep: OneOrMany[str] = Field(default_factory=list)

    @property
    def has_loads(self) -> bool:
        return self.load is not None or bool(self.spike_in)

    @property
    def most_in_networks(self) -> int:
        return self.network_features or self.max_features or NETWORK_FEATURES


class EventsTable(DatedTable):
    control: str | None = None
    time: str | None = None  # the sheet's column in whose terms the windows are given
    match: dict[str, str] = Field(default_factory=dict)  # the sheet's name for a column
    ignore: OneOrMany[str] = Field(default_factory=list)


class ForecastTable(Settings):
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    networks: bool = True  # each experiment gets its skill too


class KnowledgeFile(FileTable):
    source: str | None = None
    target: str | None = None
    kind: str | None = None  # a column, or the kind of every row
    separator: str | None = None  # between several names in one cell


class PreprocessTable(Settings):
    recipe: Literal["observed", "paper"] = "observed"
    step: Annotated[float, Field(gt=0)] | None = None
    trend_degree: Annotated[int, Field(ge=0, le=6)] = 3
    align_on: str | None = None
    reference: str | None = None
    max_stretch: Annotated[float, Field(ge=1, le=10)] = 3
    max_shift: Annotated[float, Field(ge=0, le=200)] = 10
    min_overlap: Annotated[float, Field(gt=0, lt=1)] = 0.5


@dataclass(frozen=True)
class Inputs:
    series: Mapping[str, Any]  # ready series by alignment, as paths or DataFrames; or else:
    samples: SamplesTable | None
    tables: Mapping[str, LayerTable]  # by layer
    events: EventsTable | None
    letters: Mapping[str, str]  # of every layer that the series may hold
    preprocess: PreprocessTable
    alignments: tuple[str, ...]

    def source(self, alignment: str) -> str:
        """Name the data of an alignment, for messages."""
        if self.samples is None:
            source = self.series[alignment]
            return str(source) if isinstance(source, Path) else f"the {alignment} series"
        return self.samples.described("the sample sheet")
