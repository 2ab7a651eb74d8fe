"""What must not pass for a link: subjects' levels, their own responses, and copies of them."""

import numpy as np
from small_trials import answers, noise_for, study_of, visits_of

import metalica_grid as mg


def test_a_lagged_association_rests_on_the_order_in_time():
    sheet = visits_of(60, 8)
    values = noise_for(sheet, 1, spread=1)
    values[:, 1] += 2 * values[:, 0].reshape(60, 8).mean(axis=1)[sheet["subject"]]
    values[1:, 3] += 0.5 * values[:-1, 2] * (sheet["day"][1:] > 0)
    found = answers(sheet, values).links().query("association_q <= 0.05")
    assert list(found["source"] + found["target"]) == ["x2x3"]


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
