"""What is found in designed experiments, against planted truth and textbook tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import raw_study
from scipy.stats import ttest_1samp, ttest_ind

import metalica_grid as mg
from metalica_grid.api.power import marked_findings, recall_and_false_share, results_of
from metalica_grid.data.stretches import all_stretches

SMALL = {"taxa": 10, "genes": 6, "metabolites": 6, "chains": 3, "confounders": 0}


def of_one_feature(values, windows, **samples):
    """Test the events of a `[subject, day]` table, beside a second feature of noise."""
    who, day = np.indices(values.shape).reshape(2, -1)
    sheet = pd.DataFrame({"sample": [f"s{k}" for k in range(len(who))], "subject": who, "day": day})
    noise = np.random.default_rng(0).normal(size=len(who))
    table = pd.DataFrame({"x": noise}, sheet["sample"])
    study = {
        "samples": {
            "file": sheet.assign(y=values.ravel(), **samples),
            "subject": "subject",
            "time": "day",
        }
        | {"outcomes": "y", "covariates": list(samples)},
        "layers": {"taxa": {"file": table, "values": "transformed"}},
        "events": {"file": pd.DataFrame(windows, columns=["name", "start", "end", "subject"])},
    }
    return mg.test(mg.load_study(study)).events().query("target == 'y'").set_index("event")


def test_before_and_during_alone_is_the_paired_t_test():
    values = np.random.default_rng(1).normal(size=(12, 2)) + np.array([0, 0.8])
    found = of_one_feature(values, [("diet", 0, 1, "")]).loc["diet"]
    expected = ttest_1samp(values[:, 1] - values[:, 0], 0)
    assert found["p"] == pytest.approx(expected.pvalue)
    assert [found["low"], found["high"]] == pytest.approx(list(expected.confidence_interval()))


def test_spared_subjects_give_the_course():
    values = np.random.default_rng(2).normal(size=(30, 2)) + np.array([0, 5])
    values[:15, 1] += 1
    found = of_one_feature(values, [("drug", 0.5, 1, k) for k in range(15)]).loc["drug"]
    changes = values[:, 1] - values[:, 0]
    assert found["effect"] == pytest.approx(changes[:15].mean() - changes[15:].mean())
    assert found["p"] == pytest.approx(ttest_ind(changes[:15], changes[15:]).pvalue, rel=0.05)


def test_a_steady_drift_is_no_effect():
    values = np.random.default_rng(3).normal(0, 0.3, (20, 20)) + 0.2 * np.arange(20)
    assert of_one_feature(values, [("sham", 8, 11, "")]).loc["sham", "p"] > 0.1
    values[:, 8:12] += 1
    assert of_one_feature(values, [("diet", 8, 11, "")]).loc["diet", "effect"] == pytest.approx(
        1, abs=0.2
    )


def test_an_event_is_set_apart_from_its_neighbour_and_from_covariates():
    rng = np.random.default_rng(4)
    values, plate = rng.normal(0, 0.2, (10, 20)), rng.random((10, 20)) < np.linspace(0, 1, 20)
    values[:, 6:10] += 3
    windows = [("first", 6, 9, ""), ("second", 10, 13, "")]
    found = of_one_feature(values + 2 * plate, windows, shelf=plate.ravel() * 1)
    assert found.loc["first", "effect"] == pytest.approx(3, abs=0.2)
    assert not found.loc["second", "q"] <= 0.1
    repeated = np.tile((np.arange(20) >= 6) & (np.arange(20) < 10), 10)
    found = of_one_feature(values, windows, flag=repeated * 1).loc["first"]
    assert np.isnan(found["q"]) and found["reason"] == "cannot be told from flag"


def test_one_long_series_shows_an_event():
    values = np.random.default_rng(5).normal(0, 0.3, (1, 120))
    values[0, 50:60] += 2
    found = of_one_feature(values, [("diet", 50, 59, ""), ("sham", 90, 99, "")])
    plain = values[0, 50:60].mean() - values[0, 25:50].mean()
    assert found.loc["diet", "effect"] == pytest.approx(plain, abs=0.05)
    assert found.loc["diet", "q"] < 0.01 < found.loc["sham", "p"]


def test_the_error_of_one_long_series_is_right_on_average():
    series = np.random.default_rng(5).normal(0, 0.3, (12, 1, 120))
    errors = [of_one_feature(one, [("sham", 50, 59, "")])["se"].item() for one in series]
    assert np.mean(errors) == pytest.approx(0.3 * np.sqrt(1 / 10 + 1 / 25), rel=0.2)


def test_two_features_that_one_drug_hits_are_not_linked_by_it():
    cohort = mg.simulate(
        subjects=20, events=1, event_effect=0, staggered=True, **SMALL | {"chains": 0}
    )
    sheet = cohort.samples.merge(cohort.events, on="subject").set_index("sample")
    dose = (
        sheet["subject"].str[1:].astype(int)
        / 5
        * sheet["day"].between(sheet["start"], sheet["end"])
    )
    layers = {name: own.astype(float) for name, own in cohort.layers.items()}
    for own in layers.values():
        own.iloc[:, 0] *= np.exp(-dose[own.index])
    hit = replace(cohort, layers=layers)
    unnamed, named = (
        marked_findings(one)["links"].query("q <= 0.1")
        for one in (replace(hit, events=pd.DataFrame()), hit)
    )
    assert len(unnamed)
    assert named.empty


@pytest.mark.parametrize(("subjects", "visits"), [(4, 80), (1, 300)])
def test_a_few_long_series_give_links(subjects, visits):
    found = marked_findings(mg.simulate(subjects=subjects, visits=visits, seed=7, **SMALL))
    scores = recall_and_false_share(found["links"])
    assert scores["recall"] >= 0.85
    assert scores["false_share"] <= 0.2
    assert found["links"]["subjects"].max() == subjects


def test_a_shared_schedule_gives_a_few_subjects_no_link():
    cohort = mg.simulate(subjects=3, visits=100, missed=0, **SMALL | {"chains": 0})
    week = cohort.samples.set_index("sample")["day"] // 7
    fed = np.exp(2 * (np.random.default_rng(1).random(100) < 0.3)[week])
    layers = {
        name: own.assign(**{own.columns[0]: own.iloc[:, 0] * fed})
        for name, own in cohort.layers.items()
    }
    scheduled = replace(
        cohort, layers=layers, samples=cohort.samples.assign(day=7 * week.to_numpy())
    )
    assert not marked_findings(scheduled)["links"]["grade"].any()


def test_stretches_follow_the_subjects_and_the_memory():
    def count(**options):
        plan = mg.plan(raw_study(mg.simulate(missed=0, **SMALL | options)))
        return all_stretches(plan.series["unaligned"]).max() + 1

    assert count(subjects=12, visits=20) == 12
    assert (
        count(subjects=2, visits=200)
        > 3 * count(subjects=2, visits=200, memory=0.95, effect=0.1)
        > 6
    )


def test_planted_chains_from_an_event_and_to_an_outcome_are_found():
    design = {"events": 1, "outcomes": 2, "loads": True}
    found = marked_findings(mg.simulate(visits=16, seed=3, **SMALL | design))
    for kind in ("chains from an event", "chains to an outcome"):
        scores = recall_and_false_share(found[kind])
        assert scores["recall"] >= 0.7, kind
        assert scores["false_share"] <= 0.25, kind


def test_planted_differences_are_found_with_each_groups_effect():
    found = marked_findings(mg.simulate(subjects=75, groups=3, differences=2, seed=3, **SMALL))
    scores = recall_and_false_share(found["differences"])
    assert scores["recall"] >= 0.7
    assert scores["false_share"] <= 0.25
    true = found["differences"].query("true")
    assert (true["first_low"] * true["first_high"] > 0).all()
    assert true["second_effect"].abs().max() < 0.2


def test_an_outcome_changes_no_other_link():
    cohort = mg.simulate(subjects=15, outcomes=1, **SMALL)
    without = replace(cohort, samples=cohort.samples.drop(columns="outcome_1"))
    tables = [results_of(one).links(omics="TGM") for one in (cohort, without)]
    both = tables[1].merge(tables[0], on=["source", "target", "lag"])
    assert "outcome_1" not in set(tables[0]["source"])
    np.testing.assert_allclose(both["q_x"], both["q_y"], atol=0.02)


def test_power_compares_designs_with_events():
    table = mg.power(
        4, 30, every=[1, 7], events=1, cohorts=1, mechanism="consumer-resource", **SMALL
    )
    assert table.query("finding == 'links from an event'")["every"].tolist() == [1, 7]


def test_a_whole_run_of_a_design(designed):
    results = designed
    assert {"events", "differences"} <= set(results.tables)
    assert list(pd.read_csv(results.path / "events.csv"))[:7] == [
        "event",
        "target",
        "effect",
        "low",
        "high",
        "p",
        "q",
    ]
    assert set(results.events(variable="Event 1")["event"]) == {"event_1"}
    notes = " ".join(results.verdict.notes)
    assert "these 6 subjects" in notes
    assert "event_1 moves" in notes
    among = results.links(omics="TGM", grade="direct").query(
        "source != 'event_1' and target != 'outcome_1'"
    )
    assert f"the features have {len(among)} direct links among them" in notes
    assert "between the groups (G1, G2)" in notes
    assert results.counts("TGM").loc[1:, "n_tested"].min() > 0  # the negative control ran
    assert results.experiments()["replicates"].min() == 100
    row = results.chains(variable="event_1", max_q=0.1).iloc[0]
    for draw in (mg.plot.chain, mg.plot.points, mg.plot.settings):
        draw(results, row)
    assert len(mg.plot.events(results).axes) == 6


def test_a_drug_at_the_end_of_a_diet_leaves_the_diet_its_test():
    values = np.random.default_rng(6).normal(0, 0.2, (8, 20))
    values[:, 5:] += 3
    values[:, 17:] -= 2
    found = of_one_feature(values, [("diet", 5, 19, ""), ("drug", 17, 19, "")])
    assert found["effect"].to_dict() == pytest.approx({"diet": 3, "drug": -2}, abs=0.25)
