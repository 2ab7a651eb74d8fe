"""The last step of a subset's link tests: from their fits to error rates, chains and counts."""

from collections.abc import Sequence

import numpy as np

from metalica_grid.chains.mediation import mediation
from metalica_grid.chains.search import (
    best_listed,
    one_list,
    one_way_routes,
    rated_chains,
    routes,
)
from metalica_grid.core.arrays import (
    Arrays,
    Bools,
    Floats,
    Names,
    drained,
    prefixed,
    take_prefixed,
    taken,
)
from metalica_grid.data.constraints import Rule, rows_by_rule, rules_of
from metalica_grid.data.grades import Grade, Reason
from metalica_grid.data.layers import EVENTS
from metalica_grid.data.schema import KNOWLEDGE_ARRAYS, LINK_ARRAYS
from metalica_grid.data.series import Series
from metalica_grid.effects.differences import rated_differences
from metalica_grid.effects.events import rated_events
from metalica_grid.links.rate.grading import (
    between_layers,
    claimed_effects,
    rated_links,
    with_measured,
)
from metalica_grid.links.steps import LINK_TESTS


def rate(
    series: Series,
    allowed: Bools,
    prepared: Arrays,
    *tested: Arrays,
    priors: Arrays,
    shares: Arrays,
    chains: bool,
    counts_only: bool,
    kept: Floats | None,
) -> Arrays:
    """Give the links' arrays, and under prefixes those of factors, chains, events and groups."""
    links, by_group = links_of(allowed, series.layer, drained(tested), priors, kept)
    if series.predicted and not counts_only:
        for rule, rows in rows_by_rule(links, series.layer).items():
            if is_circular(series, rule):
                links["why_not_direct"][rows] = Reason.PREDICTED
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
        links = drained([links, blank | from_events])
        order = np.lexsort((links["target"], links["source"], links["lag"]))
        links = {name: links.pop(name)[order] for name in list(links)}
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


def is_circular(series: Series, rule: Rule) -> bool:
    """Whether one of its layers is the taxa, and the other was predicted from them."""
    return "taxa" in rule and not set(series.predicted).isdisjoint(rule)


def links_of(
    allowed: Bools, layer: Names, tested: Arrays, priors: Arrays, kept: Floats | None = None
) -> tuple[Arrays, Arrays]:
    """Rate every allowed link, and line any groups' fits up with them.

    Those that are not among the `tested` get no answer. The `tested` are used up.
    """
    listed = np.flatnonzero(allowed & ~np.eye(allowed.shape[1], dtype=bool))
    ends = (own.astype(np.int32) for own in np.unravel_index(listed, allowed.shape))
    links = dict(zip(("lag", "source", "target"), ends, strict=True))
    if not tested:
        links |= {name: np.full(len(listed), one.no_answer) for name, one in LINK_ARRAYS.items()}
        return links | {"why_not_direct": np.full(len(listed), Reason.TOO_LITTLE_DATA)}, {}
    rivals = {name: tested.pop(name) for name in list(tested) if name.startswith("rival")}
    rivals |= {name: np.searchsorted(listed, rivals[name]) for name in ("rival", "rival_of")}
    rows = np.searchsorted(listed, tested.pop("position"))
    for name in list(tested):
        own = tested.pop(name)
        blank = np.nan if own.dtype.kind == "f" else 0
        links[name] = np.full((len(listed), *own.shape[1:]), blank, own.dtype)
        links[name][rows] = own
    del listed, rows, own
    by_group = take_prefixed("group_", links)
    return rated_links(links, rivals, layer, priors, kept), by_group


def _with_mediation(series: Series, prepared: Arrays, links: Arrays, chains: Arrays) -> Arrays:
    rows = chains["link"]
    nodes = np.column_stack([links["source"][rows], links["target"][rows[:, -1]]])
    path = nodes, links["lag"][rows], np.sign(claimed_effects(taken(links, rows))).prod(axis=1)
    return chains | mediation(*LINK_TESTS.adjusted(series, prepared), *path)


def _counts(links: Arrays, layer: Names, chains: Sequence[Arrays]) -> Arrays:
    counted = between_layers(links, layer)
    own = {name: links[name][counted] for name in ("q", "association_q", "grade", "set")}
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
