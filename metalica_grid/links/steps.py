"""The link tests, in steps that can run on separate workers: adjust, fit and rate."""

from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Ints
from metalica_grid.data.constraints import Rule, rows_by_rule
from metalica_grid.data.grades import Reason
from metalica_grid.data.series import Series
from metalica_grid.data.swaps import Cohort, Half
from metalica_grid.data.trends import detrended
from metalica_grid.data.twins import twins_among
from metalica_grid.links.adjust.adjusted import Adjusted, adjustments
from metalica_grid.links.adjust.amounts import adds_up, on_its_scale
from metalica_grid.links.adjust.counting import counting_noise
from metalica_grid.links.fit.blocks import fitted, lined_up
from metalica_grid.links.rate.grading import graded
from metalica_grid.links.rate.interpretation import interpreted, is_graded_by
from metalica_grid.question.tasks import Answer, Reader, only

_OWN = {"source", "share", "listed", "prior"}  # what a link has apart from its test


def adjust(series: Series, allowed: Bools, *, cohort: Cohort) -> Answer:
    """Remove the trend and the design, and find each variable's parents and the hidden factors."""
    own = on_its_scale(series)
    # Halves must share nothing, while a control must keep the real cohort's trend out.
    steady = detrended(cohort.of(own)) if isinstance(cohort, Half) else cohort.of(detrended(own))
    found = adjustments(steady, allowed)
    return found | {"noise": counting_noise(series) * (not adds_up(series))}


def fit(
    series: Series, allowed: Bools, adjusted: Answer, *, rule: Rule, targets: Ints, groups: int = 0
) -> Answer:
    """Fit a rule's links into some targets: alone, and given all else that could explain them."""
    sources = np.flatnonzero(series.layer == rule.source)
    apart = sources[:, None] != targets
    source, target = np.nonzero(allowed[rule.lag, sources][:, targets] & apart)
    links = np.column_stack([np.full(len(source), rule.lag), sources[source], targets[target]])
    return fitted(
        *Adjusted.of(series, adjusted), allowed, links, groups, adjusted["noise"]
    )._asdict()


def fit_to_count(series: Series, allowed: Bools, adjusted: Answer, **block: Any) -> Answer:
    """Fit links that are only to be counted. What no grade depends on is not worth the disk."""
    return only(fit(series, allowed, adjusted, **block), is_graded_by)


def rate(series: Series, allowed: Bools, adjusted: Answer, *blocks: Reader, **known: Any) -> Answer:
    """Give each link its error rates and grade, its effect, and why it is not direct."""
    links, fits, places = lined_up(allowed, blocks, is_graded_by)
    links |= graded(links, fits, series.variables, adjusted["persistent"], **known)
    links |= interpreted(links, fits, blocks, places)
    _share_among_twins(links, twins_among(series.values, series.layer))
    for rule, rows in rows_by_rule(links, series.layer).items() if series.predicted else ():
        if is_circular(series, rule):
            links["why_not_direct"][rows] = Reason.PREDICTED
    scores = {part: adjusted[part][-1] for part in ("within", "between")}
    scores["loading"] = adjusted["loadings"]
    return {"links": links, "factors": scores}


def _share_among_twins(links: Arrays, twins: list[Ints]) -> None:
    """Give a source's test to its twins, which have nothing left to test once it is a control."""
    for own in twins:
        rows = np.flatnonzero(np.isin(links["source"], own) & ~np.isin(links["target"], own))
        tested = pd.Series(rows).where(np.isfinite(links["p"][rows]))
        first = tested.groupby([links["lag"][rows], links["target"][rows]]).transform("first")
        lacking = (tested.isna() & first.notna()).to_numpy()
        for name in links.keys() - _OWN:
            links[name][rows[lacking]] = links[name][first[lacking].to_numpy(int)]


def is_circular(series: Series, rule: Rule) -> bool:
    """Whether one of its layers is the taxa, and the other was predicted from them."""
    return "taxa" in rule and not set(series.predicted).isdisjoint(rule)
