"""The search for parents chooses what least squares on every candidate would."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta

from metalica_grid.data.series import Series
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.links.fit.search import chosen_parents, offer_to

SUBJECTS, VISITS, SOURCES, TARGETS = 30, 8, 20, 6
VARIABLES = SOURCES + TARGETS


def by_brute_force(matrix, target, offered, alpha, least):
    weights = np.append(np.ones(len(matrix.visits)), matrix.weights(np.array([target])))
    table, subject = matrix.table * weights, np.append(matrix.unit, np.arange(SUBJECTS))
    bar, chosen = SUBJECTS * beta.isf(alpha, 0.5, (SUBJECTS - 1) / 2), []
    while len(chosen) < 8:
        known = table[
            [VARIABLES + target, *chosen, *(VARIABLES + one % VARIABLES for one in chosen)]
        ]
        known = known[known.any(axis=1)] / np.linalg.norm(known, axis=1)[known.any(axis=1), None]
        left = table - table @ np.linalg.pinv(known, rtol=1e-7) @ known
        y, gains = left[target], {}
        for source in offered:
            x = left[source]
            if x @ x > 1e-8 * table[source] @ table[source]:
                share, scores = (x @ y) ** 2 / (x @ x) / (y @ y), np.bincount(subject, x * y)
                if (
                    share > max(least, bar / 2 / len(y))
                    and scores.sum() ** 2 > bar * scores @ scores
                ):
                    gains[source] = round(share * (y @ y) / (table[target] @ table[target]), 12)
        if not gains:
            break
        chosen.append(max(gains, key=gains.get))
    return chosen


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, 0.05]))
@settings(max_examples=15)
def test_also_among_copies_and_sources_that_single_precision_cannot_tell_apart(seed, least):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(SUBJECTS, VISITS, VARIABLES)) + rng.normal(
        size=(SUBJECTS, 1, VARIABLES)
    )
    values[..., 1], values[..., 2] = values[..., 0], 0
    values[..., 4] = values[..., 3] + 1e-7 * values[..., 4]
    values[..., 6] = values[..., 5] + 1e-3 * values[..., 6]
    effects = rng.normal(size=(SOURCES, TARGETS)) * (rng.random((SOURCES, TARGETS)) < 0.25)
    values[..., SOURCES:] += values[..., :SOURCES] @ effects
    values[..., -1] += 1e3 * (values[..., 6] - values[..., 5]) + 20 * values[..., 5]
    values[..., 7:] *= 10.0 ** rng.integers(-30, 30, VARIABLES - 7)
    rows = pd.MultiIndex.from_product([range(SUBJECTS), range(VISITS)])
    names = [["a"] * SOURCES + ["b"] * TARGETS, [f"v{at:02}" for at in range(VARIABLES)]]
    series = Series.of(pd.DataFrame(values.reshape(-1, VARIABLES), rows, names), "week")
    allowed = np.zeros((2, VARIABLES, VARIABLES), dtype=bool)
    allowed[:, :SOURCES, SOURCES:] = rng.random((2, SOURCES, TARGETS)) < 0.9
    offer = offer_to(np.arange(SOURCES, VARIABLES), allowed, np.ones(VARIABLES, dtype=bool))
    found = chosen_parents(matrix := model_matrix(series, "b"), offer, least)
    assert (found >= 0).sum() >= TARGETS
    for target, own in zip(offer.targets, found, strict=True):
        offered = np.flatnonzero(allowed[:, :, target])
        expected = by_brute_force(matrix, target, offered, 0.5 / len(offered), least)
        assert own[own >= 0].tolist() == expected
