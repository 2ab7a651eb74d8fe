"""Ready series of a plain linear process, with no measurement in the way."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats

_MEMORY = 0.4  # how much of its own previous value every variable keeps
_EFFECT = 0.7
_BURN_IN = 20


@dataclass(frozen=True)
class SimulatedSeries:
    table: pd.DataFrame  # in the series format, with `name$type` headers
    truth: pd.DataFrame  # source, target, lag, effect; own lags are left out

    def write(self, path: Path) -> None:
        self.table.to_csv(path, sep="\t", index=False, float_format="%.6g")


def simulate_series(
    *, subjects: int = 20, visits: int = 25, per_layer: int = 8, seed: int = 1
) -> SimulatedSeries:
    """Simulate weekly taxa, genes and metabolites, `per_layer` of each (at least 4).

    Taxon k drives gene k, which drives metabolite k. In each group of four, the first metabolite
    feeds the second taxon a week later, a chain to unroll; and the second metabolite feeds both
    the third and the fourth taxon, a confounder. The dynamics are linear and Gaussian, with no
    counts, gaps or subject levels, so this flatters every learner.
    """
    width = len(str(per_layer))
    kinds = {"taxon": "taxa", "gene": "gene", "metabolite": "metabolite"}
    names = [f"{kind}_{k + 1:0{width}}" for kind in kinds for k in range(per_layer)]
    effects = _mechanism(per_layer)
    rng = np.random.default_rng(seed)
    within_visit = np.linalg.inv(np.eye(len(names)) - effects[0])
    lagged = effects[1] + _MEMORY * np.eye(len(names))
    states = [np.zeros((subjects, len(names)))]
    for _ in range(_BURN_IN + visits):
        states.append((states[-1] @ lagged + rng.normal(size=states[-1].shape)) @ within_visit)

    headers = [f"{name}${kinds[name.partition('_')[0]]}" for name in names]
    table = pd.DataFrame(
        np.stack(states[-visits:], axis=1).reshape(-1, len(names)), columns=headers
    )
    table.insert(0, "week$clinical", np.tile(np.arange(visits), subjects))
    table.insert(0, "subject$id", np.repeat([f"S{k + 1:03}" for k in range(subjects)], visits))
    links = [(names[s], names[t], lag, effects[lag, s, t]) for lag, s, t in np.argwhere(effects)]
    return SimulatedSeries(
        table, pd.DataFrame(links, columns=["source", "target", "lag", "effect"])
    )


def _mechanism(per_layer: int) -> Floats:
    """Return `effects[lag, source, target]`. It has no feedback loop, so it is stable."""
    taxa, genes, metabolites = np.arange(3 * per_layer).reshape(3, per_layer)
    effects = np.zeros((2, 3 * per_layer, 3 * per_layer))
    effects[0, taxa, genes] = effects[0, genes, metabolites] = _EFFECT
    for first in range(0, per_layer - 3, 4):
        effects[1, metabolites[first], taxa[first + 1]] = _EFFECT / 2
        effects[1, metabolites[first + 1], taxa[first + 2]] = _EFFECT / 2
        effects[1, metabolites[first + 1], taxa[first + 3]] = -_EFFECT / 2
    return effects
