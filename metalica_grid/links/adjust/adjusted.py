"""What the tests of all rules share: each sample's reference, the hidden factors, and parents."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.autocorrelation import persistent
from metalica_grid.data.series import Series
from metalica_grid.links.adjust.composition import in_reference, less_sample_shifts
from metalica_grid.links.adjust.factors import ROUNDS, hidden_factors
from metalica_grid.links.fit.matrix import Factors
from metalica_grid.links.fit.parents import fit_parents
from metalica_grid.links.fit.search import offer_to

_CELLS = ("values", "sampled", "detected")
# A parent that explains this share of the variance is no mere leak of a reference or a factor.
_STRONG = 0.05


def adjustments(steady: Series, allowed: Bools) -> Arrays:
    """Estimate parents, references and factors in turn, from series without a trend."""
    steady = replace(steady, values=np.asfortranarray(steady.values))  # as model matrices read them
    marked, shifted = in_reference(steady, allowed), steady
    lasting = persistent(steady)
    members = {layer: np.flatnonzero(steady.layer == layer) for layer in steady.layers}
    offers = {layer: offer_to(own, allowed, lasting) for layer, own in members.items()}
    parents_of = partial(fit_parents, offers=offers)
    factors, loadings = Factors.none(steady), np.zeros((0, len(steady.layer)))
    seeking = len(set(steady.layer[steady.variables.learned])) > 1
    for turn in range(ROUNDS) if seeking or marked.any() else ():
        fit = parents_of(shifted, factors, least=_STRONG)
        shifted, left = less_sample_shifts(steady, shifted, fit.within, marked, lasting)
        if seeking:
            # False parents hide a factor until it has once been taken out. After that, weak true
            # parents must be given, or their links would pass for one.
            fit = parents_of(shifted, factors) if turn else fit._replace(within=left)
            factors, loadings = hidden_factors(steady, fit, shared=turn > 0)
            seeking = not turn or bool(len(loadings))
    return {
        **factors._asdict(),
        "loadings": loadings,
        "persistent": lasting,
        "parents": parents_of(shifted, factors).parents,
        "spent": np.array([steady.spent.get(layer, (0, 0)) for layer in steady.layers]),
        **{name: getattr(shifted, name) for name in _CELLS},
    }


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
