"""Instruments for lagged sources, which the target's effect on their future cannot bias.

A subject's mean holds later visits. Subtracting it lets a target that drives the source look like
the source's later effect (Nickell 1981), and the more surely the more subjects there are.
"""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.data.autocorrelation import SLOWEST, correlation_time
from metalica_grid.data.series import Series

_MEMORIES = np.array([0.2, 0.5, 0.7, 0.85, SLOWEST])  # shares of an effect that last one more step
_FEEDBACK = 0.1  # its squared size, against the noise, where nothing lasts


def instruments_for(
    series: Series, changes: Floats, target: str, visits: Ints, unit: Ints, *, fed_back: bool
) -> Floats:
    """Give `[variable, visit]` an instrument for the past of `changes`, which is laid out alike.

    Sources that the target is known to drive are `fed_back`, and need more caution.
    """
    past, step = series.past(target), series.step_of(target)
    instruments = np.zeros((len(series.layer), len(visits)))
    _, starts, sizes = np.unique(unit, return_index=True, return_counts=True)
    subject, last = series.subject[visits[starts]], visits[starts + sizes - 1]
    begun, cut = series.time[past[target].visit], np.bincount(subject)[subject] > 1
    for layer, (earlier, weight) in past.items():
        columns, sampled = np.flatnonzero(series.layer == layer), np.flatnonzero(series.has(layer))
        # Feedback adds up in slow variables, and its bias counts for more in a larger cohort.
        lasting = correlation_time(series, layer, np.max) if fed_back else 1.0
        caution = _FEEDBACK * lasting * len(starts)
        low, high = (np.searchsorted(series.subject[sampled], subject + one) for one in (0, 1))
        # Other stretches' samples would make the units depend on each other.
        since = np.searchsorted(sampled, np.minimum.reduceat(earlier[visits], starts))
        low = np.where(cut, np.maximum(low, since), low)
        high = np.where(cut, np.searchsorted(sampled, last, "right"), high)
        own, found = changes[columns].T.copy(), np.zeros((len(visits), len(columns)))
        for size, count in set(zip(sizes[high > low], (high - low)[high > low], strict=True)):
            alike = (sizes == size) & (high - low == count)
            rows = starts[alike, None] + range(size)
            samples = sampled[low[alike, None] + range(count)]
            at = visits[rows][..., None]
            wanted = np.where(earlier[at] == samples[:, None], weight[at], 0.0)
            lead = (series.time[samples[:, None]] - begun[at]) / step
            found[rows] = blind_to_feedback(wanted, lead, caution) @ own[samples]
        instruments[columns] = found.T
    return instruments


def blind_to_feedback(wanted: Floats, lead: Floats, caution: float) -> Floats:
    """Weigh `[..., target's visit, source's sample]` as nearly as possible like `wanted`.

    The weights sum to 0 by row and by column, which removes levels. They also cancel feedback that
    fades with `lead`, the steps past the start of the target's change. Cancelling costs power, so
    they minimise variance plus `caution` times the squared bias.
    """
    memory, lead = _MEMORIES[:, None, None], lead[..., None, :, :]
    fading = np.where(lead > 0, memory ** (lead - 1).clip(0) * np.sqrt(1 - memory**2), 0)
    courses = _centred(fading).reshape(*fading.shape[:-2], -1)
    weights = _centred(wanted).reshape(*wanted.shape[:-2], -1, 1)
    ridge = np.eye(len(memory)) / caution
    weights -= courses.mT @ np.linalg.solve(courses @ courses.mT + ridge, courses @ weights)
    return weights.reshape(wanted.shape).round(12)


def _centred(table: Floats) -> Floats:
    table = table - table.mean(axis=-1, keepdims=True)
    return np.asarray(table - table.mean(axis=-2, keepdims=True))
