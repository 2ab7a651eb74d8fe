"""Choosing the parents of one layer's variables."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from metalica_grid.core.arrays import Bools, Floats, Ints, few_at_a_time
from metalica_grid.data.grades import LEVEL
from metalica_grid.links.fit.kernels.choice import Probes, Rough, Searches, Sources, choose, extend
from metalica_grid.links.fit.kernels.controls import MOST_PARENTS
from metalica_grid.links.fit.matrix import ModelMatrix

_FALSE_PARENTS = 0.5  # expected for each variable
_CELLS_AT_ONCE = 400_000  # of the targets that are searched together


class Offer(NamedTuple):
    """The columns that may be a parent of any of some targets."""

    targets: Ints
    sources: Ints
    lasting: Bools  # (source,): it is persistent
    offered: Bools  # (target, source)
    alphas: Floats  # (target, 2): for sources that are not lasting, and those that are


def offered_to(targets: Ints, allowed: Bools) -> tuple[Ints, Bools]:
    """List the columns that may be a parent of any of the targets, and mark `[target, column]`."""
    offered = allowed.reshape(-1, allowed.shape[1]).take(targets, axis=1)
    offered[allowed.shape[1] + targets, np.arange(len(targets))] = False  # an own past is given
    columns = np.flatnonzero(offered.any(axis=1))
    return columns, offered[columns].T.copy()


def offer_to(targets: Ints, allowed: Bools, persistent: Bools) -> Offer:
    sources, offered = offered_to(targets, allowed)
    # Features that may be noise have a budget apart, so that they change no other's parents.
    lasting = persistent[sources % len(persistent)]
    tests = np.column_stack([offered.sum(axis=1), (offered & lasting).sum(axis=1)])
    tests[persistent[targets], 0] *= len(targets)
    alphas = np.minimum(_FALSE_PARENTS / tests.clip(1), LEVEL)
    return Offer(targets, sources, lasting, offered, alphas)


def chosen_parents(matrix: ModelMatrix, offer: Offer, least: float) -> Ints:
    """Give `[target, parent]`. Each explains at least the share `least` of what the others left."""
    chosen, visits = np.full((len(offer.targets), MOST_PARENTS), -1), len(matrix.visits)
    units, (levels, place) = (
        max(len(matrix.starts), 2),
        np.unique(offer.alphas, return_inverse=True),
    )
    bars = units * betaincinv(0.5, (units - 1) / 2, 1 - levels)[place]  # a t test of units' scores
    sources = Sources(matrix.table, matrix.bounds, matrix.first_units, offer.sources, offer.lasting)
    rough, at_once = (
        _rough(matrix.table, offer.sources),
        _CELLS_AT_ONCE // matrix.table.shape[1] + 1,
    )
    of_visits, of_levels = np.vecdot(rough[:, :visits], rough[:, :visits]), rough[:, visits:] ** 2
    for some in few_at_a_time(np.arange(len(chosen)), at_once) if len(rough) else ():
        targets = offer.targets[some]
        weights = np.hstack([np.ones((len(targets), visits)), matrix.weights(targets)])
        residual = _of_length_1(matrix.table[targets] * weights)
        sizes = of_visits + (weights[:, visits:] ** 2).astype(np.float32) @ of_levels.T
        searches = Searches(
            offer.offered[some],
            bars[some],
            weights,
            residual,
            basis=np.empty((len(targets), 2 * MOST_PARENTS, rough.shape[1])),
            known=np.zeros(len(targets), dtype=int),
            fits=(residual * weights).astype(np.float32) @ rough.T,
            sizes=sizes,
            left=sizes.copy(),
        )
        chosen[some] = _search(sources, rough, searches, matrix.variables + targets, least)
    return chosen


def _search(sources: Sources, rough: Rough, searches: Searches, given: Ints, least: float) -> Ints:
    chosen, most = np.full((len(given), MOST_PARENTS), -1), 2 * len(given)
    probes = Probes(
        np.empty((most, rough.shape[1]), np.float32), np.empty(most, int), np.empty(most)
    )
    for step in range(MOST_PARENTS):
        count = extend(sources.table, searches, given, probes)
        choose(sources, searches, probes, probes.rows[:count] @ rough.T, least, given)
        chosen[:, step] = given
        if given.max() < 0:
            break
    return chosen


def _rough(table: Floats, columns: Ints) -> Rough:
    rough = np.empty((len(columns), table.shape[1]), np.float32)
    for some in few_at_a_time(np.arange(len(columns))):
        rough[some] = _of_length_1(table[columns[some]])
    return rough


def _of_length_1(table: Floats) -> Floats:
    lengths = np.sqrt(np.vecdot(table, table))
    return np.asarray(table * (1 / np.where(lengths, lengths, np.inf))[:, None])
