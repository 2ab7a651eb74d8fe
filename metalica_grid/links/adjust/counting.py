"""The noise of counting reads, which makes a source's slopes too small."""

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.data.series import Series
from metalica_grid.data.trends import subject_means


def counting_noise(series: Series) -> Floats:
    """Give the variance that it adds to each variable's logarithm: 1 / reads, on average."""
    noise = np.zeros(len(series.layer))
    for layer in series.limits.keys() & series.layers:
        rows, own = series.has(layer), series.layer == layer
        cells, subject = np.ix_(rows, own), series.subject[rows]
        reads = np.exp(series.values[cells] - series.limits[layer][rows, None])
        # A zero is as unsure as one read, unless the subject never has the feature.
        carried = subject_means(series.detected[cells].astype(float), subject)[subject] > 0
        noise[own] = np.where(series.detected[cells], 1 / reads, carried).mean(axis=0)
    return noise
