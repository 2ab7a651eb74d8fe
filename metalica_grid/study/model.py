"""What a valid study asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from metalica_grid.core.audit import Entry
from metalica_grid.data.facts import Fact
from metalica_grid.networks.experiments import MethodGrid
from metalica_grid.question.setup import Request


@dataclass(frozen=True, repr=False)
class Study(Request):
    """The validated settings of a study file. Get one from `load_study`.

    Pass it to `plan`, `run` or `test`. It cannot be changed, so edit the file and load it again.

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
    replicate : bool
        Whether each half of the subjects is also tested by itself.
    """

    methods: Mapping[str, MethodGrid]
    known: Sequence[tuple[str, str]] | None  # links, by source and target
    facts: Sequence[Fact]  # from the tables of knowledge
    synonyms: Sequence[tuple[str, str]]
    labels: Mapping[str, str]  # by ID
    audited: Sequence[Entry]  # what became of those tables' columns and rows

    def __repr__(self) -> str:
        data, methods = ", ".join(self.tables or self.series), ", ".join(self.methods)
        return f"<Study {self.path}: {data}; learned by {methods}>"
