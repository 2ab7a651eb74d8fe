"""How slowly variables change, and whether they look interpolated."""

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.data.series import Series

# Successive changes of a noisy series are negatively correlated, and those of a random walk are
# uncorrelated. Only interpolation makes them this alike.
_SMOOTHED = 0.3
_SLOWEST = 0.9


def change_correlations(series: Series, layer: str) -> tuple[Floats, int]:
    """Correlate each feature's successive changes, which no level affects. Count those too."""
    subject = series.subject[rows := series.has(layer)]
    changes = np.diff(series.values[np.ix_(rows, series.layer == layer)], axis=0)
    in_a_row = subject[2:] == subject[:-2]
    first, second = changes[:-1][in_a_row], changes[1:][in_a_row]
    norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return (first * second).sum(axis=0)[norms > 0] / norms[norms > 0], len(first)


def memory_of(series: Series, layer: str, quantile: float) -> float:
    """The share of their value that a layer's features keep from one sample to the next."""
    alike, _ = change_correlations(series, layer)
    return float(np.clip(1 + 2 * np.quantile(alike, quantile), 0, _SLOWEST)) if len(alike) else 0.0


def looks_smoothed(series: Series) -> bool:
    """Whether the typical feature of some omic layer looks interpolated, beyond chance."""
    layers = (change_correlations(series, layer) for layer in series.omic_layers)
    return any(
        len(alike) and np.median(alike) > max(_SMOOTHED, 1.6 / np.sqrt(count))
        for alike, count in layers
    )
