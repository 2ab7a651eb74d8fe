"""Who responds, with and without controls."""

import numpy as np
import pytest
from small_trials import answers, counted_study, noise_for, visits_of

import metalica_grid as mg


def trial(seed, *, controlled, uneven):
    """Everyone's x0 rises under the drug: evenly, or else by as much as their level of x1."""
    sheet = visits_of(80, 8).eval("arm = subject % 2" if controlled else "arm = 1")
    values = noise_for(sheet, seed, spread=0.6)
    level = np.resize([1, 1, -1, -1], 80)[sheet["subject"]]
    values[:, 1] = level + np.random.default_rng(seed).normal(0, 0.1, len(sheet))
    values[:, 0] += sheet.eval("arm * (day >= 6)") * (2 + 1.5 * level * uneven)
    return answers(sheet, values, {"name": ["drug"], "start": 6, "end": 7, "arm": 1})


@pytest.mark.parametrize("controlled", [True, False])
def test_a_baseline_that_predicts_the_response_is_found(controlled):
    results = trial(1, controlled=controlled, uneven=True)
    (uneven,) = results.responses(max_q=0.05).itertuples()
    assert (uneven.target, uneven.spread) == ("x0", pytest.approx(1.5, abs=0.4))
    (best,) = results.predictors(max_q=0.01).itertuples()
    assert (best.predictor, best.target) == ("x1", "x0") and best.low < 1.5 < best.high
    assert "Subjects differ in their response to drug, in 1 feature." in results.verdict.notes


@pytest.mark.parametrize("controlled", [True, False])
def test_an_even_response_has_no_responders_and_no_regression_to_the_mean(controlled):
    runs = [trial(seed, controlled=controlled, uneven=False) for seed in range(12)]
    for table in ("responses", "predictors"):
        assert sum(len(getattr(one, table)(max_q=0.1)) > 0 for one in runs) <= 3
    own = [one.predictors().query("predictor == target == 'x0'")["effect"].item() for one in runs]
    assert abs(np.mean(own)) < 0.07


def test_shallow_samples_make_no_responders():
    found = [len(mg.test(counted_study(seed, 1500, 1)).responses(max_q=0.1)) for seed in range(8)]
    assert np.count_nonzero(found) <= 2
