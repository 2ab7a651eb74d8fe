"""What a study's design and its knowledge add to its verdict, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metalica_grid.core.errors import counted
from metalica_grid.data.grades import LEVEL, MEASURED, Grade
from metalica_grid.data.layers import Role
from metalica_grid.io.stores.evidence import Evidence
from metalica_grid.knowledge.mechanisms import CROSS_FEEDING, GENE
from metalica_grid.links.difference_queries import difference_counts
from metalica_grid.results.wording.effects import effect_notes


def design_notes(evidence: Evidence, links: pd.DataFrame) -> Iterator[str]:
    subjects, names = evidence.facts["subjects"], evidence.variables.names
    if evidence.facts.get("stretches", 0) > subjects:
        whom = "this subject" if subjects == 1 else f"these {subjects} subjects"
        yield (
            f"The evidence for links comes from {evidence.facts['stretches']} stretches of time, "
            f"so the claims concern {whom}, and need not hold in others."
        )
    if set(evidence.facts.get("linear", ())) & set(evidence.richest):
        yield (
            "Links were tested on the amounts and not on their logarithms, since amounts add up. A "
            "link's effect is the target's change in percent of its mean, for 1% of the source's."
        )
    yield from effect_notes(evidence)
    for at in np.flatnonzero(evidence.variables.having(Role.OUTCOME)):
        own = links[links["target"] == at]
        direct = counted((own["q"] <= LEVEL).sum(), "direct link")
        yield (
            f"{names[at]} has {direct}, of {own['tested'].sum():,} tested."
            if own["tested"].any()
            else f"{names[at]} was not tested: too few subjects have it beside their samples."
        )
    if links["of_design"].any():
        among = ((links["grade"] == Grade.DIRECT) & ~links["of_design"]).sum()
        direct = counted(among, "direct link") if among else "no direct link"
        yield f"Apart from events and outcomes, the features have {direct} among them."
    if evidence.facts.get("groups"):
        yield differences_in_words(evidence)


def differing_links(evidence: Evidence) -> int:
    return difference_counts(evidence)[1]


def differences_in_words(evidence: Evidence) -> str:
    tested, found = difference_counts(evidence)
    if not tested:
        return "The groups were not compared: two of them need three subjects with repeated visits."
    groups = ", ".join(evidence.facts["groups"])
    return (
        f"{found:,} of {counted(tested, 'link')} {'differs' if found == 1 else 'differ'} "
        f"between the groups ({groups})."
    )


def knowledge_notes(evidence: Evidence, links: pd.DataFrame) -> Iterator[str]:
    for layer in evidence.facts.get("predicted", ()):
        yield (
            f"The {layer} were predicted from the taxa, and are no independent measurement. Links "
            "between the two are not tested, and their shares are the prediction's."
        )
    if measured := (links["grade"] == MEASURED).sum():
        yield (
            f"A stratified table gives {counted(measured, 'link')} the grade measured. Those are "
            "not counted as direct, and chains take them as certain."
        )
    if "prior" in links:
        before, after = ((links[key] <= LEVEL).sum() for key in ("q_without_prior", "q"))
        yield (
            f"With the prior, {after:,} links reach q ≤ {LEVEL}; without it, {before:,} would."
            if after != before
            else "The prior does not change how many links are found."
        )
        kinds = evidence.table("mechanisms", ["kind"])["kind"]
        nouns = {CROSS_FEEDING: "cross-feeding lead", GENE: "gene"}
        counts = [counted(n, nouns[kind]) for kind in nouns if (n := (kinds == kind).sum())]
        yield (
            f"Knowledge suggests {' and '.join(counts)} behind the links. These mechanisms rest in "
            "part on what is only known, so they are not findings."
            if len(kinds)
            else "Knowledge suggests no mechanism."
        )
    if evidence.facts.get("circular"):
        yield (
            "The known links are among the priors too, so finding them is circular. Their "
            "enrichment is therefore counted without the prior."
        )
