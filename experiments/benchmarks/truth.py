"""Cohorts with a known mechanism, and scores against it."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from sklearn.metrics import average_precision_score

import metalica_grid as mg
from metalica_grid.simulation.cohort import chains_of

LAYERS = ("taxa", "genes", "metabolites")


def cohorts(data: Path, kind: str) -> Iterator[mg.Cohort]:
    """Read the folders `cohorts/KIND_*`: a sample sheet, a table for each layer, and truth.tsv."""
    folders = sorted((data.parent / "cohorts").glob(f"{kind}_*"))
    if not folders:
        raise SystemExit(f"{data.parent / 'cohorts'} has no {kind}_* folders.")
    for folder in folders:
        layers = {one: pd.read_table(folder / f"{one}.tsv", index_col=0) for one in LAYERS}
        links = pd.read_table(folder / "truth.tsv", dtype={"lag": int})
        chains = chains_of(links, list(layers["taxa"]))
        yield mg.Cohort(pd.read_table(folder / "samples.tsv"), layers, links, chains, links[:0])


def possible(cohort: mg.Cohort, finding: str) -> int:
    """Count the skeleton's links, or its chains between two taxa."""
    taxa, genes, made = (cohort.layers[one].shape[1] for one in LAYERS)
    links = taxa * genes + genes * made + made * taxa
    return links if finding == "links" else taxa * genes * made * (taxa - 1)


def average_precision(true: pd.Series, rank: pd.Series, candidates: int) -> float:
    """Higher ranks come first. Candidates that are unranked or unlisted share the last place."""
    last = -1e9
    weights = [*[1] * len(true), candidates - len(true)]
    return average_precision_score(
        [*true, False], [*rank.fillna(last), last], sample_weight=weights
    )
