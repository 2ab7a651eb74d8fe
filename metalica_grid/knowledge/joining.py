"""Joining tables of knowledge, and stratified rows, to each other and to a study's variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools
from metalica_grid.core.audit import Audit
from metalica_grid.core.names import last_rank, name_key
from metalica_grid.data.facts import Fact, Knowledge, Prior
from metalica_grid.data.series import Series
from metalica_grid.knowledge.matching import GENUS, HOW, Matcher, ids_in

# These take part in so many reactions that touching one says nothing.
_CURRENCY = frozenset(
    map(
        name_key,
        """
        H(+) H2O water O2 oxygen CO2 H2O2 NH4(+) NH3 ammonia phosphate diphosphate ATP ADP AMP GTP
        GDP GMP UTP UDP UMP CTP CDP CMP NAD NADH NADP NADPH NAD(+) NADP(+) FAD FADH2 FMN FMNH2 CoA
        A AH2 S-adenosyl-L-methionine S-adenosyl-L-homocysteine
        """.split(),  # noqa: SIM905
    )
)
_CURRENCY_IDS = {
    *(f"c{one:05}" for one in (*range(1, 12), 13, 14, 15, 16, 19, 20, 21, 27, 28, 30, 35, 44, 55)),
    *(f"c{one:05}" for one in (61, 63, 75, 80, 105, 112, 144, 1342, 1352, 1847)),
    *(
        f"chebi{one}"
        for one in """
        13193 15377 15378 15379 16240 16526 17499 28938 30616 33019 37563 37565 43474 46398 57287
        57540 57618 57692 57783 57856 57865 57945 58069 58115 58189 58210 58223 58307 58349 59789
        60377 456215 456216
        """.split()  # noqa: SIM905
    ),
}
_is_a_compounds = re.compile(r"c\d|hmdb|chebi").match
_MOST_JOINS = 3
_SIGNS = {"produces": 1, "carries": 1, "raises": 1, "consumes": -1, "lowers": -1, "": 0}


class _Enzymes:
    """Follows a gene through shared names, such as KO to EC, to the compounds that it touches."""

    def __init__(self, facts: Sequence[Fact], matcher: Matcher, compounds: set[int]) -> None:
        self._onward: dict[str, set[str]] = defaultdict(set)
        for fact in facts:
            if not fact.denied and not _is_currency(fact.target):
                for key in _gene_keys(fact.source):
                    self._onward[key].add(fact.target)
        self._matcher, self._compounds, self._reached = matcher, compounds, dict[str, set[int]]()

    def touched_by(self, gene: str) -> set[int]:
        if gene not in self._reached:
            found, names = set[int](), {gene}
            for _ in range(_MOST_JOINS):
                keys = (key for name in names for key in _gene_keys(name))
                names = {one for key in keys for one in self._onward.get(key, ())}
                found |= {at for name in names for at in self._matcher.find(name)} & self._compounds
                # A compound leads on to its users, which is no longer this gene's doing.
                names = {
                    name
                    for name in names
                    if not all(map(_is_a_compounds, ids_in(name)))
                    and not self._compounds & {*self._matcher.find(name)}
                }
            self._reached[gene] = found
        return self._reached[gene]


def _is_currency(name: str) -> bool:
    return name_key(name) in _CURRENCY or not _CURRENCY_IDS.isdisjoint(ids_in(name))


def _gene_keys(name: str) -> set[str]:
    return {*ids_in(name), name_key(name.partition(": ")[0])}


def knowledge_for(
    series: Series,
    facts: Sequence[Fact],
    synonyms: Sequence[tuple[str, str]],
    labels: Mapping[str, str],
    known: Bools | None,
    audit: Audit,
) -> Knowledge:
    """`known` marks the links that the results are checked against."""
    if not facts and series.strata.empty:
        return Knowledge()
    matcher = Matcher(series.names.tolist(), series.layer.tolist(), labels, synonyms)
    names = {name for fact in facts for name in fact[:2]}
    stratified = (series.strata.get(end, ()) for end in ("source", "target"))
    _audit_names(series, names.union(*stratified), matcher, audit)
    strata = _matched_strata(series, matcher)
    shares = _shares(series, strata, matcher, audit)
    if not facts:
        return Knowledge(shares=shares)
    priors, genes, exchanges = _joined_facts(series, facts, strata, matcher)
    kinds = Counter(f"{'not ' if one.denied else ''}{one.kind or 'any link'}" for one in facts)
    counts = [f"{kind}: {count:,}" for kind, count in kinds.items()]
    audit.name("knowledge", counts, "kinds are read")
    listed = np.maximum(priors["up"], priors["down"]) > Prior.CONTRARY
    audit.count("knowledge", listed.sum(), "pairs of variables are listed")
    shared = 0 if known is None else known[priors["source"], priors["target"]].sum()
    if circular := known is not None and bool(2 * shared > known.sum()):
        audit.count("knowledge", shared, "of the known links are priors too, which is circular")
    return Knowledge(priors, shares, genes, exchanges, circular)


def _joined_facts(
    series: Series, facts: Sequence[Fact], strata: pd.DataFrame, matcher: Matcher
) -> tuple[Arrays, pd.DataFrame, pd.DataFrame]:
    taxa, genes = (set(np.flatnonzero(series.layer == one).tolist()) for one in ("taxa", "genes"))
    omic = set(np.flatnonzero(np.isin(series.layer, series.omic_layers)).tolist())
    compounds = omic - taxa - genes
    matched = pd.DataFrame(
        [
            (source, target, *fact[2:], max(first, second, key=HOW.index))
            for fact in facts
            if matcher.find(fact.source)
            for (source, first), (target, second) in product(
                *(matcher.find(one).items() for one in fact[:2])
            )
            # What one species lacks, another of its genus may have.
            if not (fact.denied and GENUS in (first, second))
            and not (source in genes and _is_currency(fact.target))
        ],
        columns=["source", "target", "kind", "denied", "how"],
    ).astype({"source": int, "target": int, "denied": bool})
    exchanges = matched[matched["source"].isin(taxa) & matched["target"].isin(compounds)]
    enzymes = _Enzymes(facts, matcher, compounds)
    carried = list(strata[["taxon", "target", "share", "how"]].itertuples(index=False))
    carried += _carried(facts, matcher, taxa, compounds)
    through = pd.DataFrame(
        [
            (taxon, gene, made, share, how)
            for taxon, gene, share, how in carried
            for made in enzymes.touched_by(gene)
        ],
        columns=["taxon", "gene", "compound", "share", "how"],
    ).drop_duplicates(["taxon", "gene", "compound"])
    named = set(through["gene"])
    places = {gene: min(_own_gene(series, matcher, gene, "genes"), default=-1) for gene in named}
    through["variable"] = through["gene"].map(places)
    touching = [(at, made) for at in genes for made in enzymes.touched_by(series.names[at])]
    return _priors(matched, touching, through, taxa), through, exchanges


def _matched_strata(series: Series, matcher: Matcher) -> pd.DataFrame:
    """A species' part counts for its genus, but that of a genus for none of its species.

    A variable such as "Blautia unclassified" is not the whole genus.
    """

    def is_genus(name: str) -> bool:
        return bool(re.fullmatch(r"(g__)?[A-Z][a-z]+(_[A-Z]+)?", last_rank(name)))

    rows = [
        (at, name, how)
        for name in set(series.strata.get("source", ()))
        for at, how in matcher.find(name).items()
        if series.layer[at] == "taxa" and (how != GENUS or is_genus(series.names[at]))
    ]
    matches = pd.DataFrame(sorted(rows), columns=["taxon", "source", "how"])
    columns = ["source", "target", "share", "layer"]
    return matches.merge(series.strata.reindex(columns=columns).astype({"source": object}))


def _shares(series: Series, strata: pd.DataFrame, matcher: Matcher, audit: Audit) -> Arrays:
    if series.strata.empty:
        return {}
    rows = [
        (one.taxon, at, one.share)
        for one in strata.itertuples()
        for at in _own_gene(series, matcher, one.target, one.layer)
    ]
    shares = pd.DataFrame(rows, columns=["source", "target", "share"]).groupby(["source", "target"])
    shares = shares["share"].sum().clip(upper=1).reset_index()
    shares = shares.astype({"source": int, "target": int, "share": float})
    audit.count("strata", len(series.strata), "links from a taxon to a gene are measured")
    audit.count("strata", len(shares), "of them join two variables of the study")
    return {name: own.to_numpy() for name, own in shares.items()}


def _own_gene(series: Series, matcher: Matcher, name: str, layer: str) -> list[int]:
    """Genes that only share an EC number with a stratum's are other genes."""
    found = {at: how for at, how in matcher.find(name).items() if series.layer[at] == layer}
    first = ids_in(name)[:1]
    return [
        at for at, how in found.items() if how == HOW[0] or ids_in(series.names[at])[:1] == first
    ]


