"""Seeded raw cohorts with a known mechanism."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, product
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.errors import InputError

_BURN_IN = 20
_SPREAD = 0.4  # of a week's own noise, on the log scale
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
    rng = np.random.default_rng(seed)
    stems = {"taxon": taxa, "gene": genes, "metabolite": metabolites, "hidden": hidden}
    names = {
        stem: [f"{stem}_{k + 1:0{len(str(n))}}" for k in range(n)] for stem, n in stems.items()
    }
    links, confounded = _mechanism(rng, names, chains, confounders, extra, effect)
    if not lagged:
        links, confounded = links[links["lag"] == 0], confounded[:0]
    shape = (_BURN_IN + visits, subjects, sum(stems.values()))
    noise = rng.standard_t(3, shape) / np.sqrt(3) if heavy_tails else rng.normal(size=shape)
    logs = _dynamics(rng, names, links, noise, memory, saturating)

    who, week = np.nonzero(rng.random((subjects, visits)) >= missed)
    day = 7 * week + rng.integers(0, 3, len(week))
    people = [f"P{k + 1:0{len(str(subjects))}}" for k in who]
    ids = pd.Index([f"{p}.D{d}" for p, d in zip(people, day, strict=True)], name="sample")
    layers = {}
    for layer, stem in zip(sizes, names, strict=False):
        measured = _measure(rng, logs[stem][who, week], depth if layer != "metabolites" else None)
        table = pd.DataFrame(measured, ids, names[stem])
        layers[layer] = table[rng.random(len(ids)) >= missed / 3]
    samples = pd.DataFrame({"sample": ids, "subject": people, "day": day})
    visible = links[~links["source"].isin(names["hidden"])].reset_index(drop=True)
    return Cohort(samples, layers, visible, chains_of(visible, names["taxon"]), confounded)


def _mechanism(
    rng: np.random.Generator,
    names: Mapping[str, list[str]],
    chains: int,
    confounders: int,
    extra: int,
    effect: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    unused = {stem: rng.permutation(own).tolist() for stem, own in names.items()}
    links, confounded = [], []
    for _ in range(chains):
        source, gene, made, target = (
            unused[s].pop() for s in ("taxon", "gene", "metabolite", "taxon")
        )
        links += [(source, gene, 0), (gene, made, 0), (made, target, 1)]
    for stem in ["metabolite"] * confounders + ["hidden"] * len(names["hidden"]):
        cause, pair = unused[stem].pop(), sorted(unused["taxon"].pop() for _ in range(2))
        links += [(cause, taxon, 1) for taxon in pair]
        confounded.append((cause, *pair, stem == "hidden"))
    # No taxon both drives and is driven, so there is no loop that could run away.
    driven = sorted({target for _, target, lag in links if lag} | set(unused["taxon"][::2]))
    drivers = sorted(set(names["taxon"]) - set(driven))
    layers = [drivers, names["gene"], names["metabolite"], driven]
    for (sources, targets), lag in zip(pairwise(layers), (0, 0, 1), strict=True) if extra else ():
        free = [link for link in product(sources, targets, [lag]) if link not in links]
        links += [free[at] for at in rng.permutation(len(free))[:extra]]
    effects = effect * rng.choice([-1, 1], len(links))
    return (
        pd.DataFrame(links, columns=["source", "target", "lag"]).assign(effect=effects),
        pd.DataFrame(confounded, columns=["confounder", "first", "second", "hidden"]),
    )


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


def _dynamics(
    rng: np.random.Generator,
    names: Mapping[str, list[str]],
    links: pd.DataFrame,
    noise: Floats,
    memory: float,
    saturating: bool,
) -> dict[str, Floats]:
    """Return each kind's log abundances, as `[subject, week, variable]`."""
    every = [name for own in names.values() for name in own]
    state, weeks, subjects = noise.copy(), len(noise) - _BURN_IN, noise.shape[1]
    steps = [(every.index(s), every.index(t), lag, size) for s, t, lag, size in links.to_numpy()]
    steps.sort(key=lambda step: step[1])  # taxa first, so each source is final before it is used
    for week in range(1, len(state)):
        state[week] += memory * state[week - 1]
        for source, target, lag, size in steps:
            cause = state[week - lag, :, source]
            state[week, :, target] += size * (1.5 * np.tanh(cause) if saturating else cause)
    trend = np.linspace(-0.5, 0.5, weeks)[:, None] * rng.normal(0, 0.5, len(every))
    levels = rng.normal(0, 1, len(every)) + rng.normal(0, 0.7, (subjects, 1, len(every)))
    logs = _SPREAD * state[_BURN_IN:].swapaxes(0, 1) + trend + levels
    ends = np.cumsum([len(own) for own in names.values()])
    return dict(zip(names, np.split(logs, ends[:-1], axis=2), strict=True))


def _measure(rng: np.random.Generator, logs: Floats, depth: int | None) -> Floats | Ints:
    amounts, size = np.exp(logs), rng.lognormal(0, 0.3, len(logs))
    if depth is None:
        intensities = (1e4 * amounts * size[:, None]).round()
        return np.where(intensities >= 200, intensities, 0.0)
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return rng.multinomial(np.ceil(depth * size).astype(int), shares)
