"""A layer's table, however it is laid out: its samples, its features, and their values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from metalica_grid.core.arrays import Floats


@dataclass(frozen=True)
class TableLayout:
    """A table's labels, each with its place in the file, and a way to read chosen values."""

    samples: Sequence[tuple[str, str]]
    features: Sequence[tuple[str, str]]
    read: Callable[[list[int], list[int]], Floats]
    place: Callable[[int, int], str]
    is_text: Callable[[int, list[int]], bool] = lambda *_: False  # a feature, in these samples
    annotations: Mapping[str, list[str]] = field(default_factory=dict)  # of the features
    titles: Sequence[str] = ()  # of a long table's columns, which are no features
    unused: Sequence[str] = ()  # those among them
    predicted: bool = False  # it is one of PICRUSt2's, whose features are named `gene|taxon` here
    labels: Mapping[str, str] = field(default_factory=dict)  # from a container's taxonomy
