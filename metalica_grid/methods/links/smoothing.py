"""Recognising series that were interpolated, whose past is drawn from their future."""

import numpy as np
import pandas as pd

from metalica_grid.core.layers import CLINICAL
from metalica_grid.core.series import Series

_FEWEST_CHANGES = 30
# Successive changes of a noisy series are negatively correlated, and those of a random walk are
# uncorrelated. Only interpolation makes them this alike.
_SMOOTHED = 0.3


def looks_smoothed(series: Series) -> bool:
    """Whether the typical variable of some omic layer looks interpolated."""
    for layer in set(series.layers) - {CLINICAL}:
        rows = series.has(layer)
        frame = pd.DataFrame(series.values[np.ix_(rows, series.layer == layer)])
        changes = frame.groupby(series.subject[rows]).diff()
        earlier = changes.groupby(series.subject[rows]).shift()
        both = earlier.notna()
        norms = np.sqrt((changes[both] ** 2).sum() * (earlier**2).sum())
        alike = ((changes * earlier).sum() / norms).dropna()
        if both.iloc[:, 0].sum() >= _FEWEST_CHANGES and len(alike) and alike.median() > _SMOOTHED:
            return True
    return False
