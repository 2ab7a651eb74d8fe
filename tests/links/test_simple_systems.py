"""Sums of amounts, noisy counts, cages, and features of noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from places import reference_data
from small_trials import noise_for, study_of, visits_of

import metalica_grid as mg
from metalica_grid.api.power import results_of
from metalica_grid.links.fit.association import together
from metalica_grid.links.fit.matrix import model_matrix


def two_layers(sheet, taxa, made, values="transformed", **samples):
    study = study_of(sheet, taxa, **samples)
    study["layers"]["metabolites"] = {"file": pd.DataFrame(made, sheet["sample"]).add_prefix("m")}
    for layer in study["layers"].values():
        layer["values"] = values
    return mg.test(study | {"evidence": {"swaps": 0}, "grid": {"omics": "TM"}})


def test_three_species_in_a_chemostat_give_what_their_monocultures_do():
    truth = pd.read_table(path := reference_data("bench/garza/taxon_metabolite.tsv"))
    results = mg.test(replace(mg.load_study("experiments/garza.toml", path.parents[1]), swaps=0))
    found = results.links(omics="TM", max_q=0.1).merge(
        truth, left_on=["source", "target"], right_on=["taxon", "metabolite"]
    )
    agreed = found["kind"].map({"produces": 1, "consumes": -1}) * np.sign(found["effect"])
    assert (agreed > 0).sum() >= 4 and not (agreed < 0).any() and results.factors().empty
    assert found.query("target == 'Butyrate'")["source"].tolist() == ["Roseburia_intestinalis"]


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_slope_of_amounts_is_the_sources_share_of_the_sum(unit):
    rng, sheet = np.random.default_rng(1), visits_of(30, 12)
    taxa = rng.uniform(0, 2, (len(sheet), 3))
    made = 3 * taxa[:, :1] + taxa[:, 1:2] + rng.uniform(0.9, 1.1, (len(sheet), 1))
    results = two_layers(sheet, unit * taxa, made, "absolute")
    found = results.links(max_q=0.1).set_index("source")["effect"]
    assert found.to_dict() == pytest.approx({"x0": 3 / 5, "x1": 1 / 5}, abs=0.03)
    assert "tested on the amounts" in str(results.verdict)


def test_amounts_that_span_orders_of_magnitude_stay_on_the_log_scale():
    sheet = visits_of(30, 12)
    logs = noise_for(sheet, 1, 3, spread=2)
    made = np.exp(0.5 * logs[:, :1] + noise_for(sheet, 2, 1))
    results = two_layers(sheet, np.exp(logs), made, "absolute")
    assert results.links()["effect"][0] == pytest.approx(0.5, abs=0.03)
    assert "tested on the amounts" not in str(results.verdict)


def test_few_reads_do_not_shrink_the_slopes():
    cohorts = [mg.simulate(depth=1500, extra=12, effect=0.4, seed=seed) for seed in (11, 12)]
    true = pd.concat(
        one.links.merge(results_of(one).links(), on=["source", "target", "lag"]) for one in cohorts
    )
    assert (true["effect_y"] / true["effect_x"]).mean() == pytest.approx(1, abs=0.08)
    assert true["effect_x"].between(true["low"], true["high"]).mean() >= 0.85


@pytest.mark.parametrize("cages", [2, 10])
def test_what_a_cage_shares_makes_no_links(cages):
    rng, sheet = np.random.default_rng(1), visits_of(80, 10)
    sheet["cage"] = sheet["subject"] % cages
    shared = rng.normal(0, 0.5, (cages, 10, 8))[sheet["cage"], sheet["day"]]
    values = noise_for(sheet, 1, 8) + shared
    values[:, 4] += values[:, 0]
    blind, named = (
        two_layers(sheet, values[:, :4], values[:, 4:], **samples).links(grade="direct")
        for samples in ({}, {"cluster": "cage"})
    )
    assert len(blind) > 2 and list(named["source"] + named["target"]) == ["x0m0"]


def test_a_clustered_error_is_the_jackknife_over_the_clusters():
    sheet = visits_of(21, 5)
    sheet["cage"] = sheet["subject"] % 6
    series = mg.plan(study_of(sheet, noise_for(sheet, 1), cluster="cage")).series["unaligned"]
    matrix = model_matrix(series, "taxa")
    fit = together(matrix, np.array([0]), np.array([1]))
    x, y = matrix.table[:2] * np.append(np.ones(len(sheet)), matrix.weights(np.array([1])))
    cage = np.append(series.design.cluster, matrix.cluster)
    without = np.array([x[own] @ y[own] / (x[own] @ x[own]) for own in cage != np.c_[:6]])
    assert fit["error"] == pytest.approx(np.sqrt(((without - fit["slope"]) ** 2).sum() * 5 / 6))
    assert (fit["units"], fit["subjects"]) == (6, 21)


def test_features_of_noise_cost_the_real_ones_nothing():
    rng, sheet = np.random.default_rng(1), visits_of(20, 8)
    taxa = noise_for(sheet, 1, 30)
    made = noise_for(sheet, 2, 30) + 0.3 * taxa
    noisy = (np.hstack([own, rng.normal(size=(len(sheet), 90))]) for own in (taxa, made))
    alone, among = (two_layers(sheet, *layers).links(max_q=0.1) for layers in ((taxa, made), noisy))
    assert 5 < len(alone) < 28  # most are near the limit
    assert len(alone.merge(among, on=["source", "target"])) >= 0.9 * len(alone)
