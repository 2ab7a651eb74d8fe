"""Error rates, the negative control, known biology and the verdict, through whole runs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cohorts import raw_study

import metalica_grid as mg
from metalica_grid.api.power import results_of, with_truth
from metalica_grid.core.names import Finder
from metalica_grid.knowledge.enrichment import enrichment

SMALL = {"taxa": 12, "genes": 10, "metabolites": 8}
NULL = SMALL | {"chains": 0, "confounders": 0}


def answers_to(cohort, **sections):
    return mg.test(raw_study(cohort, **sections))


def test_null_cohorts_seldom_give_a_link():
    found = [
        results_of(mg.simulate(subjects=16, visits=10, seed=seed, **NULL)).links(omics="TGM")
        for seed in range(30)
    ]
    assert sum((links["q"] <= 0.1).any() for links in found) <= 4
    assert 0.02 < (pd.concat(found)["p"] <= 0.05).mean() < 0.055


def test_planted_links_and_chains_are_found_at_the_stated_rate():
    table = mg.power(30, 15, effect=0.5, chains=4, extra=6, cohorts=8).set_index("finding")
    assert (table["recall"] > 0.9).all()
    assert (table["false_share"] < 0.13).all()


def test_power_grows_with_the_design_and_says_when_nothing_can_be_answers_to():
    table = mg.power([3, 40], [2, 12], cohorts=2, chains=3, effect=0.5, **SMALL)
    chains = table[table["finding"] == "chains"]
    assert chains["withheld"].tolist() == [1, 0, 1, 0]
    assert chains["recall"].tolist()[:3] == [0, 0, 0] and chains["recall"].iloc[3] > 0.3
    with pytest.raises(mg.InputError, match="at most 100,000 visits"):
        mg.power(10**6, 10)


def test_a_taxon_with_many_genes_is_not_linked_to_the_rest():
    cohort = mg.simulate(subjects=200, visits=12, **NULL | {"genes": 20})
    taxa, genes = cohort.layers["taxa"], cohort.layers["genes"].astype(float)
    logs = np.log(taxa + 1)
    driver = (logs.iloc[:, 0] - logs.mean(axis=1)).reindex(genes.index).fillna(0)
    genes.iloc[:, :5] = genes.iloc[:, :5].mul(np.exp(driver), axis=0)
    results = results_of(replace(cohort, layers={**cohort.layers, "genes": genes}))
    found = results.links(omics="TGM").query("q <= 0.1 and source == 'taxon_01'")
    assert sorted(found["target"]) == list(genes.columns[:5])


def test_the_tables_carry_q_and_sort_by_it(demo):
    results, cohort = demo
    tables = {
        name: pd.read_csv(results.path / f"{name}.csv")
        for name in ("links", "chains", "unrollings", "deconfoundings")
    }
    for table in tables.values():
        assert table["q"].fillna(2).is_monotonic_increasing
    links, chains = tables["links"], with_truth(tables["chains"], cohort.chains)
    assert links.groupby("omics").size().to_dict() == {
        "T": 24 * 23,
        "TG": 2 * 24 * 24,
        "TM": 2 * 24 * 16,
        "TGM": 24 * 24 + 24 * 16 + 16 * 24,
    }
    true = links[links["omics"] == "TGM"].merge(cohort.links, on=["source", "target", "lag"])
    assert len(true) == len(cohort.links) and (true["q"] < 0.001).all()
    np.testing.assert_allclose(true["effect_x"], true["effect_y"], atol=0.12)

    found = chains[chains["q"] <= 0.1]
    assert found["true"].all() and len(found) == len(cohort.chains)
    assert found["shrinks"].all() and (found["settings_share"] == 1).all()
    assert (chains["q"] >= chains[["q_1", "q_2", "q_3"]].max(axis=1)).all()
    assert (found["signs"].str.count("-") % 2 == (found["effect"] < 0)).all()
    unrolled = tables["unrollings"].query("base == 'T' and richer == 'TGM'")
    both = chains.merge(unrolled, on=["source", "via", "target"])
    assert len(both) == chains["score"].notna().sum() >= len(found)
    np.testing.assert_allclose(both[["q_x", "score_x"]], both[["q_y", "score_y"]])
    assert tables["deconfoundings"]["confounder"][0] in set(cohort.confounded["confounder"])
    assert results.verdict.state == "chains"


def test_the_negative_control_is_in_the_cube_and_has_lost_the_links(demo):
    results, cohort = demo
    cube = xr.open_datatree((results.path / "cube.zarr").resolve(), engine="zarr")
    at = {"alignment": "unaligned", "max_parents": 3, "constraint": "skeleton"}
    real, swapped = (cube[node].support.sel(at) for node in ("dbn", "dbn/swapped"))
    assert swapped.sizes["swap"] == 5
    np.testing.assert_array_equal(swapped.sel(omics="T", swap=2), real.sel(omics="T"))
    true = {end: xr.DataArray(cohort.links[end]) for end in ("lag", "source", "target")}
    assert real.sel(omics="TGM", **true).min() > 0.9
    assert swapped.sel(omics="TGM", **true).mean() < 0.2
    control = results.negative_control().query("base == 'T' and richer == 'TGM'")
    assert control["swap"].tolist() == list(range(6))
    assert control["best_score"].iloc[0] == 1 > 2 * control["best_score"].iloc[1:].max()
    assert "swapped" in results.summary


def test_a_direct_effect_that_bypasses_the_chain_does_not_shrink():
    cohort = mg.simulate(subjects=60, chains=1, confounders=0, missed=0, effect=0.5, **SMALL)
    assert results_of(cohort).chains(omics="TGM")["shrinks"][0]
    source, _, target = cohort.chains.iloc[0]
    taxa = cohort.layers["taxa"].astype(float)
    logs = np.log(taxa + 1)
    before = (logs[source] - logs.mean(axis=1)).groupby(cohort.samples["subject"].values).shift()
    taxa[target] *= np.exp(
        -np.sign(cohort.links["effect"].prod()) * 0.6 * before.fillna(before.mean())
    )
    chains = results_of(replace(cohort, layers={**cohort.layers, "taxa": taxa})).chains(omics="TGM")
    assert tuple(chains.iloc[0, :3]) == tuple(cohort.chains.iloc[0]) and not chains["shrinks"][0]


def test_two_layers_give_chains_with_one_intermediary():
    cohort = mg.simulate(chains=2, **SMALL)
    two = replace(cohort, layers={name: cohort.layers[name] for name in ("taxa", "metabolites")})
    found = answers_to(two).chains(omics="TM").query("q <= 0.1")
    made = cohort.chains["via"].str.split(" > ").str[1]
    assert set(zip(found["source"], found["via"], strict=True)) >= set(
        zip(cohort.chains["source"], made, strict=True)
    )


def test_same_time_links_use_visits_that_lack_the_third_layer():
    cohort = mg.simulate(subjects=30, chains=2, **SMALL)
    made = cohort.layers["metabolites"]
    fewer = replace(cohort, layers={**cohort.layers, "metabolites": made[made.index < "P11"]})
    links = results_of(fewer).links(omics="TGM")
    assert links.groupby(links["source"].str[0])["subjects"].max().to_dict() == {
        "t": 30,
        "g": 10,
        "m": 10,
    }


def test_a_run_on_noise_ends_by_saying_so(no_findings):
    last = no_findings.summary.splitlines()[-1]
    assert last.startswith("Nothing beats chance: no link between layers")
    assert not len(no_findings.chains(max_q=0.1))


def test_too_few_subjects_get_no_q():
    results = answers_to(
        mg.simulate(subjects=2, chains=2, **SMALL), methods={"dbn": {"bootstraps": 0}}
    )
    assert results.links()[["p", "q"]].isna().all(axis=None)
    assert results.chains(omics="TGM").empty
    assert "Not tested, because there are too few subjects" in results.verdict.headline


def test_smoothed_series_get_no_q_for_lagged_links():
    cohort = mg.simulate(subjects=12, chains=2, **SMALL)
    results = answers_to(cohort, preprocess={"recipe": "paper"}, grid={"alignment": "unaligned"})
    links = results.links(omics="TGM").query("source != 'day'")
    assert (links["q"].isna() == (links["lag"] == 1)).all()
    assert "smoothed" in results.verdict.notes[0]


def test_the_papers_own_series_beat_no_chance(published):
    study = mg.load_study("experiments/paper.toml", published)
    verdict = mg.test(replace(study, omics=("TGM",), swaps=0)).verdict
    assert verdict.state == "nothing" and "smoothed" in verdict.notes[0]


def test_warped_time_alone_gets_no_q(published):
    file = "Data/AllSubjects/filtered_ibd_t_g_m_alignment_sr7d.tsv"
    study = mg.load_study({"series": {"aligned": file}, "grid": {"omics": "TG"}}, published)
    results = mg.test(study)
    assert results.links(omics="TG")["q"].isna().all()
    assert "unaligned" in results.verdict.headline


def test_ihmp_ties_e_coli_to_its_pathways(raw):
    study = mg.load_study("experiments/ihmp_taxa_rna.toml", raw)
    results = mg.test(replace(study, omics=("TG",), swaps=1))
    found = results.links(omics="TG").query("q <= 0.1")
    assert len(found) >= 20 and results.counts("TG")["n_links"][1] == 0
    assert found.query("source == 'Escherichia coli'")["target"].str.contains("GLYOXYLATE").any()


def test_known_links_are_marked_and_never_change_q():
    cohort = mg.simulate(chains=2, **SMALL)
    known = cohort.links[["source", "target"]].map(lambda name: name.upper().replace("_", " "))
    known.loc[len(known)] = ["taxon_01", "nobody"]
    plan = mg.plan(
        raw_study(cohort, evidence={"known": known.rename(columns=str.title), "swaps": 0})
    )
    assert "known links: 1 name matches no variable (nobody)" in plan.remarks
    results = mg.test(plan.study)
    marked = results.links(omics="TGM")
    pd.testing.assert_frame_equal(
        marked.drop(columns="known"), results_of(cohort).links(omics="TGM")
    )
    marked = with_truth(marked, cohort.links)
    assert (marked["known"] == marked["true"]).all()
    assert results.chains(omics="TGM")["known_links"][:2].tolist() == [3, 3]
    row = results.enrichment().set_index("omics").loc["TGM"]
    assert row["known_found"] == len(cohort.links) and row["expected"] < 1 and row["p"] < 1e-6


def test_enrichment_matches_shuffling_within_each_rule():
    rng = np.random.default_rng(1)
    rule = np.repeat([0, 1], [20, 60])
    known, found = rng.random((2, 80)) < np.where(rule, 0.15, 0.6)
    shuffled = np.hstack(
        [rng.permuted(np.tile(found[rule == k], (20_000, 1)), axis=1) for k in (0, 1)]
    )
    hits = (shuffled & known).sum(axis=1)
    chance = hits.mean(), (hits >= (known & found).sum()).mean()
    assert enrichment(known, found, rule) == pytest.approx(chance, abs=0.03)


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("HMDB0000089", [0]),
        ("hmdb00089", [0]),
        ("HMDB0000890", []),
        ("Escherichia coli", [1]),
        ("s__escherichia-COLI", [1]),
        ("Escherichia", []),
        ("PWY-5173", [2]),
        ("Acetyl CoA biosynthesis", [2]),
        ("k__Bacteria|s__Prevotella_copri", [3]),
        ("cytidine", [0]),
        ("---", []),
    ],
)
def test_names_match_however_they_are_spelled(asked, found):
    names = [
        "m__hmdb00089",
        "k__Bacteria|g__Escherichia|s__Escherichia_coli",
        "PWY-5173: acetyl-CoA biosynthesis",
        "Prevotella copri",
    ]
    assert Finder(names, {"m__hmdb00089": "Cytidine"})(asked) == found


def test_names_that_differ_in_their_numbers_or_their_hand_stay_apart():
    find = Finder(["2.7.1.11", "2.7.11.1", "(+)-catechin", "(-)-catechin", "AB", "ab"])
    asked = ["2_7_1_11", "2-7-11-1", "27111", "(+) Catechin", "(−)-catechin", "ab", "Ab"]
    assert list(map(find, asked)) == [[0], [1], [], [2], [3], [5], [4, 5]]


def test_q_follows_the_constraint_of_the_tests_and_never_the_methods():
    cohort = mg.simulate(subjects=12, chains=2, **SMALL)

    def links(**sections):
        return answers_to(cohort, grid={"omics": "TGM"}, **sections).links(omics="TGM")

    mine = {"mine": {"lagged": "taxa -> taxa"}}
    swept = {"dbn": {"constraint": ["augmented", "mine"]}, "pcmci": {}}
    pd.testing.assert_frame_equal(links(), links(methods=swept, constraints=mine))
    wider = links(evidence={"constraint": ["augmented", "mine"], "swaps": 0}, constraints=mine)
    assert len(wider) == len(links()) + 12 * 8 + 12 * 11
    with pytest.raises(mg.InputError, match=r"\[evidence\] constraint.*Did you mean 'augmented'"):
        links(evidence={"constraint": "augment"})
