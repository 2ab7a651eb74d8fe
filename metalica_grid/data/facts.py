"""What is known before a study is tested, by the positions of its variables."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metalica_grid.core.arrays import Arrays, Ints, taken


class Prior(IntEnum):
    """What the tables say of a link with a given sign."""

    UNLISTED = 0
    CONTRARY = 1  # they deny it, or list only the other sign
    JOINED = 2  # the taxon is known to carry a gene that touches the compound
    LISTED = 3


PRIORS = ("", "contrary", "through a gene", "listed")


class Fact(NamedTuple):
    source: str
    target: str
    kind: str  # "produces", "consumes", "carries", "raises", "lowers", or "" for any link
    denied: bool = False


@dataclass(frozen=True)
class Knowledge:
    priors: Arrays = field(default_factory=dict)  # source, target; and a Prior for `up` and `down`
    shares: Arrays = field(default_factory=dict)  # source, target, share: the measured links
    # Rows of taxon, gene, compound, share, how the taxon matched, and the gene's variable or -1.
    genes: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Rows of source, target, kind, denied and how they matched, from taxa to compounds.
    exchanges: pd.DataFrame = field(default_factory=pd.DataFrame)
    circular: bool = False  # the links that check the results are among the priors

    def of_links(self, variables: Ints) -> tuple[Arrays, Arrays]:
        """Give the priors and the shares among some variables, by their positions in those."""
        return _among(self.priors, variables), _among(self.shares, variables)


def _among(pairs: Arrays, variables: Ints) -> Arrays:
    if not pairs:
        return {}
    kept = np.isin(pairs["source"], variables) & np.isin(pairs["target"], variables)
    ends = {end: np.searchsorted(variables, pairs[end][kept]) for end in ("source", "target")}
    return taken(pairs, kept) | ends


def looked_up(pairs: Arrays, name: str, links: Arrays, blank: float) -> NDArray[Any]:
    """Give a value of the `pairs` for each link, at any lag."""
    listed, asked = (one["source"].astype(np.int64) << 32 | one["target"] for one in (pairs, links))
    return np.append(pairs[name], blank)[pd.Index(listed).get_indexer(asked)]
