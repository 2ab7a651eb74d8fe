"""What stratified tables and tables of knowledge add, with default settings."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from evidence import SEEDS, gut_cohort
from inputs import GUT_SIMULATOR, present
from measure import EXPERIMENTS, print_table

import metalica_grid as mg
from metalica_grid.api.power import recall_and_false_share, with_truth
from metalica_grid.knowledge.mechanisms import CROSS_FEEDING, GENE

SWAPS = 20
TABLES = ("70% of the true links and 10% of the others", "Only false links", "Shuffled")


def listed_links(cohort: mg.Cohort, table: str, seed: int) -> pd.DataFrame:
    rng, names = np.random.default_rng([seed, 7]), [list(one) for one in cohort.layers.values()]
    pairs = [pair for ends in pairwise([*names, names[0]]) for pair in product(*ends)]
    links = pd.DataFrame(pairs, columns=["source", "target"])
    true = links.merge(cohort.links, "left")["lag"].notna().to_numpy()
    listed = rng.random(len(links)) < np.where(true, 0.7, 0.1)
    if table != TABLES[0]:
        listed = rng.permutation(listed) & (~true if table == TABLES[1] else True)
    return links[listed]


def gut_scores(table: str, seed: int) -> list[float]:
    cohort = gut_cohort(seed, subjects=12)
    study = cohort.study() | {"grid": {"omics": "TGM"}, "evidence": {"swaps": 0}}
    study["knowledge"] = {"files": listed_links(cohort, table, seed)}
    links = with_truth(mg.test(mg.load_study(study)).links(omics="TGM"), cohort.links)
    scores = (
        recall_and_false_share(links.assign(q=links[key])) for key in ("q_without_prior", "q")
    )
    return [one[key] for one in scores for key in ("false_share", "recall")]


def priors(run: Any, held: list[bool]) -> Iterator[list[str]]:
    for table in TABLES:
        scores = np.mean(list(run(partial(gut_scores, table), SEEDS)), axis=0)
        gain = scores[3] - scores[1]
        held.append(met := scores[2] <= 0.1 and gain >= (0.05 if table == TABLES[0] else -0.03))
        yield [table, *(f"{one:.3f}" for one in scores), f"{gain:+.3f}{'' if met else ' (missed)'}"]


def strata(bench: Path, held: list[bool]) -> Iterator[list[object]]:
    for folder, genes in (
        ("shetty2022", {"file": "genes_stratified.tsv.gz"}),
        ("ihmp_dna", {"file": "genes.tsv.gz", "strata": "week0_dna_stratified.tsv.gz"}),
    ):
        samples = {"file": "samples.tsv", "subject": "subject", "time": "day"}
        study = {"samples": samples, "layers": {"taxa": {"file": "taxa.tsv"}, "genes": genes}}
        plan, truth = (
            mg.plan(mg.load_study(study, bench / folder)),
            pd.read_table(bench / folder / "taxon_gene.tsv"),
        )
        found, true = (
            {*zip(one["source"], one["target"], strict=True)} for one in (plan.strata, truth)
        )
        held.append(found == true)
        yield [
            folder,
            len(found),
            len(true),
            len(found ^ true),
            len(plan.knowledge.shares["share"]),
        ]


def mechanisms_in(results: mg.Results, kind: str) -> pd.DataFrame:
    table = results.mechanisms()
    return table[table["kind"] == kind]


def cross_feeding(data: Path, held: list[bool]) -> None:
    plan = mg.plan(
        replace(
            mg.load_study(EXPERIMENTS / "ihmp_njc19.toml", data.parent), omics=("TM",), swaps=SWAPS
        )
    )
    results = mg.test(plan.study)
    leads = mechanisms_in(results, CROSS_FEEDING)
    columns = ["source", "via", "target", "link_grade", "step_2", "note"]
    print_table(
        f"iHMP with NJC19: the first ten of {len(leads)} leads", columns, leads[columns][:10].values
    )
    print("", *(one for one in plan.facts["audit"] if one.scope == "knowledge"), sep="\n")
    # A lead needs a link of some grade.
    swapped = results.counts("TM").loc[1:, ["n_links", "n_sets", "n_associated"]].any(axis=1).sum()
    print(f"\nOf {SWAPS} swapped cohorts, {swapped} have a link that could give a lead.")
    held += [len(leads) > 0, swapped <= 0.15 * SWAPS]


def bioreactors(data: Path) -> Iterator[list[object]]:
    study = mg.load_study(EXPERIMENTS / "bioreactors.toml", data.parent / "bench")
    for name, degree in (("By default", 3), ("With the shared course left in", 0)):
        preprocess = study.preprocess.model_copy(update={"trend_degree": degree})
        results = mg.test(replace(study, preprocess=preprocess, omics=("TM",), swaps=0))
        links, genes = results.links(omics="TM").query("lag == 0"), mechanisms_in(results, GENE)
        first = " → ".join(genes.iloc[0, :3]) if len(genes) else ""
        yield [
            name,
            (links["grade"] != "").sum(),
            len(genes.drop_duplicates(["source", "target"])),
            len(genes),
            first,
        ]


def main(data: Path) -> bool:
    if not present(data, GUT_SIMULATOR, "bench/knowledge", "bench/shetty2022"):
        return True
    sys.path.append(str(data.parents[1] / "simulators"))
    held: list[bool] = []
    with ProcessPoolExecutor(2) as pool:
        header = [
            "The table lists",
            "Without it: false share",
            "Recall",
            "With it: false share",
            "Recall",
            "Gain",
        ]
        print_table("gut.py, 12 subjects", header, priors(pool.map, held))
    header = ["Cohort", "Measured links", "In taxon_gene.tsv", "Differing", "Between variables"]
    print_table("Stratified tables", header, strata(data.parent / "bench", held))
    cross_feeding(data, held)
    header = ["Bioreactors", "Links from taxa to acids", "With a gene", "Genes", "The first"]
    print_table("Genes behind links", header, bioreactors(data))
    return all(held)
