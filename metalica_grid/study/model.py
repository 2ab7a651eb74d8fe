"""What a valid study asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metalica_grid.constraints import Constraint
from metalica_grid.learners.protocol import Learner
from metalica_grid.study.schema import LayerTable, PreprocessTable, SamplesTable


@dataclass(frozen=True)
class MethodGrid:
    learner: Learner[Any]
    axes: Mapping[str, tuple[Any, ...]]  # the swept settings, `constraint` last
    fixed: Mapping[str, Any]  # every other setting, defaults included


@dataclass(frozen=True)
class Study:
    """A study's settings. Make one with `load_study`."""

    path: Path
    seed: int
    series: Mapping[str, Path]  # ready series by alignment, or else:
    samples: SamplesTable | None
    tables: Mapping[str, LayerTable]  # by layer
    letters: Mapping[str, str]  # of every layer that the series may hold
    preprocess: PreprocessTable
    omics: tuple[str, ...] | None  # None is every subset of the layers in the series
    alignments: tuple[str, ...]
    min_support: float
    methods: Mapping[str, MethodGrid]
    constraints: Mapping[str, Constraint]  # those that a method uses
    swaps: int
    known: Sequence[tuple[str, str]] | None  # links, by source and target
    labels: Mapping[str, str]  # by ID

    def source(self, alignment: str) -> str:
        """Name the data of an alignment, for messages."""
        if self.samples is None:
            return str(self.series[alignment])
        return self.samples.described("the sample sheet")
