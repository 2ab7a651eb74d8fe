"""From the tests of a subset's links to their error rates."""

import numpy as np
import pandas as pd

from metalica_grid.analysis import rates
from metalica_grid.core.arrays import Arrays, Bools, Names
from metalica_grid.core.layers import CLINICAL


def between_layers(links: Arrays, layer: Names) -> Bools:
    """Mark the links from one omic layer to another."""
    source, target = layer[links["source"]], layer[links["target"]]
    return np.asarray((source != target) & (source != CLINICAL))


def rated_links(tests: Arrays, layer: Names) -> Arrays:
    """Give each link its interval and its q. Those of a link without a valid test are NaN."""
    links, tested = dict(tests), tests["subjects"] >= rates.FEWEST_SUBJECTS
    p, (q, local_fdr) = np.where(tested, tests["p"], np.nan), np.full((2, len(tested)), np.nan)
    rule = [layer[tests["source"]], layer[tests["target"]], tests["lag"]]
    for own in pd.Series(p).groupby(rule).indices.values():
        own = own[tested[own]]
        p[own] = rates.genomic_control(p[own])
        # Each rule has its own share of real links, and one may have none.
        local_fdr[own] = rates.local_fdr(p[own])
    # An interval must not exclude 0 where the test, which is the stricter, does not.
    effect, ci_half_width = links["effect"], links.pop("ci_half_width")
    ci_half_width = np.fmax(ci_half_width, np.where(p > 0.05, np.abs(effect), 0))
    ci_half_width[~tested] = np.nan
    # Any cohort has links within a layer, and they must not lower the bar for the others.
    between = between_layers(tests, layer)
    for family in (tested & between, tested & ~between):
        q[family] = rates.q_values(p[family])
    interval = {"low": effect - ci_half_width, "high": effect + ci_half_width}
    return links | interval | {"p": p, "q": q, "local_fdr": local_fdr}
