"""Stratified tables, whose rows say how much of each gene each taxon accounts for."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats
from metalica_grid.io.abundances.layout import TableLayout
from metalica_grid.io.abundances.ranks import is_lineage

STRATA_COLUMNS = ["source", "target", "share", "samples"]
_ORGANISM = re.compile(r"(.*)\|([gs]__[^|]*|unclassified(?:\.t__[^|]*)?)|(.*?)\.(g__.*\.s__.*)")
_NO_GENE = re.compile(r"UN(MAPPED|INTEGRATED|GROUPED)\b|UniRef\d+_unknown")

Strata = dict[str, dict[int, str]]  # by gene, the taxon of each of its rows


def strata_in(layout: TableLayout) -> Strata:
    """Find the rows named `gene|taxon`. A bar in any other name is left alone."""
    names = [name for name, _ in layout.features]
    listed, found = set(names), defaultdict[str, dict[int, str]](dict)
    for at, name in enumerate(names):
        gene, bar, taxon = name.rpartition("|")
        if is_lineage(name):
            continue
        if marked := _ORGANISM.fullmatch(name):
            gene, taxon = filter(None, marked.groups())
        elif not bar or "|" in gene or not (gene in listed or layout.predicted):
            continue
        found[gene][at] = _species(taxon)
    return dict(found)


def _species(taxon: str) -> str:
    ranks = dict(re.findall(r"(?:^|\.)([a-z])__(.*?)(?=\.[a-z]__|$)", taxon))
    return ranks.get("s") or ranks.get("g") or taxon.partition(".t__")[0]


def with_totals(layout: TableLayout, strata: Strata) -> TableLayout:
    """Give a table of totals alone. A gene that has no row for its total gets its parts' sum."""
    parts = {at for rows in strata.values() for at in rows}
    kept = [at for at in range(len(layout.features)) if at not in parts]
    summed = sorted(strata.keys() - {layout.features[at][0] for at in kept})
    rows = [[at] for at in kept] + [list(strata[gene]) for gene in summed]
    names = [*(layout.features[at][0] for at in kept), *summed]

    def read(samples: list[int], features: list[int]) -> Floats:
        values = layout.read(samples, [at for one in features for at in rows[one]])
        starts = np.cumsum([0, *(len(rows[one]) for one in features[:-1])])
        return np.add.reduceat(values, starts, 1)

    return replace(
        layout,
        features=[
            (name, layout.features[own[0]][1]) for name, own in zip(names, rows, strict=True)
        ],
        read=read,
        place=lambda sample, feature: layout.place(sample, rows[feature][0]),
        is_text=lambda feature, samples: layout.is_text(rows[feature][0], samples),
        annotations={
            key: [notes[own[0]] for own in rows] for key, notes in layout.annotations.items()
        },
    )


def measured_links(layout: TableLayout, strata: Strata, excluded: Collection[int]) -> pd.DataFrame:
    """List each taxon that has a part of a gene, with its mean `share` where the gene is found.

    What a taxon carries is no property of a visit, so every sample counts but the `excluded`.
    """
    named = ((at, name) for at, (name, _) in enumerate(layout.samples) if at not in excluded)
    samples = [at for at, name in named if name not in layout.annotations]
    pairs = [(taxon, gene) for gene, own in strata.items() for taxon in own.values()]
    rows = [at for own in strata.values() for at in own]
    parts = pd.DataFrame(layout.read(samples, rows).T, pd.MultiIndex.from_tuples(pairs))
    parts = parts.groupby(level=[0, 1]).sum()  # of a species' strains
    listed = {name: at for at, (name, _) in enumerate(layout.features) if name in strata}
    totals = pd.DataFrame(layout.read(samples, [*listed.values()]).T if listed else None, [*listed])
    # A pathway's parts need not add up to it.
    totals = pd.concat([totals, parts.groupby(level=1).sum()]).groupby(level=0).max()
    shares = parts / totals.loc[parts.index.get_level_values(1)].to_numpy(float)
    found = pd.DataFrame({"share": shares.mean(axis=1), "samples": (parts > 0).sum(axis=1)})
    found = found.reset_index(names=STRATA_COLUMNS[:2])
    found = found.query("samples > 0 and source != 'unclassified'")
    return found[~found["target"].str.match(_NO_GENE)].reset_index(drop=True)
