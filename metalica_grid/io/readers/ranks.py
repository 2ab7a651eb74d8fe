"""Choosing one rank of a table that lists parents beside their children."""

import re
from collections import Counter
from collections.abc import Mapping

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError

RANKS = {"k": "kingdom", "d": "kingdom", "p": "phylum", "c": "class", "o": "order"}
RANKS |= {"f": "family", "g": "genus", "s": "species", "t": "strain"}
_WORDS = RANKS | {rank: rank for rank in RANKS.values()}
_WORDS |= {"domain": "kingdom", "superkingdom": "kingdom"}
# R turns the bars of a lineage into points.
_NEXT_RANK = re.compile(r"(?:[|.]|; ?)(?=[a-z]__)")

is_lineage = re.compile(r"[a-z]__").match


def at_one_rank(
    names: dict[int, str],
    annotations: Mapping[str, list[str]],
    rank: str | None,
    source: str,
    layer: str,
    audit: Audit,
) -> dict[int, str]:
    """Keep the rows of one rank, which by default is the species or else the deepest."""
    if rank == "all":
        return names
    if _has_every_rank(list(names.values())):
        clades = {at: _NEXT_RANK.split(name)[-1] for at, name in names.items()}
        rank_of = {at: RANKS.get(one[0]) if is_lineage(one) else None for at, one in clades.items()}
    elif column := _rank_column(annotations):
        clades, rank_of = names, {at: _WORDS.get(column[at].lower()) for at in names}
    elif rank is None:
        return names
    else:
        raise InputError(f"{source} does not list several ranks. Remove rank.")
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


def _has_every_rank(names: list[str]) -> bool:
    lineages = [name for name in names if is_lineage(name)]
    if any(";" not in name and _NEXT_RANK.search(name) for name in lineages):
        return True
    # With semicolons, a short lineage may only mean that nothing deeper could be assigned.
    paths = {tuple(map(str.strip, name.split(";"))) for name in lineages}
    children = [path for path in paths if len(path) > 1]
    return sum(path[:-1] in paths for path in children) > 0.9 * len(children)


def _rank_column(annotations: Mapping[str, list[str]]) -> list[str] | None:
    for title, values in annotations.items():
        named = re.search("rank|lvl|level", title, re.IGNORECASE)
        if named and {"genus", "species"} & {_WORDS.get(one.lower()) for one in set(values)}:
            return values
    return None
