"""Testing every allowed link of one subset of layers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from metalica_grid.analysis import rates
from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.constraints import Rule
from metalica_grid.core.series import Series
from metalica_grid.methods.links import inference
from metalica_grid.methods.links.controls import columns_for
from metalica_grid.methods.links.design import design_for
from metalica_grid.methods.links.kernels.scores import subject_scores

# With 7 subjects no p-value is below 1 in 64, and a sixth of all links would have to reach that.
FEWEST_SUBJECTS = 8
_LINKS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Links:
    """Every array has one entry for each link. What could not be tested is NaN."""

    lag: Ints
    source: Ints
    target: Ints
    effect: Floats
    low: Floats
    high: Floats
    p: Floats
    q: Floats
    risk: Floats  # the chance that this very link is false
    subjects: Ints


def assess_links(series: Series, allowed: Bools, omic: Bools, *, lagged: bool = True) -> Links:
    """Test each allowed link but own lags. `omic` marks the variables that are not clinical."""
    listed = np.argwhere(allowed & ~np.eye(len(series.layer), dtype=bool))
    lag, source, target = listed.T
    to_test, to_estimate = columns_for(series, allowed, listed)
    effect, reach, p, q, risk = np.full((5, len(listed)), np.nan)
    subjects = np.zeros(len(listed), dtype=np.int64)
    rules = pd.Series(lag).groupby([series.layer[source], series.layer[target], lag]).indices
    for rule, own in rules.items():
        if rule[2] and not lagged:
            continue
        design = design_for(series, Rule(*rule))
        for part in np.split(own, range(_LINKS_AT_ONCE, len(own), _LINKS_AT_ONCE)):
            scores, slopes, shuffled, heard = subject_scores(*design, to_test[part])
            p[part], subjects[part] = inference.link_p(scores, shuffled, heard), heard
            if (other := (to_test[part] != to_estimate[part]).any(axis=1)).any():
                scores[other], slopes[other], *_ = subject_scores(*design, to_estimate[part][other])
            effect[part], reach[part] = inference.effects(scores, slopes, heard)
        own = own[subjects[own] >= FEWEST_SUBJECTS]
        p[own] = inference.against_the_bulk(p[own])
        # Each rule has its own share of real links, and one may have none.
        risk[own] = rates.local_risks(p[own])
    tested = subjects >= FEWEST_SUBJECTS
    p[~tested] = np.nan
    # An interval must not exclude 0 where the test, which is the stricter, does not.
    reach = np.where(tested, np.fmax(reach, np.abs(effect) * (p > 0.05)), np.nan)
    # Any cohort has links within a layer, and they must not lower the bar for the others.
    between = omic[source] & (series.layer[source] != series.layer[target])
    for family in (tested & between, tested & ~between):
        q[family] = rates.q_values(p[family])
    return Links(lag, source, target, effect, effect - reach, effect + reach, p, q, risk, subjects)
