"""The last step of a subset's link tests: from their fits to error rates, chains and counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metalica_grid.analysis.chains import (
    best_listed,
    one_list,
    one_way_routes,
    rated_chains,
    routes,
)
from metalica_grid.analysis.differences import rated_differences
from metalica_grid.analysis.events import rated_events
from metalica_grid.analysis.links import between_layers, claimed_effects, rated_links, with_measured
from metalica_grid.core.arrays import Arrays, Bools, Names, joined, prefixed, take_prefixed
from metalica_grid.core.constraints import rules_of
from metalica_grid.core.grades import Grade, Reason
from metalica_grid.core.layers import EVENTS
from metalica_grid.core.schema import KNOWLEDGE_ARRAYS, LINK_ARRAYS
from metalica_grid.core.series import Series
from metalica_grid.methods.links.mediation import mediation
from metalica_grid.methods.links.testing import LINK_TESTS


def rate(
    series: Series,
    allowed: Bools,
    prepared: Arrays,
    *tested: Arrays,
    priors: Arrays,
    shares: Arrays,
    chains: bool,
    counts_only: bool,
) -> Arrays:
    """Give the links' arrays, and under prefixes those of factors, chains, events and groups."""
    links, by_group = links_of(allowed, series.layer, joined(tested), priors)
    circular = is_circular(series, series.layer[links["source"]], series.layer[links["target"]])
    links["why_not_direct"][circular] = Reason.PREDICTED
    found = {"factor_loading": prepared["loadings"]}
    found |= {f"factor_{part}": prepared[part][-1] for part in ("within", "between")}
    if by_group:
        found |= prefixed("difference_", rated_differences(links, by_group, series.layer))
    if EVENTS in series.layers and (contrasts := LINK_TESTS.events(series, prepared)):
        effects, from_events = rated_events(contrasts, series.layer)
        found |= prefixed("event_", effects)
        blank = {
            name: np.full(len(effects["q"]), one.no_answer)
            for name, one in KNOWLEDGE_ARRAYS.items()
        }
        blank |= {f"{key}_without_prior": from_events[key] for key in ("q", "association_q")}
        links = joined([links, blank | from_events])
        order = np.lexsort((links["target"], links["source"], links["lag"]))
        links = {name: values[order] for name, values in links.items()}
    links = with_measured(links, shares) if shares else links
    if not chains:
        return links | found
    rules = rules_of(links, series.layer)
    rated = [rated_chains(links, series.layer, one) for one in routes(rules)]
    counts = _counts(links, series.layer, rated)
    if counts_only:
        return counts
    rated += [rated_chains(links, series.layer, *one) for one in one_way_routes(rules)]
    listed = [_with_mediation(series, prepared, links, best_listed(one)) for one in rated]
    return links | found | counts | (prefixed("chain_", one_list(listed)) if listed else {})


def is_circular(series: Series, source: Any, target: Any) -> Any:
    """Whether one of two layers is the taxa, and the other was predicted from them."""
    predicted = np.isin(source, series.predicted) | np.isin(target, series.predicted)
    return predicted & ((source == "taxa") | (target == "taxa"))


def links_of(allowed: Bools, layer: Names, tested: Arrays, priors: Arrays) -> tuple[Arrays, Arrays]:
    """Rate every allowed link, and line any groups' fits up with them.

    Those that are not among the `tested` get no answer.
    """
    lag, source, target = ends = np.nonzero(allowed & ~np.eye(allowed.shape[1], dtype=bool))
    listed = np.ravel_multi_index(ends, allowed.shape)
    links = {"lag": lag, "source": source, "target": target}
    if not tested:
        links |= {name: np.full(len(lag), one.no_answer) for name, one in LINK_ARRAYS.items()}
        return links | {"why_not_direct": np.full(len(lag), Reason.TOO_LITTLE_DATA)}, {}
    rivals = {name: values for name, values in tested.items() if name.startswith("rival")}
    rivals |= {name: np.searchsorted(listed, rivals[name]) for name in ("rival", "rival_of")}
    rows = np.searchsorted(listed, tested["position"])
    for name in tested.keys() - rivals.keys():
        blank = np.nan if tested[name].dtype.kind == "f" else 0
        links[name] = np.full((len(lag), *tested[name].shape[1:]), blank)
        links[name][rows] = tested[name]
    by_group = take_prefixed("group_", links)
    return rated_links(links, rivals, layer, priors), by_group


def _with_mediation(series: Series, prepared: Arrays, links: Arrays, chains: Arrays) -> Arrays:
    rows = chains["link"]
    nodes = np.column_stack([links["source"][rows], links["target"][rows[:, -1]]])
    path = nodes, links["lag"][rows], np.sign(claimed_effects(links)[rows]).prod(axis=1)
    return chains | mediation(*LINK_TESTS.adjusted(series, prepared), *path)


def _counts(links: Arrays, layer: Names, chains: Sequence[Arrays]) -> Arrays:
    own = {name: values[between_layers(links, layer)] for name, values in links.items()}
    graded = np.concatenate([[], *(one["grade"] for one in chains)])
    marks = {
        "n_tested": np.isfinite(np.fmin(own["q"], own["association_q"])),
        "n_links": own["grade"] == Grade.DIRECT,
        "n_sets": np.unique(own["set"][own["grade"] == Grade.SET]),
        "n_associated": own["grade"] == Grade.ASSOCIATED,
        "n_chains": graded == Grade.DIRECT,
        "n_set_chains": graded == Grade.SET,
        "n_leads": graded == Grade.ASSOCIATED,
    }
    return {name: np.array(np.count_nonzero(marked)) for name, marked in marks.items()}
