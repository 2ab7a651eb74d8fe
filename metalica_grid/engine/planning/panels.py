"""The cohorts that the learners are given: real and swapped, with the features that they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import TooFewPairsError, counted
from metalica_grid.data.panel import Panel, Panels, View, learned_values, panel_of
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import FEWEST_SUBJECTS, all_stretches
from metalica_grid.data.swaps import Swap
from metalica_grid.engine.planning.selection import network_variables
from metalica_grid.preprocess.visit_audit import audit_visits
from metalica_grid.study import Study

FEWEST_PAIRS = 10


def learners_panels(
    study: Study,
    series: Mapping[str, Series],
    steady: Series | None,
    layers: Sequence[str],
    swaps: range,
    audit: Audit,
) -> Panels:
    """`steady` is the unaligned series without its trend, if there is one."""
    learned = np.flatnonzero(next(iter(series.values())).variables.learned)
    series = {name: series[name].take(learned) for name in study.alignments}
    complete = {
        name: replace(one, values=learned_values(one)).complete() for name, one in series.items()
    }
    real, skipped = {name: panel_of(one) for name, one in complete.items()}, {}
    for alignment, panel in real.items():
        audit_visits(series[alignment], alignment, panel, audit)
        if reason := _why_no_networks(study, alignment, series[alignment], panel, audit):
            skipped[alignment] = reason
    views = [View(alignment) for alignment in real if alignment not in skipped]
    enough = [one for one in views if real[one.alignment].stretch[-1] + 1 >= len(layers)]
    views += [View(one.alignment, swap) for one, swap in product(enough, swaps)]
    stretches = {name: panel.stretch for name, panel in real.items()}
    every = Panels(views, skipped, learned, complete, stretches, Swap(layers, study.seed, 0))
    basis = "unaligned" if "unaligned" in real else "aligned"
    cohorts = [partial(every.like, one) for one in views if one.alignment == basis]
    chosen_on = steady.take(learned) if steady and basis == "unaligned" else series[basis]
    held = network_variables(chosen_on, study, cohorts, audit)
    complete = {name: one.take(held) for name, one in complete.items()}
    return replace(every, variables=learned[held], complete=complete)


def _why_no_networks(
    study: Study, alignment: str, series: Series, panel: Panel, audit: Audit
) -> str:
    """Say why the learners are skipped, if so. It is an error if nothing can be tested either."""
    pairs, paired = panel.follows.sum(), len(np.unique(panel.stretch[panel.follows]))
    testable = alignment == "unaligned" and all_stretches(series).max() + 1 >= FEWEST_SUBJECTS
    if pairs >= FEWEST_PAIRS and (paired >= FEWEST_SUBJECTS or not testable):
        return ""
    if testable or (alignment == "aligned" and "unaligned" in study.alignments):
        return (
            f"visits with every layer give only {counted(pairs, 'lagged pair')}, in "
            f"{counted(paired, 'subject')}; networks need {FEWEST_PAIRS} pairs in "
            f"{FEWEST_SUBJECTS} subjects"
        )
    facts = "; ".join(str(entry) for entry in audit.entries if entry.scope == alignment)
    raise TooFewPairsError(
        f"{study.source(alignment)} has too few lagged pairs, and cannot support lagged edges "
        f"({facts}). At least {FEWEST_PAIRS} are needed. Add visits or subjects, leave out what is "
        "often missing, or set [preprocess] step to the usual gap between visits."
    )
