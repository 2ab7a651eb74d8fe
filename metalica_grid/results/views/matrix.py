"""The links from one layer to another, laid out for a heat map."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.data.grades import LINK_GRADES
from metalica_grid.links.tables import judged_in
from metalica_grid.results.results import Results
from metalica_grid.results.views.claims import GRADED, LOOKS, claims_between, with_claims

MOST_ON_A_SIDE = 40


class Matrix(NamedTuple):
    title: str
    sources: Ints
    targets: Ints
    cells: pd.DataFrame  # row by row: each link with its claim, and `shade` from -1 to 1
    limit: float  # the effect at which the colour is full


def graded_links(results: Results) -> pd.DataFrame:
    """List the links that have a grade, the strongest grade first.

    Beside the richest subsets' own are those that only a smaller subset allows, such as from taxa
    to metabolites where the richest puts genes between them.
    """
    homes = judged_in(results.evidence)
    subsets = list(dict.fromkeys([*results.richest, *homes.values()]))
    links = with_claims(results, results.links(omics=subsets, grade=LINK_GRADES[1:]))
    layer, places = results.variables.layer, results.variables.places
    ends = (layer[places(links[end])] for end in ("source", "target"))
    judged = [homes.get(pair) for pair in zip(*ends, strict=True)]
    links = links[links["omics"].isin(results.richest) | (links["omics"] == judged)]
    strength = links["claim"].map(list(LOOKS).index)
    keys = -links["claim_effect"].abs(), links["set"], links["claim_q"], strength
    return links.iloc[np.lexsort(keys)]


def by_layers(results: Results, graded: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """Part links by their ends' layers. Taxa to metabolites come first, then the most numerous."""
    kinds = dict(zip(results.variables.names, results.variables.kind, strict=True))
    graded = graded[graded["claim"].isin(GRADED)]
    parts = graded.groupby([graded[end].map(kinds) for end in ("source", "target")])
    return dict(sorted(parts, key=lambda one: (one[0] != ("taxa", "metabolites"), -len(one[1]))))


def matrix_of(results: Results, layers: tuple[str, str], graded: pd.DataFrame, top: int) -> Matrix:
    """Lay out the `top` sources and targets of the best links, with like ones side by side."""
    kept = graded
    for end in ("source", "target"):
        kept = kept[kept[end].isin(kept[end].unique()[:top])]
    sources = results.variables.places(kept["source"].unique())
    targets = results.variables.places(kept["target"].unique())
    asked = pd.MultiIndex.from_product([sources, targets], names=["source", "target"]).to_frame()
    asked = asked.reset_index(drop=True).assign(lag=-1, omics=(subset := kept["omics"].iloc[0]))
    cells = claims_between(results, asked)
    # A measured link has a share, which is on another scale than the effects.
    effects = cells["claim_effect"].where(cells["claim"].isin(GRADED) & cells["claim_q"].notna())
    limit = float(f"{np.nan_to_num(effects.abs().quantile(0.9)) or 1:.2g}")
    # By the square root, so that a small effect's sign still shows.
    cells = cells.assign(shade=np.sign(effects) * np.sqrt((effects / limit).abs().clip(0, 1)))
    pattern = cells["shade"].fillna(cells["claim"].isin(GRADED).astype(float))
    grid = pattern.to_numpy().reshape(len(sources), -1)
    rows, columns = _alike(grid), _alike(grid.T)
    title = f"Links from {layers[0]} to {layers[1]}, in {subset}"
    if len(kept) < len(graded):
        title += f" ({len(kept):,} of the {len(graded):,} with a grade)"
    order = (rows[:, None] * len(targets) + columns).ravel()
    if subset not in results.richest:
        title += ". The verdict does not count these, since that subset lacks a layer"
    return Matrix(title, sources[rows], targets[columns], cells.iloc[order], limit)


def _alike(grid: Floats) -> Ints:
    return leaves_list(linkage(grid, "ward")) if len(grid) > 2 else np.arange(len(grid))
