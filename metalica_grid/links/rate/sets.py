"""Credible sets: correlated sources, one of which is direct (Wang et al. 2020)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from metalica_grid.core.arrays import Arrays, Floats, Ints
from metalica_grid.data.grades import CONFIDENCE


class Rivalry(NamedTuple):
    lead: int  # the link that was tested
    share: float  # the chance that the effect is the lead's own, and no rival's
    members: Ints  # of the credible set; none if the lead alone is enough
    coverage: float


def rivalries(rivals: Arrays, deviate: Floats) -> Iterator[Rivalry]:
    """Share each effect out among the sources that could have it, by their likelihoods."""
    for lead, rows in pd.Series(rivals["rival"]).groupby(rivals["rival_of"]).indices.items():
        if np.isfinite(deviate[lead]):
            links = np.append(lead, rivals["rival"][rows])
            shares = softmax(np.append(1, rivals["rival_fit"][rows]) * deviate[lead] ** 2 / 2)
            order = np.argsort(-shares, kind="stable")
            order = order[: np.searchsorted(shares[order].cumsum(), CONFIDENCE) + 1]
            members = links[order] if len(order) > 1 else links[:0]
            yield Rivalry(lead, shares[0], members, shares[order].sum())
