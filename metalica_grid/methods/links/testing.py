"""The link tests, in steps that can run on separate workers."""

from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Ints
from metalica_grid.core.constraints import Rule
from metalica_grid.core.series import Series
from metalica_grid.methods.links import inference
from metalica_grid.methods.links.controls import columns_for
from metalica_grid.methods.links.design import design_for
from metalica_grid.methods.links.kernels.scores import subject_scores
from metalica_grid.methods.links.parents import less_sample_shifts, parents_of
from metalica_grid.methods.protocol import Method

_LINK_SECONDS, _LINK_VISIT_SECONDS, _VISIT_PAIR_SECONDS = 2e-5, 4e-8, 4e-7


class LinkTests(Method):
    """Tests each allowed link but own lags, given both ends' other parents."""

    name = "links"
    version = 1

    def cost(self, series: Series, n_links: int) -> float:
        """Estimate the CPU seconds of either step."""
        visits = np.bincount(series.subject)
        each = _LINK_SECONDS + _LINK_VISIT_SECONDS * visits.sum()
        return float(n_links * each / 2 + _VISIT_PAIR_SECONDS * (visits**2).sum())

    def prepare(self, series: Series, allowed: Bools) -> Arrays:
        """Work out what the tests of all rules share, from series without a trend."""
        series = less_sample_shifts(series, allowed)
        parents = parents_of(series, allowed)
        return {"values": series.values, "sampled": series.sampled, "parents": parents}

    def adjusted(self, series: Series, prepared: Arrays) -> Series:
        return replace(series, values=prepared["values"], sampled=prepared["sampled"])

    def test(self, series: Series, allowed: Bools, prepared: Arrays, links: Ints) -> Arrays:
        """Test some links of one rule, given as rows of (lag, source, target)."""
        series, (lag, source, target) = self.adjusted(series, prepared), links[0]
        design = design_for(series, Rule(series.layer[source], series.layer[target], lag))
        to_test, to_estimate = columns_for(series, allowed, prepared["parents"], links)
        scores, slopes, shuffled, n_subjects = subject_scores(*design, to_test)
        p = inference.link_p(scores, shuffled, n_subjects)
        if (other := (to_test != to_estimate).any(axis=1)).any():
            scores[other], slopes[other], *_ = subject_scores(*design, to_estimate[other])
        effect, ci_half_width = inference.effects(scores, slopes, n_subjects)
        return {"effect": effect, "ci_half_width": ci_half_width, "p": p, "subjects": n_subjects}
