"""Designed communities: whether effects and routes recur, and how often planted ones are found."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from evidence import beside_goals
from inputs import present
from measure import print_table
from trials import Goal, as_rows, in_words, table_of, trial, with_table

import metalica_grid as mg
from metalica_grid.api.power import (
    marked_findings,
    marked_routes,
    recall_and_false_share,
    results_of,
)
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.queries import source_names

RUNS, HALVES = range(301, 321), range(301, 304)
BASE = {"design": "communities", "subjects": 100, "visits": 4, "taxa": 12, "metabolites": 8}
SIMULATED = {
    "four routes": {},
    "with competition and markers": {"hidden": 4},
    "only competition and markers": {"chains": 0, "hidden": 6},
    "the same with 300 communities": {"chains": 0, "hidden": 6, "subjects": 300},
    "seven visits": {"hidden": 4, "visits": 7},
    "50 communities in three wells each": {"hidden": 4, "subjects": 50, "wells": 3},
    "24 species": {"hidden": 4, "taxa": 24},
}


def results_for(study: mg.Study) -> mg.Results:
    return mg.test(replace(study, swaps=0))


def venturelli(data: Path) -> Iterator[Goal]:
    results = results_for(trial(data, "communities"))
    between = results.effects(max_q=LEVEL)["target"].str.endswith("_OD").sum()
    yield "20 effects between species", between >= 20, str(between)
    chains = results.chains(grade="mediated")
    own = chains.query("source == 'AC_OD' and via == 'Butyrate' and target == 'BC_OD'")
    said = "".join(f"q = {q:.2g}, " for q in own["q"]) + f"of {len(chains)} mediated chains"
    yield "*A. caccae* → butyrate → *B. caccae* is mediated", len(own) == 1, said


def arc(data: Path) -> Iterator[Goal]:
    effects = results_for(trial(data, "arc")).effects(variable="pH")
    row = effects.query("level == 'parc+' and versus == 'parc-'").iloc[0]
    yield "induction raises pH", row["effect"] > 0 and row["q"] <= LEVEL, in_words(row)


def recurring(data: Path, seed: int | None) -> pd.DataFrame:
    """Find things in one part of the communities, and look up their signs in the other."""
    study = trial(data, "connors")
    sheet = table_of(study.samples)
    if seed is None:
        parts = sheet["cycle"].isin(["0", "1"]), sheet["cycle"].isin(["2", "3"])
    else:
        members = sheet["members"].unique()
        first = sheet["members"].isin(np.random.default_rng(seed).permutation(members)[::2])
        parts = first, ~first
    one, other = (results_for(with_table(study, "samples", sheet[rows])) for rows in parts)

    def totals(results: mg.Results) -> pd.DataFrame:
        effects = results.effects().query("level in ('present', 'per unit')").dropna(subset="q")
        return effects.set_index([source_names(effects, results.variables.names), "target"])

    found, again = totals(one).query("q <= @LEVEL and level == 'present'"), totals(other)["effect"]
    signs = {"effects of species": np.sign(found["effect"] * again.reindex(found.index))}
    for grade in ("mediated", "lead"):
        chains = one.chains(grade=grade)
        net = np.where(chains["signs"].str.count("-") % 2, -1, 1)
        signs[f"{grade}: net sign"] = np.sign(
            net * again.reindex(chains.set_index(["source", "target"]).index)
        )
    both = one.chains(grade="mediated").merge(
        other.chains(), "left", on=["source", "via", "target"]
    )
    signs["mediated: a chain or lead again"] = (
        both["grade_y"].isin(["mediated", "direct", "lead"]) * 2 - 1
    )
    return pd.DataFrame({key: [(own > 0).sum(), own.count()] for key, own in signs.items()}).T


def recurring_rows(data: Path, run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    cycles, *halves = run(partial(recurring, data), [None, *HALVES])
    held += [np.divide(*own.iloc[0]) >= goal for own, goal in ((sum(halves), 0.9), (cycles, 0.8))]
    for what in cycles.index:
        yield [what, *("{} of {}".format(*own.loc[what]) for own in (sum(halves), cycles))]


def planted(options: dict[str, Any], seed: int) -> list[float]:
    marked = marked_findings(mg.simulate(seed=seed, **BASE | options))
    scores = [recall_and_false_share(own) for own in marked.values()]
    return [one[key] for one in scores for key in ("false_share", "recall")]


def carried(seed: int) -> pd.DataFrame:
    """Each of these routes carries all of its effect, unless its ends have another."""
    cohort = mg.simulate(seed=seed, **BASE)
    true, results = (
        cohort.chains.drop_duplicates(["source", "target"], keep=False),
        results_of(cohort),
    )
    answers = true[["source", "target"]].merge(results.routes()[["source", "target", "answer"]])
    return answers.merge(true.merge(results.chains(grade="mediated")), "left", ["source", "target"])


def share_rows(run: Callable[..., Any]) -> Iterator[list[str]]:
    routes = pd.concat(run(carried, RUNS))
    found = routes.dropna(subset="share")
    yield ["Mean share", f"{found['share'].mean():.2f}"]
    covered = (found["share_low"] < 1) & (found["share_high"] > 1)
    yield ["Intervals that cover 1", f"{covered.sum()} of {len(found)}"]
    yield ["Said to be ruled out", f"{(routes['answer'] == 'ruled out').sum()} of {len(routes)}"]


def behind_a_drug(options: dict[str, Any], seed: int) -> list[float]:
    cohort = mg.simulate(seed=seed, design="placebo", subjects=80, **options)
    true = cohort.one_way_chains[~cohort.one_way_chains["via"].str.contains(" > ")]
    scores = recall_and_false_share(marked_routes(cohort, results_of(cohort), true))
    return [scores["false_share"], scores["recall"]]


def planted_rows(run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    for name, options in SIMULATED.items():
        means = np.mean(list(run(partial(planted, options), RUNS)), axis=0)
        goals = 0.15, 0.0, 0.15, 0.6 * (name in list(SIMULATED)[:2])
        if options.get("chains") == 0:  # there is no route to recall
            yield [name, *beside_goals(means[:3], goals[:3], held), ""]
        else:
            yield [name, *beside_goals(means, goals, held)]
    for name, options in {
        "log-linear": {},
        "consumer-resource": {"mechanism": "consumer-resource", "water": 0.3},
    }.items():
        means = np.mean(list(run(partial(behind_a_drug, options), RUNS)), axis=0)
        yield [f"a drug in 80 people, {name}", "", "", *beside_goals(means, (0.15, 0.0), held)]


def shuffled_has_finding(data: Path, name: str, seed: int) -> bool:
    """Give each condition's wells the inoculum of another, and leave all that grew as it was."""
    study = trial(data, name)
    sheet, taxa = table_of(study.samples), table_of(study.tables["taxa"])
    (subject,), columns = study.samples.subject, taxa.filter(regex="_").columns
    starts = sheet[sheet[study.samples.time[0]].astype(float) == 0]
    rows = starts.index if subject in taxa else taxa.index[taxa["sample"].isin(starts["sample"])]
    condition, inocula = pd.MultiIndex.from_frame(taxa.loc[rows, columns]).factorize()
    other = np.random.default_rng(seed).permutation(len(inocula))[condition]
    taxa.loc[rows, columns] = inocula.to_frame().to_numpy()[other]
    tables = dict(study.tables) | {"taxa": study.tables["taxa"].model_copy(update={"file": taxa})}
    if subject in taxa:  # one table holds everything
        tables = {key: one.model_copy(update={"file": taxa}) for key, one in tables.items()}
        study = with_table(study, "samples", taxa)
    results = results_for(replace(study, tables=tables))
    effects, chains = results.effects(max_q=LEVEL), results.chains(grade="mediated")
    return bool((effects["level"] == "present").any() or chains["source"].isin(columns).any())


def main(data: Path) -> bool:
    held: list[bool] = []
    with ProcessPoolExecutor(2) as pool:
        header = ["Communities", "Effects: false", "Recall", "Mediated chains: false", "Recall"]
        print_table("Simulated (and the goals)", header, planted_rows(pool.map, held))
        print_table("Routes that carry all of an effect", ["What", "Found"], share_rows(pool.map))
        names = ["communities"]
        rows = [*as_rows("venturelli", venturelli(data), held)]
        if present(data, "bench/arc", "bench/connors"):
            rows += as_rows("arc", arc(data), held)
            header = ["Keeps its sign", f"In {len(HALVES)} random halves", "In later cycles"]
            print_table("connors", header, recurring_rows(data, pool.map, held))
            names.append("connors")
        print_table("Real communities", ["Data", "Goal", "Found"], rows)
        found = {
            name: sum(pool.map(partial(shuffled_has_finding, data, name), RUNS)) for name in names
        }
        held += [count <= 0.15 * len(RUNS) for count in found.values()]
        print_table(
            "Shuffled inocula", ["Data", f"Runs of {len(RUNS)} with a finding"], found.items()
        )
    return all(held)