def _carried(
    facts: Sequence[Fact], matcher: Matcher, taxa: set[int], compounds: set[int]
) -> Iterator[tuple[int, str, float, str]]:
    for fact in facts:
        if fact.kind in ("carries", "") and not fact.denied:
            for at, how in matcher.find(fact.source).items():
                if at in taxa and compounds.isdisjoint(matcher.find(fact.target)):
                    yield at, fact.target, np.nan, how


def _priors(
    matched: pd.DataFrame, touching: list[tuple[int, int]], through: pd.DataFrame, taxa: set[int]
) -> Arrays:
    """Give each pair a prior for either sign. What is listed outweighs a denial elsewhere."""
    said: dict[tuple[int, int], list[int]] = defaultdict(lambda: [Prior.UNLISTED] * 2)

    def note(pair: tuple[int, int], sign: int, prior: Prior) -> None:
        for side, own in enumerate((1, -1)):
            if sign in (0, own):
                said[pair][side] = max(said[pair][side], prior)
            elif prior == Prior.LISTED:
                said[pair][side] = max(said[pair][side], Prior.CONTRARY)

    for source, target, kind, denied, _ in matched.itertuples(index=False):
        prior = Prior.CONTRARY if denied else Prior.LISTED
        note((source, target), _SIGNS[kind], prior)
        if kind == "consumes" and source in taxa:  # it grows on what it uses up
            note((target, source), 1, prior)
    for pair in touching:
        note(pair, 0, Prior.LISTED)
    for pair in zip(through["taxon"], through["compound"], strict=True):
        said[pair] = [one or Prior.JOINED for one in said[pair]]
    table = np.array([(*pair, *said[pair]) for pair in sorted(said)], dtype=int).reshape(-1, 4)
    return dict(zip(("source", "target", "up", "down"), table.T.copy(), strict=True))


def _audit_names(series: Series, names: set[str], matcher: Matcher, audit: Audit) -> None:
    best: dict[int, tuple[int, str]] = {}
    for name in names:
        for at, how in matcher.find(name).items():
            best[at] = min(best.get(at, (len(HOW), "")), (HOW.index(how), name))
    for layer in series.omic_layers:
        own = np.flatnonzero(series.layer == layer).tolist()
        for rank, how in enumerate(HOW):
            pairs = [
                f"{series.names[at]} = {best[at][1]}"
                for at in own
                if best.get(at, (-1,))[0] == rank
            ]
            audit.name("knowledge", pairs, f"{layer} match {how}")
        unmatched = series.names[[at for at in own if at not in best]]
        audit.name("knowledge", unmatched, f"{layer} match no name")
