"""What may be claimed of each link of a finding. Figures draw that, and nothing more."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.data.grades import (
    CAUSED,
    LINK_GRADES,
    PREDICTS,
    SUGGESTED,
    claimed_effects,
    claimed_rates,
    is_tested,
)
from metalica_grid.knowledge.mechanisms import KNOWN, STRATIFIED
from metalica_grid.links.tables import LINK_COLUMNS, links_between
from metalica_grid.results.results import Results

DISCOUNTED, NOT_FOUND, NOT_TESTED = "no better than swapped layers", "not found", "not tested"


class Look(NamedTuple):
    width: float  # of an arrow
    dashes: tuple[int, ...]
    shape: str = ""  # of its mark in a heat map; only what was found has one, or a colour
    filled: bool = True


LOOKS = {
    "direct": Look(3, (), "circle"),
    "one of a set": Look(2, (10, 3), "diamond"),
    "associated": Look(2, (5, 5), "circle", filled=False),
    **dict.fromkeys([CAUSED, PREDICTS], Look(3, (), "circle")),
    SUGGESTED: Look(2, (5, 5), "circle", filled=False),
    STRATIFIED: Look(3, (), "square"),
    **dict.fromkeys([KNOWN, DISCOUNTED, NOT_FOUND, NOT_TESTED], Look(1, (2, 4))),
}
GRADED = [claim for claim, look in LOOKS.items() if look.shape]


def is_discounted(results: Results, links: pd.DataFrame) -> pd.Series:
    """Mark the links of a grade that swapped layers give too, which no event or outcome is in."""
    designed = results.variables.names[~results.variables.learned]
    swappable = ~links[["source", "target"]].isin(designed).any(axis=1)
    return links["grade"].isin(results.verdict.discounted) & swappable


def with_claims(results: Results, links: pd.DataFrame) -> pd.DataFrame:
    """Add each link's `claim`, and the `claim_effect` and `claim_q` that speak of that claim."""
    grade = links["grade"].astype(object).where(links["grade"].notna(), "")
    cases = {DISCOUNTED: is_discounted(results, links)}
    cases |= {NOT_TESTED: (grade == "") & ~is_tested(links), NOT_FOUND: grade == ""}
    code = grade.map(LINK_GRADES.index).to_numpy()
    claim = np.select(list(cases.values()), list(cases), grade)
    effect, q = claimed_effects(links, code), claimed_rates(links, code)
    return links.assign(claim=claim, claim_effect=effect, claim_q=q)


def claims_between(results: Results, asked: pd.DataFrame) -> pd.DataFrame:
    """Look links up by `source` and `target` positions, `lag` (-1: the surer) and `omics`.

    A blank `omics` is the richest subset that allows the link. One that none allows is NaN.
    """
    found = [pd.DataFrame(columns=LINK_COLUMNS, dtype=float)]
    for subset in sorted(results.subsets, key=len, reverse=True) if results.has_tests else ():
        if len(own := asked[asked["omics"].isin([subset, ""])]):
            source, target, lag = own[["source", "target", "lag"]].values.T
            links = links_between(results.evidence, subset, source, target, lag)
            found += [links.set_index(own.index[links.index])] if len(links) else []
    links = pd.concat(found[1:] or found)
    return with_claims(results, links[~links.index.duplicated()].reindex(asked.index))


def edges_of(nodes: Sequence[int], row: Mapping[str, Any]) -> list[tuple[int, int]]:
    """List the edges that replace a finding's base edge."""
    if "confounder" in row:
        return [(nodes[1], nodes[0]), (nodes[1], nodes[2])]
    return list(pairwise(nodes))


def steps_of(
    results: Results, rows: Sequence[Mapping[str, Any]], nodes: Sequence[Sequence[int]]
) -> pd.DataFrame:
    """List the links of some findings, each with its `row` among them, its `nodes` and claim."""
    listed = []
    for at, (row, own) in enumerate(zip(rows, nodes, strict=True)):
        subset = row.get("omics") or row.get("richer", "")
        for step, edge in enumerate(edges_of(own, row), start=1):
            stated = row.get(f"grade_{step}") or row.get(f"step_{step}")
            listed.append((at, *edge, row.get("lag", -1), subset, stated, row.get("share", np.nan)))
    columns = ["row", "source", "target", "lag", "omics", "stated", "share"]
    asked = pd.DataFrame(listed, columns=columns)
    own = asked[asked["stated"].isin([CAUSED, PREDICTS, SUGGESTED])]
    steps = claims_between(results, asked.drop(own.index)).reindex(asked.index)
    steps = steps.astype({"claim": object, "lag": float}) if len(own) else steps
    # The steps behind a total effect are no links, and their row says all about them.
    for at, row, claim in zip(own.index, own["row"], own["stated"], strict=True):
        step, told = 1 + (claim != CAUSED), rows[row]
        said = claim, told[f"effect_{step}"], told[f"q_{step}"], float(told[f"lag_{step}"] or "nan")
        steps.loc[at, ["claim", "claim_effect", "claim_q", "lag"]] = said
    # A row may rest on a step that is only known, or on a gene that the study filtered out.
    stated = (asked["stated"] == KNOWN) | ((asked["stated"] == STRATIFIED) & steps["lag"].isna())
    return steps.assign(
        row=asked["row"],
        nodes=asked[["source", "target"]].to_numpy().tolist(),
        claim=steps["claim"].mask(stated, asked["stated"]),
        claim_effect=steps["claim_effect"].mask(stated, asked["share"]),
        claim_q=steps["claim_q"].mask(stated),
    )


def supports(results: Results, subset: str, source: Ints, target: Ints) -> Floats:
    """Give some edges' support by `[setting, edge]`. It is NaN where none could be learned."""
    settings, names = results.settings, np.append(results.variables.names, "")  # for any cause
    found = np.full((len(settings), len(source)), np.nan)
    source, target = (
        results.held.places(names[ends.clip(max=len(names) - 1)]) for ends in (source, target)
    )
    held = np.minimum(source, target) >= 0
    if subset in results.grid.subsets and held.any():
        for own, setting in zip(found, settings, strict=True):
            support = setting.read("support", results.grid.subsets.index(subset))
            own[held] = support[:, source[held], target[held]].max(axis=0)
    return found


def base_support(results: Results, subset: str, source: Ints, target: Ints) -> Floats:
    """Give some edges' best support, and NaN for those that no network of the subset has."""
    best = np.fmax.reduce(supports(results, subset, source, target), axis=0, initial=np.nan)
    return np.where(best >= results.threshold(), best, np.nan)
