"""The arrays that chains and the negative control store, and the tables made of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metalica_grid.chains.mediated import (
    MEDIATED,
    MEDIATED_ARRAYS,
    ROUTE_ARRAYS,
    RULED_OUT,
    TOO_FEW,
    UNTESTED,
)
from metalica_grid.chains.search import only_known, paths_along
from metalica_grid.core.arrays import Arrays, Floats, Ints, Names, taken
from metalica_grid.core.schema import Array, coded, unanswered
from metalica_grid.data.grades import (
    CAUSED,
    CHAIN_GRADES,
    CONFIDENCE,
    LEVEL,
    LINK_GRADES,
    MEASURED,
    PREDICTS,
    SUGGESTED,
    Grade,
    claimed_effects,
    shown_grade,
)
from metalica_grid.io.stores.evidence import Evidence, read_once

_AGREE = "effect found"
_ROUTE_COLUMNS = (
    *("cause", "level", "versus", "target", "total_effect", "total_q", "answer", "via", "q"),
    *("share", "share_low", "share_high", "mediators", "source"),
)
CHAIN_ARRAYS = {
    "node": Array(("chain", "position"), "its variables, from source to target", ""),
    "lag": Array(("chain", "step"), "the lag of each link", -1),
    "q": Array(("chain",), "the false discovery rate of the claim that all its links are direct"),
    "grade": Array(("chain",), coded("the strongest claim that holds", CHAIN_GRADES[:-1]), 0),
    "chance": Array(("chain",), "a cautious estimate of the chance that the whole claim is true"),
    "total_effect": Array(
        ("chain",), "the source's whole effect on the target, if it was assigned"
    ),
    "total_q": Array(("chain",), "the false discovery rate of that effect"),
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
    chains = unanswered(CHAIN_ARRAYS, len(rows)) | chains
    return chains | {"link": np.where(chains["lag"] < 0, -1, rows)}


@read_once
def mediated_chains(evidence: Evidence, subset: str) -> pd.DataFrame:
    """List the chains behind total effects, with the columns that the others have."""
    rows = evidence.table(f"{subset}/mediated", MEDIATED_ARRAYS)
    found, signs = rows["q"] <= LEVEL, np.where(rows[["effect_1", "effect_2"]] > 0, "(+)", "(-)")
    names, q = rows[["source", "via", "target"]].to_numpy(), rows[["q_1", "q_2"]].to_numpy(float)
    return rows.assign(
        grade=np.where(found, MEDIATED, "lead"),
        signs=["".join(row) for row in signs],
        effect=rows["effect_1"] * rows["effect_2"],
        omics=subset,
        ends=_AGREE,
        weakest=_weakest(names, np.where(rows[["q"]].isna(), [0, 1], q)),
        grade_1=CAUSED,
        grade_2=np.where(found, PREDICTS, SUGGESTED),
        lag_1="",
        lag_2=rows["lag_2"].astype(str),
    )


@read_once
def route_table(evidence: Evidence) -> pd.DataFrame:
    """An effect that several richest subsets ask about gets the best of their answers."""
    frames = [evidence.table(f"{one}/routes", ROUTE_ARRAYS) for one in evidence.richest]
    rows = pd.concat([one for one in frames if len(one)] or frames[:1], ignore_index=True)
    rank = rows["answer"].map([MEDIATED, TOO_FEW, RULED_OUT, UNTESTED].index)
    rows = rows.iloc[np.lexsort((rows["total_q"], rows["q"].where(rank == 0), rank))]
    return rows.drop_duplicates(["source", "target"], ignore_index=True)[list(_ROUTE_COLUMNS)]


def _weakest(names: Names, q: Floats) -> list[str]:
    steps = np.nan_to_num(q, nan=np.inf).argmax(axis=1)
    return [" > ".join(own[at : at + 2]) for own, at in zip(names, steps, strict=True)]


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
    shrinks = pd.Series(smaller & (direct["shrink_p"] <= 1 - CONFIDENCE), dtype="boolean")
    # In brackets, since a spreadsheet takes a leading sign for a formula.
    signs = np.select([known, effects > 0], ["(?)", "(+)"], "(-)")
    agreed = chains["total_q"] <= LEVEL
    columns = {
        "source": names[:, 0],
        "via": np.array([" > ".join(row) for row in names[:, 1:-1]], dtype=object),
        "target": names[:, -1],
        "q": chains["q"],
        "grade": np.array(CHAIN_GRADES, dtype=object)[chains["grade"]],
        "signs": ["".join(row) for row in signs],
        "effect": effects.prod(axis=1),
        **{key: chains[key] for key in ("total_effect", "total_q", "chance")},
        "ends": np.select(
            [np.isnan(chains["total_q"]), agreed], ["never tested", _AGREE], "unclear"
        ),
        "weakest": _weakest(
            names, np.where(grade == MEASURED, 0, np.where(known, np.nan, links["q"]))
        ),
        **dict.fromkeys(["share", "share_low", "share_high", "robustness"], np.nan),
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


def one_table(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """List each chain once, with its strongest grade: the surest first, and leads by chance."""
    columns = dict.fromkeys(name for frame in frames for name in frame)
    rows = pd.concat([one for one in frames if len(one)] or frames[:1], ignore_index=True)
    rank = 2 * rows["grade"].map(CHAIN_GRADES.index) + (rows["grade_1"] == CAUSED)
    strongest = rank.groupby([rows[key] for key in ("source", "via", "target", "omics")]).transform(
        "max"
    )
    rows = rows[rank == strongest].reindex(columns=columns).sort_values("q", kind="stable")
    order, leads = np.arange(len(rows)), np.flatnonzero(rows["grade"] == "lead")
    order[leads] = leads[np.argsort(-rows["chance"].to_numpy(float)[leads], kind="stable")]
    return rows.iloc[order].reset_index(drop=True)
