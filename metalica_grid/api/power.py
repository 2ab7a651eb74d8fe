"""What a planned study can expect to find, from cohorts with a known mechanism."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from metalica_grid.api.in_process import test
from metalica_grid.chains.mediated import MEDIATED
from metalica_grid.core.arguments import listed
from metalica_grid.core.errors import InputError, TooFewPairsError
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.conditions import PER_UNIT
from metalica_grid.effects.targets import TOTAL_LOAD
from metalica_grid.results.results import Results
from metalica_grid.simulation.cohort import Cohort
from metalica_grid.simulation.raw_cohorts import simulate

MOST_VISITS = 100_000  # in one simulated cohort


def power(
    subjects: int | Sequence[int],
    visits: int | Sequence[int],
    *,
    every: int | Sequence[int] = 7,
    effect: float = 0.3,
    chains: int = 8,
    cohorts: int = 20,
    seed: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Estimate how much a planned study would find, by simulating and testing cohorts.

    There is a row for each design and kind of finding, with its mean `recall` and `false_share`.
    `withheld` is the share of cohorts in which some true findings could not be tested at all.

    Parameters
    ----------
    subjects, visits, every : int or list of int
        The number of subjects, the number of visits of each, and the days between visits. Each
        combination of these values is one design.
    effect : float
        Each link's slope on the log scale. With the consumer-resource mechanism, it is the
        source's share of the target's supply.
    chains : int
        The number of true chains in each cohort.
    cohorts : int
        The number of cohorts to simulate for each design.
    seed : int
        The seed of the simulations.
    **options
        Other keywords of `simulate`, such as `mechanism`, `water` or `batch`. Giving `events`,
        a `design`, `outcomes`, or `groups` with `differences`, adds rows for such findings.

    Examples
    --------
    >>> mg.power(20, 10, cohorts=1)["finding"].tolist()
    ['links', 'chains']
    """
    designs = list(product(listed(subjects), listed(visits), listed(every)))
    if cohorts < 1 or not designs or max(one[0] * one[1] for one in designs) > MOST_VISITS:
        raise InputError(f"Ask for one cohort or more, each of at most {MOST_VISITS:,} visits.")
    options = {"confounders": 0, "effect": effect, "chains": chains} | options
    rows = [
        {"subjects": people, "visits": times, "every": days, **row}
        for (people, times, days), number in product(designs, range(cohorts))
        for row in _scores(
            simulate(
                subjects=people, visits=times, every=days, seed=seed * cohorts + number, **options
            )
        )
    ]
    groups = pd.DataFrame(rows).groupby(["subjects", "visits", "every", "finding"], sort=False)
    means = groups.mean()
    means.insert(1, "recall_error", groups["recall"].sem())
    return means.reset_index().drop(columns=["every"] if every == 7 else [])


def results_of(cohort: Cohort) -> Results:
    """Test a cohort's richest subset as a run with default settings would."""
    omics = "TM" if cohort.inoculated else "TGM"
    return test(cohort.study() | {"grid": {"omics": omics}, "evidence": {"swaps": 0}})


