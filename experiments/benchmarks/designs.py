"""Designed experiments: a few long series, events, groups and outcomes, with default settings."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from calibration import DENSE, RESOURCES
from evidence import HEADER, SEEDS, beside_goals, gut_cohort, gut_scores
from inputs import GUT_SIMULATOR, present
from measure import EXPERIMENTS, print_table

import metalica_grid as mg
from metalica_grid.api.power import marked_findings, recall_and_false_share, results_of, with_truth
from metalica_grid.data.grades import LEVEL

Run = Callable[..., Any]
RUNS = range(101, 121)
MOST_RUNS = 0.15 * len(RUNS)
FEW = {
    (8, 100): (0.10, 0.80, 0.15, 0.50),
    (4, 200): (0.10, 0.80, 0.15, 0.50),
    (1, 200): (0.10, 0.0, 0.15, 0.0),
}
SMALL = {"taxa": 12, "genes": 8, "metabolites": 8, "events": 1, "event_effect": 0.0}
SHAMS = {
    "40 subjects, one window": {},
    "40 subjects, staggered windows": {"staggered": True},
    "4 subjects, 60 visits": {"subjects": 4, "visits": 60},
    "1 subject, 120 visits": {"subjects": 1, "visits": 120},
    "6 subjects daily, with loads": RESOURCES
    | {"subjects": 6, "visits": 60, "every": 1, "loads": True},
}
SHAM_DAYS = ((14.5, 21.0), (62.0, 64.5))
GROUPED = {"subjects": 80, "groups": 2, "differences": 8}
ONE_WAY = {"events": 1, "outcomes": 2}


def on_a_schedule(cohort: mg.Cohort, seed: int) -> mg.Cohort:
    """Move every feature of every subject by the same unrecorded feeding, week by week."""
    rng, week = np.random.default_rng(seed), cohort.samples.set_index("sample")["day"] // 7
    fed = rng.random(week.max() + 1) < 0.3
    layers = {
        name: own * np.exp(np.outer(fed[week[own.index]], rng.normal(0, 0.7, own.shape[1])))
        for name, own in cohort.layers.items()
    }
    return replace(cohort, layers=layers, samples=cohort.samples.assign(day=7 * week.to_numpy()))


def with_antibiotic(seed: int, **options: Any) -> mg.Cohort:
    cohort = gut_cohort(seed, event="antibiotic", recorded=True, **options)
    days = cohort.samples.query("antibiotic == 1").groupby("subject")["day"]
    return replace(
        cohort, events=days.agg(start="min", end="max").reset_index().assign(name="drug")
    )


def null_has_link(subjects: int, visits: int, nuisance: str, seed: int) -> bool:
    simulate = with_antibiotic if nuisance == "a recorded antibiotic" else gut_cohort
    cohort = simulate(seed, null=True, subjects=subjects, visits=visits)
    cohort = on_a_schedule(cohort, seed) if nuisance == "a shared schedule" else cohort
    return bool((marked_findings(cohort)["links"]["q"] <= LEVEL).any())


def sham_has_finding(options: dict[str, Any], seed: int) -> bool:
    return bool(
        (results_of(mg.simulate(seed=seed, **SMALL | options)).events()["q"] <= LEVEL).any()
    )


def runs_with(name: str, found: Any, held: list[bool]) -> list[object]:
    held.append(met := (count := sum(found)) <= MOST_RUNS)
    return [name, f"{count}{'' if met else ' (missed)'}"]


def few_subjects(run: Run, held: list[bool]) -> None:
    def row(subjects: int, visits: int) -> list[str]:
        scores = run(partial(gut_scores, {"subjects": subjects, "visits": visits}), SEEDS)
        goals = FEW[subjects, visits]
        return [f"{subjects} × {visits}", *beside_goals(np.mean(list(scores), 0), goals, held)]

    print_table("gut.py, subjects × visits (and the goals)", HEADER, (row(*one) for one in FEW))
    nulls = [(*size, "nothing else") for size in FEW]
    nulls += [(4, 100, "a shared schedule"), (4, 100, "a recorded antibiotic")]
    rows = (
        runs_with("{} × {}, {}".format(*one), run(partial(null_has_link, *one), RUNS), held)
        for one in nulls
    )
    print_table("gut.py without links", ["Cohorts", f"Runs of {len(RUNS)} with a link"], rows)


def mice(data: Path, sham: tuple[float, float] | None = None) -> pd.DataFrame:
    study = mg.load_study(EXPERIMENTS / "mice.toml", data.parent / "bench")
    if sham:
        real = pd.read_table(study.events.file)
        added = real.drop_duplicates("subject").assign(name="Sham", start=sham[0], end=sham[1])
        study = replace(
            study, events=study.events.model_copy(update={"file": pd.concat([real, added])})
        )
    return mg.test(study).events()


def mice_rows(data: Path, run: Run) -> Iterator[list[object]]:
    real, *shams = run(partial(mice, data), [None, *SHAM_DAYS])
    for event, q in real.groupby("event")["q"]:
        yield [event, f"{(q <= LEVEL).sum()} of {q.count()}"]
    for days, events in zip(SHAM_DAYS, shams, strict=True):
        q = events.query("event == 'Sham'")["q"]
        yield [
            "A sham window, days {:g} to {:g}".format(*days),
            f"{(q <= LEVEL).sum()} of {q.count()}",
        ]


def bioreactors(data: Path, held: list[bool]) -> list[object]:
    layers = {
        "taxa": {"file": "taxa.tsv"},
        "metabolites": {"file": "metabolites.tsv", "values": "absolute"},
    }
    samples = {"file": "samples.tsv", "subject": "subject", "time": "hour"}
    study = {"samples": samples, "layers": layers, "grid": {"omics": "TM"}}
    results = mg.test(mg.load_study(study, data.parent / "bench/shetty2022"))
    links, swapped = results.links(omics="TM"), results.counts("TM").loc[1:, "n_links"]
    held.append(links["q"].count() > 0)
    graded = [(links["grade"] == one).sum() for one in ("direct", "associated")]
    return [
        f"{links['q'].count()} of {len(links)}",
        *graded,
        f"{(swapped > 0).sum()} of {len(swapped)}",
    ]


def by_diagnosis(data: Path, seed: int | None) -> mg.Results:
    """Test iHMP as it is, or with the diagnoses shuffled among the subjects."""
    study = mg.load_study(EXPERIMENTS / "ihmp_diagnosis.toml", data.parent / "bench")
    if seed is not None:
        sheet = pd.read_table(study.samples.file)
        own = sheet.groupby("subject")["diagnosis"].first()
        own[:] = np.random.default_rng(seed).permutation(own)
        sheet["diagnosis"] = sheet["subject"].map(own)
        study = replace(study, samples=study.samples.model_copy(update={"file": sheet}))
    return mg.test(replace(study, omics=("TM",), swaps=0))


def differences_found(data: Path, seed: int | None) -> int:
    return int((by_diagnosis(data, seed).differences()["q"] <= LEVEL).sum())


def planted(options: dict[str, Any], seed: int) -> pd.DataFrame:
    tables = marked_findings(mg.simulate(seed=seed, **options))
    return pd.DataFrame({name: recall_and_false_share(own) for name, own in tables.items()}).T


def two_guts(seed: int) -> pd.DataFrame:
    """Compare two groups of 40 whose mechanisms are unrelated, so that every true link differs."""
    parts = {"G1": gut_cohort(seed), "G2": gut_cohort(seed + 1000)}
    sheets = [
        one.samples.assign(
            sample=name + one.samples["sample"], subject=name + one.samples["subject"], group=name
        )
        for name, one in parts.items()
    ]
    layers = {
        layer: pd.concat(
            one.layers[layer].rename(index=(name + "{}").format) for name, one in parts.items()
        )
        for layer in parts["G1"].layers
    }
    true = pd.concat(one.links for one in parts.values()).drop_duplicates(["source", "target"])
    found = results_of(replace(parts["G1"], samples=pd.concat(sheets), layers=layers)).differences()
    return pd.DataFrame({"differences": recall_and_false_share(with_truth(found, true))}).T


def planted_rows(run: Run, held: list[bool], has_gut: bool) -> Iterator[list[str]]:
    differences = {"differences": (0.10, 0.70)}
    chains = dict.fromkeys(["chains from an event", "chains to an outcome"], (0.15, 0.0))
    chains |= dict.fromkeys(["links from an event", "links to an outcome"], (0.15, 0.0))
    for name, scores, goals in (
        ("Log-linear, 2 × 40 subjects", partial(planted, DENSE | GROUPED), differences),
        ("Consumers and resources, 2 × 40", partial(planted, RESOURCES | GROUPED), differences),
        ("gut.py, 2 × 40 with unrelated links", two_guts, differences),
        ("Log-linear, one window", partial(planted, DENSE | ONE_WAY), chains),
        ("Log-linear, staggered", partial(planted, DENSE | ONE_WAY | {"staggered": True}), chains),
        ("Consumers and resources, one window", partial(planted, RESOURCES | ONE_WAY), chains),
    ):
        if scores is two_guts and not has_gut:
            continue
        means = pd.concat(run(scores, SEEDS)).groupby(level=0).mean()
        for finding, goal in goals.items():
            yield [
                name,
                finding,
                *beside_goals(means.loc[finding, ["false_share", "recall"]], goal, held),
            ]


def main(data: Path) -> bool:
    sys.path.append(str(data.parents[1] / "simulators"))
    held: list[bool] = []
    with ProcessPoolExecutor(2) as pool:
        if has_gut := present(data, GUT_SIMULATOR):
            few_subjects(pool.map, held)
        print_table("The mice", ["Window", "Taxa that change"], mice_rows(data, pool.map))
        rows = (
            runs_with(name, pool.map(partial(sham_has_finding, options), RUNS), held)
            for name, options in SHAMS.items()
        )
        print_table(
            "Sham windows in simulation", ["Cohorts", f"Runs of {len(RUNS)} with a finding"], rows
        )
        header = ["Links with a q", "Direct", "Only associated", "Swaps with a direct link"]
        if present(data, "bench/shetty2022"):
            print_table(
                "Three bioreactors, taxa and metabolites", header, [bioreactors(data, held)]
            )
        header = ["Cohorts", "Finding", "False share", "Recall"]
        print_table(
            "Planted by design (and the goals)", header, planted_rows(pool.map, held, has_gut)
        )
        real, *shuffled = pool.map(partial(differences_found, data), [None, *RUNS])
        rows = [
            ["Differences", real],
            runs_with(f"Shuffled runs with any, of {len(RUNS)}", map(bool, shuffled), held),
        ]
        print_table("iHMP's taxa and metabolites, by diagnosis", ["What", "Found"], rows)
    return all(held)
