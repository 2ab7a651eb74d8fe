"""From rated links to chains, and to the counts that the negative control compares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metalica_grid.chains.event_links import event_links
from metalica_grid.chains.mediated import behind_effects
from metalica_grid.chains.search import (
    best_listed,
    one_list,
    one_way_routes,
    only_known,
    paths_along,
    rated_chains,
    routes,
)
from metalica_grid.chains.shrinking import shrinking
from metalica_grid.chains.totals import assigned_effects, beside_totals
from metalica_grid.core.arrays import Arrays, Bools, Floats, joined, taken
from metalica_grid.core.schema import unanswered
from metalica_grid.data.constraints import between_layers, rules_of
from metalica_grid.data.grades import Grade, claimed_effects, is_tested, shown_grade
from metalica_grid.data.layers import Variables
from metalica_grid.data.series import Series
from metalica_grid.effects.targets import all_targets
from metalica_grid.links.adjust.adjusted import Adjusted
from metalica_grid.links.arrays import KNOWLEDGE_ARRAYS
from metalica_grid.links.fit.blocks import lined_up
from metalica_grid.links.rate.grading import graded
from metalica_grid.links.rate.interpretation import is_graded_by
from metalica_grid.question.tasks import Answer, Reader

_USED = (
    *("lag", "source", "target", "p", "q", "local_fdr", "grade", "set", "share", "listed"),
    *("effect", "se", "df", "association_effect", "association_q"),
)


def find_chains(
    series: Series, allowed: Bools, adjusted: Answer, rated: Reader, totals_of: Reader | None = None
) -> Answer:
    """Add the links from events, seek each effect's routes, and rate the chains of links."""
    own, ends = Adjusted.of(series, adjusted), series.ends
    effects = totals_of(lambda *_: True) if totals_of else {}
    measured = all_targets(series) if effects else ()
    layers = [one for one in measured if one.names[0] in series.variables.place]
    from_events = event_links(series, layers, own, effects) if effects and series.events else {}
    # Only now, as it may be large. Links from events need to know all of its arrays.
    links = rated(lambda part, name: part == "links" and (name in _USED or bool(effects)))["links"]
    from_events = from_events and _like(links, from_events)
    links = {key: links[key] for key in _USED if key in links}
    totals = assigned_effects(series, effects)
    behind = behind_effects(series, layers, totals, links)
    del links["se"], links["df"]
    if from_events:
        links = joined([links, {key: from_events[key] for key in links}])
    rules = rules_of(links, ends.layer)

    def offered(*route: Any) -> Arrays:
        chains = rated_chains(links, ends.layer, *route)
        names = ends.names[paths_along(links, chains["link"])["node"]]
        chains, kept = beside_totals(chains, names[:, [0, -1]], _sign(links, chains), totals)
        return taken(chains, kept)

    found = [offered(one) for one in routes(rules)]
    counts = _counts(links, ends, found)
    found += [offered(*one) for one in one_way_routes(rules, ends)]
    found = [_with_shrinking(own, links, best_listed(one)) for one in found]
    chains = one_list(found) if found else {}
    return {"counts": counts, "chains": chains, "links": from_events, **behind}


def count_findings(
    series: Series, allowed: Bools, adjusted: Answer, *blocks: Reader, **known: Any
) -> Answer:
    """Rate links and their round trips, and keep nothing but how many there are of each grade."""
    links, fits, _ = lined_up(allowed, blocks, is_graded_by)
    links |= graded(links, fits, series.variables, adjusted["persistent"], **known)
    del fits
    rules = rules_of(links, series.layer)
    found = [rated_chains(links, series.layer, route) for route in routes(rules)]
    return {"counts": _counts(links, series.variables, found)}


def _like(stored: Arrays, links: Arrays) -> Arrays:
    """Give links from events the arrays that knowledge gave the others. It has no say in them."""
    links = unanswered(KNOWLEDGE_ARRAYS, len(links["q"])) | links
    links |= {f"{key}_without_prior": links[key] for key in ("q", "association_q")}
    return {name: links[name].astype(own.dtype) for name, own in stored.items()}


def _sign(links: Arrays, chains: Arrays) -> Floats:
    """Multiply the signs of each chain's links. What is only known is known to raise."""
    along = taken(links, chains["link"])
    signs = np.sign(claimed_effects(along, shown_grade(along)))
    is_known = only_known(along) & (chains["grade"] == Grade.ASSOCIATED)[:, None]
    return np.asarray(np.where(is_known, 1, signs).prod(axis=1))


def _with_shrinking(adjusted: Adjusted, links: Arrays, chains: Arrays) -> Arrays:
    sign, paths = _sign(links, chains), paths_along(links, chains.pop("link"))
    return chains | paths | shrinking(adjusted, paths["node"], paths["lag"], sign)


def _counts(links: Arrays, ends: Variables, chains: Sequence[Arrays]) -> Arrays:
    counted = between_layers(links, ends)
    grade = np.where(counted, shown_grade(links), Grade.NONE)
    of_chains = np.concatenate([[], *(one["grade"] for one in chains)])
    marks = {
        "n_tested": counted & is_tested(links),
        "n_links": grade == Grade.DIRECT,
        "n_sets": np.unique(links["set"][grade == Grade.SET]),
        "n_associated": grade == Grade.ASSOCIATED,
        "n_chains": of_chains == Grade.DIRECT,
        "n_set_chains": of_chains == Grade.SET,
        "n_leads": of_chains == Grade.ASSOCIATED,
    }
    return {name: np.array(np.count_nonzero(marked)) for name, marked in marks.items()}
