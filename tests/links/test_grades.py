"""Grades, leads, hidden factors and skipped networks, as users meet them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import raw_study
from places import reference_data

import metalica_grid as mg
from metalica_grid.api.power import recall_and_false_share, results_of, with_truth
from metalica_grid.data.grades import Grade, claimed_effects

SMALL = {"taxa": 12, "genes": 10, "metabolites": 8, "chains": 2, "confounders": 0}


def test_designed_communities_lead_with_a_known_maker_of_butyrate(communities):
    first = communities.links().iloc[0]
    assert tuple(first[["source", "target", "grade"]]) == (
        "Anaerostipes_caccae",
        "Butyrate",
        "direct",
    )
    assert "is direct" in communities.explain("anaerostipes caccae", "butyrate")
    assert "is not shown to be direct" in communities.explain("Collinsella_aerofaciens", "Butyrate")
    assert "does not allow" in communities.explain("Butyrate", "Acetate")


def test_designed_communities_give_what_the_bench_confirmed(communities):
    links = communities.links(omics="TM")
    truth = pd.read_table(reference_data("bench/venturelli/taxon_metabolite.tsv"))
    positive = links.query("association_q <= 0.1 and association_effect > 0").merge(truth)
    assert (positive["kind"] == "produces").sum() >= max(12, 0.7 * len(positive))


def test_a_lead_has_one_associated_link_and_is_never_counted_as_a_chain(communities):
    leads, verdict = communities.chains(grade="lead"), communities.verdict
    assert len(leads) >= 10 and (leads["q"] > 0.1).all()
    assert ((leads[["grade_1", "grade_2"]] == "associated").sum(axis=1) == 1).all()
    direct = communities.links(omics="TM", grade=["direct", "one of a set"])
    weaker = communities.links(omics="TM", grade="associated")
    paths = pd.concat(
        one.query("lag == 0").merge(other.query("lag == 1"), left_on="target", right_on="source")
        for one, other in ((direct, weaker), (weaker, direct))
    )
    assert len(leads) == len(paths.query("source_x != target_y"))
    assert "lead" not in verdict.headline and f"{len(leads)} leads" in str(verdict)
    assert (verdict.state == "chains") == bool(len(communities.chains(max_q=0.1)))
    assert weaker["association_q"].is_monotonic_increasing and weaker["why_not_direct"].all()
    with pytest.raises(mg.InputError, match="Did you mean 'associated'"):
        communities.links(grade="associate")


def test_a_batch_that_is_not_named_is_removed_and_recognised(client, tmp_path):
    cohort = mg.simulate(batch=0.5)
    noise = np.random.default_rng(1).normal(size=len(cohort.samples))
    cohort = replace(cohort, samples=cohort.samples.assign(weight=noise))
    results = mg.run(raw_study(cohort, grid={"omics": "TGM"}), tmp_path, client=client)
    scores = recall_and_false_share(with_truth(results.links(), cohort.links))
    assert scores["recall"] == 1 and scores["false_share"] < 0.2
    factors = pd.read_csv(tmp_path / "factors.csv")
    assert len(factors) >= 4 and factors["resembles"].str.fullmatch(r"batch \(\d+%\)").all()
    assert "resembles the sheet's batch" in str(results.verdict)
    assert factors["resembles"][0] in (tmp_path / "report.html").read_text(encoding="utf-8")
    reasons = results.links(grade="associated")["why_not_direct"]
    assert reasons.mode().item() == "explained by a hidden factor"


@pytest.mark.parametrize("coding", [str, lambda batch: int(batch[1:]) ** 2])
def test_init_proposes_a_batch_however_it_is_coded(tmp_path, coding):
    cohort = mg.simulate(subjects=20, batch=0.5, **SMALL)
    sheet = cohort.samples.assign(SeqRun=cohort.samples["batch"].map(coding), running="no")
    sheet["run_minutes"] = np.arange(len(sheet)) % 7 + 0.5
    replace(cohort, samples=sheet.drop(columns="batch")).write(tmp_path).unlink()
    tables = {name: tmp_path / f"{name}.tsv" for name in cohort.layers}
    planned = mg.init(tmp_path / "samples.tsv", tables, tmp_path / "study.toml")
    assert (
        planned.study.samples.covariates == ["SeqRun"]
        and "SeqRun looks like" in planned.remarks[-1]
    )
    assert (
        len(planned.series["unaligned"].design.terms) == 6
        and mg.test(planned.study).factors().empty
    )


@pytest.mark.parametrize("lacking", ["lagged pairs", "complete visits"])
def test_a_cohort_that_supports_no_network_still_gets_its_tests(client, tmp_path, lacking):
    cohort = mg.simulate(subjects=150, visits=4, effect=0.8, missed=0, **SMALL)
    odd = np.arange(len(cohort.samples)) % 2 == 0
    if lacking == "lagged pairs":
        cohort = replace(cohort, samples=cohort.samples.assign(subject=cohort.samples["sample"]))
    else:
        apart = {
            "taxa": cohort.layers["taxa"][odd],
            "metabolites": cohort.layers["metabolites"][~odd],
        }
        cohort = replace(cohort, layers=cohort.layers | apart)
    results = mg.run(raw_study(cohort, evidence={"swaps": 1}), tmp_path, client=client)
    found = results.links(omics="TGM", grade=["direct", "associated"]).merge(
        cohort.links.query("lag == 0"), on=["source", "target"]
    )
    assert len(found) == 4 and (found["grade"] == "direct").sum() >= 3 and not results.failures
    assert set(results.experiments()["status"]) == {"skipped"} and results.edges().empty
    assert "No network was learned, because visits with every layer give only 0" in results.summary
    assert mg.status(tmp_path).state == "finished" and len(mg.export(results)) == 4


def test_the_verdict_heeds_its_negative_control():
    results = mg.test(raw_study(mg.simulate(**SMALL), evidence={"swaps": 3}))
    assert results.verdict.state == "chains" and "unmeasured cause" in str(results.verdict)
    for name, count in {"n_links": 5, "n_associated": 500}.items():
        results.evidence.tree["TGM"][name].loc[[1, 2]] = count
    del results.verdict
    verdict = results.verdict
    assert verdict.state == "nothing" and "typically give 5, so these do not count" in str(verdict)


def test_q_holds_where_taxa_grow_on_metabolites():
    options = {
        "mechanism": "consumer-resource",
        "effect": 0.5,
        "extra": 12,
        "cohorts": 4,
        "seed": 9,
    }
    nuisances = [{}, {"water": 0.3}, {"batch": 0.3}, {"flare": True}]
    links = pd.DataFrame(mg.power(40, 20, **options, **one).iloc[0] for one in nuisances)
    assert links["false_share"].mean() <= 0.1 and links["recall"].min() > 0.6


def test_the_nuisances_do_what_they_say():
    options = {"mechanism": "consumer-resource", "missed": 0, **SMALL}
    plain, sparse = (
        mg.simulate(**options),
        mg.simulate(**options, irregular=True, measured=(1, 0.5, 0.25)),
    )
    assert [round(len(one) / 800, 1) for one in sparse.layers.values()] == pytest.approx(
        [1, 0.5, 0.25], abs=0.06
    )
    assert sparse.samples.groupby("subject")["day"].diff().std() > 3
    assert results_of(plain).factors().query("varies == 'within subjects'").empty
    assert len(results_of(mg.simulate(**options, water=0.3)).factors()) >= 1
    with pytest.raises(mg.InputError, match="need the consumer-resource mechanism"):
        mg.simulate(flare=True)


def noise_with(covariate, subjects, visits, seed, shift=0):
    """Two unrelated layers. `covariate` labels subjects, and `shift` moves two features of each."""
    rng, (who, visit) = np.random.default_rng(seed), np.divmod(np.arange(subjects * visits), visits)
    sheet = pd.DataFrame({"sample": who * visits + visit, "subject": who, "day": visit}).astype(str)
    sheet = sheet.assign(sample="s" + sheet["sample"], group=[f"g{covariate(one)}" for one in who])
    layers = {}
    for name in ("taxa", "metabolites"):
        logs = rng.normal(size=(len(who), 15)) + rng.normal(size=(subjects, 15))[who]
        logs[:, :2] += np.where((who % 2 == 1) & (visit >= 5), shift, 0)[:, None]
        layers[name] = {"file": pd.DataFrame(np.exp(logs), sheet["sample"]).add_prefix(name)}
    samples = {"file": sheet, "subject": "subject", "time": "day", "covariates": "group"}
    study = {
        "samples": samples,
        "layers": layers,
        "grid": {"omics": "TM"},
        "evidence": {"swaps": 0},
    }
    return mg.test(mg.load_study(study)).links(omics="TM")


@pytest.mark.parametrize(
    "design",
    [
        pytest.param((lambda who: who // 2, 100, 1), id="matched pairs"),
        pytest.param((lambda who: who % 2, 40, 10), id="an arm that responds"),
    ],
)
def test_a_named_covariate_makes_no_links(design):
    found = [noise_with(*design, seed, shift=3)["grade"].any() for seed in range(10)]
    assert sum(found) <= 2


def test_relative_values_of_one_layer_are_not_linked_by_their_reference():
    rules = {"mine": {"same_time": ["taxa -> taxa", "taxa -> metabolites"]}}
    sections = {"constraints": rules, "evidence": {"constraint": "mine", "swaps": 0}}
    for seed in range(3):
        cohort = mg.simulate(subjects=30, visits=10, seed=seed, **SMALL | {"taxa": 8, "chains": 0})
        results = mg.test(raw_study(cohort, grid={"omics": "TM"}, **sections))
        assert not (results.links(omics="TM")["grade"] == "direct").any()


def test_associations_are_sorted_by_their_own_q_even_if_a_set_failed(communities):
    results = mg.open_results(communities.path)
    links = results.evidence.links("TM")
    weakest = np.argmax(np.where(links["grade"] == 1, links["association_q"], 0))
    links["set"][weakest], links["set_q"][weakest] = 1, 0.5
    assert results.links(omics="TM", grade="associated")["association_q"].is_monotonic_increasing


def test_a_member_of_a_set_has_the_sign_of_its_association():
    links = {
        "grade": np.array([Grade.DIRECT, Grade.SET, Grade.SET]),
        "effect": np.array([-0.2, -0.01, np.nan]),
        "association_effect": np.array([0.3, 0.4, 0.5]),
    }
    assert claimed_effects(links, links["grade"]).tolist() == [-0.2, 0.4, 0.5]
