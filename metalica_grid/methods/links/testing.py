"""The link tests, in steps that can run on separate workers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Ints, joined
from metalica_grid.core.series import Series
from metalica_grid.methods.links.association import predicts, together
from metalica_grid.methods.links.composition import less_sample_shifts
from metalica_grid.methods.links.design import Design, Factors, design_for
from metalica_grid.methods.links.factors import hidden_factors
from metalica_grid.methods.links.inference import slopes
from metalica_grid.methods.links.kernels.residuals import residuals
from metalica_grid.methods.links.parents import controls_for, drivers_of, offered_to, rivals_of
from metalica_grid.methods.protocol import Method

_LINK_SECONDS, _LINK_VISIT_SECONDS, _VISIT_PAIR_SECONDS = 2e-5, 4e-8, 4e-7


class LinkTests(Method):
    """Tests each allowed link but own lags: alone, and given all else that could explain it."""

    name = "links"
    version = 2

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
        return found | {name: getattr(shifted, name) for name in ("values", "sampled", "detected")}

    def adjusted(self, series: Series, prepared: Arrays) -> tuple[Series, Factors]:
        values, sampled, detected = (prepared[key] for key in ("values", "sampled", "detected"))
        series = replace(series, values=values, sampled=sampled, detected=detected)
        return series, Factors(prepared["within"], prepared["between"])

    def test(self, series: Series, allowed: Bools, prepared: Arrays, links: Ints) -> Arrays:
        """Test some links of one rule, given as rows of (lag, source, target).

        `position` says which could be tested, as flat positions in the mask. So do the rows that
        pair a parent's link, `rival_of`, with that of another source like it, `rival`.
        """
        series, factors = self.adjusted(series, prepared)
        lag, (start, end) = links[0, 0], series.layer[links[0, 1:]]
        parents = [own[own >= 0].tolist() for own in prepared["parents"]]
        variables, past, found = len(parents), series.past(end), []
        loadings = prepared["loadings"][: factors.within.shape[2]]

        drivers = {one: drivers_of(one, parents) for one in set(links[:, 1].tolist())}
        fed = [bool(lag) and target in drivers[source] for _, source, target in links.tolist()]

        @cache
        def designs(fed_back: bool, *controlled: str) -> tuple[Design, Design] | None:
            present = controlled if lag else (start, *controlled)
            plain = design_for(series, end, present, [start] if lag else [], fed_back=fed_back)
            return (plain, plain.given(factors, series, end)) if plain else None

        for (target, fed_back), rows in (
            pd.Series(fed).groupby([links[:, 2], np.array(fed)]).indices.items()
        ):
            sources = links[rows, 1]
            # Where a parent was not measured, the source would take the credit for it.
            layers = sorted(
                {series.layer[one] for one in parents[target] if one < variables} - {start}
            )
            if not (alone := designs(False)) or not (both := designs(bool(fed_back), *layers)):
                continue
            if lag:
                plain = predicts(series, alone[0], (past[start], past[end]), sources, target)
            else:
                plain = together(alone[0], sources, target)
            columns = lag * variables + sources
            found.append(
                {
                    "position": columns * variables + target,
                    "chosen": np.isin(columns, parents[target]),
                }
                | {"by_factors": np.where(lag, 0, loadings[:, target] @ loadings[:, sources])}
                | {f"association_{name}": values for name, values in plain.items()}
                | _direct(both[1], columns, target, parents)
                | _rivals(both[1], columns, target, parents[target], allowed)
            )
        return joined(found)


def _direct(design: Design, sources: Ints, target: int, parents: list[list[int]]) -> Arrays:
    """Fit each source given the parents of both ends (Belloni, Chernozhukov and Hansen 2014)."""
    variables = design.variables
    rows = [list(_controls(one, target, parents)) for one in sources.tolist()]
    columns = np.full((len(rows), max(map(len, rows)) + 2), -1)
    for row, own in zip(columns, rows, strict=True):
        row[: len(own)] = own
    columns[:, -2], columns[:, -1] = sources, target
    ends, shares = residuals(
        design.table, design.instruments, design.within, design.weight(target), columns
    )
    if sources[0] >= variables:
        shares[:, 0] = 0  # a lagged association is given the target's own past too
    return slopes(design, *ends) | {
        "explained": shares.sum(axis=1),
        "raised_by": columns[np.arange(len(rows)), shares[:, :-2].argmax(axis=1)] % variables,
        "lowered_by": columns[np.arange(len(rows)), shares[:, :-2].argmin(axis=1)] % variables,
    }


def _controls(source: int, target: int, parents: list[list[int]]) -> Iterator[int]:
    variables = len(parents)
    columns = controls_for(target, [one for one in parents[target] if one != source], variables)
    # A lagged source's parents would take most of its variation, and lagged effects are faint.
    if source < variables:
        columns += [variables + source, *parents[source]]
    return (one for one in dict.fromkeys(columns) if one not in (source, target))


def _rivals(
    design: Design, sources: Ints, target: int, parents: list[int], allowed: Bools
) -> Arrays:
    offered, variables = offered_to(target, allowed), design.variables
    rows = [
        (parent * variables + target, rival * variables + target, *figures)
        for parent in np.intersect1d(parents, sources).astype(int).tolist()
        for rival, *figures in rivals_of(design, target, parent, parents, offered)
    ]
    lead, rival, alike, fit = np.reshape(rows, (-1, 4)).T
    return {
        "rival_of": lead.astype(int),
        "rival": rival.astype(int),
        "rival_alike": alike,
        "rival_fit": fit,
    }
