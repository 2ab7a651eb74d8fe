"""Choosing one rank of a table that lists parents beside their children."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.io.abundances.layout import TableLayout
from metalica_grid.io.tables.text import as_text, is_missing

RANKS = {"k": "kingdom", "d": "kingdom", "p": "phylum", "c": "class", "o": "order"}
RANKS |= {"f": "family", "g": "genus", "s": "species", "t": "strain"}
_WORDS = RANKS | {rank: rank for rank in RANKS.values()}
_WORDS |= {"domain": "kingdom", "superkingdom": "kingdom"}
_SAMPLES_CHECKED = 5
# R turns the bars of a lineage into points.
_NEXT_RANK = re.compile(r"(?:[|.]|; ?)(?=[a-z]__)")

is_lineage = re.compile(r"[a-z]__").match

Totals = Callable[[dict[int, int]], bool]
Ranked = tuple[dict[int, str], dict[int, str | None]]  # each row's clade, and its rank


def at_one_rank(
    names: dict[int, str],
    layout: TableLayout,
    samples: list[int],
    rank: str | None,
    source: str,
    layer: str,
    audit: Audit,
) -> dict[int, str]:
    """Keep the rows of one rank, which by default is the species or else the deepest."""
    if rank == "all":
        return names

    def totals(depths: dict[int, int]) -> bool:
        """Say whether the highest rank holds all the others, and is not just what was left."""
        values = layout.read(samples[:_SAMPLES_CHECKED], list(depths))
        sums = pd.DataFrame(values.T).groupby(np.array([*depths.values()])).sum().to_numpy()
        return bool((values < 0).any() or (sums[0] >= 0.9 * sums).all())

    depth = _depths_if_nested(names, totals)
    if found := _by_lineage(names, nested=bool(depth)) or _by_column(names, layout, totals):
        return _of_rank(names, *found, rank, source, layer, audit)
    if rank is not None:
        raise InputError(f"{source} does not name several ranks. Remove rank.")
    if not depth:
        return names
    # Two levels are functions and their organisms; more are a taxonomy without prefixes.
    level = deepest if (deepest := max(depth.values())) > 2 else 1
    others = [names[at] for at in names if depth[at] != level]
    audit.name(layer, others, "rows are parts or sums of other rows, and are left out")
    return {at: name for at, name in names.items() if depth[at] == level}


def _depths_if_nested(names: dict[int, str], totals: Totals) -> dict[int, int]:
    paths = {at: tuple(map(str.strip, re.split("[;|]", name))) for at, name in names.items()}
    depth, listed = {at: len(path) for at, path in paths.items()}, set(paths.values())
    children = [path[:-1] in listed for path in listed if len(path) > 1]
    return depth if sum(children) > 0.9 * len(children) and totals(depth) else {}


def _by_lineage(names: dict[int, str], *, nested: bool) -> Ranked | None:
    lineages = [name for name in names.values() if is_lineage(name)]
    if not any(nested or (";" not in one and _NEXT_RANK.search(one)) for one in lineages):
        return None
    clades = {at: _NEXT_RANK.split(name)[-1] for at, name in names.items()}
    ranks = {at: RANKS.get(one[0]) if is_lineage(one) else None for at, one in clades.items()}
    return clades, ranks


def _by_column(names: dict[int, str], layout: TableLayout, totals: Totals) -> Ranked | None:
    column, order = _rank_column(layout.annotations), list(RANKS.values())
    rank_of = {at: _WORDS.get(column[at].lower()) for at in names} if column else {}
    depth = {at: order.index(one) for at, one in rank_of.items() if one}
    return (names, rank_of) if depth and totals(depth) else None


def _of_rank(
    names: dict[int, str],
    clades: dict[int, str],
    rank_of: dict[int, str | None],
    rank: str | None,
    source: str,
    layer: str,
    audit: Audit,
) -> dict[int, str]:
    held = [one for one in dict.fromkeys(RANKS.values()) if one in set(rank_of.values())]
    rank = rank or ("species" if "species" in held or not held else held[-1])
    if rank not in held:
        raise InputError(
            f"{source} has no {rank} rows. Set rank to one of {', '.join([*held, 'all'])}."
        )
    others = [names[at] for at in names if rank_of[at] != rank]
    audit.name(layer, others, f"rows are not {rank}, and are left out")
    uses = Counter(clades.values())
    return {at: c if uses[c] == 1 else names[at] for at, c in clades.items() if rank_of[at] == rank}


def _rank_column(annotations: Mapping[str, list[str]]) -> list[str] | None:
    for title, values in annotations.items():
        named = bool(re.search("rank|lvl|level", title, re.IGNORECASE))
        named = named and not re.search("lowest|assigned|best", title, re.IGNORECASE)
        if named and {"genus", "species"} & {_WORDS.get(one.lower()) for one in set(values)}:
            return values
    return None


def taxonomy_labels(names: Sequence[str], taxonomy: pd.DataFrame) -> dict[str, str]:
    """Label each feature by its deepest rank, if there are columns of ranks or one of lineages."""
    titles, text = [str(one).lower() for one in taxonomy], taxonomy.astype(object).map(as_text)
    ranks = [titles.index(one) for one in dict.fromkeys(RANKS.values()) if one in titles]
    whole = [at for at, one in enumerate(titles) if one in ("taxon", "taxonomy", "lineage")]
    if "genus" in titles:
        lineages = text.iloc[:, ranks].to_numpy().tolist()
    else:
        lineages = [re.split("[;|]", one) for at in whole[:1] for one in text.iloc[:, at]]
    labels = {}
    for name, lineage in zip(names, lineages, strict=False):
        bare = (re.sub(r"^[a-z]__", "", one.strip()) for one in lineage)
        # DADA2 gives a species without its genus.
        if named := [one for one in bare if not is_missing(one)]:
            labels[name] = " ".join(named[-2:]) if named[-1][0].islower() else named[-1]
    return labels
