"""What each inoculated species did: one regression on the presence of them all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Names, patterns
from metalica_grid.data.design import Inoculum, Windows
from metalica_grid.effects.comparisons import CONTROLS, Comparison
from metalica_grid.effects.conditions import INOCULUM, PRESENT, Cause, Condition, Visits
from metalica_grid.effects.model import Model, other_terms
from metalica_grid.effects.scale import Measured, against_the_typical

ABSENT, TOGETHER = "absent", " + "
_FEWEST_SHARES = 3  # of which the median can be the typical one
_ENOUGH = 4  # communities for each species: half have the target, and half of those the species


def where_grown(layer: Measured, names: Names, inoculum: Inoculum) -> Measured:
    """The inoculum is no result, and a species is a target only where it was put in."""
    counts = np.repeat(inoculum.grown[:, None], len(names), axis=1)
    _, targets, species = np.intersect1d(names, inoculum.species, return_indices=True)
    counts[:, targets] &= inoculum.present[:, species]
    values, seen = (np.where(counts, one, np.nan) for one in (layer.values, layer.seen))
    return Measured(values, seen, layer.relative)


@dataclass(frozen=True)
class Members:
    """The species that were varied, in sets of those that always went in together."""

    visits: Visits
    sets: list[Names]
    model: Model  # with a contrast for each set

    @classmethod
    def of(cls, visits: Visits) -> Self | None:
        if not (own := visits.inoculum) or not own.varied.any():
            return None
        present, species = own.present[:, own.varied], own.species[own.varied]
        alike = [columns for _, columns in patterns(present)]
        # One community in many media is still one draw of who was put together.
        kinds, kind = np.unique(present, axis=0, return_inverse=True)
        cluster = (
            kind if own.by_condition and len(kinds) >= _ENOUGH * len(alike) else visits.cluster
        )
        beside = other_terms(visits, (), None)
        del beside[INOCULUM]
        model = Model(
            rows=np.arange(len(present)),
            tested=present[:, [columns[0] for columns in alike]].astype(float),
            contrasts=np.eye(len(alike)),
            beside=beside,
            stratum=np.zeros(len(present), dtype=np.int64),
            cluster=cluster,
            weight=1 / np.bincount(cluster)[cluster].astype(float),
        )
        return cls(visits, [species[columns] for columns in alike], model)

    @property
    def names(self) -> list[str]:
        return [TOGETHER.join(one) for one in self.sets]

    def comparisons(self) -> Iterator[Comparison]:
        never, none = np.zeros(len(self.model.rows), dtype=bool), Windows(*np.empty((3, 0), int))
        for name, amount in zip(self.names, self.model.tested.T, strict=True):
            present = Condition(name, PRESENT, amount, none, never - 1.0)
            cause = Cause(name, INOCULUM, ABSENT, (present,), never[:, None])
            yield Comparison(self.visits, cause, present, None, CONTROLS, within=False, main=True)

    def fit(self, layer: Measured, rows: Bools | None = None) -> Arrays:
        """Estimate `[set, target]` arrays, from some visits or from all.

        If the communities are too few for any error, as when one species is left out at a time, it
        comes from their replicate wells. That is marked as `by_wells`.
        """
        model = self.model if rows is None else self.model.of_rows(rows)
        found = model.fit(values := layer.values[model.rows])
        by_wells = np.isfinite(found["effect"]) & np.isnan(found["se"]) & self.may_use_wells
        if by_wells.any():
            wells = replace(model, cluster=self.visits.subject[model.rows]).fit(values)
            found = {key: np.where(by_wells, wells[key], own) for key, own in found.items()}
        if layer.relative:
            # Putting a species in takes a share from all others, whatever it does to them.
            seen = np.ma.masked_invalid(layer.seen).mean(axis=0).filled(0)
            found = against_the_typical(found, seen, _FEWEST_SHARES)
            others = (np.isfinite(found["effect"]) & (seen >= 0.5)).sum(axis=1)
            found["se"][others < _FEWEST_SHARES] = np.nan
        return found | {"by_wells": by_wells}

    @property
    def may_use_wells(self) -> bool:
        return bool(self.visits.inoculum and self.visits.inoculum.by_condition)
