"""The cohorts that the learners are given: real and swapped, with the features that they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Ints
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import TooFewPairsError, counted
from metalica_grid.data.panel import Panel, learned_values, panel_of
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import all_stretches
from metalica_grid.data.swaps import swapped
from metalica_grid.engine.planning.selection import network_variables
from metalica_grid.engine.tasks import View
from metalica_grid.preprocess.visit_audit import audit_visits
from metalica_grid.stats.fdr import FEWEST_SUBJECTS
from metalica_grid.study import Study

FEWEST_PAIRS = 10


class Cohorts(NamedTuple):
    panels: dict[View, Panel]
    networked: Ints  # the variables that they hold
    skipped: dict[str, str]  # why an alignment has none


def learners_cohorts(
    study: Study,
    series: Mapping[str, Series],
    steady: Series | None,
    layers: Sequence[str],
    swaps: range,
    audit: Audit,
) -> Cohorts:
    """`steady` is the unaligned series without its trend, if there is one."""
    complete = {
        name: replace(series[name], values=learned_values(series[name])).complete()
        for name in study.alignments
    }
    real, skipped = {name: panel_of(one) for name, one in complete.items()}, {}
    for alignment, panel in real.items():
        audit_visits(series[alignment], alignment, panel, audit)
        if reason := _why_no_networks(study, alignment, series[alignment], panel, audit):
            skipped[alignment] = reason
    views = [View(alignment) for alignment in real if alignment not in skipped]
    enough = [one for one in views if real[one.alignment].stretch[-1] + 1 >= len(layers)]
    views += [View(one.alignment, swap) for one, swap in product(enough, swaps)]

    def panel_for(view: View, own: Series) -> Panel:
        units = real[view.alignment].stretch
        return panel_of(swapped(own, layers, study.seed, view.swap, units), units)

    basis = "unaligned" if "unaligned" in real else "aligned"
    cohorts = [partial(panel_for, one) for one in views if one.alignment == basis]
    chosen_on = steady if steady is not None and basis == "unaligned" else series[basis]
    networked = network_variables(chosen_on, study, cohorts, audit)
    held = {name: one.take(networked) for name, one in complete.items()}
    return Cohorts(
        {view: panel_for(view, held[view.alignment]) for view in views}, networked, skipped
    )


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
