"""Features that no data can tell apart, such as two genes of one operon with the same counts."""

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Ints, Names
from metalica_grid.data.trends import subject_means


def twins_among(values: Floats, layer: Names) -> list[Ints]:
    """List the sets of a layer's columns that vary, and differ only by a constant."""
    centred = (values - subject_means(values, np.zeros(len(values), dtype=int))).round(9) + 0.0
    varying = np.flatnonzero(np.nan_to_num(centred).any(axis=0))
    keys = pd.Series([(layer[at], centred[:, at].tobytes()) for at in varying], dtype=object)
    groups = pd.Series(varying).groupby(pd.factorize(keys)[0]).indices.values()
    return [varying[own] for own in groups if len(own) > 1]
