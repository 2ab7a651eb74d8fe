"""The arrays that chains and the negative control store, and the tables made of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metalica_grid.chains.search import only_known, paths_along
from metalica_grid.core.arrays import Arrays, Ints, Names, taken
from metalica_grid.core.schema import Array, coded, unanswered
from metalica_grid.data.grades import CHAIN_GRADES, LINK_GRADES, Grade, claimed_effects, shown_grade
from metalica_grid.io.stores.evidence import Evidence, read_once

CHAIN_ARRAYS = {
    "node": Array(("chain", "position"), "its variables, from source to target", ""),
    "lag": Array(("chain", "step"), "the lag of each link", -1),
    "q": Array(("chain",), "the false discovery rate of the claim that all its links are direct"),
    "grade": Array(("chain",), coded("the strongest claim that holds", CHAIN_GRADES), 0),
    "direct_effect": Array(("chain",), "the source's effect on the target"),
    "direct_given_via": Array(("chain",), "the same, given the intermediaries"),
    "shrink_p": Array(("chain",), "one-sided, that it moves against the chain's net sign"),
}
COUNT_ARRAYS = {
    "n_tested": Array(("swap",), "links between two omic layers that have any q"),
    "n_links": Array(("swap",), "those of them that are direct"),
    "n_sets": Array(("swap",), "sets of them in which one is direct"),
    "n_associated": Array(("swap",), "those of them that are only associated"),
    "n_chains": Array(("swap",), "chains of direct links"),
    "n_set_chains": Array(("swap",), "chains in which some link is one of a set"),
    "n_leads": Array(("swap",), "chains in which one link is only associated"),
}


def count_table(evidence: Evidence, subset: str) -> pd.DataFrame:
    """Count a richest subset's tested and found links and chains, by swap. 0 is no swap."""
    swaps = pd.Index(np.array(evidence.tree[subset].coords.get("swap", ()), dtype=int))
    return evidence.table(subset, COUNT_ARRAYS).astype(int).set_index(swaps)


@read_once
def stored_chains(evidence: Evidence, subset: str) -> Arrays:
    """Give a richest subset's chains, with the rows of their links as `link`, padded with -1."""
    if not (chains := evidence.arrays(f"{subset}/chains")):
        codes = {"grade": np.empty(0, int), "link": np.empty((0, 2), int)}
        return unanswered(CHAIN_ARRAYS, 0) | codes
    nodes = evidence.variables.places(chains["node"].ravel()).reshape(chains["node"].shape)
    rows = evidence.rows(subset, chains["lag"], nodes[:, :-1], nodes[:, 1:])
    return chains | {"link": np.where(chains["lag"] < 0, -1, rows)}


def chains_by_route(evidence: Evidence, subset: str) -> Iterator[tuple[Ints, pd.DataFrame]]:
    """Give the nodes and the table of a richest subset's chains, by the layers that they cross."""
    links, chains = evidence.links(subset), stored_chains(evidence, subset)
    layer = evidence.variables.layer
    rows = chains["link"]
    crossed = np.where(rows < 0, "", layer[links["target"][rows]])
    layers = np.column_stack([layer[links["source"][rows[:, 0]]], crossed]).tolist()
    groups = pd.Series(rows[:, 0]).groupby(list(map(str, layers))).indices.values()
    for own in groups or [np.empty(0, dtype=int)]:
        steps = rows[own][:, (rows[own] >= 0).all(axis=0)]
        nodes = paths_along(links, steps)["node"]
        names = evidence.variables.names[nodes]
        yield nodes, _labelled(subset, taken(chains, own), taken(links, steps), names)


def _labelled(subset: str, chains: Arrays, links: Arrays, names: Names) -> pd.DataFrame:
    """`links` has `[chain, step]` arrays."""
    known = only_known(links) & (chains["grade"] == Grade.ASSOCIATED)[:, None]
    effects = np.where(known, np.nan, claimed_effects(links, grade := shown_grade(links)))
    direct = {name: chains[name] for name in ("direct_effect", "direct_given_via", "shrink_p")}
    smaller = np.abs(direct["direct_given_via"]) < np.abs(direct["direct_effect"])
    shrinks = pd.Series(smaller & (direct["shrink_p"] <= 0.05), dtype="boolean")
    # In brackets, since a spreadsheet takes a leading sign for a formula.
    signs = np.select([known, effects > 0], ["(?)", "(+)"], "(-)")
    columns = {
        "source": names[:, 0],
        "via": np.array([" > ".join(row) for row in names[:, 1:-1]], dtype=object),
        "target": names[:, -1],
        "q": chains["q"],
        "grade": np.array(CHAIN_GRADES, dtype=object)[chains["grade"]],
        "signs": ["".join(row) for row in signs],
        "effect": effects.prod(axis=1),
        "shrinks": shrinks.mask(np.isnan(direct["shrink_p"])),
        **direct,
        "omics": subset,
        "subjects": links["subjects"].min(axis=1).astype(int),
    }
    if "known" in links:
        columns["known_links"] = links["known"].sum(axis=1)
    of_steps = {
        "effect": effects,
        "q": np.where(known, np.nan, links["q"]),
        "grade": np.array([*LINK_GRADES, "known"], dtype=object)[np.where(known, -1, grade)],
        "lag": links["lag"].astype(str).astype(object),  # as in the grid's, where it can be "both"
    }
    for step in range(effects.shape[1]):
        columns |= {f"{name}_{step + 1}": own[:, step] for name, own in of_steps.items()}
    return pd.DataFrame(columns)
