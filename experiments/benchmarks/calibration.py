"""Whether q holds: on null cohorts, without lagged links, and under strain."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import present
from measure import EXPERIMENTS, print_table
from truth import cohorts

import metalica_grid as mg
from metalica_grid.api.power import marked_findings, recall_and_false_share
from metalica_grid.data.grades import LEVEL

RUNS = 100
DENSE = {"extra": 12, "effect": 0.4}
RESOURCES = {"mechanism": "consumer-resource", "effect": 0.5}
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
    "Slow variables, 400 subjects": {"memory": 0.9, "effect": 0.1, "subjects": 400},
    "The same, with effects of 0.2": {"memory": 0.9, "effect": 0.2, "subjects": 400},
    "Consumers and resources": RESOURCES,
    "The same, with a hidden factor": RESOURCES | {"water": 0.3},
    "The same, with unnamed batches": RESOURCES | {"batch": 0.3},
}


def means(some: Iterable[mg.Cohort]) -> list[float]:
    """The false share and recall of links, and then of chains."""
    rows = [
        [
            scores[key]
            for scores in map(recall_and_false_share, marked_findings(one).values())
            for key in ("false_share", "recall")
        ]
        for one in some
    ]
    return np.mean(rows, axis=0).tolist()


def simulated(count: int, **settings: object) -> Iterator[mg.Cohort]:
    return (mg.simulate(seed=seed, **settings) for seed in range(1000, 1000 + count))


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
        "Simulated, 4 subjects, 40 visits": simulated(RUNS, subjects=4, visits=40, **null),
        "`null40_*`": cohorts(data, "null40"),
    }.items():
        if "null40" in name and not present(data, "cohorts"):
            continue
        q = [marked_findings(cohort)["links"]["q"] for cohort in some]
        tested = [one for one in q if one.notna().any()]
        yield row(name, [(one <= LEVEL).sum() for one in tested], len(q) - len(tested))
    loaded = mg.load_study(EXPERIMENTS / "paper.toml", data)
    swaps = mg.test(replace(loaded, omics=("TGM",), swaps=RUNS)).counts("TGM").loc[1:]
    tested = swaps.query("n_tested > 0")["n_links"].tolist()
    yield row("Crohn's series, swapped", tested, len(swaps) - len(tested))


def no_lagged_links(data: Path, held: list[bool]) -> Iterator[list[object]]:
    same_time = {"lagged": False, "extra": 12, "memory": 0.7}
    groups = {"`nolag150_*`": cohorts(data, "nolag150")} | {
        f"{subjects} subjects, {visits} visits": simulated(
            10, subjects=subjects, visits=visits, **same_time
        )
        for subjects, visits in ((300, 3), (150, 7), (40, 19), (400, 19))
    }
    for name, some in groups.items():
        if "nolag150" in name and not present(data, "cohorts"):
            continue
        parts, chains = [], []
        for cohort in some:
            tables = marked_findings(cohort)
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
        yield [name, *(f"{value:.2f}" for value in means(simulated(10, **DENSE | settings)))]


def main(data: Path) -> bool:
    held: list[bool] = []
    header = ["Cohorts", "Runs with q", "Runs without", "Runs with any link"]
    print_table("Nothing real between layers", header, nothing_real(data, held))
    header = ["Cohorts", "Lagged p ≤ 0.05", "Where the taxon drives the metabolite", "Any chain"]
    print_table("Same-time links only", header, no_lagged_links(data, held))
    header = ["Cohorts", "Links: false share", "Recall", "Chains: false share", "Recall"]
    print_table("Our simulator, 10 cohorts each", header, under_strain())
    return all(held)
