"""What may lie behind a link from a taxon to a compound, and who may feed on it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Floats, Names, taken
from metalica_grid.data.constraints import rows_by_rule
from metalica_grid.data.grades import LINK_GRADES, Grade, claimed_effects, claimed_rates
from metalica_grid.knowledge.matching import GENUS
from metalica_grid.knowledge.queries import MECHANISM_ARRAYS

SHOWN, STRATIFIED, KNOWN = "shown here", "measured", "known"
GENE, CROSS_FEEDING = "gene", "cross-feeding lead"
MOST_GENES, MOST_CONSUMERS, MOST_LEADS = 10, 2, 30
_COLUMNS = list(MECHANISM_ARRAYS)


def shown_links(subsets: Sequence[Arrays], layer: Names) -> pd.DataFrame:
    """List the links that the tests show, with the `grade`, `effect` and `q` of their claims.

    A pair is judged in the first of the subsets that allows it, and at its surer lag.
    """
    tables, judged = [], set[tuple[str, str]]()
    for place, every in enumerate(subsets):
        rules = rows_by_rule(every, layer)
        shown = every["grade"] > Grade.NONE
        for rows in (own for rule, own in rules.items() if rule[:2] in judged):
            shown[rows] = False
        links, judged = taken(every, shown), judged | {rule[:2] for rule in rules}
        grade = links["grade"]
        claims = {"effect": claimed_effects(links, grade), "q": claimed_rates(links, grade)}
        ends = {end: links[end] for end in ("source", "target")}
        more = {"grade": grade, "place": place, "from_taxon": layer[links["source"]] == "taxa"}
        tables.append(pd.DataFrame(ends | claims | more))
    table = pd.concat(tables).sort_values(["place", "grade", "q"], ascending=[True, False, True])
    return table.drop_duplicates(["source", "target"]).drop(columns="place")


def mechanisms(
    found: pd.DataFrame, genes: pd.DataFrame, exchanges: pd.DataFrame, names: Names
) -> pd.DataFrame:
    """List the cross-feeding leads, best first, and then the genes behind each link.

    `found` is a table of `shown_links`, and the other two are those of `Knowledge`.
    """
    parts = [_cross_feeding(found, exchanges, names), _genes(found, genes, names)]
    filled = [one.reindex(columns=_COLUMNS) for one in parts if len(one)]
    table = pd.concat(filled or [pd.DataFrame(columns=_COLUMNS)], ignore_index=True)
    return table.assign(link_grade=[LINK_GRADES[one] for one in table["link_grade"]])


def _step(found: pd.DataFrame, source: pd.Series, target: pd.Series, sign: int = 0) -> Floats:
    """Give the q with which each step was shown here, with this sign if one is asked for."""
    fitting = found[found["effect"] * sign >= 0].set_index(["source", "target"])["q"]
    return np.asarray(fitting.reindex(pd.MultiIndex.from_arrays([source, target])), dtype=float)


def _links(found: pd.DataFrame) -> pd.DataFrame:
    renamed = {"source": "taxon", "target": "compound", "grade": "link_grade"}
    renamed |= {"effect": "link_effect", "q": "link_q"}
    return found[found["from_taxon"]].rename(columns=renamed)


def _genes(found: pd.DataFrame, genes: pd.DataFrame, names: Names) -> pd.DataFrame:
    if genes.empty:
        return pd.DataFrame()
    rows = _links(found).merge(genes)
    gene = rows["variable"]
    rows["q_1"] = _step(found, rows["taxon"], gene, 1)
    rows["q_2"] = _step(found, gene, rows["compound"])
    behind = [rows["share"].notna(), rows["q_1"].notna()]
    rows["step_1"] = np.select(behind, [STRATIFIED, SHOWN], KNOWN)
    rows["step_2"] = np.where(rows["q_2"].notna(), SHOWN, KNOWN)
    keys = ["link_grade", "link_q", "taxon", "compound", "q_2", "share"]
    rows = rows.sort_values(keys, ascending=[False, True, True, True, True, False])
    rows = rows.groupby(["taxon", "compound"]).head(MOST_GENES)
    note = np.where(rows["how"] == GENUS, "the taxon matches only by genus", "")
    ends = {"source": names[rows["taxon"]], "via": rows["gene"], "target": names[rows["compound"]]}
    return rows.assign(**ends, kind=GENE, note=note)


def _cross_feeding(found: pd.DataFrame, exchanges: pd.DataFrame, names: Names) -> pd.DataFrame:
    """A lead needs a direct link, or else an association that the producer is known to explain."""
    if exchanges.empty:
        return pd.DataFrame()
    facts = exchanges.rename(columns={"source": "taxon", "target": "compound"})
    facts = facts.assign(by_genus=facts["how"] == GENUS).sort_values("by_genus")

    def pairs(kind: str, *, denied: bool = False) -> pd.DataFrame:
        own = facts[(facts["kind"] == kind) & (facts["denied"] == denied)]
        return own.drop_duplicates(["taxon", "compound"]).set_index(["taxon", "compound"])

    links = _links(found[found["effect"] > 0]).set_index(["taxon", "compound"])
    links["maker"] = links.index.isin(pairs("produces").index)
    plausible = (links["link_grade"] > Grade.ASSOCIATED) & ~links.index.isin(
        pairs("produces", denied=True).index
    )
    users = pairs("consumes").reset_index()[["taxon", "compound", "by_genus"]]
    users = users.rename(columns={"taxon": "user"})
    users["users"] = users.groupby("compound")["user"].transform("size")
    rows = links[links["maker"] | plausible].reset_index().merge(users).query("taxon != user")
    rows["q_2"] = _step(found, rows["compound"], rows["user"], 1)
    # A compound that falls as its consumer rises is being used in this cohort too.
    rows["drawn_down"] = _step(found, rows["user"], rows["compound"], -1)
    rows["support"] = np.select([rows["q_2"].notna(), rows["drawn_down"].notna()], [2, 1], 0)
    keys = ["support", "link_grade", "maker", "by_genus", "link_q", "drawn_down", "users", "user"]
    rows = rows.sort_values(keys, ascending=[False] * 3 + [True] * 5)
    rows = rows.groupby(["taxon", "compound"]).head(MOST_CONSUMERS)
    # Every compound gets its best lead in before any gets another.
    rows = rows.assign(turn=rows.groupby("compound").cumcount()).sort_values("turn", kind="stable")[
        :MOST_LEADS
    ]
    remarks = {
        "the source is a known producer": rows["maker"],
        "the compound is lower where the target is higher": rows["drawn_down"].notna(),
        "the target matches only by genus": rows["by_genus"],
    }
    notes = ["; ".join(np.array(list(remarks))[own]) for own in np.transpose([*remarks.values()])]
    return rows.assign(
        source=names[rows["taxon"]],
        via=names[rows["compound"]],
        target=names[rows["user"]],
        kind=CROSS_FEEDING,
        step_1=SHOWN,
        q_1=rows["link_q"],
        step_2=np.where(rows["q_2"].notna(), SHOWN, KNOWN),
        note=notes,
    )
