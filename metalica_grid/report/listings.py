"""The rows that the report and the terminal show of each table, with what was found first."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.queries import comparison_names, source_names
from metalica_grid.knowledge.mechanisms import STRATIFIED
from metalica_grid.networks.finding_queries import BEST_FINDINGS, BEST_OF_A_PAIR
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures
from metalica_grid.results.views.claims import DISCOUNTED, GRADED, NOT_FOUND, steps_of, with_claims
from metalica_grid.results.views.matrix import graded_links
from metalica_grid.results.views.names import named

MOST_FOUND, MOST_OTHERS = 15_000, 1_000  # of each table
_IN_VOLCANOES = 5_000  # effects that were not found
_RANKED = ("unrollings", "deconfoundings")


class Excerpts(dict[str, pd.DataFrame | None]):
    """What the report needs of each table, or None. One that is not given is worked out."""

    def __init__(self, results: Results, given: Mapping[str, pd.DataFrame]) -> None:
        super().__init__(given)
        self._results = results

    def __missing__(self, name: str) -> pd.DataFrame | None:
        table = None if name in self._results.omitted else self._results.tables.get(name)
        return self.setdefault(name, table.rows(self._results).excerpt() if table else None)


class Listing(NamedTuple):
    rows: pd.DataFrame  # the file's columns; `nodes`; `found`; and `rate`, the q of its claim
    steps: pd.DataFrame | None  # the rows' links, unless each row is a link
    file: str
    whole: bool  # whether no row is left out
    all_found: bool  # whether none that was found is

    @property
    def found(self) -> pd.DataFrame:
        return self.rows[self.rows["found"]]


class Contents(NamedTuple):
    results: Results
    excerpts: Excerpts
    graded: pd.DataFrame | None  # every link with a grade
    listings: dict[str, Listing]
    place: dict[str, int]  # of the variables, and after them of the others
    others: dict[str, str]  # the kinds of genes that are only known, of causes, and of loads

    @property
    def labels(self) -> list[str]:
        return [*self.results.labels, *self.others]


def contents_of(results: Results, given: Mapping[str, pd.DataFrame]) -> Contents:
    excerpts = Excerpts(results, given)
    graded = graded_links(results) if results.has_tests else None
    place, _, others = named(results)
    tables = [] if graded is None else [*_tested(results, excerpts["chains"], graded)]
    listings = {
        name: _listing(
            results, place, file, rows, _IN_VOLCANOES if name == "effects" else MOST_OTHERS
        )
        for name, file, rows in tables
    }
    for name in _RANKED:
        if (best := excerpts[name]) is not None:
            listings[name] = _ranked(results, place, name, best)
    return Contents(results, excerpts, graded, listings, place, others)


def _tested(
    results: Results, chains: pd.DataFrame, graded: pd.DataFrame
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Give each listing's name, its file, and its rows, best first."""
    leads = chains["grade"] == "lead"
    yield "chains", "chains", _by_q(chains[~leads]).assign(found=lambda own: own["grade"] != "")
    effects = _by_q(results.effects().dropna(subset="q"))
    answers = results.routes().set_index([*KEY, "target"])["answer"].rename("route")
    effects = effects.join(answers, [*KEY, "target"]) if len(answers) else effects
    claims = np.where(effects["found"], "associated", NOT_FOUND)  # a whole effect may be indirect
    effects = effects.assign(claim=claims, claim_effect=effects["effect"], claim_q=effects["q"])
    axes = [*map(figures.quantity, effects["unit"], map(results.units.get, effects["target"]))]
    effects = effects.assign(comparison=_comparisons(results, effects), quantity=axes)
    yield "effects", "effects", effects
    richest, grade = graded["omics"].isin(results.richest), graded["grade"]
    graded = graded.assign(found=graded["claim"].isin(GRADED))
    best = results.links(omics=results.richest, top=MOST_FOUND + MOST_OTHERS + 1).dropna(subset="q")
    best = with_claims(results, best)
    yield "links", "links", best.assign(found=best["claim"] == "direct", rate=best["q"])
    differences = results.differences(top=MOST_FOUND + MOST_OTHERS + 1)
    yield "differences", "differences", _by_q(differences.dropna(subset="q"))
    yield "leads", "chains", chains[leads].assign(found=True, rate=np.nan)
    for name, own in {
        "associations": richest & grade.isin(["one of a set", "associated"]),
        "measured": richest & (grade == "measured"),
        "smaller": ~richest,
    }.items():
        yield name, "links", graded[own].assign(rate=graded["claim_q"][own])
    mechanisms = results.mechanisms()
    yield "mechanisms", "mechanisms", mechanisms.assign(found=True, rate=mechanisms["link_q"])


def _comparisons(results: Results, effects: pd.DataFrame) -> pd.Series:
    names = comparison_names(effects)
    return names.map(results.label_of).fillna(names)


def _ranked(results: Results, place: Mapping[str, int], file: str, best: pd.DataFrame) -> Listing:
    """List unrollings or de-confoundings, of which the excerpt has only the best."""
    listing = _listing(results, place, file, _by_q(best), most_others=BEST_FINDINGS)
    q_at_cuts = [*best.groupby(["base", "richer"])["q"].nth(BEST_OF_A_PAIR - 1)]
    q_at_cuts += [*best["q"][BEST_FINDINGS - 1 :]]
    return listing._replace(whole=not q_at_cuts, all_found=not any(q <= LEVEL for q in q_at_cuts))


def _by_q(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(found=rows["q"] <= LEVEL, rate=rows["q"])


def _listing(
    results: Results,
    place: Mapping[str, int],
    file: str,
    every: pd.DataFrame,
    most_others: int = MOST_OTHERS,
) -> Listing:
    found = every["found"].astype(bool)
    rows = pd.concat([every[found][:MOST_FOUND], every[~found][:most_others]], ignore_index=True)
    limits = f"{file}.csv", len(rows) == len(every), bool(found.sum() <= MOST_FOUND)
    if "claim" in rows:
        sources = source_names(rows, results.variables.names) if "cause" in rows else rows["source"]
        ends = pd.concat([sources, rows["target"]], axis=1).map(place.get)
        return Listing(rows.assign(nodes=ends.to_numpy().tolist()), None, *limits)
    records = rows.to_dict("records")
    nodes = [figures.nodes_of(place, record) for record in records]
    steps = steps_of(results, records, nodes)
    if "groups" not in rows:  # swapped layers say nothing of a difference
        rows["found"] &= ~rows.index.isin(steps.loc[steps["claim"] == DISCOUNTED, "row"])
        # Measured links count as certain, and so give a q of 0 without any test.
        rows["found"] &= rows.index.isin(steps.loc[steps["claim"] != STRATIFIED, "row"])
    return Listing(rows.assign(nodes=nodes), steps, *limits)
