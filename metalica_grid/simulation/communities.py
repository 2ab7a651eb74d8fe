"""Designed communities in batch culture, with known routes between their members."""

from itertools import permutations

import numpy as np
import pandas as pd
from numpy.random import Generator

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.errors import InputError
from metalica_grid.simulation.cohort import Cohort

COMMUNITIES = "communities"
_HOURS, _STEPS = 48, 240
_RATES = 0.25, 0.45  # per hour, so that a species fills its niche in about half a day
_RIVALRY = 0.6  # how far a grown rival shrinks a niche, on the log scale
# Spreads on the log scale: of each well's niches, of its yields, and of a reading.
_NICHES, _YIELDS, _READING = 0.2, 0.3, 0.1


def communities(
    rng: Generator,
    *,
    subjects: int,
    visits: int,
    taxa: int,
    metabolites: int,
    chains: int,
    hidden: int,
    effect: float,
    wells: int,
) -> Cohort:
    """Each species grows into a niche of its own, which only what is planted can change."""
    if taxa < max(chains + hidden, 3) or metabolites < chains + hidden or visits < 2:
        raise InputError(
            "Communities need two visits, three taxa, and a taxon and a metabolite for each chain "
            "and hidden resource. Add some, or ask for fewer."
        )
    species = [f"taxon_{k + 1:0{len(str(taxa))}}" for k in range(taxa)]
    made = [f"metabolite_{k + 1:0{len(str(metabolites))}}" for k in range(metabolites)]
    yields, acts, rivals = planted_routes(rng, taxa, metabolites, chains, hidden, effect)
    present = rng.random((subjects, taxa)) < 0.5
    present[np.arange(subjects), rng.integers(taxa, size=subjects)] = True
    grown = grown_in(rng, np.repeat(present, wells, axis=0), yields, acts, rivals)
    steps = np.linspace(0, _STEPS, visits).round().astype(int)
    names = [
        f"C{k + 1}" + f".{well + 1}" * (wells > 1) for k in range(subjects) for well in range(wells)
    ]
    sheet = pd.DataFrame(
        {
            "subject": np.repeat(names, visits),
            "day": np.tile(steps * _HOURS / _STEPS / 24, len(names)),
        }
    )
    sheet.insert(0, "sample", [f"{name}.{k}" for name in names for k in range(visits)])
    layers = {}
    for layer, columns, amounts in zip(
        ("taxa", "metabolites"), (species, made), grown, strict=True
    ):
        seen = amounts[:, steps] * rng.lognormal(0, _READING, amounts[:, steps].shape)
        seen[:, 0] = amounts[:, 0]  # as it was designed
        layers[layer] = pd.DataFrame(
            seen.reshape(len(sheet), -1), pd.Index(sheet["sample"]), columns
        )
    rules = (species, made, yields, 0), (made, species, acts, 1), (species, species, -rivals, 1)
    rows = [
        (sources[source], targets[target], lag, sizes[source, target])
        for sources, targets, sizes, lag in rules
        for source, target in np.argwhere(sizes)
    ]
    links = pd.DataFrame(rows, columns=["source", "target", "lag", "effect"])
    routes = [
        (species[k], made[m], species[j])
        for m, j in np.argwhere(acts)
        for k in np.flatnonzero(yields[:, m])
    ]
    true = pd.DataFrame(routes, columns=["source", "via", "target"])
    return Cohort(sheet, layers, links, true, pd.DataFrame(), inoculated=True)


def planted_routes(
    rng: Generator, taxa: int, metabolites: int, chains: int, hidden: int, effect: float
) -> tuple[Floats, Floats, Floats]:
    """Give who makes what, what acts on whom, and who competes for something unmeasured.

    A route's metabolite has two makers. One rival of each pair makes one that only marks it.
    """
    yields, acts, rivals = (
        np.zeros((taxa, metabolites)),
        np.zeros((metabolites, taxa)),
        np.zeros((taxa, taxa)),
    )
    targets = rng.permutation(taxa)
    for at in range(metabolites):
        target = targets[at % taxa]
        makers = rng.choice(np.delete(np.arange(taxa), target), 2, replace=False)
        is_marker = chains <= at < chains + hidden
        yields[makers[: 1 if is_marker else 2], at] = 1
        if at < chains:
            acts[at, target] = effect * rng.choice([-1, 1])
        for one, other in permutations([makers[0], target]) if is_marker else ():
            rivals[one, other] = _RIVALRY
    return yields, acts, rivals


def grown_in(
    rng: Generator, present: Bools, yields: Floats, acts: Floats, rivals: Floats, luck: float = 1
) -> tuple[Floats, Floats]:
    """Give the `[well, step, feature]` amounts of the species, and of their products.

    One maker's usual product by the end is 1, and that changes a niche by `acts` on the log scale.
    Without `luck`, every well is the typical one.
    """
    rates, niches = (
        rng.uniform(*_RATES, present.shape[1]),
        rng.lognormal(0, luck * _NICHES, present.shape),
    )
    own = yields * rng.lognormal(0, luck * _YIELDS, (len(present), *yields.shape))
    cells, made = [0.01 * present], [np.zeros((len(present), yields.shape[1]))]
    for _ in range(_STEPS):
        room = niches * np.exp(made[-1] @ acts - cells[-1] @ rivals)
        cells.append(cells[-1] * np.exp(_HOURS / _STEPS * rates * (1 - cells[-1] / room)))
        made.append(made[-1] + np.einsum("ws,wsm->wm", cells[-1], own) / (0.7 * _STEPS))
    return np.stack(cells, axis=1), np.stack(made, axis=1)
