"""Each event's effect on each feature: in all, and beyond what the feature's parents pass on."""

from collections.abc import Iterator

import numpy as np

from metalica_grid.core.arrays import Arrays, Floats, Ints, joined
from metalica_grid.data.layers import EVENTS
from metalica_grid.data.series import Series
from metalica_grid.data.trends import less_covariates, less_level
from metalica_grid.data.windows import is_during
from metalica_grid.effects.contrasts import Contrasts
from metalica_grid.links.fit.parents import controls_of, least_squares
from metalica_grid.links.fit.rows import Factors, design_for

# A noisy parent's slope is too small, so it passes on more than it seems to. A direct effect must
# exceed what it seems to pass on by this factor.
_MARGIN = 2


def event_effects(observed: Series, adjusted: Series, factors: Factors, parents: Ints) -> Arrays:
    """Give `[link, kind, reading]` arrays, where a link is an event and a target.

    The kinds are the whole effect, the direct one, and the direct one less its margin. Parents'
    slopes come from the `adjusted` series, from which the events are gone.
    """
    layers = [one for one in observed.layers if one != EVENTS and observed.has(one).any()]
    values = np.zeros(observed.values.shape)
    for layer in layers:
        own, subject = less_covariates(observed, layer), observed.subject[observed.has(layer)]
        values[np.ix_(observed.has(layer), observed.layer == layer)] = less_level(own, subject)
    slopes = _parents_slopes(adjusted, factors, parents, layers)
    return joined(
        one for event in observed.events for one in _effects(observed, event, values, slopes)
    )


def _parents_slopes(
    series: Series, factors: Factors, parents: Ints, layers: list[str]
) -> dict[str, Floats]:
    """Give each layer `[lag * variables + variable, target]`. A target without parents has none."""
    variables, slopes = len(parents), {}
    for layer in layers:
        targets = np.flatnonzero(series.layer == layer)
        slopes[layer] = np.zeros((2 * variables, len(targets)))
        if plain := design_for(series, layer):
            table = plain.given(factors, series, layer).table[:, : len(plain.visits)]
            for own, columns in controls_of(targets[parents[targets, 0] >= 0], parents):
                cells = columns, np.searchsorted(targets, own)[:, None]
                slopes[layer][cells] = least_squares(table, columns, own)
    return slopes


def _effects(
    series: Series, event: str, values: Floats, slopes: dict[str, Floats]
) -> Iterator[Arrays]:
    tests = {layer: Contrasts(series, layer, event) for layer in slopes}
    values, moved = values.copy(), np.zeros(len(series.layer))
    for layer, test in tests.items():
        rows, own = series.has(layer), series.layer == layer
        if test.exposures:
            moved[own] = test.of(values[np.ix_(rows, own)])["slope"][1]
        if series.relative[own].any():
            # Shares are read against the typical feature, as in LinDA (Zhou et al. 2022).
            during = is_during(series.phases(layer)[:, list(series.events).index(event)])
            values[np.ix_(rows, own)] -= during[:, None] * np.median(moved[own])
            moved[own] -= np.median(moved[own])
    for layer in (one for one in tests if tests[one].exposures):
        targets, rows = np.flatnonzero(series.layer == layer), series.has(layer)
        table = np.hstack([values, _earlier(series, layer, values)])[rows]
        own_past = len(moved) + targets, np.arange(len(targets))
        kept = table[:, own_past[0]] * slopes[layer][own_past]
        passed = table @ slopes[layer] - kept
        direct = table[:, targets] - kept - passed
        kinds = [
            tests[layer].of(one) for one in (table[:, targets], direct, direct - _MARGIN * passed)
        ]
        if series.relative[targets].any():  # the typical feature's effect is an estimate too
            typical = np.sqrt(np.pi / 2 / len(targets)) * np.median(kinds[0]["error"][1])
            for one in kinds:
                one["error"] = np.where(
                    one["error"] > 0, np.hypot(one["error"], typical), one["error"]
                )
        shares = slopes[layer] * np.tile(moved, 2)[:, None] * np.sign(moved[targets])
        shares[own_past] = 0
        # As for any link, parents explain an effect only if they take at least half of it.
        explained = shares.sum(axis=0) > kinds[1]["slope"][1] * np.sign(moved[targets])
        yield {name: np.transpose([one[name] for one in kinds], (2, 0, 1)) for name in kinds[0]} | {
            "source": np.full(len(targets), np.argmax(series.names == event)),
            "target": targets,
            "passed_by": np.where(
                explained & shares.any(axis=0), shares.argmax(axis=0) % len(moved), -1
            ),
        }


def _earlier(series: Series, target: str, values: Floats) -> Floats:
    """Each variable a step before each visit. What was not measured is at its subject's level."""
    earlier = np.empty(values.shape)
    for layer, (visit, weight) in series.past(target).items():
        own = series.layer == layer
        earlier[:, own] = values[np.ix_(visit, own)] * weight[:, None]
    return earlier
