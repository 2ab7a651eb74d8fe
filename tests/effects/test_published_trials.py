"""What the authors of five experiments found, from the study files in `experiments`."""

from dataclasses import replace

from places import ROOT, reference_data

import metalica_grid as mg


def results_of(name):
    study = mg.load_study(ROOT / f"experiments/{name}.toml", reference_data(f"bench/{name}").parent)
    return mg.test(replace(study, swaps=0))


def risen(results, cause):
    label = dict(zip(results.variables.names, results.labels, strict=True))
    return set(results.effects(cause=cause, max_q=0.1).query("effect > 0")["target"].map(label))


def test_potato_starch_and_inulin_raise_bifidobacteria():
    results = results_of("baxter")
    assert set(results.effects()["versus"]) == {"placebo"}
    assert "Bifidobacterium" in risen(results, "potato")
    assert {"Bifidobacterium", "Anaerostipes"} <= risen(results, "inulin")


def test_yogurt_brings_its_own_two_organisms():
    results = results_of("yogurt")
    assert {"Streptococcus thermophilus", "Lactobacillus delbrueckii"} <= risen(results, "yogurt")
    oats = results.effects(cause="oats", variable="Lactobacillus delbrueckii").iloc[0]
    assert oats["basis"] == "crossover" and oats["low"] < -0.6 < oats["high"]


def test_formulas_differ_from_breast_milk_and_not_from_each_other():
    results = results_of("infants")
    metabolites = results.variables.names[results.variables.layer == "metabolites"]
    found = results.effects(max_q=0.1)
    found = found[found["target"].isin(metabolites)].value_counts(["level", "versus"])
    assert found.index.unique("versus").tolist() == ["Breast milk"]
    assert len(found) == 2 and found.min() >= 45


def test_what_appears_only_after_a_challenge_does_not_fall():
    effects = results_of("cdiff").effects()
    assert effects[effects["target"].str.contains("reuteri")]["effect"].item() > 0


def test_escherichia_blooms_under_vancomycin_as_lachnospiraceae_fall():
    results = results_of("mice")
    assert any("Escherichia/Shigella" in one for one in risen(results, "Vancomycin"))
    found = results.effects(cause="Vancomycin", max_q=0.1)
    family = found[found["target"].map(results.given_labels) == "Lachnospiraceae"]
    assert (family["effect"] < 0).mean() > 0.5


def test_inducing_the_arginine_pathway_raises_the_ph():
    (row,) = (
        results_of("arc")
        .effects(variable="pH")
        .query("versus == 'parc-' and q <= 0.1")
        .itertuples()
    )
    assert row.level == "parc+" and row.unit == "difference" and 0.5 < row.effect < 1.2
