"""What a run found, and how far to believe it, in plain words."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.chains.search import is_open, one_way_routes
from metalica_grid.chains.tables import (
    chains_by_route,
    count_table,
    mediated_chains,
    one_table,
    stored_chains,
)
from metalica_grid.core.errors import counted
from metalica_grid.data.constraints import between_layers, of_design, rules_of
from metalica_grid.data.grades import LEVEL, LINK_GRADES, Grade, Reason, is_tested, shown_grade
from metalica_grid.data.layers import Role, layers_in
from metalica_grid.effects.queries import effect_table
from metalica_grid.forecast.arrays import SKILL_ARRAYS
from metalica_grid.forecast.skill import skill_in_words
from metalica_grid.io.stores.evidence import Evidence
from metalica_grid.links.tables import factor_table
from metalica_grid.results.wording.checks import lagged_counts, replication_notes
from metalica_grid.results.wording.effects import effects_in_words
from metalica_grid.results.wording.notes import design_notes, differing_links, knowledge_notes
from metalica_grid.stats.joint import LinkGraph

_TOO_MANY = 2 * LEVEL  # findings of a negative control, for each real one
_WEAKER = {
    "n_sets": ("set", " of correlated sources, of which one is direct"),
    "n_set_chains": ("chain", " through such a set"),
    "n_associated": ("associated link", ", which may be indirect"),
    "n_leads": ("lead", " (a lead is a chain in which one step is not shown)"),
}
_CONTROLLED = {  # each with its grade, and with what rests on it
    "n_links": ("direct link", Grade.DIRECT, ("n_chains", "n_set_chains", "n_leads")),
    "n_sets": ("set", Grade.SET, ("n_set_chains",)),
    "n_associated": ("associated link", Grade.ASSOCIATED, ("n_leads",)),
}
_COUNTED_AS = {
    "mediated": "n_chains",
    "direct": "n_chains",
    "one of a set": "n_set_chains",
    "lead": "n_leads",
}
_COUNTED = (
    *("target", "lag", "q", "set", "subjects", "why_not_direct"),
    *("prior", "q_without_prior"),
)
_COVERS = (
    f"Expect up to {LEVEL:.0%} of each grade to be false. Direct links allow for time, covariates, "
    "the other measured features, and hidden factors that move many features, but not for an "
    "unmeasured cause of just two. The direction of a same-time link is assumed, not shown."
)
_COVERED_BY_VERSION_1 = (
    f"Expect up to {LEVEL:.0%} of each list to be false, unless a hidden factor is at work. Run "
    "the study again to allow for those, and to get the weaker grades."
)


class Verdict(NamedTuple):
    state: str  # chains, links, effects, associations, differences, nothing or withheld
    headline: str
    notes: list[str]
    untested_chains: str = "Chains were not tested, because their links were not."
    discounted: tuple[str, ...] = ()  # the grades of links that swapped layers give too
    untested_links: str = ""  # why, if none was tested

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.headline])


def without_tests(reason: str) -> Verdict:
    headline = f"No error rates, because {reason}. Noise scores highly too."
    return Verdict("withheld", headline, [], untested_links=headline)


def verdict_on(evidence: Evidence) -> Verdict:
    """What the treatments did comes first, since that is what a trial was done for."""
    verdict = _on_links(evidence)
    if not (effects := effects_in_words(evidence)):
        return verdict
    state, headline = verdict.state, verdict.untested_links or verdict.headline
    if (effect_table(evidence)["q"] <= LEVEL).any() and state not in ("chains", "links"):
        state, headline = "effects", headline.replace("Nothing beats", "Nothing else beats")
    state = "nothing" if state == "withheld" else state
    return verdict._replace(state=state, headline=f"{effects} {headline}")


def _on_links(evidence: Evidence) -> Verdict:
    between = any(len(subset) > 1 for subset in evidence.richest)
    kind = "link between layers" if between else "link"
    links = pd.concat(_counted(evidence, one, between=between) for one in evidence.richest)
    notes = [*_ruleless(evidence)]
    notes += [
        f"No network was learned, because {one}."
        for one in set(evidence.facts.get("skipped", {}).values())
    ]
    notes += [*design_notes(evidence, links), *knowledge_notes(evidence, links)]
    notes += [
        *replication_notes(evidence),
        *skill_in_words(evidence.table("forecast", SKILL_ARRAYS)),
    ]
    if reason := _why_untested(evidence, links, kind):
        untested = f"Links were not tested, because {reason}"
        return Verdict("withheld", f"Not tested, because {reason}", notes, untested_links=untested)
    if unordered := [*_unordered(evidence)]:
        links = links.assign(grade=links["grade"].where(links["lag"] == 0, Grade.NONE))
    found, doubts = _heeding_controls(evidence, links, ordered=not unordered)
    notes += [*_gaps(evidence, links[~links["of_design"]]), *_factors(evidence), *doubts.values()]
    notes += unordered
    untested = _untested_chains(evidence)
    verdict = partial(Verdict, untested_chains=untested, discounted=tuple(doubts))
    ending = untested or "Chains were tested too, and none was found."
    weaker = [
        f"{counted(found[key], noun)}{meaning}"
        for key, (noun, meaning) in _WEAKER.items()
        if found[key]
    ]
    if not any(found.values()) and (differing := differing_links(evidence)):
        headline = (
            f"No {kind} beats chance in the whole cohort, but differences between the groups do, "
            f"for {counted(differing, 'link')}."
        )
        return verdict("differences", headline, notes)
    if not any(found.values()):
        if unsure := (links["why_not_direct"] == Reason.TOO_LITTLE_DATA).mean().round(2):
            notes.append(
                f"For {unsure:.0%} of the links, there is too little data to rule them out."
            )
        bar = "beats the negative control" if doubts else f"reaches q ≤ {LEVEL} at any grade"
        return verdict(
            "nothing",
            f"Nothing beats chance: no {kind} {bar}, of {links['tested'].sum():,} tested in "
            f"{' and '.join(evidence.richest)}. "
            "However high their scores, the unrollings and de-confoundings may be noise.",
            [*notes, untested] if untested else notes,
        )
    notes += [f"Weaker evidence: {'; '.join(weaker)}."] if weaker else []
    notes.append(_COVERS if evidence.facts["method_version"] > 1 else _COVERED_BY_VERSION_1)
    direct, rate = counted(found["n_links"], "direct link"), f"chance at q ≤ {LEVEL}"
    if found["n_chains"]:
        headline = f"{counted(found['n_chains'], 'chain')} and {direct} beat {rate}."
        return verdict("chains", headline, notes, untested_chains="")
    if found["n_links"]:
        headline = f"{direct} {'beats' if found['n_links'] == 1 else 'beat'} {rate}. {ending}"
        return verdict("links", headline, notes)
    headline = f"Some links beat {rate}, but none is shown to be direct. {ending}"
    return verdict("associations", headline, notes)


def _heeding_controls(
    evidence: Evidence, links: pd.DataFrame, *, ordered: bool
) -> tuple[dict[str, int], dict[str, str]]:
    """Count each grade. One of which swapped cohorts give too many counts as none."""
    counts = pd.concat(count_table(evidence, one) for one in evidence.richest)
    counts = counts.groupby(level=0).sum()
    found = {key: int(counts[key].get(0, 0)) for key in counts.columns.drop("n_tested")}
    found |= _graded(links[~links["of_design"]])
    if not ordered:  # every round trip has a lagged step
        found |= dict.fromkeys(["n_chains", "n_set_chains", "n_leads"], 0)
    doubts = {}
    for key, (noun, grade, resting) in _CONTROLLED.items():
        if found[key] and (swapped := counts[key].loc[1:].median()) > _TOO_MANY * found[key]:
            doubts[LINK_GRADES[grade]] = (
                f"The tables list {counted(found[key], noun)}, but cohorts with swapped layers "
                f"typically give {swapped:g}, so these do not count. Look for a batch or a course "
                "that subjects share, and name it as a covariate."
            )
            found |= dict.fromkeys([key, *resting], 0)
    # No swap speaks of events or outcomes.
    designed = _graded(links[links["of_design"]]) | _one_way_chains(evidence)
    found = {key: found[key] + designed[key] for key in found}
    for key, number in _behind_effects(evidence).items():
        found[key] = max(found[key] + number, 0)
    return found, doubts


def _unordered(evidence: Evidence) -> Iterator[str]:
    """One stray link is what the error rate allows."""
    for real, shuffled in filter(None, (lagged_counts(evidence, one) for one in evidence.richest)):
        if real and shuffled - 1 > _TOO_MANY * real:
            yield (
                f"The tables list {counted(real, 'lagged link')}, but shuffled visits give "
                f"{shuffled:,}, so these do not count, nor do the chains through them."
            )


def _behind_effects(evidence: Evidence) -> Counter[str]:
    """Count the chains behind effects, less the chains of links that they take the place of."""
    counts: Counter[str] = Counter()
    for subset in (one for one in evidence.richest if len(mediated_chains(evidence, one))):
        frames = [frame for _, frame in chains_by_route(evidence, subset)]
        counts.update(
            one_table([*frames, mediated_chains(evidence, subset)])["grade"].map(_COUNTED_AS)
        )
        counts.subtract(pd.concat(frames)["grade"].map(_COUNTED_AS))
    return Counter({key: counts[key] for key in _COUNTED_AS.values()})


def _graded(links: pd.DataFrame) -> dict[str, int]:
    sets = links.loc[links["grade"] == Grade.SET, ["omics", "set"]].drop_duplicates()
    direct, associated = ((links["grade"] == one).sum() for one in (Grade.DIRECT, Grade.ASSOCIATED))
    return {"n_links": int(direct), "n_sets": len(sets), "n_associated": int(associated)}


def _one_way_chains(evidence: Evidence) -> dict[str, int]:
    grades: list[int] = []
    for subset in evidence.richest:
        chains = stored_chains(evidence, subset)
        marked = np.append(of_design(evidence.links(subset), evidence.variables), False)
        grades += chains["grade"][marked[chains["link"]].any(axis=1)].tolist()
    keys = {"n_chains": Grade.DIRECT, "n_set_chains": Grade.SET, "n_leads": Grade.ASSOCIATED}
    return {key: grades.count(grade) for key, grade in keys.items()}


def _factors(evidence: Evidence) -> Iterator[str]:
    if len(factors := factor_table(evidence).query("omics in @evidence.richest")):
        like = next(filter(None, factors["resembles"]), "")
        yield (
            f"Direct links are tested given {counted(len(factors), 'hidden factor')}. "
            + (
                f"One resembles the sheet's {like}."
                if like
                else "No column of the sheet resembles a factor."
            )
        )


def _counted(evidence: Evidence, subset: str, *, between: bool) -> pd.DataFrame:
    links, ends = evidence.links(subset), evidence.variables
    own = between_layers(links, ends) if between else ~ends.having(Role.CLINICAL)[links["source"]]
    tested, designed = is_tested(links), of_design(links, ends)
    needed = {name: links[name] for name in _COUNTED if name in links}
    needed |= {"grade": shown_grade(links), "tested": tested, "of_design": designed}
    omics = pd.Categorical.from_codes(
        np.zeros(len(own), dtype=np.int8) + evidence.richest.index(subset), evidence.richest
    )
    frame = pd.DataFrame(needed | {"omics": omics}, copy=False)
    return frame if (own | designed).all() else frame[own | designed]


def _why_untested(evidence: Evidence, links: pd.DataFrame, kind: str) -> str:
    if not evidence.facts["real_time"]:
        return "warped time is a fit, not an observation. Give the unaligned series."
    for subset in evidence.richest:
        for kind_of_work in ("links", "chains"):
            if reason := evidence.facts["failures"].get(f"{kind_of_work} omics={subset}"):
                return f"the link tests of {subset} failed ({reason}). Run again."
    if links.empty:
        return f"the constraint allows no {kind}."
    if links["tested"].any():
        return ""
    if (links["why_not_direct"] == Reason.PREDICTED).all():
        return "one layer is predicted from the other, so they must agree. Add a measured layer."
    if evidence.facts["smoothed"] and links["lag"].all():
        return "only lagged links are allowed, and these series are smoothed. Give the raw visits."
    return (
        f"there are too few subjects for any valid q: no link has more than "
        f"{links['subjects'].max()} with both of its ends, and their series are too short to be "
        "cut into stretches. Treat every score as unconfirmed."
    )


def _untested_chains(evidence: Evidence) -> str:
    """Say why no chain could be tested, or nothing if some could."""
    reason = "the constraint allows no path from one layer, through others, back to it"
    if max(map(len, evidence.richest)) < 2:
        reason = "they need two layers"
    for subset in evidence.richest:
        links = evidence.links(subset)
        allowed = rules_of(links, evidence.variables.layer)
        tested = rules_of(links, evidence.variables.layer, np.isfinite(LinkGraph(links, 0).q))
        if any(one_way_routes(tested, evidence.variables)):
            return ""
        for route in evidence.facts["routes"][subset]:
            if is_open(route, tested):
                return ""
            lacking = sorted({one[:2] for one in allowed - tested if {*one[:2]} <= {*route}})
            reason = (
                f"no link from {lacking[0][0]} to {lacking[0][1]} could be"
                if is_open(route, allowed)
                else f"the constraint allows no path through all of {', '.join(route)}"
            )
    return f"Chains were not tested, because {reason}."


def _ruleless(evidence: Evidence) -> Iterator[str]:
    for subset in evidence.richest:
        rules = rules_of(evidence.links(subset), evidence.variables.layer)
        for layer in layers_in(subset, evidence.facts["letters"])[1:]:
            if not any(layer in rule for rule in rules):
                yield (
                    f"The layer {layer} was not tested, because the constraint has no rule for it. "
                    "Write its rules under [constraints.NAME], and name that in [evidence]."
                )


def _gaps(evidence: Evidence, links: pd.DataFrame) -> Iterator[str]:
    if evidence.facts["smoothed"] and links["lag"].any():
        yield (
            "These series are smoothed, or drift as if they were, which blurs what came first. "
            "Lagged links, and the chains through them, get no q. Give the raw visits."
        )
        links = links[links["lag"] == 0]
    links = links[links["why_not_direct"] != Reason.PREDICTED]
    if untested := links["q"].isna().sum():
        wholly = (~links["tested"]).sum()
        either = f" (nor {wholly:,} of them for an association)" if wholly else ""
        yield (
            f"{counted(untested, 'link')} could not be tested for being direct{either}, because "
            "too few subjects have both ends, or because another variable repeats the source. A "
            "same-time link needs both layers at one visit. A lagged link needs three visits."
        )
