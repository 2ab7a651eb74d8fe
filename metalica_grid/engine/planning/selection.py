"""Choosing the features that the networks hold, where a layer has too many."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import psutil

from metalica_grid.core.arrays import Floats, Ints, Names, few_at_a_time
from metalica_grid.core.audit import Audit
from metalica_grid.data.constraints import Rule
from metalica_grid.data.panel import Panel
from metalica_grid.data.series import Series
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.study import Study

_LOUDEST = 3.0  # standard deviations, so that two spikes which meet are no link
_MOST_THREADS = 6  # each holds a cohort


def network_variables(
    series: Series,
    study: Study,
    cohorts: Sequence[Callable[[Series], Panel]],
    audit: Audit,
) -> Ints:
    """Keep the named features, and then those with the strongest links in and out.

    A link counts at its strongest in any of the `cohorts`, the real one and the swapped ones. The
    choice thus favours none of them, and chance helps the negative control as much as the study.
    """
    kept, strength = np.ones(len(series.layer), dtype=bool), np.zeros((2, len(series.layer)))
    sizes = Counter(series.layer)
    crowded = {key: own for key, own in study.tables.items() if sizes[key] > own.most_in_networks}
    if crowded and cohorts:
        # Those of one layer or two, whatever the grid, so that widening a sweep reuses its work.
        subsets = [*combinations(series.omic_layers, 1), *combinations(series.omic_layers, 2)]
        constraints = study.tested.values()
        rules = {rule for one in constraints for own in subsets for rule in one.rules_on(own)}
        # Any cohort has links within a layer, so those count only where there are no others.
        rules = {rule for rule in rules if rule.source != rule.target} or rules
        weighted = _weighted(series.complete())
        with ThreadPoolExecutor(min(_MOST_THREADS, _cores())) as threads:
            each = threads.map(lambda one: _strengths(one(weighted), series.layer, rules), cohorts)
            strength = np.max([*each], axis=0)
    for layer, table in crowded.items():
        own = np.flatnonzero(series.layer == layer)
        named = np.isin(series.names[own], [*table.keep, *(f"{layer}:{one}" for one in table.keep)])
        order = np.lexsort((-np.hypot(*strength[:, own]).round(3), ~named))
        kept[own[order[max(table.most_in_networks, named.sum()) :]]] = False
        why = "features are in the networks, chosen for their strongest links"
        audit.name(layer, series.names[own[kept[own]]], why)
    return np.flatnonzero(kept)


def _cores() -> int:
    """Count those that this process may use, which in a job are not all of the node's."""
    own = psutil.Process()
    return len(own.cpu_affinity()) if hasattr(own, "cpu_affinity") else psutil.cpu_count() or 1


def _strengths(panel: Panel, layer: Names, rules: set[Rule]) -> Floats:
    """Give the normal deviate of each variable's best link out, and of its best link in."""
    values, ends, strength = panel.values.T, panel.windows(1), np.zeros((2, len(layer)))
    now, past = _scaled(values[:, ends]), _scaled(values[:, ends - 1])
    news = _scaled(now - past * np.vecdot(now, past)[:, None] / len(ends))
    for source, target, lag in rules:
        starts, own = np.flatnonzero(layer == source), np.flatnonzero(layer == target)
        causes, effects = (past, news) if lag else (values, values)
        causes = causes[starts]
        for some in few_at_a_time(own, 512):
            products = np.abs(effects[some] @ causes.T)
            if source == target:
                products[some[:, None] == starts] = 0
            # A source counts only for the targets that it explains best, and not as a lookalike.
            best = products.argmax(axis=1)
            deviates = products[np.arange(len(some)), best] / causes.shape[1] ** 0.5
            for side, these in zip(strength, (starts[best], some), strict=True):
                np.maximum.at(side, these, deviates)
    return strength


def _weighted(series: Series) -> Series:
    """Give each visit as much of its subject's level as an association test would."""
    matrix = model_matrix(series, series.omic_layers[0])
    assert matrix is not None  # there are complete visits
    sizes = matrix.subject_sizes
    weighted: Any = np.empty(series.values.T.shape, np.float32)
    for some in few_at_a_time(np.arange(matrix.variables)):
        within, levels = np.hsplit(matrix.table[some], [len(matrix.visits)])
        weighted[some] = within + np.repeat(
            levels * matrix.weights(some) / sizes**0.5, sizes, axis=1
        )
    return replace(series, values=_scaled(weighted).T)


def _scaled(table: Floats) -> Floats:
    scaled = np.empty(table.shape, table.dtype)
    for some in few_at_a_time(np.arange(len(table))):
        own = table[some]
        for bound in (_LOUDEST, np.inf):
            own = own - own.mean(axis=1, keepdims=True)
            spread = np.sqrt(np.vecdot(own, own) / own.shape[1])[:, None]
            own = (own / np.where(spread > 1e-6, spread, np.inf)).clip(-bound, bound)
        scaled[some] = own
    return scaled
