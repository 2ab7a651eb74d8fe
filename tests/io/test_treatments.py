"""Columns of treatments and clusters as labs write them, and what `init` makes of them."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from small_trials import answers, noise_for, study_of, visits_of

import metalica_grid as mg

SHEET = visits_of(12, 4).eval("on = subject % 2 * (day > 1)")
VALUES = noise_for(SHEET, 1)


def given(treated, control):
    return np.where(SHEET["on"], treated, control)


@pytest.mark.parametrize(
    ("cells", "control"),
    [
        (given("Drug", np.resize(["none", "None.", "NONE"], 48)), "none"),
        (given("drug", ""), ""),
        (given("TRUE", "FALSE"), False),
        (given("1.0", "0.0"), 0),
    ],
)
def test_every_spelling_gives_the_same_effects(cells, control):
    clean = answers(SHEET, VALUES, treatments={"on": 0}).effects()
    found = answers(SHEET.assign(drug=cells), VALUES, treatments={"drug": control}).effects()
    np.testing.assert_allclose(found[["effect", "q"]], clean[["effect", "q"]])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"treatments": {"diet": "chou"}}, "column 'diet' and below.*'chou'.*Did you mean 'chow'"),
        ({"cluster": "diet"}, "line 8, column 'diet': subject '1' is in the cluster 'fat' here"),
        (
            {"events": {"name": ["drug"], "start": 2, "end": 3, "food": "fat"}},
            "line 2, column 'food': the sheet has no column 'food'.* = .diet",
        ),
    ],
)
def test_a_slip_is_refused_by_its_cell(settings, said):
    with pytest.raises(mg.InputError, match=said):
        answers(SHEET.assign(diet=given("fat", "chow")), VALUES, **settings)


def proposed(folder, **columns):
    SHEET.drop(columns="on").assign(**columns).to_csv(folder / "samples.csv", index=False)
    pd.DataFrame(np.exp(VALUES), SHEET["sample"]).add_prefix("x").to_csv(folder / "taxa.csv")
    plan = mg.init(folder / "samples.csv", {"taxa": folder / "taxa.csv"}, folder / "study.toml")
    return tomllib.loads((folder / "study.toml").read_text())["samples"], " ".join(plan.remarks)


def test_init_proposes_treatments_and_a_cluster(tmp_path):
    samples, remarks = proposed(
        tmp_path,
        Antibiotics=given("Yes", "No"),
        arm=np.where(SHEET["subject"] % 2, "active", "control"),  # it only sums up the first
        dose_mg=SHEET.eval("10 * (subject % 3) * (day > 0)"),
        diet=np.where(SHEET["subject"] < 6, "western", "vegan"),
        diagnosis=np.where(SHEET["subject"] < 6, "case", "control"),
        family_history=SHEET["subject"] % 3,
        CageID=SHEET["subject"] % 6,
    )
    assert samples["treatments"] == {"Antibiotics": "No", "dose_mg": 0}
    assert samples["cluster"] == "CageID"
    assert "diet looks like a treatment" in remarks and "diagnosis looks like a group" in remarks


def test_init_leaves_a_cage_that_changes_to_the_user(tmp_path):
    samples, remarks = proposed(tmp_path, cage=SHEET["day"] // 2)
    assert "cluster" not in samples and "changes within subjects" in remarks


def test_values_that_a_blank_left_slightly_negative_are_not_detected():
    def effects(low):
        study = study_of(SHEET, np.exp(VALUES), treatments={"on": 0})
        study["layers"]["taxa"]["values"], study["layers"]["taxa"]["file"].iloc[3, 0] = (
            "absolute",
            low,
        )
        return mg.test(study).effects()

    pd.testing.assert_frame_equal(effects(-0.01), effects(0))
    pd.testing.assert_frame_equal(effects(-999), effects(np.nan))
    with pytest.raises(mg.InputError, match="-500 is negative"):
        effects(-500)
