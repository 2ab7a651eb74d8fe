"""The stored links as labelled tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Ints, Names, joined, taken
from metalica_grid.data.constraints import rows_by_rule, rules_of
from metalica_grid.data.facts import PRIORS
from metalica_grid.data.grades import (
    BASES,
    LINK_GRADES,
    MEASURED,
    REASONS,
    Reason,
    is_tested,
    shown_grade,
)
from metalica_grid.io.stores.evidence import Evidence, read_once
from metalica_grid.links.listing import LinkFilter, surest_first
from metalica_grid.question.protocol import Pages
from metalica_grid.stats.joint import LinkGraph

LINK_COLUMNS = (
    *("omics", "source", "target", "lag", "effect", "low", "high", "p", "q", "grade", "subjects"),
    *("known", "association_effect", "association_q", "set", "set_q", "within_effect"),
    *("between_effect", "rests_on", "why_not_direct", "share", "prior", "prior_weight"),
    *("q_without_prior", "association_q_without_prior", "se", "df"),
)
_SHOWN_FEATURES = 5


def link_pages(
    evidence: Evidence, subsets: Sequence[str], wanted: LinkFilter, rows: int | None = None
) -> Pages:
    """List the subsets' links, surest first, `rows` at a time or else whole."""
    tables = [evidence.links(one, wanted.variables) for one in subsets]
    table, row = surest_first(tables, wanted)
    for page in np.split(np.arange(len(row)), range(rows, len(row), rows) if rows else []):
        parts = [taken(own, row[page][table[page] == at]) for at, own in enumerate(tables)]
        links = taken(joined(parts), np.argsort(np.argsort(table[page], kind="stable")))
        yield _labelled(evidence, links, np.array(subsets, dtype=object)[table[page]])


def _labelled(evidence: Evidence, links: Arrays, omics: Names) -> pd.DataFrame:
    names, grade, why = evidence.variables.names, shown_grade(links), links["why_not_direct"]
    why = np.where((grade == MEASURED) & (why != Reason.PREDICTED), Reason.NONE, why)
    columns = links | {"omics": omics, "grade": grade, "why_not_direct": why}
    words = {"grade": LINK_GRADES, "rests_on": BASES, "why_not_direct": REASONS, "prior": PRIORS}
    for name, own in (words | {"source": names, "target": names}).items():
        if name in columns:
            columns[name] = np.array(own, dtype=object)[columns[name]]
    explained, in_set = why == Reason.VARIABLE, links["set"] > 0
    by = links["explained_by"][explained]
    own_past = (by == links["source"][explained]) | (by == links["target"][explained])
    columns["why_not_direct"][explained] += (
        np.where(own_past, " the past of ", " ").astype(object) + names[by]
    )
    withheld = (evidence.facts["smoothed"] & (links["lag"] > 0)) | (not evidence.facts["real_time"])
    columns["why_not_direct"][withheld] = "not tested, because the series are smoothed"
    columns["set"] = np.full(len(in_set), "", dtype=object)
    columns["set"][in_set] = omics[in_set] + "-" + links["set"][in_set].astype(str).astype(object)
    columns |= {name: links[name].astype(int) for name in ("lag", "subjects")}
    return pd.DataFrame({name: columns[name] for name in LINK_COLUMNS if name in columns})


def links_between(
    evidence: Evidence, subset: str, source: Ints, target: Ints, lag: Ints
) -> pd.DataFrame:
    """Look links up by their ends, at the surer lag where `lag` is -1.

    The index says which was asked for. A link that is not allowed has no row.
    """
    size, lags = len(evidence.variables), np.arange(2)
    rows = evidence.rows(subset, lags, source[:, None], target[:, None])
    held = (rows >= 0) & (lag[:, None] != lags[::-1])
    allowed = np.flatnonzero(held.any(axis=1) & (np.maximum(source, target) < size))
    links = taken(evidence.links(subset), np.where(held, rows, rows[:, ::-1])[allowed].ravel())
    links = taken(links, LinkGraph(links, size).surest(np.arange(len(allowed) * 2).reshape(-1, 2)))
    omics = np.full(len(allowed), subset, dtype=object)
    return _labelled(evidence, links, omics).set_index(allowed)


@read_once
def judged_in(evidence: Evidence) -> dict[tuple[str, str], str]:
    """Give the richest subset that allows links from one layer to another, by the two layers."""
    judged: dict[tuple[str, str], str] = {}
    for subset in sorted(evidence.subsets, key=len, reverse=True):
        for source, target, _ in sorted(rules_of(evidence.links(subset), evidence.variables.layer)):
            # A layer's links to itself mostly stand for what its subset leaves out.
            if source != target or source == "taxa" or subset in evidence.richest:
                judged.setdefault((source, target), subset)
    return judged


def tests_by_variable(evidence: Evidence) -> Ints:
    """Count the tested links in which each variable takes part, where they are `judged_in`."""
    counts, judged = np.zeros(len(evidence.variables), dtype=np.int64), judged_in(evidence)
    for subset in set(judged.values()):
        tested = is_tested(links := evidence.links(subset))
        for rule, rows in rows_by_rule(links, evidence.variables.layer).items():
            if judged.get(rule[:2]) == subset:
                ends = [links[end][rows[tested[rows]]] for end in ("source", "target")]
                counts += np.bincount(np.concatenate(ends), minlength=len(counts))
    return counts


def factor_table(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for subset in evidence.subsets:
        factors = evidence.arrays(f"{subset}/factors")
        for at, loading in enumerate(factors.get("loading", ())):
            features = evidence.variables.names[np.argsort(-np.abs(loading))[:_SHOWN_FEATURES]]
            described = factors["varies"][at], np.nanmean(loading**2), factors["resembles"][at]
            rows.append((subset, at + 1, *described, "; ".join(features)))
    columns = ["omics", "factor", "varies", "share", "resembles", "features"]
    return pd.DataFrame(rows, columns=columns)
