"""Trials as labs really run and write them: off schedule, sampled before a dose, with washouts."""

import numpy as np
import pytest
from small_trials import answers, noise_for, visits_of

import metalica_grid as mg


def row_of(results, **labels):
    rows = results.effects(variable="x0")
    (row,) = rows[(rows[list(labels)] == list(labels.values())).all(axis=1)].itertuples()
    return row


@pytest.mark.parametrize("seed", range(6))
def test_visits_some_days_off_schedule_keep_their_controls(seed):
    sheet = visits_of(20, 2).eval("drug = subject % 2 * day")
    values = noise_for(sheet, seed)
    values[:, 0] += sheet["day"]
    late = sheet.assign(day=sheet["day"] * (28 + np.random.default_rng(seed).integers(-3, 4, 40)))
    on_time, found = (answers(one, values, treatments={"drug": 0}) for one in (sheet, late))
    assert row_of(found, basis="controls").effect == pytest.approx(row_of(on_time).effect)
    assert len(found.means(variable="x0")) == 4


def test_a_crossover_needs_no_baseline():
    sheet = visits_of(16, 2).eval("drug = (subject + day) % 2")
    values = noise_for(sheet, 1)
    values[:, 0] += sheet["drug"] + 2 * sheet["day"]
    row = row_of(answers(sheet, values, treatments={"drug": 0}), basis="crossover")
    assert row.low < 1 < row.high


def test_a_dose_at_the_first_visit_shows_at_the_next():
    sheet = visits_of(24, 3).eval("arm = subject % 2").eval("day = 7 * day")
    values = noise_for(sheet, 2)
    values[:, 0] += sheet.eval("arm * (day == 7)")
    row = row_of(answers(sheet, values, {"name": ["gavage"], "start": 0, "end": 0, "arm": 1}))
    assert row.low < 1 < row.high and row.q < 0.01


def test_every_period_starts_with_a_baseline_if_the_first_does():
    sheet = visits_of(24, 4).eval("arm = subject % 2").eval("day = 14 * day")
    values = noise_for(sheet, 3, spread=0.1)
    values[:, 0] += sheet.eval("day == 14 + 28 * arm")
    events = {"name": "drug", "start": [0, 28], "end": [14, 42], "arm": [0, 1]}
    assert row_of(answers(sheet, values, events)).effect == pytest.approx(1, abs=0.1)


def test_a_baseline_and_a_washout_are_no_treatments():
    sheet = visits_of(24, 4).eval("arm = subject % 2")
    given = np.array(
        [["baseline", "drug", "Washout", "placebo"], ["baseline", "placebo", "Washout", "drug"]]
    )
    sheet["given"] = given[sheet["arm"], sheet["day"]]
    values = noise_for(sheet, 4)
    values[:, 0] += (sheet["given"] == "drug") + sheet["day"]
    results = answers(sheet, values, treatments={"given": "placebo"})
    assert set(results.effects()["level"]) == {"drug"}
    assert row_of(results).low < 1 < row_of(results).high


def test_what_is_measured_only_afterwards_is_compared_then():
    sheet = visits_of(24, 6).eval("arm = subject % 2")
    noise = np.random.default_rng(5).normal(0, 0.3, len(sheet))
    sheet["score"] = (noise + sheet.eval("2 * arm * (day > 3)")).where(sheet["day"] > 3)
    events = {"name": ["drug"], "start": 1, "end": 2, "arm": 1}
    results = answers(sheet, noise_for(sheet, 5), events, outcomes="score")
    (row,) = results.effects(variable="score").itertuples()
    assert row.low < 2 < row.high and row.reason == "was measured only after it ended"


def test_a_complete_cure_has_a_q():
    sheet = visits_of(24, 2).eval("drug = subject % 2").eval("cured = drug")
    results = answers(sheet, noise_for(sheet, 6), treatments={"drug": 0}, outcomes="cured")
    assert results.effects(max_q=0.01)["target"].tolist() == ["cured"]


def test_rising_doses_and_a_withdrawal_have_their_effects():
    sheet = visits_of(24, 6).eval("dose = subject % 2 * (day // 2)").eval("fat = 1 - (dose > 0)")
    values = noise_for(sheet, 7)
    values[:, 0] += sheet["dose"]
    row = row_of(answers(sheet, values, treatments={"dose": 0}), level="2")
    assert row.low < 2 < row.high
    row = row_of(answers(sheet, values, treatments={"fat": 0}))
    assert row.low < -1.5 < row.high


def test_an_effect_that_lasts_is_not_taken_to_fade():
    sheet = visits_of(36, 10).eval("start = 1 + subject % 5")
    values = noise_for(sheet, 8)
    values[:, 0] += sheet.eval("1.5 * (day >= start)")
    windows = sheet.drop_duplicates("subject").eval("end = start")[["subject", "start", "end"]]
    row = row_of(answers(sheet.drop(columns="start"), values, windows.assign(name="transplant")))
    assert row.low < 1.5 < row.high


def test_only_the_same_two_groups_are_pooled():
    def study(seed, groups):
        sheet = visits_of(30, 2)
        sheet["group"] = np.resize(groups, 30)[sheet["subject"]]
        return answers(sheet, noise_for(sheet, seed), group="group")

    pooled = mg.compare([study(1, ["CD", "HC"]), study(2, ["CD", "HC", "UC"])])
    assert set(pooled["level"] + pooled["versus"]) == {"CDHC"}
