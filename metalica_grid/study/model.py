"""What a valid study asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metalica_grid.core.constraints import Constraint
from metalica_grid.core.knowledge import Fact
from metalica_grid.core.settings import Inputs
from metalica_grid.methods.protocol import Learner


@dataclass(frozen=True)
class MethodGrid:
    learner: Learner[Any]
    axes: Mapping[str, tuple[Any, ...]]  # the swept settings, `constraint` last
    fixed: Mapping[str, Any]  # every other setting, defaults included


@dataclass(frozen=True)
class Study(Inputs):
    """A study's settings. Make one with `load_study`."""

    path: Path
    seed: int
    omics: tuple[str, ...] | None  # None is every subset of the layers in the series
    min_support: float
    methods: Mapping[str, MethodGrid]
    constraints: Mapping[str, Constraint]  # those that a method uses
    tested: Mapping[str, Constraint]  # links that any of these allows are tested
    swaps: int
    known: Sequence[tuple[str, str]] | None  # links, by source and target
    facts: Sequence[Fact]  # from the tables of knowledge
    synonyms: Sequence[tuple[str, str]]
    labels: Mapping[str, str]  # by ID
