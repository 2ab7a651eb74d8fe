"""How slowly variables change, and whether they look interpolated or like noise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.series import Series

# Successive changes of a noisy series are negatively correlated, and those of a random walk are
# uncorrelated. Only interpolation makes them this alike.
_SMOOTHED = 0.3
SLOWEST = 0.95  # the most of its value that a feature is taken to keep from one sample to the next


def change_correlations(series: Series, layer: str) -> tuple[Floats, int]:
    """Correlate each feature's successive changes, which no level affects. Count those too."""
    subject = series.subject[rows := series.has(layer)]
    changes = np.diff(series.values[np.ix_(rows, series.layer == layer)], axis=0)
    in_a_row = subject[2:] == subject[:-2]
    first, second = changes[:-1][in_a_row], changes[1:][in_a_row]
    norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return (first * second).sum(axis=0)[norms > 0] / norms[norms > 0], len(first)


def correlation_time(series: Series, layer: str, summary: Callable[[Floats], Any]) -> float:
    """How many of a layer's samples are worth one independent sample, summed up over features."""
    alike, _ = change_correlations(series, layer)
    memory = float(np.clip(1 + 2 * summary(alike), 0, SLOWEST)) if len(alike) else 0.0
    return (1 + memory) / (1 - memory)


def looks_smoothed(series: Series) -> bool:
    """Whether the typical feature of some omic layer looks interpolated, beyond chance."""
    layers = (change_correlations(series, layer) for layer in series.omic_layers)
    return any(
        len(alike) and np.median(alike) > max(_SMOOTHED, -ndtri(LEVEL) / np.sqrt(count))
        for alike, count in layers
    )


def persistent(series: Series) -> Bools:
    """Mark the variables in which a sample says something of the subject's next one.

    The others may be mere noise. No link enters this test, so links may be grouped by it without
    harm to their error rate (Bourgon, Gentleman and Huber 2010).
    """
    p = np.ones(len(series.layer))
    for layer in series.layers:
        subject, own = series.subject[rows := series.has(layer)], series.layer == layer
        if (follows := np.diff(subject) == 0).any():
            values = series.values[np.ix_(rows, own)]
            values = values - values.mean(axis=0)
            products = (values[1:] * values[:-1])[follows]
            sizes = np.linalg.norm(products, axis=0)
            p[own] = ndtr(-products.sum(axis=0) / np.where(sizes > 0, sizes, np.inf))
    return np.asarray(p <= LEVEL / len(p))
