"""Instruments for lagged sources, which the target's effect on their future cannot bias.

A subject's mean holds later visits. Subtracting it lets a target that drives the source look like
the source's later effect (Nickell 1981), and the more surely the more subjects there are.
"""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.memory import memory_of
from metalica_grid.core.series import Series

_MEMORIES = np.array([0.2, 0.5, 0.7, 0.85, 0.95])  # shares of an effect that last one more step
_USUAL_MEMORY = 0.5
_SLOWER = 0.9  # the quantile of a layer's features whose memory counts
_FEEDBACK = 0.02  # its squared size, against the noise, where nothing lasts


def instruments_for(
    series: Series, changes: Floats, target: str, visits: Ints, unit: Ints, *, fed_back: bool
) -> Floats:
    """Give `[variable, visit]` an instrument for the past of `changes`, which is laid out alike.

    Sources that the target is known to drive are `fed_back`, and need more caution.
    """
    past = series.past(target)
    units = np.split(np.arange(len(visits)), np.flatnonzero(np.diff(unit)) + 1)
    instruments, step = np.zeros((len(series.layer), len(visits))), series.step_of(target)
    for layer, (earlier, weight) in past.items():
        columns, sampled = np.flatnonzero(series.layer == layer), np.flatnonzero(series.has(layer))
        # Feedback adds up in slow variables, and its bias counts for more in a larger cohort.
        memory = max(memory_of(series, layer, _SLOWER) if fed_back else 0, _USUAL_MEMORY)
        caution = _FEEDBACK * len(units) / (1 - memory) ** 2
        own_changes = changes[columns]
        for rows in units:
            own = visits[rows]
            samples = sampled[series.subject[sampled] == series.subject[own[0]]]
            if (series.subject[visits] == series.subject[own[0]]).sum() > len(own):
                # Other stretches' samples would make the units depend on each other.
                samples = samples[(samples >= earlier[own].min()) & (samples <= own[-1])]
            if len(samples):
                wanted = np.where(earlier[own, None] == samples, weight[own, None], 0.0)
                lead = series.time[samples] - series.time[past[target].visit[own], None]
                weights = blind_to_feedback(wanted, lead / step, caution)
                instruments[columns, rows[0] : rows[-1] + 1] = own_changes[:, samples] @ weights.T
    return instruments


def blind_to_feedback(wanted: Floats, lead: Floats, caution: float) -> Floats:
    """Weigh `[target's visit, source's sample]` as nearly as possible like `wanted`.

    The weights sum to 0 by row and by column, which removes levels. They also cancel feedback that
    fades with `lead`, the steps past the start of the target's change. Cancelling costs power, so
    they minimise variance plus `caution` times the squared bias.
    """
    memory = _MEMORIES[:, None, None]
    fading = np.where(lead > 0, memory ** (lead - 1).clip(0) * np.sqrt(1 - memory**2), 0)
    courses, weights = _centred(fading).reshape(len(memory), -1), _centred(wanted).ravel()
    ridge = np.eye(len(courses)) / caution
    weights -= np.linalg.solve(courses @ courses.T + ridge, courses @ weights) @ courses
    return weights.reshape(wanted.shape).round(12)


def _centred(table: Floats) -> Floats:
    table = table - table.mean(axis=-1, keepdims=True)
    return np.asarray(table - table.mean(axis=-2, keepdims=True))
