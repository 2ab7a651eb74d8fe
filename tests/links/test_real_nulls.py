"""What must not pass for a link: subjects' levels, their own responses, and copies of them."""

import numpy as np
import pytest
from small_trials import answers, noise_for, study_of, visits_of

import metalica_grid as mg
from metalica_grid.data.swaps import Shuffle


def test_a_lagged_association_rests_on_the_order_in_time():
    sheet = visits_of(60, 8)
    values = noise_for(sheet, 1, spread=1)
    values[:, 1] += 2 * values[:, 0].reshape(60, 8).mean(axis=1)[sheet["subject"]]
    values[1:, 3] += 0.5 * values[:-1, 2] * (sheet["day"][1:] > 0)
    found = answers(sheet, values).links().query("association_q <= 0.05")
    assert list(found["source"] + found["target"]) == ["x2x3"]


def test_levels_that_go_together_are_listed_once_at_lag_0():
    sheet = visits_of(60, 8)
    values = noise_for(sheet, 1)
    values[:, 1] += values[:, 0].reshape(60, 8).mean(axis=1)[sheet["subject"]]
    results = answers(sheet, values)
    (row,) = results.levels().itertuples()
    expected = np.corrcoef(values.reshape(60, 8, -1).mean(axis=1).T)[0, 1]
    assert (row.source, row.target, row.lag, row.subjects) == ("x0", "x1", 0, 60)
    assert row.correlation == pytest.approx(expected) and not results.links()["grade"].any()


def test_a_close_correlation_of_few_levels_is_found_and_a_shared_outlier_is_not():
    sheet = visits_of(15, 4)
    values = noise_for(sheet, 1, 20, spread=0.1)
    values[:, 1] = values[:, 0] + 0.2 * values[:, 1]
    values[:4, 2:4] += 30
    found = answers(sheet, values).levels()
    assert list(found["source"] + found["target"]) == ["x0x1"]


def test_shares_of_unrelated_taxa_seldom_have_levels_that_go_together():
    null = {"subjects": 200, "visits": 3, "taxa": 8, "chains": 0, "confounders": 0}
    sections = {"grid": {"omics": "T"}, "evidence": {"swaps": 0}}
    found = [
        len(mg.test(mg.simulate(seed=k, **null).study() | sections).levels()) for k in range(10)
    ]
    assert np.count_nonzero(found) <= 2


def test_a_shuffle_in_time_keeps_each_subjects_samples_whole():
    series = mg.plan(mg.simulate(subjects=5, missed=0.3).study()).series["unaligned"]
    shuffled = Shuffle(1).of(series)
    before, after = (
        np.column_stack([series.subject, np.nan_to_num(k.values)]) for k in (series, shuffled)
    )
    np.testing.assert_array_equal(np.unique(before, axis=0), np.unique(after, axis=0))
    assert (shuffled.sampled == series.sampled).all() and (before != after).any(axis=1).mean() > 0.5


def test_the_verdict_heeds_the_shuffle_in_time():
    results = mg.test(mg.simulate().study() | {"grid": {"omics": "TGM"}, "evidence": {"swaps": 1}})
    counts = results.evidence.tree["TGM/shuffled"]["n_lagged"]
    assert counts.item() == 0 and results.verdict.state == "chains"
    counts[:] = 9
    del results.verdict
    assert results.verdict.state == "links" and "shuffled visits give 9" in str(results.verdict)


def test_an_uneven_response_in_a_short_trial_links_nothing():
    sheet = visits_of(40, 6)
    response = sheet.eval("3 * (subject % 2) * (day > 3)").to_numpy()[:, None] * np.eye(6)[0]
    study = study_of(
        sheet, noise_for(sheet, 1) + response, {"name": ["drug"], "start": 4, "end": 5}
    )
    made = study_of(sheet, noise_for(sheet, 2) + response)["layers"]["taxa"]
    study["layers"]["metabolites"] = made | {"file": made["file"].add_prefix("m")}
    links = mg.test(study | {"evidence": {"swaps": 0}}).links(omics="TM")
    assert (links.query("source == 'x0' and target == 'mx0'")["grade"] == "").all()


def test_copies_of_a_subject_are_pointed_out():
    sheet = visits_of(12, 5)
    values = noise_for(sheet, 1)
    assert not any("same values" in one for one in answers(sheet, values).warnings)
    values[5:10] = values[:5]
    assert any("same values (0 = 1)" in one for one in answers(sheet, values).warnings)
