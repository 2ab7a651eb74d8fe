"""The two mechanisms behind simulated cohorts. Both give `[subject, time, variable]` logs."""

from collections.abc import Mapping
from itertools import pairwise, product

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats

BURN_IN = 20  # weeks
_SPREAD = 0.4  # of a week's own noise, on the log scale
_TURNOVER, _CLEARANCE = 0.2, 0.7  # shares of a taxon and of a metabolite that a day replaces

Kinds = Mapping[str, list[str]]  # by kind: taxon, gene, metabolite and hidden


def planted(
    rng: np.random.Generator,
    names: Kinds,
    chains: int,
    confounders: int,
    extra: int,
    effect: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    unused = {stem: rng.permutation(own).tolist() for stem, own in names.items()}
    links, confounded = [], []
    for _ in range(chains):
        stems = "taxon", "gene", "metabolite", "taxon"
        source, gene, made, target = (unused[stem].pop() for stem in stems)
        links += [(source, gene, 0), (gene, made, 0), (made, target, 1)]
    for stem in ["metabolite"] * confounders + ["hidden"] * len(names["hidden"]):
        cause, pair = unused[stem].pop(), sorted(unused["taxon"].pop() for _ in range(2))
        links += [(cause, taxon, 1) for taxon in pair]
        confounded.append((cause, *pair, stem == "hidden"))
    # No taxon both drives and is driven, so there is no loop that could run away.
    driven = sorted({target for _, target, lag in links if lag} | set(unused["taxon"][::2]))
    drivers = sorted(set(names["taxon"]) - set(driven))
    layers = [drivers, names["gene"], names["metabolite"], driven]
    for (sources, targets), lag in zip(pairwise(layers), (0, 0, 1), strict=True) if extra else ():
        free = [link for link in product(sources, targets, [lag]) if link not in links]
        links += [free[at] for at in rng.permutation(len(free))[:extra]]
    effects = effect * rng.choice([-1, 1], len(links))
    return (
        pd.DataFrame(links, columns=["source", "target", "lag"]).assign(effect=effects),
        pd.DataFrame(confounded, columns=["confounder", "first", "second", "hidden"]),
    )


def log_linear(
    rng: np.random.Generator,
    names: Kinds,
    links: pd.DataFrame,
    noise: Floats,
    memory: float,
    saturating: bool,
    push: Floats,
) -> dict[str, Floats]:
    """Step by the week: each variable keeps some of its value, and gains its parents' effects.

    A lasting `push`, `[subject, week, taxon]`, moves a taxon that far in the end.
    """
    every = [name for own in names.values() for name in own]
    state, weeks, subjects = noise.copy(), len(noise) - BURN_IN, noise.shape[1]
    state[BURN_IN:, :, : push.shape[2]] += (1 - memory) / _SPREAD * push.swapaxes(0, 1)
    steps = [(every.index(s), every.index(t), lag, size) for s, t, lag, size in links.to_numpy()]
    steps.sort(key=lambda step: step[1])  # taxa first, so each source is final before it is used
    for week in range(1, len(state)):
        state[week] += memory * state[week - 1]
        for source, target, lag, size in steps:
            cause = state[week - lag, :, source]
            state[week, :, target] += size * (1.5 * np.tanh(cause) if saturating else cause)
    trend = np.linspace(-0.5, 0.5, weeks)[:, None] * rng.normal(0, 0.5, len(every))
    levels = rng.normal(0, 1, len(every)) + rng.normal(0, 0.7, (subjects, 1, len(every)))
    logs = _SPREAD * state[BURN_IN:].swapaxes(0, 1) + trend + levels
    ends = np.cumsum([len(own) for own in names.values()])
    return dict(zip(names, np.split(logs, ends[:-1], axis=2), strict=True))


def consumer_resource(
    rng: np.random.Generator, names: Kinds, links: pd.DataFrame, flaring: Bools, push: Floats
) -> dict[str, Floats]:
    """Step by the day: taxa express genes, genes make metabolites, and taxa use those up.

    A link's effect is its source's share of the target's supply in a typical subject, and a supply
    of its own gives the rest. A flare, `[subject, day]`, changes every such supply.
    A `push`, `[subject, day, taxon]`, changes the log of what can be carried.
    """
    taxa, genes, foods = names["taxon"], names["gene"], names["metabolite"] + names["hidden"]

    def shares(sources: list[str], targets: list[str]) -> Floats:
        table = links.pivot(index="source", columns="target", values="effect")
        return np.asarray(table.reindex(index=sources, columns=targets).fillna(0), dtype=float)

    expresses, makes, feeds = shares(taxa, genes), shares(genes, foods), shares(foods, taxa)
    subjects, sizes = len(flaring), [len(taxa), len(genes), len(foods)]
    ends, flare = np.cumsum(sizes)[:-1], rng.normal(0, 0.7, sum(sizes))
    habit, drift = rng.normal(0, 0.4, (subjects, sum(sizes))), np.zeros((subjects, sum(sizes)))
    cells, pool, days = np.ones((subjects, sizes[0])), np.ones((subjects, sizes[2])), []
    before = [(0, 0), (7 * BURN_IN, 0)]
    pushed = np.pad(push, [*before, (0, 0)]).swapaxes(0, 1)
    for ill, shift in zip(np.pad(flaring, before).T, pushed, strict=True):
        drift = 0.9 * drift + rng.normal(0, 0.25, drift.shape)
        niche, background, diet = np.split(np.exp(habit + drift + np.outer(ill, flare)), ends, 1)
        # Beverton and Holt's growth towards what the food can carry, with Monod's saturation.
        capacity = niche * (1 - feeds.sum(axis=0)) + (3 * pool / (2 + pool)) @ feeds
        cells = cells / (1 - _TURNOVER + _TURNOVER * cells / (capacity * np.exp(shift)))
        cells *= rng.lognormal(0, 0.15, cells.shape)
        expressed = background * (1 - expresses.sum(axis=0)) + cells @ expresses
        supply = diet * (1 - makes.sum(axis=0)) + expressed @ makes
        pool += _CLEARANCE * (supply / (1 + 0.3 * cells @ feeds.T) - pool)
        days.append(np.hstack([cells, expressed, pool]))
    logs = np.log(days[7 * BURN_IN :]).swapaxes(0, 1) + rng.normal(0, 1, sum(sizes))
    cuts = np.cumsum([len(own) for own in names.values()])[:-1]
    return dict(zip(names, np.split(logs, cuts, axis=2), strict=True))


def as_shares(links: pd.DataFrame) -> pd.DataFrame:
    """Make effects positive, and leave each target at least a tenth of its own supply."""
    sizes = links["effect"].abs()
    total = sizes.groupby(links["target"]).transform("sum")
    return links.assign(effect=sizes * np.minimum(1, 0.9 / total))
