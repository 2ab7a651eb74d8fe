"""Layers with more features than the networks hold, and tables too long to sort."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

import metalica_grid as mg
from metalica_grid.data.panel import View
from metalica_grid.links import planning
from metalica_grid.links.listing import LinkFilter, least, surest_first

SIZES = {"taxa": 30, "genes": 30, "metabolites": 30}


def study_of(cohort, most, **more):
    study = cohort.study() | {"methods": {"dbn": {"max_parents": 3, "bootstraps": 10}}} | more
    study["layers"] = {
        name: own | {"network_features": most} for name, own in study["layers"].items()
    }
    return study


def noise(seed):
    return mg.simulate(subjects=20, visits=8, chains=0, confounders=0, seed=seed, **SIZES)


@pytest.fixture(scope="module")
def cohort():
    return mg.simulate(chains=3, confounders=0, **SIZES)


@pytest.fixture(scope="module")
def results(cohort, client, tmp_path_factory):
    study = study_of(cohort, 4, grid={"omics": ["T", "TGM"]}, evidence={"swaps": 1})
    study["layers"]["taxa"]["network_features"] = 6
    study["layers"]["genes"]["network_features"] = 2
    return mg.run(mg.load_study(study), tmp_path_factory.mktemp("wide"), client=client, quiet=True)


def test_every_feature_is_tested_and_the_networks_hold_the_planted_ones(cohort, results):
    assert len(results.links(omics="TGM")) == 3 * 30 * 30 and results.series.sizes["variable"] == 90
    held, planted = (
        set(results.cube["dbn"]["source"].values),
        set(cohort.links[["source", "target"]].stack()),
    )
    assert len(held) == 12 and len(planted - held) == 1  # one gene has no room
    found = results.chains(max_q=0.1).merge(cohort.chains)
    assert len(found) == 3
    whole = np.array([via.split(" > ")[0] in held for via in found["via"]])
    assert (found["score"][whole] > 0.5).all() and found["settings_share"][~whole].isna().all()
    unrolled = results.ranked_unrollings(max_q=0.1).merge(
        found[whole], on=["source", "via", "target"]
    )
    assert len(unrolled) == 2 and (unrolled["q_x"] < 0.01).all()


def test_names_find_their_own_rows_in_and_out_of_the_networks(results):
    held = results.cube["dbn"]["source"].values
    for chain in results.chains(max_q=0.1).to_dict("records"):
        gene = chain["via"].split(" > ")[0]
        unrolled = results.ranked_unrollings(variable=gene)
        assert unrolled["via"].str.contains(gene).all() and (len(unrolled) > 0) == (gene in held)
        assert len(results.links(omics="TGM", variable=gene)) == 60
        supports = mg.plot.settings(results, chain).axes[0].texts
        assert (supports[1].get_text() == "–") == (gene not in held)
    assert set(results.network(omics="TGM")) == set(held)
    page = (results.path / "report.html").read_text()
    data = json.JSONDecoder().raw_decode(page, page.index('{"names":'))[0]
    names = np.array(data["names"])[data["networked"]]
    network = data["networks"][data["settings"][0]["networks"]["TGM"]]
    _, *ends = np.unravel_index(np.cumsum(network["gaps"]), (2, len(names), len(names)))
    shown = set(zip(*(names[end] for end in ends), strict=True))
    assert shown == set(results.edges(omics="TGM")[["source", "target"]].itertuples(index=False))


def test_named_features_are_in_the_networks_whatever_their_links(cohort):
    study = study_of(cohort, 3)
    idle = sorted(set(cohort.layers["genes"]) - set(cohort.links["target"]))[:2]
    study["layers"]["genes"]["keep"] = idle
    plan = mg.plan(mg.load_study(study))
    assert (
        set(idle) < set(plan.whole.ends.names[plan.panels.variables])
        and len(plan.panels.variables) == 9
    )


def test_in_noise_the_learners_real_cohort_looks_like_a_swapped_one():
    spreads = []
    for seed in range(6):
        plan = mg.plan(mg.load_study(study_of(noise(seed), 30, evidence={"swaps": 1})))
        between = np.ix_(plan.whole.layer == "taxa", plan.whole.layer == "genes")
        panels = (plan.panels[View("unaligned", swap)] for swap in (0, 1))
        spreads.append([np.corrcoef(one.values.T)[between].std() for one in panels])
    real, swapped = np.mean(spreads, axis=0)
    assert swapped == pytest.approx(real, rel=0.05)


def test_the_choice_favours_the_real_cohort_no_more_than_a_swapped_one():
    def is_real_best(plan, others):
        layer = plan.whole.layer[plan.panels.variables]

        def best(panel):
            alike = np.corrcoef(panel.values.T)
            return np.sort(np.abs(alike[np.ix_(layer == "taxa", layer == "genes")]), None)[
                -3:
            ].sum()

        real = best(plan.panels[View("unaligned")])
        return all(
            real > best(others.panels[View("unaligned", swap)].take(plan.panels.variables))
            for swap in (1, 2, 3)
        )

    fair = unfair = 0
    for seed in range(12):
        everything, *plans = (
            mg.plan(mg.load_study(study_of(noise(seed), most, evidence={"swaps": swaps})))
            for most, swaps in ((30, 3), (5, 3), (5, 0))
        )
        fair += is_real_best(plans[0], everything)
        unfair += is_real_best(plans[1], everything)
    assert fair <= 6 < unfair  # 3 are expected


def test_a_narrowed_subset_pays_for_the_links_that_it_leaves_out(cohort, monkeypatch):
    def tested():
        plan = mg.plan(
            mg.load_study(study_of(cohort, 6, grid={"omics": ["TG", "TGM"]}, evidence={"swaps": 0}))
        )
        return plan, mg.test(plan.study).links(omics="TG").query("lag == 0")

    _, every = tested()
    monkeypatch.setattr(planning, "MOST_LINKS_OF_A_POORER_SUBSET", 1000)
    plan, some = tested()
    assert (len(every), len(some)) == (900, 36) and any(
        "TG has too many" in one for one in plan.remarks
    )
    assert (some["grade"] == "direct").sum() == 3
    among_all = false_discovery_control(np.pad(some["p"], (0, 900 - 36), constant_values=1))
    assert (some["q"] >= among_all[:36] * (1 - 1e-9)).all() and among_all.min() > 0


def test_the_limit_on_links_is_for_the_richest_subsets_alone(monkeypatch):
    monkeypatch.setattr("metalica_grid.links.question.MOST_LINKS", 500)
    study = mg.simulate(
        subjects=6, taxa=6, genes=30, metabolites=5, chains=1, confounders=0
    ).study()
    assert mg.plan(mg.load_study(study | {"grid": {"omics": ["G", "TGM"]}})).omics == ("G", "TGM")
    with pytest.raises(mg.InputError, match="870 links"):
        mg.plan(mg.load_study(study | {"grid": {"omics": "G"}}))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("links.question.MOST_LINKS", "2,700 links to test"),
        ("networks.question.MOST_IN_NETWORKS", "Lower network_features"),
    ],
)
def test_too_much_is_refused_on_planning(cohort, monkeypatch, limit, message):
    monkeypatch.setattr(f"metalica_grid.{limit}", 20)
    with pytest.raises(mg.InputError, match=message):
        mg.plan(mg.load_study(study_of(cohort, 8)))


@given(st.integers(0, 2**32 - 1), st.integers(0, 25), st.booleans())
def test_the_top_links_are_the_start_of_the_whole_order(seed, top, every_graded):
    rng = np.random.default_rng(seed)
    tables = [
        {key: rng.choice([0.01, 0.5, 1, np.nan], size) for key in "pq"}
        | {"grade": rng.choice([0, 0, 0, 1, 3], size)}
        for size in (30, 0, 12)
    ]
    whole = pd.concat(dict(enumerate(map(pd.DataFrame, tables))))
    whole = whole.sort_values(["q", "grade", "p"], ascending=[True, False, True], kind="stable")
    kept = (np.arange(len(whole)) < top) | (every_graded & (whole["grade"] > 0))
    found = surest_first(tables, LinkFilter(top=top, every_graded=every_graded))
    assert list(zip(*found, strict=True)) == whole.index[kept].tolist()


@pytest.mark.parametrize("top", [0, 1, 7, 40, 70, 200])
def test_the_least_cells_are_those_of_a_stable_sort(top):
    rng = np.random.default_rng(top)
    q, p = (rng.choice([0.1, 0.5, 1, np.nan], (50, 2)).T for _ in range(2))
    cells = np.flatnonzero(among := rng.random(q.shape) < 0.8)
    first = cells[np.lexsort((p.flat[cells], q.flat[cells]))[:top]]
    assert np.flatnonzero(least(among, [q, p], top)).tolist() == sorted(first)