def with_truth(found: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Mark the true rows of a table of links or chains, and add the true ones that it lacks."""
    keys = [key for key in ("source", "via", "target", "lag", "groups") if key in truth]
    joined = found.merge(truth[keys].assign(true=1), "outer", on=keys)
    return joined.assign(true=joined["true"].notna())


def recall_and_false_share(marked: pd.DataFrame) -> dict[str, float]:
    reported = marked["q"] <= LEVEL
    false = (reported & ~marked["true"]).sum() / max(reported.sum(), 1)
    return {"recall": reported[marked["true"]].mean(), "false_share": false}


def marked_findings(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Test a cohort, and set each kind of finding that it can have beside its truth."""
    results, outcomes = results_of(cohort), list(cohort.samples.filter(like="outcome_"))
    if cohort.inoculated:
        return _of_communities(cohort, results)
    events = cohort.events["name"].unique() if len(cohort.events) else []
    links = with_truth(results.links(), cohort.links)
    chains = with_truth(results.chains(), pd.concat([cohort.chains, cohort.one_way_chains]))
    # A mediated chain may skip steps, and is judged as that.
    chains = chains[(chains["grade"] != MEDIATED) | chains["true"]]
    marked = {"effects": _marked_effects(cohort, results)} if len(events) else {}
    for noun, table in (("links", links), ("chains", chains)):
        started, ended = table["source"].isin(events), table["target"].isin(outcomes)
        marked[noun] = table[~(started | ended)]
        marked |= {f"{noun} from an event": table[started]} if len(events) else {}
        marked |= {f"{noun} to an outcome": table[ended & ~started]} if outcomes else {}
    if len(cohort.differences.columns):
        with_first = cohort.differences.merge(results.differences(), on=["source", "target", "lag"])
        true = with_first[with_first["groups"].str.startswith("G1 ")]
        marked["differences"] = with_truth(results.differences(), true)
    return marked


def _marked_effects(cohort: Cohort, results: Results) -> pd.DataFrame:
    """The pushed taxa are to be found. What lies downstream of them is neither true nor false."""
    found = results.events().rename(columns={"event": "source"})
    found = found[
        found["level"].isin([*found["source"], PER_UNIT]) & (found["target"] != TOTAL_LOAD)
    ]
    pushed = cohort.links[cohort.links["source"].isin(cohort.events["name"])]
    return _beside_paths(cohort, with_truth(found, pushed[["source", "target"]]))


def _of_communities(cohort: Cohort, results: Results) -> dict[str, pd.DataFrame]:
    """To be found are the routes, and the effects between species of one step or two."""
    rivals = cohort.links[
        cohort.links[["source", "target"]].isin([*cohort.layers["taxa"]]).all(axis=1)
    ]
    true = pd.concat([cohort.chains, rivals])[["source", "target"]].drop_duplicates()
    effects = results.effects().rename(columns={"cause": "source"})
    effects = effects[effects["target"].isin(cohort.layers["taxa"])]
    return {
        "effects": _beside_paths(cohort, with_truth(effects, true)),
        "mediated chains": marked_routes(cohort, results, cohort.chains),
    }


def marked_routes(cohort: Cohort, results: Results, true: pd.DataFrame) -> pd.DataFrame:
    return _beside_paths(cohort, with_truth(results.chains(grade=MEDIATED), true))


def _beside_paths(cohort: Cohort, marked: pd.DataFrame) -> pd.DataFrame:
    """Leave out what was not to be found, but is true through longer paths."""
    graph = nx.DiGraph(cohort.links[["source", "target"]].to_numpy().tolist())

    def follows(path: Any) -> bool:
        return all(
            {start, end} <= set(graph)
            and nx.has_path(graph.subgraph({*graph} - {*path} | {start, end}), start, end)
            for start, end in pairwise(path)
        )

    paths = marked.filter(["source", "via", "target"]).to_numpy()
    found = (marked["q"] <= LEVEL) & ~marked["true"]
    longer = np.array(
        [is_found and follows(one) for is_found, one in zip(found, paths, strict=True)], dtype=bool
    )
    return marked[~longer]


def _scores(cohort: Cohort) -> list[dict[str, Any]]:
    try:
        marked = marked_findings(cohort)
    except TooFewPairsError:
        nothing = {"recall": 0.0, "false_share": 0.0, "withheld": 1.0}
        return [{"finding": finding} | nothing for finding in ("links", "chains")]

    def is_withheld(table: pd.DataFrame) -> float:
        return float(table.loc[table["true"], "q"].isna().any())

    # A chain that is too unlikely to be listed has no q either, so its links tell.
    return [
        {"finding": finding, **recall_and_false_share(table)}
        | {
            "withheld": is_withheld(
                marked[finding.replace("mediated chains", "effects").replace("chains", "links")]
            )
        }
        for finding, table in marked.items()
    ]
