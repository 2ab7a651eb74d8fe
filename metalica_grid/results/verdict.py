"""What a run found, and how far to believe it, in plain words."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from metalica_grid.analysis.rates import FEWEST_SUBJECTS, LEVEL
from metalica_grid.core.errors import counted
from metalica_grid.core.layers import CLINICAL
from metalica_grid.results.evidence import Evidence


class Verdict(NamedTuple):
    state: str  # "chains", "links", "nothing" or "withheld"
    headline: str
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.headline])


NO_SERIES = Verdict(
    "withheld",
    "No error rates: these networks came without their data, and noise scores highly too.",
    [],
)


def verdict_on(evidence: Evidence) -> Verdict:
    if not evidence.facts["real_time"]:
        return Verdict(
            "withheld",
            "No error rates: warped time is a fit, not an observation. Give the unaligned series.",
            [],
        )
    for subset in evidence.headline:
        if reason := evidence.facts["failures"].get(f"links omics={subset}"):
            headline = (
                f"Not tested, because the link tests of {subset} failed ({reason}). Run again."
            )
            return Verdict("withheld", headline, [])
    subsets, layer_of = evidence.headline, evidence.layer_of
    between = any(len(subset) > 1 for subset in subsets)
    lag, q, subjects = [], [], []
    for links in (evidence.graphs[subset].links for subset in subsets):
        source, target = layer_of[links["source"]], layer_of[links["target"]]
        own = (source != CLINICAL) & ((source != target) == between)
        lag += links["lag"][own].tolist()
        q += links["q"][own].tolist()
        subjects += links["subjects"][own].tolist()
    return _verdict(evidence, np.array(lag), np.array(q), np.array(subjects), between=between)


def _verdict(
    evidence: Evidence, lag: np.ndarray, q: np.ndarray, subjects: np.ndarray, *, between: bool
) -> Verdict:
    tested, found = np.isfinite(q), int((q <= LEVEL).sum())
    kind = "link between layers" if between else "link"
    if not len(q):
        return Verdict("withheld", f"Nothing was tested: the constraints allow no {kind}.", [])
    notes = list(_untested(evidence, lag, tested))
    if not tested.any():
        if evidence.facts["smoothed"] and lag.all():
            return Verdict("withheld", "No link could be tested, so no q is given.", notes)
        return Verdict(
            "withheld",
            f"Too few subjects for any valid q, so none is given: {FEWEST_SUBJECTS} with repeated "
            f"visits are needed, and no link has more than {subjects.max()}. Treat every score "
            "as unconfirmed.",
            [],
        )
    if not found:
        if (needed := ceil(tested.sum() * 2.0 ** (1 - subjects.max()) / LEVEL)) > 1:
            notes.append(
                f"With {subjects.max()} subjects, no link can stand out alone: at least {needed} "
                "links would each have to show in every subject. More subjects would help."
            )
        return Verdict(
            "nothing",
            f"Nothing beats chance: no {kind} reaches q ≤ {LEVEL}, of {tested.sum():,} tested in "
            f"{' and '.join(evidence.headline)}. "
            "However high their scores, the unrollings and de-confoundings may be noise.",
            notes,
        )
    counts = [evidence.counts(one) for one in evidence.headline]
    chains = sum(int(one["n_chains"].get(0, 0)) for one in counts)
    swapped = np.nansum([one["n_links"].loc[1:].mean() for one in counts])
    if swapped > max(1, 2 * LEVEL * found):
        notes.append(
            f"Beware: cohorts with swapped layers give {swapped:.0f} links on average, so q is "
            "too small here. Look for a batch or a course that subjects share."
        )
    links = counted(found, "link")
    rate = f"at q ≤ {LEVEL}. Expect up to {LEVEL:.0%} of each list to be false."
    if chains:
        return Verdict(
            "chains", f"{counted(chains, 'chain')} and {links} beat chance {rate}", notes
        )
    headline = (
        f"{links} {'beats' if found == 1 else 'beat'} chance {rate.replace('each list', 'them')}"
    )
    return Verdict("links", f"{headline} No whole chain does." if between else headline, notes)


def _untested(evidence: Evidence, lag: np.ndarray, tested: np.ndarray) -> Iterator[str]:
    if evidence.facts["smoothed"] and lag.any():
        yield (
            "These series are smoothed, or drift as if they were, which blurs what came first. "
            "Lagged links, and the chains through them, get no q. Give the raw visits."
        )
        tested = tested[lag == 0]
    if not tested.all():
        yield (
            f"{(~tested).sum():,} links get no q: fewer than {FEWEST_SUBJECTS} subjects have "
            "enough visits at which both ends vary. A lagged link needs four visits in a row."
        )
