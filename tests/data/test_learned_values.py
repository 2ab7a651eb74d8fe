"""The values that are stored, and that the learners get."""

import numpy as np
import pandas as pd

from metalica_grid.data.panel import learned_values
from metalica_grid.data.series import Series


def test_an_outcome_with_gaps_loses_its_level_and_keeps_its_changes():
    rng, rows = np.random.default_rng(0), pd.MultiIndex.from_product([range(6), range(9)])
    values = rng.normal(size=(54, 3)) + np.array([0, 0, 100])
    values[[0, 1, 20], 2] = np.nan
    table = pd.DataFrame(values, rows, [["taxa", "taxa", "outcome 1"], list("abz")])
    series = Series.of(table, "week", outcomes=["outcome 1"], ready=False, trend_degree=0)
    learned = learned_values(series)[:, 2]
    assert np.nanmax(np.abs(learned)) < 5
    np.testing.assert_allclose(np.diff(learned.reshape(6, 9)), np.diff(values[:, 2].reshape(6, 9)))
