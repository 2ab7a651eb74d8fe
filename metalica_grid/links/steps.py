"""The link tests, in steps that can run on separate workers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from metalica_grid.chains.event_links import event_effects
from metalica_grid.core.arrays import Arrays, Bools, Ints, drained, prefixed
from metalica_grid.data.series import Series
from metalica_grid.links.adjust.composition import less_sample_shifts
from metalica_grid.links.adjust.factors import hidden_factors
from metalica_grid.links.fit.association import predicts, together
from metalica_grid.links.fit.direct import direct
from metalica_grid.links.fit.parents import drivers_of
from metalica_grid.links.fit.rivals import rivals
from metalica_grid.links.fit.rows import Design, Factors, design_for
from metalica_grid.networks.learners.protocol import Method


class LinkTests(Method):
    """Tests each allowed link but own lags: alone, and given all else that could explain it."""

    name = "links"
    version = 5

    def cost(self, series: Series, n_links: int) -> float:
        """Size a step roughly, in seconds. A variable is as much work as some tens of links."""
        return 3e-9 * (n_links + 40 * len(series.layer)) * (len(series.subject) + 400)

    def prepare(self, series: Series, allowed: Bools) -> Arrays:
        """Work out what the tests of all rules share, from series without a trend."""
        series = replace(series, values=np.asfortranarray(series.values))  # as designs read them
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
        lag, (start, end), parents = links[0, 0], series.layer[links[0, 1:]], prepared["parents"]

        def design(*controlled: str, fed_back: bool = False) -> Design | None:
            present = controlled if lag else (start, *controlled)
            return design_for(series, end, present, [start] if lag else [], fed_back=fed_back)

        if (alone := design()) is None:
            return {}
        variables, past, found = len(parents), series.past(end), []
        loadings = prepared["loadings"][: 0 if lag else factors.within.shape[2]]
        # Relative values of one sample are measured against each other, and so are correlated.
        closed = not lag and start == end and series.relative[links[0, 1]]
        shared = {
            "by_reference": 1 / ((series.layer == end).sum() - 1) if closed else 0.0,
            "given_factors": bool(factors.within.size + (0 if lag else factors.between.size)),
        }
        for layers, fed_back, rows in _by_design(series, links, parents):
            if (own := design(*layers, fed_back=fed_back) if layers or fed_back else alone) is None:
                continue
            own, (sources, targets) = own.given(factors, series, end), links[rows, 1:].T.copy()
            if lag:
                plain = predicts(series, alone, (past[start], past[end]), sources, targets)
            else:
                plain = together(alone, sources, targets)
            columns, groups = lag * variables + sources, len(series.groups) if by_group else 0
            fits = direct(own, columns, targets, parents, series.group, groups)
            found.append(
                fits
                | rivals(own, columns[fits["chosen"]], targets[fits["chosen"]], parents, allowed)
                | prefixed("association_", plain)
                | {"position": (columns * variables + targets).astype(np.int32)}
                | {"by_factors": sum((one[targets] * one[sources] for one in loadings), 0.0 * rows)}
                | {name: np.full(len(rows), value) for name, value in shared.items()}
            )
        return drained(found)

    def events(self, series: Series, prepared: Arrays) -> Arrays:
        """Test each event against each feature, in series that still have their trend."""
        return event_effects(series, *self.adjusted(series, prepared), prepared["parents"])


LINK_TESTS = LinkTests()


def _by_design(
    series: Series, links: Ints, parents: Ints
) -> Iterator[tuple[list[str], bool, Ints]]:
    """Group a rule's links by the other layers that they need, and by whether they are fed back.

    Where a parent was not measured, the source would take the credit for it.
    """
    (lag, sources, targets), variables = links.T, len(parents)
    others = [layer for layer in series.layers if layer != series.layer[sources[0]]]
    at_once = [np.isin(parents, np.flatnonzero(series.layer == one)).any(axis=1) for one in others]
    needs = 2 ** np.arange(1, len(others) + 1) @ np.array(at_once, int).reshape(-1, variables)
    code = needs[targets]
    if lag[0]:
        drives = np.zeros((variables, variables), dtype=bool)
        for source in np.unique(sources):
            drives[source, drivers_of(source, parents)] = True
        code += drives[sources, targets]
    for one in np.flatnonzero(np.bincount(code)):
        layers = [layer for at, layer in enumerate(others, start=1) if one >> at & 1]
        yield layers, bool(one & 1), np.flatnonzero(code == one)
