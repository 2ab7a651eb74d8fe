"""What a valid study asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metalica_grid.core.settings import Inputs
from metalica_grid.data.constraints import Constraint
from metalica_grid.data.facts import Fact
from metalica_grid.networks.learners.protocol import Learner


@dataclass(frozen=True)
class MethodGrid:
    learner: Learner[Any]
    axes: Mapping[str, tuple[Any, ...]]  # the swept settings, `constraint` last
    fixed: Mapping[str, Any]  # every other setting, defaults included


@dataclass(frozen=True)
class Study(Inputs):
    """The validated settings of a study file. Get one from `load_study`.

    Pass it to `plan` or `run`. It cannot be changed, so edit the file and load it again instead.

    Attributes
    ----------
    path : Path
        The study file.
    seed : int
        The seed of all random draws.
    omics : tuple of str, or None
        The subsets of layers to study. None stands for every subset.
    min_support : float
        The support that an edge needs to count as present.
    methods : dict
        The settings of each learner, by its name.
    swaps : int
        The number of swapped cohorts in the negative control.
    """

    path: Path
    seed: int
    omics: tuple[str, ...] | None
    min_support: float
    methods: Mapping[str, MethodGrid]
    constraints: Mapping[str, Constraint]  # those that a method uses
    tested: Mapping[str, Constraint]  # links that any of these allows are tested
    swaps: int
    known: Sequence[tuple[str, str]] | None  # links, by source and target
    facts: Sequence[Fact]  # from the tables of knowledge
    synonyms: Sequence[tuple[str, str]]
    labels: Mapping[str, str]  # by ID
