"""Whether q holds: on known mechanisms, on null cohorts, and on real data with swapped layers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import EXPERIMENTS, print_table
from truth import average_precision, cohorts, possible

import metalica_grid as mg
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.api.power import evidence_in, evidence_of, recall_and_false_share, with_truth

RUNS = 200
GOALS = {  # false share, recall, AP
    ("signal40", "links"): (0.13, 0.90, 0.95),
    ("signal40", "chains"): (0.15, 0.70, 0.88),
    ("signal12", "links"): (0.15, 0.55, 0.80),
}
DENSE = {"extra": 12, "effect": 0.4}
STRAINS = {
    "40 subjects, 20 visits": {},
    "10 subjects": {"subjects": 10},
    "150 subjects, 7 visits": {"subjects": 150, "visits": 7},
    "400 subjects": {"subjects": 400},
    "100 features in each layer": {"taxa": 100, "genes": 100, "metabolites": 100},
    "A third of visits missed": {"missed": 0.33},
    "Saturating responses": {"saturating": True},
    "Heavy tails": {"heavy_tails": True},
    "150 reads in a sample": {"depth": 150},
    "150 reads, 400 subjects": {"depth": 150, "subjects": 400},
    "Slow variables (memory 0.9)": {"memory": 0.9, "effect": 0.1},
}


def marked(cohort: mg.Cohort) -> dict[str, pd.DataFrame]:
    evidence = evidence_in(cohort)
    return {
        "links": with_truth(next(evidence.links(["TGM"])), cohort.links),
        "chains": with_truth(evidence.chains("TGM"), cohort.chains),
    }


def means(some: Iterable[mg.Cohort]) -> pd.DataFrame:
    """The false share, recall and AP of links and of chains."""
    rows = [
        {"finding": finding, **recall_and_false_share(table)}
        | {"ap": average_precision(table["true"], -table["q"], possible(cohort, finding))}
        for cohort in some
        for finding, table in marked(cohort).items()
    ]
    return pd.DataFrame(rows).groupby("finding").mean()[["false_share", "recall", "ap"]]


def simulated(count: int, **settings: object) -> Iterator[mg.Cohort]:
    return (mg.simulate(seed=seed, **settings) for seed in range(1000, 1000 + count))


def known_mechanism(data: Path, held: list[bool]) -> Iterator[list[str]]:
    for kind in ("signal40", "signal12"):
        for finding, row in means(cohorts(data, kind)).loc[["links", "chains"]].iterrows():
            cells = [f"{value:.3f}" for value in row]
            if goals := GOALS.get((kind, finding)):
                held.append(row["false_share"] <= goals[0])
                cells = [f"{cell} ({goal})" for cell, goal in zip(cells, goals, strict=True)]
            yield [f"{finding.title()}, {kind[-2:]} subjects", *cells]


def nothing_real(data: Path, held: list[bool]) -> Iterator[list[object]]:
    def row(name: str, found: list[int], withheld: int) -> list[object]:
        held.append((share := np.mean(np.array(found) > 0)) <= 0.15)
        return [name, len(found), withheld, f"{share:.1%}"]

    null = {"chains": 0, "confounders": 0}
    for name, some in {
        "Simulated, 40 subjects": simulated(RUNS, **null),
        "Simulated, 12 subjects, heavy tails, 150 reads": simulated(
            RUNS, subjects=12, heavy_tails=True, depth=150, **null
        ),
        "`null40_*`": cohorts(data, "null40"),
    }.items():
        q = [marked(cohort)["links"]["q"] for cohort in some]
        tested = [one for one in q if one.notna().any()]
        yield row(name, [(one <= LEVEL).sum() for one in tested], len(q) - len(tested))
    for name, study, folder in (
        ("Crohn's series, swapped", "paper.toml", data),
        ("iHMP taxa and RNA, swapped", "ihmp_taxa_rna.toml", data.parent / "raw"),
    ):
        loaded = mg.load_study(EXPERIMENTS / study, folder)
        richest = mg.plan(loaded).omics[-1]
        evidence = evidence_of(mg.plan(replace(loaded, omics=(richest,), swaps=RUNS)))
        swaps = evidence.counts(richest).loc[1:]
        tested = swaps.query("n_tested > 0")["n_links"].tolist()
        yield row(name, tested, len(swaps) - len(tested))
    found = next(evidence.links([richest])).query(f"q <= {LEVEL}")
    coli = found["source"].eq("Escherichia coli").sum()
    print(f"\nUnswapped, iHMP has {len(found)} links, {coli} of them from E. coli.")


def no_lagged_links(data: Path, held: list[bool]) -> Iterator[list[object]]:
    same_time = {"lagged": False, "extra": 12, "memory": 0.7}
    groups = {"`nolag150_*`": cohorts(data, "nolag150")} | {
        f"{subjects} subjects, {visits} visits": simulated(
            20, subjects=subjects, visits=visits, **same_time
        )
        for subjects, visits in ((300, 3), (150, 7), (40, 19), (400, 19))
    }
    for name, some in groups.items():
        parts, chains = [], []
        for cohort in some:
            tables = marked(cohort)
            made = cohort.links.merge(cohort.links, left_on="target", right_on="source")
            driven = set(zip(made["target_y"], made["source_x"], strict=True))
            lagged = tables["links"].query("lag == 1")
            pairs = zip(lagged["source"], lagged["target"], strict=True)
            parts.append(lagged.assign(driven=[pair in driven for pair in pairs]))
            chains.append((tables["chains"]["q"] <= LEVEL).any())
        tested = pd.concat(parts).dropna(subset="p")
        rejected = tested["p"] <= 0.05
        held.append(not rejected.mean() > 0.075)
        shares = rejected.mean(), rejected[tested["driven"]].mean()
        cells = [f"{share:.1%}" if len(tested) else "withheld" for share in shares]
        yield [name, *cells, f"{sum(chains)} of {len(chains)}"]


def under_strain() -> Iterator[list[str]]:
    for name, settings in STRAINS.items():
        table = means(simulated(20, **DENSE | settings)).loc[["links", "chains"]]
        yield [name, *(f"{value:.2f}" for value in table.iloc[:, :2].to_numpy().ravel())]


def main(data: Path) -> bool:
    held: list[bool] = []
    header = [f"At q ≤ {LEVEL}", "False share", "Recall", "AP"]
    print_table("Known mechanisms (and the goals)", header, known_mechanism(data, held))
    header = ["Cohorts", "Runs with q", "Runs without", "Runs with any link"]
    print_table("Nothing real between layers", header, nothing_real(data, held))
    header = ["Cohorts", "Lagged p ≤ 0.05", "Where the taxon drives the metabolite", "Any chain"]
    print_table("Same-time links only", header, no_lagged_links(data, held))
    header = ["Cohorts", "Links: false share", "Recall", "Chains: false share", "Recall"]
    print_table("Our simulator, 20 cohorts each", header, under_strain())
    return all(held)
