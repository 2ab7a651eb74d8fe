"""Real cohorts, against bench experiments, measured carriers, and their own swapped layers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from inputs import present
from measure import EXPERIMENTS, print_table

import metalica_grid as mg
from metalica_grid.data.grades import LEVEL

SWAPS = 40
CACCAE = "Anaerostipes_caccae"
BUTYRATE_MAKERS = {
    *(CACCAE, "Eubacterium_rectale", "Roseburia_intestinalis"),
    *("Coprococcus_comes", "Faecalibacterium_prausnitzii"),
}
COMMUNITIES, BURSTS = "Designed communities", "Bursts that never meet"
FOLDERS = {
    "iHMP, taxa and DNA pathways": ("bench/ihmp_dna", "genes.tsv.gz"),
    "Johnson, taxa and modules": ("bench/johnson2019", "genes.tsv.gz"),
    "iHMP, taxa and metabolites": ("bench/ihmp_dna", "metabolites.tsv.gz"),
    COMMUNITIES: ("bench/venturelli", "metabolites.tsv"),
    BURSTS: ("inputs/disjoint-bursts", "metabolites.tsv"),
}
STUDIES = {
    "iHMP, taxa and RNA pathways": "ihmp_taxa_rna.toml",
    "Mars, taxa and metabolites": "mars.toml",
}
MONOCULTURES = "bench/venturelli/taxon_metabolite.tsv"
GRADES = ["n_links", "n_sets", "n_associated", "n_chains", "n_leads"]

Check = tuple[str, object, bool]  # the goal, what was found, and whether that meets it


def study_of(data: Path, name: str, without: str | None = None) -> mg.Study:
    if name in STUDIES:
        study = mg.load_study(EXPERIMENTS / STUDIES[name], data.parent / "raw")
    else:
        folder, second = FOLDERS[name]
        values = {"values": "absolute"} if name == COMMUNITIES else {}
        taxa: Any = data.parent / folder / "taxa.tsv"
        taxa = pd.read_table(taxa, index_col=0).drop(columns=without) if without else taxa
        layers = {
            "taxa": {"file": taxa, **values, "inoculum": name == COMMUNITIES},
            second.split(".")[0]: {"file": second, **values},
        }
        samples = {"file": "samples.tsv", "subject": "subject", "time": "day"}
        study = mg.load_study({"samples": samples, "layers": layers}, data.parent / folder)
    both = "".join(study.letters[layer] for layer in study.tables)
    return replace(study, omics=(both,), swaps=0)


def tested(data: Path, name: str, swaps: int = 0, without: str | None = None) -> mg.Results:
    return mg.test(replace(study_of(data, name, without), swaps=swaps))


def answers(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    results = tested(data, name, SWAPS)
    return results.links(omics=results.richest), results.counts(results.richest[0])


def stays_direct(data: Path, without: str) -> bool:
    links = tested(data, COMMUNITIES, without=without).links(omics="TM")
    return links.query("source == @CACCAE and target == 'Butyrate'")["q"].item() <= LEVEL


def monocultures(data: Path, links: pd.DataFrame) -> Check:
    truth = pd.read_table(data.parent / MONOCULTURES)
    positive = links.query("lag == 0 and association_q <= @LEVEL and association_effect > 0")
    confirmed = (positive.merge(truth)["kind"] == "produces").sum()
    met = confirmed >= max(12, 0.7 * len(positive))
    return (
        "12 positive associations, and 70%, are confirmed",
        f"{confirmed} of {len(positive)}",
        met,
    )


def communities(data: Path, links: pd.DataFrame, run: Any) -> Iterator[Check]:
    first = f"{links['source'][0]} → {links['target'][0]}"
    met = first == f"{CACCAE} → Butyrate" and links["q"][0] <= LEVEL
    yield "*A. caccae* → butyrate is direct, and first", f"{first}, q = {links['q'][0]:.0e}", met
    raisers = set(links.query("target == 'Butyrate' and q <= @LEVEL and effect > 0")["source"])
    yield "Only known makers raise butyrate", ", ".join(sorted(raisers)), raisers <= BUTYRATE_MAKERS
    if present(data, MONOCULTURES):
        yield monocultures(data, links)
    found = len(tested(data, COMMUNITIES).chains(grade=["mediated", "direct", "lead"]))
    yield "10 chains or leads", found, found >= 10
    others = sorted(set(links.query("lag == 0")["source"]) - {CACCAE})
    kept = sum(run(partial(stays_direct, data), others))
    yield (
        "It stays direct without any one other species",
        f"{kept} of {len(others)}",
        kept == len(others),
    )


def carriers(data: Path, links: pd.DataFrame) -> Check:
    truth = pd.read_table(data.parent / "bench/ihmp_dna/taxon_gene.tsv")
    known = set(zip(truth["source"].str.replace("_", " "), truth["gene"], strict=True))
    taxa, genes = map(set, zip(*known, strict=True))
    direct = links[(links["q"] <= LEVEL) & links["source"].isin(taxa) & links["target"].isin(genes)]
    right = sum(pair in known for pair in zip(direct["source"], direct["target"], strict=True))
    found = f"{right} of {len(direct)} ({right / len(direct):.0%})"
    return "136 direct links, and 70%, are carriers", found, right >= max(136, 0.7 * len(direct))


def roseburia(links: pd.DataFrame) -> Check:
    own = links["source"].str.contains("Roseburia") & links["target"].str.contains("_[Bb]utyrate$")
    q = links.loc[own & (links["association_effect"] > 0), "association_q"].min()
    return "*Roseburia* → butyrate is associated", f"q = {q:.0e}", q <= LEVEL


def alistipes(data: Path) -> Check:
    study = mg.load_study(EXPERIMENTS / "ihmp.toml", data.parent / "raw")
    links = mg.test(replace(study, swaps=0)).links(omics="TM")
    own = links["source"].str.contains("Alistipes") & links["target"].str.contains("(?i)urobilin")
    q = links.loc[own & (links["association_effect"] > 0), "association_q"].min()
    return "*Alistipes* → urobilin is associated", f"q = {q:.0e}", q <= LEVEL


def chemostats(data: Path) -> Iterator[Check]:
    study = mg.load_study(EXPERIMENTS / "garza.toml", data.parent / "bench")
    truth = pd.read_table(data.parent / "bench/garza/taxon_metabolite.tsv")
    found = mg.test(replace(study, swaps=0)).links(omics="TM", max_q=LEVEL)
    found = found.merge(truth, left_on=["source", "target"], right_on=["taxon", "metabolite"])
    agreed = found["kind"].map({"produces": 1, "consumes": -1}) * found["effect"]
    right, wrong = (agreed > 0).sum(), (agreed < 0).sum()
    figure = f"{right} and {wrong}, of {len(found)}"
    yield "4 direct links are confirmed, and none contradicted", figure, right >= 4 and not wrong
    makers = found.query("target == 'Butyrate'")["source"].tolist()
    met = makers == ["Roseburia_intestinalis"]
    yield "Butyrate's only source is *R. intestinalis*", ", ".join(makers), met


def checks(data: Path, name: str, links: pd.DataFrame, run: Any) -> Iterator[Check]:
    if name == COMMUNITIES:
        yield from communities(data, links, run)
    elif name == BURSTS:
        yield "No link of any grade", (graded := (links["grade"] != "").sum()), not graded
    elif "DNA" in name:
        yield carriers(data, links)
    elif "metabolites" in name:
        yield roseburia(links)
    if least := {
        "iHMP, taxa and metabolites": 10,
        "iHMP, taxa and RNA pathways": 60,
        "Johnson, taxa and modules": 30,
    }.get(name):
        direct = len(links.query("lag == 0 and q <= @LEVEL"))
        yield f"{least} direct links from taxa", direct, direct >= least


def report(data: Path, run: Callable[..., Any], held: list[bool]) -> None:
    names = [*(name for name in FOLDERS if present(data, "/".join(FOLDERS[name]))), *STUDIES]
    found = dict(zip(names, run(partial(answers, data), names), strict=True))
    made = [(name, k) for name, (links, _) in found.items() for k in checks(data, name, links, run)]
    made.append(("iHMP, three raw layers", alistipes(data)))
    if present(data, "bench/garza"):
        made += [("Three species in chemostats", one) for one in chemostats(data)]
    held += [met for _, (*_, met) in made]
    rows = [
        [name, goal, f"{figure}{'' if met else ' (missed)'}"] for name, (goal, figure, met) in made
    ]
    print_table("Real cohorts", ["Cohort", "Goal", "Found"], rows)
    rows = []
    for name, (_, counts) in found.items():
        runs = (counts.loc[1:, GRADES] > 0).sum()
        held.append(runs.max() <= 0.15 * SWAPS)
        rows.append([name, *(f"{counts.loc[0, key]:,} ({runs[key]})" for key in GRADES)])
    header = ["Cohort", "Direct", "Sets", "Only associated", "Chains", "Leads"]
    print_table(
        f"Findings (and the runs with any, of {SWAPS} with swapped layers; ≤ 6)", header, rows
    )
