"""Inocula as treatments, and the routes behind their effects."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pages import column, opened
from places import ROOT, reference_data
from small_trials import study_of, visits_of
from statsmodels.formula.api import ols

import metalica_grid as mg
from metalica_grid.api.power import (
    marked_findings,
    marked_routes,
    recall_and_false_share,
    results_of,
)

DESIGN = {"design": "communities", "subjects": 100, "visits": 4, "taxa": 8, "metabolites": 5}


@pytest.fixture(scope="module")
def cohort():
    return mg.simulate(**DESIGN, chains=2, hidden=2, effect=1.0)


@pytest.fixture(scope="module")
def results(cohort):
    return results_of(cohort)


def with_taxa(cohort, taxa):
    return replace(cohort, layers={**cohort.layers, "taxa": taxa})


def test_effects_are_the_regression_on_all_members_where_the_target_was_put_in(cohort, results):
    subject, later = (cohort.samples.set_index("sample")[key] for key in ("subject", "day"))
    taxa, made = cohort.layers.values()
    members = (taxa[later == 0] > 0).groupby(subject).first() * 1
    means = {
        "taxon_3": np.log(taxa["taxon_3"].where(taxa["taxon_3"] > 0)),
        "metabolite_1": made["metabolite_1"],
    }
    for target, values in means.items():
        wells = members.assign(y=values[later > 0].groupby(subject).mean()).dropna()
        wells = wells.groupby(list(members), as_index=False).mean()  # replicates count once
        others = members.columns.drop(target, errors="ignore")
        fit = ols(f"y ~ {' + '.join(others)}", wells).fit(cov_type="HC2")
        found = results.effects().query("target == @target").set_index("cause").loc[others]
        np.testing.assert_allclose(found[["effect", "se"]].T, [fit.params[1:], fit.bse[1:]])
        assert (found["clusters"] == len(wells)).all()
    assert not (results.effects()["cause"] == results.effects()["target"]).any()


def test_copies_of_wells_add_no_evidence(cohort, results):
    sheet = pd.concat(
        [
            cohort.samples,
            cohort.samples.assign(
                sample="b" + cohort.samples["sample"], subject="b" + cohort.samples["subject"]
            ),
        ]
    )
    layers = {
        name: pd.concat([own, own.rename(index="b{}".format)])
        for name, own in cohort.layers.items()
    }
    twice = results_of(replace(cohort, samples=sheet, layers=layers)).effects()
    np.testing.assert_allclose(twice["q"], results.effects()["q"], rtol=1e-6)


def test_stray_reads_in_an_inoculum_are_no_members(cohort, results):
    taxa = cohort.layers["taxa"].copy()
    taxa.iloc[::8] += 1e-6
    found = results_of(with_taxa(cohort, taxa)).effects()
    np.testing.assert_allclose(found["effect"], results.effects()["effect"])


def test_species_that_always_go_in_together_are_one_cause(cohort):
    taxa = cohort.layers["taxa"]
    effects = results_of(with_taxa(cohort, taxa.assign(twin=taxa["taxon_2"]))).effects()
    together = effects.query("cause == 'taxon_2 + twin'")
    assert together["q"].notna().all() and not {"twin", "taxon_2"} & {
        *together["target"],
        *effects["cause"],
    }


def test_planted_routes_are_found_and_competition_has_none(cohort, results):
    scores = recall_and_false_share(marked_routes(cohort, results, cohort.chains))
    assert scores["recall"] >= 0.7 and scores["false_share"] == 0
    best = results.chains(grade="mediated").merge(cohort.chains).iloc[0]
    assert best["share_low"] < 1 < best["share_high"] and best["q"] >= best["total_q"]
    told = results.explain(best["source"], best["target"]).splitlines()
    assert "-fold" in told[0] and "is mediated" in told[1] and "other routes" in told[-1]
    rivals = cohort.links[
        cohort.links["source"].str.startswith("taxon") & (cohort.links["lag"] == 1)
    ]
    unexplained = results.routes().merge(rivals[["source", "target"]])
    assert "ruled out" in set(unexplained["answer"])


def test_a_marker_of_a_rivals_growth_is_seldom_a_mediator():
    runs = [
        marked_findings(mg.simulate(**DESIGN, chains=0, hidden=4, seed=seed)) for seed in range(6)
    ]
    assert sum(len(one["mediated chains"]) > 0 for one in runs) <= 1
    assert np.mean([recall_and_false_share(one["effects"])["recall"] for one in runs]) > 0.8


def test_one_reading_at_the_end_shows_effects_but_no_direction(cohort):
    results = results_of(replace(cohort, samples=cohort.samples.query("day in (0, 2)")))
    chains = results.chains().merge(cohort.chains)
    assert len(chains) and set(chains["grade"]) == {"lead"}
    assert "direction is not shown" in results.explain(*chains.loc[0, ["source", "target"]])


def test_a_drug_acts_through_the_taxa_that_it_pushes():
    small = {"taxa": 10, "genes": 6, "metabolites": 6, "chains": 3, "confounders": 0}
    cohort = mg.simulate(design="placebo", subjects=60, visits=12, **small)
    true = cohort.one_way_chains[~cohort.one_way_chains["via"].str.contains(" > ")]
    results = results_of(cohort)
    assert recall_and_false_share(marked_routes(cohort, results, true)) == {
        "recall": 1,
        "false_share": 0,
    }
    assert not results.chains().duplicated(["source", "via", "target"]).any()
    assert set(results.chains(grade="direct").query("source != 'event_1'")["ends"]) == {
        "never tested"
    }


def test_power_counts_communities():
    table = mg.power(
        [30, 120], 4, effect=1, chains=2, cohorts=2, design="communities", taxa=8, metabolites=4
    )
    few, many = table.query("finding == 'mediated chains'")["recall"]
    assert few < many


def test_init_notices_inocula_and_nothing_else(cohort, tmp_path):
    for name, one in {"wells": cohort, "people": mg.simulate(subjects=8, depth=60)}.items():
        folder = one.write(tmp_path / name).parent
        mg.init(folder / "samples.tsv", {"taxa": folder / "taxa.tsv"}, folder / "new.toml")
        assert ("inoculum = true" in (folder / "new.toml").read_text()) == (name == "wells")


def test_a_medium_is_a_further_treatment_with_routes_and_figures(cohort, client, browser, tmp_path):
    sheet = cohort.samples.assign(medium=np.where(cohort.samples.index < 200, "rich", "poor"))
    rich, (_, via, target) = (sheet["medium"] == "rich").to_numpy(), cohort.chains.iloc[0]
    taxa, made = (own.copy() for own in cohort.layers.values())
    added = 2 * rich * sheet["day"].to_numpy() / 2
    made[via] += added
    taxa[target] *= np.exp(added * cohort.links.query("source == @via")["effect"].item())
    study = replace(cohort, samples=sheet, layers={"taxa": taxa, "metabolites": made}).study()
    study["samples"]["treatments"] = {"medium": "poor"}
    study |= {"grid": {"omics": "TM"}, "evidence": {"swaps": 0}}
    results = mg.run(mg.load_study(study), tmp_path, client=client)
    chains = results.chains(grade="mediated")
    (at,) = chains.index[
        (chains[["source", "via", "target"]] == ["medium: rich", via, target]).all(axis=1)
    ]
    for draw in (mg.plot.chain, mg.plot.points, mg.plot.settings):
        draw(results, chains.loc[at])
    assert via.replace("_", " ") in {
        one.get_text() for one in mg.plot.species_map(results).axes[0].texts
    }
    with opened(browser, results.path) as page:
        assert len(column(page, "chains", 1)) == len(chains)
        page.fill("#chains input", "medium")
        page.locator("#chains tbody tr").first.click()
        assert "This route carries" in page.inner_text("#finding")


def test_in_real_communities_no_lead_runs_against_its_total_effect():
    bench = reference_data("bench/venturelli").parent
    results = mg.test(replace(mg.load_study(ROOT / "experiments/communities.toml", bench), swaps=0))
    assert results.effects(max_q=0.1)["target"].str.endswith("_OD").sum() >= 20
    chains = results.chains(grade=["mediated", "lead"])
    assert "AC_ODButyrateBC_OD" in set(
        chains.query("grade == 'mediated'")[["source", "via", "target"]].sum(axis=1)
    )
    assert ((chains["signs"].str.count("-") % 2 == 1) == (chains["total_effect"] < 0)).all()
    assert chains.query("grade == 'lead'")["chance"].is_monotonic_decreasing


def plate(members, wells, seed=1):
    """Nobody changes anybody, but that A triples B."""
    rng, present = np.random.default_rng(seed), np.repeat(members, wells, axis=0)
    grown = rng.lognormal(0, 0.15, (len(present), 3, present.shape[1])) * present[:, None]
    grown[:, :, 1] *= 1 + 2 * present[:, :1]
    grown[:, 0] = 0.01 * present
    sheet = visits_of(len(present), 3)
    study = study_of(sheet, grown.reshape(len(sheet), -1))
    study["layers"]["taxa"] |= {"values": "absolute", "inoculum": True}
    return study


def found_in(study):
    effects = mg.test(study).effects(max_q=0.02)
    return set(effects["cause"] + effects["target"]), effects


FACTORIAL = np.array(list(product([0, 1], repeat=5)))[1:]


def test_shares_of_a_few_species_do_not_all_lower_each_other():
    study = plate(FACTORIAL, 2)
    study["layers"]["taxa"]["values"] = "relative"
    assert found_in(study)[0] == {"x0x1"}


def test_leaving_one_out_rests_on_the_replicate_wells():
    pairs, effects = found_in(plate(np.vstack([np.ones(6), 1 - np.eye(6)]), 4))
    assert pairs == {"x0x1"} and "replicate wells" in effects["reason"].item()


def test_blanks_and_wells_without_a_first_sample_are_named_and_change_nothing():
    study = plate(np.vstack([FACTORIAL, np.ones((2, 5))]), 1)
    study["layers"]["taxa"]["file"].iloc[-6:-3] *= 1e-4
    study["samples"]["file"] = study["samples"]["file"].drop(index=96)
    results, clean = mg.test(study), mg.test(plate(np.vstack([FACTORIAL, np.ones((2, 5))]), 1))
    assert results.audit().query("what.str.contains('blank or')")["names"].item() == ["31", "32"]
    assert results.effects()["effect"][0] == pytest.approx(clean.effects()["effect"][0], abs=0.05)


def test_an_invader_before_the_first_reading_is_compared_between_wells():
    study = plate(np.ones((1, 4)), 16)
    study["layers"]["taxa"]["file"].iloc[np.r_[1:24:3, 2:24:3], 2] /= 3
    study["events"] = {
        "file": pd.DataFrame({"name": "invader", "start": 0.5, "end": 2, "subject": range(8)})
    }
    assert found_in(study)[0] == {"invaderx2"}


def test_a_noisy_mediator_is_not_ruled_out(cohort):
    made = cohort.layers["metabolites"]
    noisy = made * np.random.default_rng(1).lognormal(0, 0.5, made.shape)
    routes = results_of(replace(cohort, layers={**cohort.layers, "metabolites": noisy})).routes()
    assert "ruled out" not in set(routes.merge(cohort.chains[["source", "target"]])["answer"])
