"""Seeking the communities and treatments that best reach an aim, or that would teach the most."""

from collections.abc import Callable
from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.forecast.cases import EVENT, FIRST, GROUP, SPECIES, Cases
from metalica_grid.forecast.scales import LOG, expected
from metalica_grid.forecast.training import Latent, Trained, latent

_DRAWN, _ROUNDS, _CLIMBERS = 4_000, 6, 40
_POOL = 400  # the least sure candidates, from which an informative batch is chosen


class Limits(NamedTuple):
    """A candidate is some species, and one of the combinations of treatments that were tried."""

    included: Bools  # (species,)
    excluded: Bools
    sizes: range
    treatments: Floats  # (combination, setting), with 0 for the species


def tried_treatments(model: Trained) -> Floats:
    given, outline = model.tried.copy(), model.outline
    observed = outline.having(SPECIES, FIRST, GROUP)
    given[:, observed] = outline.settings["usual"].to_numpy()[observed]
    spared, events = given.copy(), outline.having(EVENT)
    spared[:, events] = outline.settings["low"].to_numpy()[events]
    return np.unique(np.vstack([given, spared]), axis=0)


def cases_of(model: Trained, given: Floats) -> Cases:
    none = np.empty((0, len(model.outline.variables)))
    return Cases(given, model.outline.scheduled(given), np.empty(0, int), np.empty(0), none)


def _read(model: Trained, given: Floats, time: float) -> Latent:
    return latent(model, cases_of(model, given), np.arange(len(given)), np.full(len(given), time))


def promising(
    model: Trained, limits: Limits, aims: Floats, time: float, count: int, apart: int, seed: int
) -> Floats:
    """`aims` weigh the variables, each in its standard deviations among random candidates.

    Any two of the batch differ in at least `apart` species, if there are enough such.
    """

    def outcomes(given: Floats) -> Floats:
        _, mean, doubt, scatter = _read(model, given, time)
        found = expected(model.outline, model.scales, mean, doubt + scatter)[:, aims != 0]
        return np.log(found, out=found, where=model.scales.power[:-1][aims != 0] == LOG)

    weights = aims[aims != 0] / outcomes(_drawn(model, limits, seed)).std(axis=0).clip(1e-300)
    given, score = _searched(model, limits, lambda own: outcomes(own) @ weights, seed)
    species, chosen = model.outline.having(SPECIES), []
    distance = np.full(len(given), np.inf)
    for _ in range(min(count, len(given))):
        # The same species under other treatments come last.
        at = np.lexsort((-score, -distance.clip(max=apart)))[0]
        distance = np.minimum(distance, (given[:, species] != given[at, species]).sum(axis=1))
        distance[at] = -1
        chosen.append(at)
    return np.asarray(given[chosen])


def informative(
    model: Trained, limits: Limits, aims: Floats, time: float, count: int, seed: int
) -> Floats:
    """Take the least sure candidate, as if the earlier ones had been measured (MacKay 1992)."""
    asked = np.append(aims, 0) != 0
    wanted = [
        (own, one)
        for own, one in zip(model.columns, model.processes, strict=True)
        if asked[own].any()
    ]

    def information(found: Latent) -> Floats:
        ratio = np.divide(found.doubt, found.scatter, out=0 * found.doubt, where=found.scatter > 0)
        return np.asarray(np.log1p(ratio[:, asked]).sum(axis=1))

    given, score = _searched(model, limits, lambda own: information(_read(model, own, time)), seed)
    given = given[np.argsort(-score, kind="stable")[: max(_POOL, count)]]
    found, doubts = _read(model, given, time), []
    for own, process in wanted:
        sure, present = process.at(found.inputs)[1], found.scatter[:, own[0]] > 0
        prior = process.kernel(found.inputs, found.inputs * process.relevance)
        doubts.append(
            (prior - sure @ sure.T) * np.outer(present, present) / process.sizes[2:5].sum()
        )
    doubt, chosen = np.array(doubts), list[int]()
    for _ in range(min(count, len(given))):
        gain = np.log1p(doubt.diagonal(axis1=1, axis2=2).clip(0)).sum(axis=0)
        gain[chosen] = -1
        chosen.append(at := int(gain.argmax()))
        doubt -= doubt[:, at, :, None] * doubt[:, at, None] / (1 + doubt[:, at, at])[:, None, None]
    return given[chosen]


def _drawn(model: Trained, limits: Limits, seed: int) -> Floats:
    """Give every candidate if there are few, and else some at random."""
    rng, free = np.random.default_rng(seed), np.flatnonzero(~limits.included & ~limits.excluded)
    more = np.array(limits.sizes) - limits.included.sum()
    if sum(comb(len(free), size) for size in more) * len(limits.treatments) <= _DRAWN:
        sets = [np.isin(free, own) for size in more for own in combinations(free, size)]
        which, treatment = np.transpose([*product(range(len(sets)), range(len(limits.treatments)))])
        chosen = np.array(sets)[which]
    else:
        chosen = rng.random((_DRAWN, len(free))).argsort(axis=1) < rng.choice(more, (_DRAWN, 1))
        treatment = rng.integers(len(limits.treatments), size=_DRAWN)
    given, species = limits.treatments[treatment], model.outline.having(SPECIES)
    given[:, species], given[:, species[free]] = limits.included, chosen
    return np.unique(given, axis=0)


def _searched(
    model: Trained, limits: Limits, scoring: Callable[[Floats], Floats], seed: int
) -> tuple[Floats, Floats]:
    """Climb from the best random candidates, by changing a species or two, or the treatments."""
    rng, species = np.random.default_rng([seed, 1]), model.outline.having(SPECIES)
    score = scoring(given := _drawn(model, limits, seed))
    for _ in range(_ROUNDS):
        best = given[np.argsort(-score, kind="stable")[:_CLIMBERS]]
        near = _neighbours(best, species, limits, rng)
        _, first = np.unique(np.vstack([given, near]), axis=0, return_index=True)
        if not len(near := near[first[first >= len(given)] - len(given)]):
            break
        given, score = np.vstack([given, near]), np.append(score, scoring(near))
    return given, score


def _neighbours(best: Floats, species: Ints, limits: Limits, rng: np.random.Generator) -> Floats:
    near = np.repeat(best, _DRAWN // _CLIMBERS, axis=0)
    rows, move = np.arange(len(near)), rng.integers(3, size=len(near))
    other = limits.treatments[rng.integers(len(limits.treatments), size=len(near))]
    other[:, species] = near[:, species]
    near[move == 0] = other[move == 0]
    for flips in (1, 2) if len(free := species[~limits.included & ~limits.excluded]) else ():
        cells = rows[move >= flips], rng.choice(free, (move >= flips).sum())
        near[cells] = 1 - near[cells]
    return near[np.isin(near[:, species].sum(axis=1), limits.sizes)]
