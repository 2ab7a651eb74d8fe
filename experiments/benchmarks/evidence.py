"""What the link tests find, with default settings, where the truth is known from elsewhere."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import noise_features
import numpy as np
import pandas as pd
import real_cohorts
import real_nulls
from calibration import DENSE, STRAINS, means, simulated
from inputs import GUT_SIMULATOR, present
from measure import print_table
from truth import cohorts

import metalica_grid as mg
from metalica_grid.api.power import marked_findings, recall_and_false_share
from metalica_grid.data.grades import LEVEL
from metalica_grid.simulation.cohort import chains_of

SEEDS = range(101, 111)  # constants were chosen on seeds 1 to 20
GUT: dict[str, tuple[dict[str, Any], tuple[float, ...]]] = {  # goals: links, and then chains
    "40 subjects": ({}, (0.10, 0.87, 0.13, 0.60)),
    "A hidden factor (`water=0.3`)": ({"water": 0.3}, (0.10, 0.80, 0.15, 0.50)),
    "An unrecorded flare": ({"event": "flare"}, (0.10, 0.80, 0.20, 0.45)),
    "Batches that are not named": ({"batch": 0.3}, (0.10, 0.80, 0.20, 0.45)),
    "150 subjects": ({"subjects": 150}, (0.10, 0.95, 0.15, 0.75)),
    "150 subjects, a hidden factor": ({"subjects": 150, "water": 0.3}, (0.12, 0.90, 0.20, 0.70)),
    "12 subjects": ({"subjects": 12}, (0.10, 0.45, 0.15, 0.0)),
    "100 subjects, irregular, layers at 1, 1/2 and 1/3 of visits (lagged links' recall)": (
        {"subjects": 100, "irregular": True, "measured": (1, 0.5, 0.33)},
        (0.10, 0.80, 0.15, 0.20),
    ),
}
NULLS = {"A hidden factor": {"water": 0.3}, "An unrecorded flare": {"event": "flare"}}
LOG_LINEAR = {"signal40": (0.12, 0.91, 0.14, 0.79), "signal12": (0.04, 0.60, 0.03, 0.0)}
HARD = {  # with the number of cohorts; one of the second kind has only a chain or two
    "Slow, strong feedback, 400 subjects": ("The same, with effects of 0.2", 20),
    "Consumers and resources, with unnamed batches": ("The same, with unnamed batches", 60),
}
HEADER = ["Cohorts", "Links: false share", "Recall", "Chains: false share", "Recall"]


def gut_cohort(seed: int, **options: Any) -> mg.Cohort:
    sheet, tables, links, _ = import_module("gut").simulate(seed, **options)
    chains = chains_of(links, list(tables["taxa"]))
    return mg.Cohort(sheet.reset_index(), tables, links, chains, links[:0])


def gut_scores(options: dict[str, Any], seed: int) -> list[float]:
    tables = marked_findings(gut_cohort(seed, **options))
    links, chains = (recall_and_false_share(table) for table in tables.values())
    if options.get("irregular"):
        links["recall"] = recall_and_false_share(tables["links"].query("lag == 1"))["recall"]
    return [one[key] for one in (links, chains) for key in ("false_share", "recall")]


def has_direct_link(options: dict[str, Any], seed: int) -> bool:
    return bool(
        (marked_findings(gut_cohort(seed, null=True, **options))["links"]["q"] <= LEVEL).any()
    )


def beside_goals(scores: Any, goals: tuple[float, ...], held: list[bool]) -> Iterator[str]:
    for at, (score, goal) in enumerate(zip(scores, goals, strict=True)):
        held.append(met := score >= goal if at % 2 else score <= goal)
        bound = f" ({'≥' if at % 2 else '≤'} {goal:.2f}{'' if met else ', missed'})"
        yield f"{score:.3f}{bound if goal else ''}"


def with_twins(cohort: mg.Cohort, seed: int) -> mg.Cohort:
    """Give each taxon that carries a gene a near twin, which carries none."""
    taxa, rng = cohort.layers["taxa"], np.random.default_rng(seed)
    carriers = taxa[taxa.columns.intersection(cohort.links["source"])]
    twins = carriers * rng.lognormal(0, rng.uniform(0.02, 0.2, carriers.shape[1]), carriers.shape)
    taxa = taxa.join(twins.add_suffix("_twin"))
    return replace(cohort, layers={**cohort.layers, "taxa": taxa})


def sets_and_intervals(data: Path, held: list[bool]) -> Iterator[list[object]]:
    def row(what: str, right: pd.Series, goal: float | None = 0.9) -> list[object]:
        held.append(met := not goal or right.mean() >= goal)
        return [what, len(right), f"{right.mean():.1%}{'' if met else ' (missed)'}"]

    twinned = (with_twins(one, at) for at, one in enumerate(simulated(20, **DENSE)))
    links = pd.concat(
        [marked_findings(one)["links"] for one in twinned], keys=range(20), names=["run"]
    )
    sets = links[links["grade"] == "one of a set"].groupby(["run", "set"])["true"].any()
    yield row("Sets that hold a true source, where carriers have near twins", sets)
    yield row("Direct links that are true, in the same cohorts", links.query("q <= @LEVEL")["true"])
    for name, some, goal in (
        ("40 subjects", simulated(20, **DENSE), 0.9),
        ("12 subjects", simulated(20, subjects=12, **DENSE), 0.9),
        ("150 subjects, 7 visits", simulated(20, subjects=150, visits=7, **DENSE), 0.9),
        ("400 subjects", simulated(5, subjects=400, **DENSE), 0.9),
        ("1,000 reads in a sample", simulated(20, depth=1000, **DENSE), 0.85),
        ("`signal40`, whose sources are measured with much noise", cohorts(data, "signal40"), 0.85),
    ):
        keys = ["source", "target", "lag"]
        true = pd.concat(one.links.merge(marked_findings(one)["links"], on=keys) for one in some)
        covers = true["effect_x"].between(true["low"], true["high"])
        yield row(f"Intervals that cover the true slope: {name}", covers, goal)
    # Its lagged links list where the target settles in the end, and not its change in one step.
    for lag, kind in enumerate(["same-time", "lagged"]):
        yield row(f"The same, for its {kind} links alone", covers[true["lag"] == lag], None)


def strained(name: str, seed: int) -> list[float]:
    return means([mg.simulate(seed=seed, **DENSE | STRAINS[name])])


def hard_chains(run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    for name, (strain, count) in HARD.items():
        scores = np.mean(list(run(partial(strained, strain), range(2000, 2000 + count))), axis=0)
        yield [f"{name} ({count} cohorts)", *beside_goals(scores[2:], (0.15, 0.0), held)]


def simulations(data: Path, run: Callable[..., Any], held: list[bool]) -> None:
    rows = (
        [
            name,
            *beside_goals(np.mean(list(run(partial(gut_scores, options), SEEDS)), 0), goals, held),
        ]
        for name, (options, goals) in GUT.items()
    )
    print_table(f"gut.py, {len(SEEDS)} seeds (and the goals)", HEADER, rows)
    found = {
        name: sum(run(partial(has_direct_link, own), range(101, 141)))
        for name, own in NULLS.items()
    }
    held += [count <= 8 for count in found.values()]
    header = ["No real link, but", "Runs of 40 with a direct link (≤ 8)"]
    print_table("gut.py without links", header, found.items())
    rows = (
        [
            f"`{kind}`",
            *beside_goals(
                means(cohorts(data, kind)),
                goals,
                held,
            ),
        ]
        for kind, goals in LOG_LINEAR.items()
    )
    print_table("Log-linear cohorts", HEADER, rows)
    print_table("Sets and intervals", ["What", "Of", "Share"], sets_and_intervals(data, held))
    print_table("Chains in hard cohorts", ["Cohorts", *HEADER[3:]], hard_chains(run, held))
    guts = [gut_cohort(seed).study() | {"grid": {"omics": "TGM"}} for seed in noise_features.SEEDS]
    studies = {"gut.py": [replace(mg.load_study(one), swaps=0) for one in guts]}
    studies |= noise_features.real_studies(data) if present(data, "bench/ihmp_dna") else {}
    header = ["Cohort", "Direct links", "Kept (≥ 90%)", "Links of noise"]
    print_table("With as many features of noise", header, noise_features.rows(studies, run, held))


def main(data: Path) -> bool:
    sys.path.append(str(data.parents[1] / "simulators"))
    held: list[bool] = []
    with ProcessPoolExecutor(2) as pool:
        real_cohorts.report(data, pool.map, held)
        if present(data, "../simulators/planted.py", "bench/johnson2019"):
            print_table("Real nulls", ["Finding", "Runs"], real_nulls.rows(data, pool.map, held))
        if present(data, GUT_SIMULATOR, "cohorts"):
            simulations(data, pool.map, held)
    return all(held)
