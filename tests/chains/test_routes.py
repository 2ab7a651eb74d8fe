"""Chains follow whatever paths the constraint allows, and the verdict says what was not tested."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import raw_study

import metalica_grid as mg

COHORT = mg.simulate(subjects=30, taxa=10, genes=8, metabolites=6, chains=2, confounders=0)
KEYS = ["source", "via", "target"]
ROUND_TRIP = {
    "same_time": ["species -> genes", "genes -> metabolites"],
    "lagged": "metabolites -> species",
    "project": True,
}


def found(results):
    return results.chains(max_q=0.1).sort_values(KEYS, ignore_index=True)


def as_species(**sections):
    layers = {name: {"file": table} for name, table in COHORT.layers.items()}
    layers["species"] = layers.pop("taxa") | {"letter": "S"}
    return raw_study(COHORT, layers=layers, **sections)


def test_a_layer_that_no_path_crosses_costs_no_chain(client, tmp_path):
    samples = COHORT.layers["taxa"].index
    noise = pd.DataFrame(np.random.default_rng(1).poisson(500, (len(samples), 6)), samples)
    cohort = replace(COHORT, layers={**COHORT.layers, "host_genes": noise.add_prefix("host_")})
    results = mg.run(
        raw_study(cohort, grid={"omics": ["T", "TH", "TGMH"]}), tmp_path, client=client
    )
    assert results.verdict.state == "chains"
    assert len(found(results).merge(COHORT.chains)) == 2 and (found(results)["score"] > 0.5).all()
    assert len(results.ranked_unrollings(base="T", max_q=0.1).merge(COHORT.chains)) == 2
    assert set(results.unrolled_share()["richer"]) == {"TGMH"}  # nothing can unroll through H

    through = {"same_time": ["taxa -> genes", "genes -> metabolites", "metabolites -> host_genes"]}
    wider = raw_study(
        cohort,
        grid={"omics": ["T", "TH", "TGMH"]},
        constraints={"host": through | {"lagged": "host_genes -> taxa", "project": True}},
        methods={"dbn": {"max_parents": [3, 4], "constraint": ["skeleton", "host"]}},
    )
    widened = mg.run(wider, tmp_path, client=client)
    pd.testing.assert_frame_equal(widened.unrollings(constraint="skeleton"), results.unrollings())
    assert set(widened.ranked_unrollings(base="T", richer="TGMH")["via"].str.count(">")) == {1, 2}


@pytest.mark.parametrize("omics", [["T"], ["T", "GM"]])
def test_a_richest_subset_of_one_layer_runs_to_its_report(client, tmp_path, omics):
    results = mg.run(raw_study(COHORT, grid={"omics": omics}), tmp_path, client=client)
    assert results.verdict.headline in results.summary
    assert ("they need two layers" in str(results.verdict)) == (omics == ["T"])


def test_the_taxa_may_have_any_name(client, tmp_path):
    sections = {"constraints": {"mine": ROUND_TRIP}, "methods": {"dbn": {"constraint": "mine"}}}
    results = mg.run(as_species(grid={"omics": ["S", "SGM"]}, **sections), tmp_path, client=client)
    chains = found(results)
    assert len(chains.merge(COHORT.chains)) == 2
    assert set(chains["base"]) == {"S"} and (chains["score"] > 0.5).all()
    assert "S" in [text.get_text() for text in mg.plot.chain(results, chains.iloc[0]).axes[0].texts]


def test_chains_of_two_routes_stand_in_one_table(client, tmp_path):
    both = {"constraint": "augmented"}
    genes = COHORT.layers["genes"].drop(columns=COHORT.chains["via"][0].split(" > ")[0])
    cohort = replace(COHORT, layers={**COHORT.layers, "genes": genes})
    study = raw_study(cohort, evidence=both | {"swaps": 0}, methods={"dbn": both})
    results = mg.run(study, tmp_path, client=client)
    chains = results.chains()
    short = ~chains["via"].str.contains(">")
    assert 0 < short.sum() < len(chains) and chains["q"].is_monotonic_increasing
    assert (chains["lag_3"].isna() == short).all()
    assert (chains["richer"] == np.where(short, "TM", "TGM")).all()
    scored = chains.merge(results.ranked_unrollings(), on=["base", "richer", *KEYS])
    assert len(scored) == chains["score"].count() >= 2
    np.testing.assert_allclose(scored["score_x"], scored["score_y"])


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"same_time": ["taxa -> genes", "genes -> metabolites"]}, "allows no path"),
        ({"same_time": "taxa -> genes"}, "The layer metabolites was not tested"),
        ({"lagged": "taxa -> taxa"}, "Not tested, because the constraint allows no link between"),
    ],
)
def test_what_was_not_tested_is_never_called_not_found(rules, words):
    sections = {"constraints": {"mine": rules}, "evidence": {"constraint": "mine", "swaps": 0}}
    verdict = mg.test(raw_study(COHORT, grid={"omics": "TGM"}, **sections)).verdict
    assert (
        words in str(verdict) and verdict.untested_chains and "none was found" not in str(verdict)
    )


def test_a_layer_without_rules_is_named():
    verdict = mg.test(as_species(grid={"omics": "SGM"})).verdict
    assert "The layer species was not tested" in verdict.notes[0]


def test_chains_that_were_tested_in_vain_are_called_so():
    cohort = mg.simulate(subjects=30, taxa=10, genes=8, metabolites=6, chains=2, lagged=False)
    verdict = mg.test(raw_study(cohort, grid={"omics": "TGM"})).verdict
    assert verdict.headline.endswith("Chains were tested too, and none was found.")
