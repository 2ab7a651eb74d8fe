"""Choosing the features that the networks hold, where a layer has too many."""

from collections.abc import Iterable, Mapping

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.constraints import Rule
from metalica_grid.core.panel import Panel
from metalica_grid.core.series import Series
from metalica_grid.core.settings import LayerTable

_LOUDEST = 3.0  # standard deviations, so that two spikes which meet are no link


def network_variables(
    series: Series, tables: Mapping[str, LayerTable], rules: set[Rule], cohorts: Iterable[Panel]
) -> Ints:
    """Keep the named features, and then those with the strongest links in and out.

    A link counts at its strongest in any of the `cohorts`, the real one and the swapped ones. The
    choice thus favours none of them, and chance helps the negative control as much as the study.
    """
    members = {layer: np.flatnonzero(series.layer == layer) for layer in series.layers}
    crowded = [name for name, one in tables.items() if len(members[name]) > one.most_in_networks]
    kept, strength = np.ones(len(series.layer), dtype=bool), np.zeros((2, len(series.layer)))
    # Any cohort has links within a layer, so those count only where there are no others.
    rules = {rule for rule in rules if rule.source in members}
    rules = {rule for rule in rules if rule.source != rule.target} or rules
    for panel in cohorts if crowded else ():
        news, past = _changes(panel)
        for source, target, lag in rules:
            starts, ends = members[source], members[target]
            alike = np.abs(news[ends] @ (past if lag else news)[starts].T)
            if source == target:
                np.fill_diagonal(alike, 0)
            # A source counts only for the targets that it explains best, and not as a lookalike.
            best = alike.argmax(axis=1)
            for side, own in zip(strength, (starts[best], ends), strict=True):
                np.maximum.at(side, own, alike[np.arange(len(ends)), best])
    for layer in crowded:
        own, keep = members[layer], tables[layer].keep
        named = np.isin(series.names[own], [*keep, *(f"{layer}:{name}" for name in keep)])
        order = np.lexsort((-strength[:, own].sum(axis=0).round(5), ~named))
        kept[own[order[max(tables[layer].most_in_networks, named.sum()) :]]] = False
    return np.flatnonzero(kept)


def _changes(panel: Panel) -> tuple[Floats, Floats]:
    """Give `[variable, pair]`: what each one's own past leaves of it, and that past."""
    ends = panel.windows(1)
    now, past = (_scaled(panel.values[ends - lag].T.astype(np.float32)) for lag in (0, 1))
    return _scaled(now - past * np.vecdot(now, past)[:, None]), past


def _scaled(table: Floats) -> Floats:
    for bound in (_LOUDEST / np.sqrt(table.shape[1], dtype=table.dtype), 1):
        table = table - table.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.vecdot(table, table))[:, None]
        table = (table / np.where(norms > 1e-6, norms, np.inf)).clip(-bound, bound)
    return table
