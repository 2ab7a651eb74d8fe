"""What MetaPhlAn, HUMAnN and their kin add to a table of abundances."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError

RANKS = {"k": "kingdom", "p": "phylum", "c": "class", "o": "order", "f": "family", "g": "genus"}
RANKS |= {"d": "kingdom", "s": "species", "t": "strain"}

_SUFFIX = re.compile(
    r"[-_.](abundance|coverage|rpks?|cpm|relab|taxonomic|profiled?|bugs_list|metaphlan\d?|"
    r"humann\d?|kneaddata|bracken|pathabundance|genefamilies|fastq|fq|gz|tsv|txt)$",
    re.IGNORECASE,
)
_NO_FEATURE = re.compile(
    r"(reads_)?unmapped|unintegrated|ungrouped|unclassified|unknown|uniref\d+_unknown|"
    r"(grand )?total|sum",
    re.IGNORECASE,
)
# R turns the bars of a lineage into points.
_CLADE = re.compile(r"[kd]__[^;]*")
_NEXT_RANK = re.compile(r"[|.](?=[pcofgst]__)")
_STRATUM = re.compile(r"\|([gs]__[^|]*|unclassified)$|\.g__.*\.s__")


def sample_matcher(ids: Collection[str]) -> Callable[[str], str | None]:
    """Return a function that finds the sheet's ID for a table's name of a sample."""
    as_r_writes = {
        sample: re.sub(r"^(?=\d)", "X", re.sub(r"[^\w.]", ".", sample)) for sample in ids
    }
    uses = Counter(as_r_writes.values())
    known = {mangled: sample for sample, mangled in as_r_writes.items() if uses[mangled] == 1}
    known |= {sample: sample for sample in ids}

    def match(name: str) -> str | None:
        while name not in known and (shorter := _SUFFIX.sub("", name)) != name:
            name = shorter
        return known.get(name)

    return match


def measured_features(
    names: Sequence[str], rank: str | None, source: str, layer: str, audit: Audit
) -> dict[int, str]:
    """Choose the rows that count each organism or function once, and name them."""
    strata = {n for n in names if _STRATUM.search(n) and not _CLADE.fullmatch(n)}
    totals = {n for n in names if _NO_FEATURE.fullmatch(n.partition(":")[0])}
    audit.name(layer, strata, "rows are one organism's part of a community total, and are left out")
    audit.name(layer, totals, "rows are no feature, and are left out")
    chosen = {
        at: name for at, name in enumerate(names) if name not in strata and name not in totals
    }
    if not chosen:
        held = "rows split by organism" if strata else ", ".join(sorted(totals))
        raise InputError(f"{source} holds only {held}. Give a table with totals of real features.")
    if not any(_NEXT_RANK.search(name) and _CLADE.fullmatch(name) for name in chosen.values()):
        if rank is not None:
            raise InputError(f"{source} is no MetaPhlAn table, so it has no ranks. Remove rank.")
        return chosen

    clades = {at: _NEXT_RANK.split(name)[-1] for at, name in chosen.items()}
    rank_of = {
        at: RANKS.get(clade[:1]) if clade[1:3] == "__" else None for at, clade in clades.items()
    }
    held_ranks = list(dict.fromkeys(filter(None, rank_of.values())))
    rank = rank or (held_ranks[0] if len(held_ranks) == 1 else "species")
    if rank not in held_ranks:
        raise InputError(
            f"{source} has no {rank} rows. Set rank to one of {', '.join(held_ranks)}."
        )
    audit.name(
        layer,
        [chosen[at] for at in chosen if rank_of[at] != rank],
        f"rows are not {rank}, and are left out",
    )
    uses = Counter(clades.values())
    return {
        at: c if uses[c] == 1 else chosen[at] for at, c in clades.items() if rank_of[at] == rank
    }
