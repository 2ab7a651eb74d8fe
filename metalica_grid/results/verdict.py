"""What a run found, and how far to believe it, in plain words."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.analysis.chains import is_open
from metalica_grid.analysis.links import between_layers
from metalica_grid.analysis.rates import FEWEST_SUBJECTS, LEVEL
from metalica_grid.core.constraints import rules_of
from metalica_grid.core.errors import counted
from metalica_grid.core.layers import CLINICAL, layers_in
from metalica_grid.results.evidence import Evidence


class Verdict(NamedTuple):
    state: str  # "chains", "links", "nothing" or "withheld"
    headline: str
    notes: list[str]
    untested_chains: str = "Chains were not tested, because their links were not."

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.headline])


def without_tests(reason: str) -> Verdict:
    return Verdict("withheld", f"No error rates, because {reason}. Noise scores highly too.", [])


def verdict_on(evidence: Evidence) -> Verdict:
    between = any(len(subset) > 1 for subset in evidence.headline)
    kind = "link between layers" if between else "link"
    links = pd.concat(_counted(evidence, one, between=between) for one in evidence.headline)
    if reason := _why_untested(evidence, links, kind):
        return Verdict("withheld", f"Not tested, because {reason}", list(_ruleless(evidence)))
    tested, found = links["q"].count(), int((links["q"] <= LEVEL).sum())
    notes, untested = [*_ruleless(evidence), *_gaps(evidence, links)], _untested_chains(evidence)
    if not found:
        most = links["subjects"].max()
        if (needed := ceil(tested * 2.0 ** (1 - most) / LEVEL)) > 1:
            notes.append(
                f"With {most} subjects, no link can stand out alone: at least {needed} "
                "links would each have to show in every subject. More subjects would help."
            )
        headline = (
            f"Nothing beats chance: no {kind} reaches q ≤ {LEVEL}, of {tested:,} tested in "
            f"{' and '.join(evidence.headline)}. "
            "However high their scores, the unrollings and de-confoundings may be noise."
        )
        return Verdict("nothing", headline, [*notes, untested] if untested else notes, untested)
    counts = [evidence.counts(one) for one in evidence.headline]
    swapped = np.nansum([one["n_links"].loc[1:].mean() for one in counts])
    if swapped > max(1, 2 * LEVEL * found):
        notes.append(
            f"Beware: cohorts with swapped layers give {swapped:.0f} links on average, so q is "
            "too small here. Look for a batch or a course that subjects share."
        )
    rate = f"chance at q ≤ {LEVEL}. Expect up to {LEVEL:.0%} of"
    if chains := sum(int(one["n_chains"].get(0, 0)) for one in counts):
        both = f"{counted(chains, 'chain')} and {counted(found, 'link')}"
        return Verdict("chains", f"{both} beat {rate} each list to be false.", notes, "")
    headline = (
        f"{counted(found, 'link')} {'beats' if found == 1 else 'beat'} {rate} them to be false."
    )
    ending = untested or "Chains were tested too, and none was found."
    return Verdict("links", f"{headline} {ending}", notes, untested)


def _counted(evidence: Evidence, subset: str, *, between: bool) -> pd.DataFrame:
    links, layer = evidence.tested[subset].links, evidence.layer_of
    own = between_layers(links, layer) if between else layer[links["source"]] != CLINICAL
    return pd.DataFrame(links)[own]


def _why_untested(evidence: Evidence, links: pd.DataFrame, kind: str) -> str:
    if not evidence.facts["real_time"]:
        return "warped time is a fit, not an observation. Give the unaligned series."
    for subset in evidence.headline:
        if reason := evidence.facts["failures"].get(f"links omics={subset}"):
            return f"the link tests of {subset} failed ({reason}). Run again."
    if links.empty:
        return f"the constraint allows no {kind}."
    if links["q"].count():
        return ""
    if evidence.facts["smoothed"] and links["lag"].all():
        return "only lagged links are allowed, and these series are smoothed. Give the raw visits."
    return (
        f"there are too few subjects for any valid q: {FEWEST_SUBJECTS} with repeated visits are "
        f"needed, and no link has more than {links['subjects'].max()}. Treat every score as "
        "unconfirmed."
    )


def _untested_chains(evidence: Evidence) -> str:
    """Say why no chain could be tested, or nothing if some could."""
    reason = "the constraint allows no path from one layer, through others, back to it"
    if max(map(len, evidence.headline)) < 2:
        reason = "they need two layers"
    for subset in evidence.headline:
        links = evidence.tested[subset].links
        allowed = rules_of(links, evidence.layer_of)
        tested = rules_of(links, evidence.layer_of, np.isfinite(links["q"]))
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
    for subset in evidence.headline:
        rules = rules_of(evidence.tested[subset].links, evidence.layer_of)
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
    if untested := links["q"].isna().sum():
        yield (
            f"{untested:,} links get no q: fewer than {FEWEST_SUBJECTS} subjects have "
            "enough visits at which both ends vary. A lagged link needs four visits in a row."
        )
