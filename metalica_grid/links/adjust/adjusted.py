"""What the tests of all rules share: each sample's reference, the hidden factors, and parents."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.series import Series
from metalica_grid.links.adjust.composition import less_sample_shifts
from metalica_grid.links.adjust.factors import hidden_factors
from metalica_grid.links.fit.matrix import Factors

_CELLS = ("values", "sampled", "detected")


def adjustments(steady: Series, allowed: Bools) -> Arrays:
    """Work them out from series without a trend."""
    steady = replace(steady, values=np.asfortranarray(steady.values))  # as model matrices read them
    shifted = less_sample_shifts(steady, allowed)
    found = hidden_factors(shifted, allowed)
    if found["within"].size and steady.relative.any():
        # A source that stood in for a factor has got into the reference.
        guess = Factors(found["within"], found["between"])
        shifted = less_sample_shifts(steady, allowed, guess)
        found = hidden_factors(shifted, allowed, guess)
    found["spent"] = np.array([steady.spent.get(layer, (0, 0)) for layer in steady.layers])
    return found | {name: getattr(shifted, name) for name in _CELLS}


class Adjusted(NamedTuple):
    series: Series
    factors: Factors
    loadings: Floats  # (factor, variable), those within subjects first
    parents: Ints

    @classmethod
    def of(cls, series: Series, found: Arrays) -> Self:
        """Apply the `adjustments` that were found for a series."""
        changes: dict[str, Any] = {name: found[name] for name in _CELLS}
        changes["spent"] = dict(zip(series.layers, map(tuple, found["spent"]), strict=True))
        factors = Factors(found["within"], found["between"])
        return cls(replace(series, **changes), factors, found["loadings"], found["parents"])
