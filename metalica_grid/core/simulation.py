"""Seeded raw cohorts with a known mechanism."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.mechanisms import BURN_IN, as_shares, consumer_resource, log_linear, planted

MECHANISMS = ("log-linear", "consumer-resource")
_BATCHES, _FLARE_DAYS = 6, 25
_STUDY = """\
# A simulated cohort. links.csv, chains.csv and confounded.csv hold the truth.
seed = 1

[samples]
file = "samples.tsv"
subject = "subject"
time = "day"

[layers.taxa]
file = "taxa.tsv"
[layers.genes]
file = "genes.tsv"
[layers.metabolites]
file = "metabolites.tsv"

[grid]
omics = ["T", "TG", "TM", "TGM"]

[methods.dbn]
max_parents = [3, 4]
constraint = ["skeleton", "augmented"]
"""


@dataclass(frozen=True)
class Cohort:
    samples: pd.DataFrame  # sample, subject, day
    layers: Mapping[str, pd.DataFrame]  # samples in rows
    links: pd.DataFrame  # source, target, lag, effect; without own lags and hidden causes
    chains: pd.DataFrame  # source, via, target: taxon to gene to metabolite to taxon
    confounded: pd.DataFrame  # confounder, first, second, hidden: taxa with a common cause

    def write(self, folder: str | PathLike[str]) -> Path:
        """Write the tables, the truth and a study file into a new folder. Return the study file."""
        folder = Path(folder)
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder for the cohort.")
        folder.mkdir(parents=True, exist_ok=True)
        self.samples.to_csv(folder / "samples.tsv", sep="\t", index=False)
        for name, table in self.layers.items():
            table.to_csv(folder / f"{name}.tsv", sep="\t")
        for name in ("links", "chains", "confounded"):
            getattr(self, name).to_csv(folder / f"{name}.csv", index=False)
        (folder / "study.toml").write_text(_STUDY, encoding="utf-8")
        return folder / "study.toml"


def simulate(
    *,
    subjects: int = 40,
    visits: int = 20,
    taxa: int = 24,
    genes: int = 24,
    metabolites: int = 16,
    chains: int = 4,
    confounders: int = 2,
    hidden: int = 0,
    extra: int = 0,
    lagged: bool = True,
    effect: float = 0.6,
    memory: float = 0.4,
    saturating: bool = False,
    heavy_tails: bool = False,
    missed: float = 0.1,
    depth: int = 50_000,
    mechanism: str = "log-linear",
    water: float = 0.0,
    batch: float = 0.0,
    flare: bool = False,
    irregular: bool = False,
    measured: Sequence[float] = (1, 1, 1),
    seed: int = 1,
) -> Cohort:
    """Simulate a cohort as a lab would get it: counts of taxa and genes, and intensities.

    Parameters
    ----------
    subjects, visits : int
        Subjects have levels of their own and share a trend. Visits are weekly, up to a day off.
    taxa, genes, metabolites : int
        The layers' sizes. Metabolites are diluted by sample, and 0 below detection.
    chains : int
        In each, a taxon drives a gene, which drives a metabolite, which feeds another taxon a week
        later.
    confounders, hidden : int
        Metabolites, and unmeasured ones, that feed two taxa. No variable has two such roles.
    extra : int
        Further links of each of the three kinds, which let chains branch and merge.
    lagged : bool
        Whether any link leads into a taxon.
    effect, saturating
        Effects have a random sign. They are linear on the log scale, which flatters linear
        learners, unless they are saturating.
    memory : float
        The share of last week's value that a variable keeps, so that effects add up.
    heavy_tails : bool
        Whether a variable's own noise is Student's t with 3 degrees of freedom, or else normal.
    missed : float
        The chance of missing a visit. A third as often, one layer's sample is lost.
    depth : int
        The usual number of reads in a sample.
    mechanism : str
        "log-linear", or "consumer-resource", in which taxa grow on metabolites and use them up.
        There an effect is the source's share of the target's supply, and `memory`, `saturating`
        and `heavy_tails` do not apply.
    water : float
        The spread of features' responses, on the log scale, to a hidden factor of each stool.
    batch : float
        The spread of features' shifts in each of six batches, which the sheet records.
    flare, irregular : bool
        Whether each subject has one unrecorded flare that moves every layer, and whether visits
        are two days to several weeks apart. Both need the consumer-resource mechanism.
    measured : three floats
        The shares of visits at which taxa, genes and metabolites are measured.
    seed : int
        Decides everything.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> len(mg.simulate(subjects=10, chains=2).chains)
    2
    """
    sizes = {"taxa": taxa, "genes": genes, "metabolites": metabolites}
    needed = (2 * (chains + confounders + hidden), chains, chains + confounders)
    if (
        min(subjects, visits, depth, *sizes.values()) < 1
        or min(chains, confounders, hidden, extra) < 0
        or not (0 <= missed < 1 and 0 <= memory < 1)
    ):
        raise InputError("Sizes must be positive, and missed and memory shares below 1.")
    for (layer, size), least in zip(sizes.items(), needed, strict=True):
        if size < least:
            raise InputError(
                f"That mechanism needs {least} {layer}. Add some, or ask for fewer chains."
            )
    if mechanism not in MECHANISMS:
        raise InputError(f"There is no mechanism '{mechanism}'. {suggest(mechanism, MECHANISMS)}")
    linear = mechanism == MECHANISMS[0]
    if (flare or irregular) if linear else (saturating or heavy_tails or memory != 0.4):
        raise InputError(
            "flare and irregular need the consumer-resource mechanism, and memory, saturating and "
            "heavy_tails the log-linear one."
        )
    if min(water, batch) < 0 or len(measured) != 3 or not all(0 < one <= 1 for one in measured):
        raise InputError("water and batch cannot be negative, and measured is three shares.")
    # The lab has a stream of its own, so that a nuisance changes nothing else.
    rng, lab = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    stems = {"taxon": taxa, "gene": genes, "metabolite": metabolites, "hidden": hidden}
    names = {
        stem: [f"{stem}_{k + 1:0{len(str(n))}}" for k in range(n)] for stem, n in stems.items()
    }
    links, confounded = planted(rng, names, chains, confounders, extra, effect)
    if not lagged:
        links, confounded = links[links["lag"] == 0], confounded[:0]
    if linear:
        shape = (BURN_IN + visits, subjects, sum(stems.values()))
        noise = rng.standard_t(3, shape) / np.sqrt(3) if heavy_tails else rng.normal(size=shape)
        logs = log_linear(rng, names, links, noise, memory, saturating)
    who, week = np.nonzero(rng.random((subjects, visits)) >= missed)
    day = 7 * week + rng.integers(0, 3, len(week))
    if irregular:
        day = (2 + lab.geometric(0.2, (subjects, visits))).cumsum(axis=1)[who, week]
    if not linear:
        since = np.arange(day.max(initial=0) + 1) - lab.uniform(0, 7 * visits, (subjects, 1))
        links, flaring = as_shares(links), flare & (since >= 0) & (since < _FLARE_DAYS)
        logs = consumer_resource(rng, names, links, flaring)
    people = [f"P{k + 1:0{len(str(subjects))}}" for k in who]
    ids = pd.Index([f"{p}.D{d}" for p, d in zip(people, day, strict=True)], name="sample")
    layers, wetness, plate = {}, lab.normal(size=len(ids)), lab.integers(_BATCHES, size=len(ids))
    for (layer, size), stem, share in zip(sizes.items(), names, measured, strict=False):
        amounts = (
            logs[stem][who, week if linear else day] + lab.normal(0, batch, (_BATCHES, size))[plate]
        )
        amounts += np.outer(wetness, lab.normal(0, water, size))
        seen = _measure(rng, amounts, depth if layer != "metabolites" else None)
        kept = (rng.random(len(ids)) >= missed / 3) & (lab.random(len(ids)) < share)
        layers[layer] = pd.DataFrame(seen, ids, names[stem])[kept]
    samples = pd.DataFrame({"sample": ids, "subject": people, "day": day})
    samples = samples.assign(batch=[f"B{one + 1}" for one in plate]) if batch else samples
    visible = links[~links["source"].isin(names["hidden"])].reset_index(drop=True)
    return Cohort(samples, layers, visible, chains_of(visible, names["taxon"]), confounded)


def chains_of(links: pd.DataFrame, taxa: list[str]) -> pd.DataFrame:
    """List the paths of three links from one taxon to another."""
    pairs = list(zip(links["source"], links["target"], strict=True))
    paths = [[taxon] for taxon in taxa]
    for _ in range(3):
        paths = [
            [*path, target] for path in paths for source, target in pairs if source == path[-1]
        ]
    rows = [(source, f"{gene} > {made}", target) for source, gene, made, target in paths]
    return pd.DataFrame(
        [row for row in rows if row[0] != row[2]], columns=["source", "via", "target"]
    )


def _measure(rng: np.random.Generator, logs: Floats, depth: int | None) -> Floats | Ints:
    amounts, size = np.exp(logs), rng.lognormal(0, 0.3, len(logs))
    if depth is None:
        intensities = (1e4 * amounts * size[:, None]).round()
        return np.where(intensities >= 200, intensities, 0.0)
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return rng.multinomial(np.ceil(depth * size).astype(int), shares)
