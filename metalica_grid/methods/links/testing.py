"""The link tests, in steps that can run on separate workers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Ints, joined
from metalica_grid.core.series import Series
from metalica_grid.methods.links.association import predicts, together
from metalica_grid.methods.links.composition import less_sample_shifts
from metalica_grid.methods.links.design import Design, Factors, design_for
from metalica_grid.methods.links.direct import direct, rivals
from metalica_grid.methods.links.events import event_effects
from metalica_grid.methods.links.factors import hidden_factors
from metalica_grid.methods.links.groups import slopes_by_group
from metalica_grid.methods.links.parents import drivers_of
from metalica_grid.methods.protocol import Method

_LINK_SECONDS, _LINK_VISIT_SECONDS, _VISIT_PAIR_SECONDS = 1.5e-4, 8e-8, 4e-7


class LinkTests(Method):
    """Tests each allowed link but own lags: alone, and given all else that could explain it."""

    name = "links"
    version = 3

    def cost(self, series: Series, n_links: int) -> float:
        """Estimate the CPU seconds of either step."""
        visits = np.bincount(series.subject)
        each = _LINK_SECONDS + _LINK_VISIT_SECONDS * visits.sum()
        return float(n_links * each / 2 + _VISIT_PAIR_SECONDS * (visits**2).sum())

    def prepare(self, series: Series, allowed: Bools) -> Arrays:
        """Work out what the tests of all rules share, from series without a trend."""
        shifted = less_sample_shifts(series, allowed)
        found = hidden_factors(shifted, allowed)
        if found["within"].size and series.relative.any():
            # A source that stood in for a factor has got into the reference.
            guess = Factors(found["within"], found["between"])
            shifted = less_sample_shifts(series, allowed, guess)
            found = hidden_factors(shifted, allowed, guess)
        found["spent"] = np.array([series.spent.get(layer, (0, 0)) for layer in series.layers])
        return found | {name: getattr(shifted, name) for name in ("values", "sampled", "detected")}

    def adjusted(self, series: Series, prepared: Arrays) -> tuple[Series, Factors]:
        values, sampled, detected = (prepared[key] for key in ("values", "sampled", "detected"))
        spent = dict(zip(series.layers, map(tuple, prepared["spent"]), strict=True))
        series = replace(series, values=values, sampled=sampled, detected=detected, spent=spent)
        return series, Factors(prepared["within"], prepared["between"])

    def test(
        self, series: Series, allowed: Bools, prepared: Arrays, links: Ints, *, by_group: bool
    ) -> Arrays:
        """Test some links of one rule, given as rows of (lag, source, target).

        `position` says which could be tested, as flat positions in the mask. So do the rows that
        pair a parent's link, `rival_of`, with that of another source like it, `rival`.
        """
        series, factors = self.adjusted(series, prepared)
        lag, (start, end) = links[0, 0], series.layer[links[0, 1:]]
        parents = _parents(prepared)
        variables, past, found = len(parents), series.past(end), []
        loadings = prepared["loadings"][: factors.within.shape[2]]
        # Relative values of one sample are measured against each other, and so are correlated.
        closed = not lag and start == end and series.relative[links[0, 1]]
        shared = {
            "by_reference": 1 / ((series.layer == end).sum() - 1) if closed else 0.0,
            "given_factors": bool(factors.within.size + (0 if lag else factors.between.size)),
        }

        @cache
        def designs(*controlled: str, fed_back: bool) -> tuple[Design, Design] | None:
            present = controlled if lag else (start, *controlled)
            plain = design_for(series, end, present, [start] if lag else [], fed_back=fed_back)
            return (plain, plain.given(factors, series, end)) if plain else None

        for target, sources, fed_back in _by_target(links, parents):
            # Where a parent was not measured, the source would take the credit for it.
            layers = {series.layer[one] for one in parents[target] if one < variables} - {start}
            alone, controlled = designs(fed_back=False), designs(*sorted(layers), fed_back=fed_back)
            if alone is None or controlled is None:
                continue
            if lag:
                plain = predicts(series, alone[0], (past[start], past[end]), sources, target)
            else:
                plain = together(alone[0], sources, target)
            columns = lag * variables + sources
            fits, ends = direct(controlled[1], columns, target, parents)
            if by_group:
                fits |= slopes_by_group(controlled[1], ends, series.group, len(series.groups))
            found.append(
                fits
                | rivals(controlled[1], columns, target, parents[target], allowed)
                | {f"association_{name}": values for name, values in plain.items()}
                | {"by_factors": np.where(lag, 0, loadings[:, target] @ loadings[:, sources])}
                | {name: np.full(len(sources), value) for name, value in shared.items()}
            )
        return joined(found)

    def events(self, series: Series, prepared: Arrays) -> Arrays:
        """Test each event against each feature, in series that still have their trend."""
        return event_effects(series, *self.adjusted(series, prepared), _parents(prepared))


LINK_TESTS = LinkTests()


def _parents(prepared: Arrays) -> list[list[int]]:
    return [own[own >= 0].tolist() for own in prepared["parents"]]


def _by_target(links: Ints, parents: list[list[int]]) -> Iterator[tuple[int, Ints, bool]]:
    """Give each target with its sources. The lagged ones that it drives come apart."""
    drivers = {one: drivers_of(one, parents) for one in set(links[:, 1].tolist())}
    groups = defaultdict(list)
    for lag, source, target in links.tolist():
        groups[target, bool(lag) and target in drivers[source]].append(source)
    return ((target, np.array(own), fed_back) for (target, fed_back), own in groups.items())
