"""Findings of one half of the subjects, in the other half."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import metalica_grid as mg
from metalica_grid.data.swaps import Half

SECTIONS = {"grid": {"omics": "TGM"}, "evidence": {"swaps": 0, "replicate": True}}
SMALL = {"taxa": 12, "genes": 8, "metabolites": 8, "chains": 2, "confounders": 0}


def test_halves_keep_cages_whole_and_split_each_arm():
    cohort = mg.simulate(subjects=48, cages=12, design="arms", **SMALL)
    series = mg.plan(cohort.study()).series["unaligned"]
    treated = np.isin(series.subject, next(iter(series.events.values())).subject)
    for seed in range(5):
        first, second = (Half(seed, side).visits(series) for side in range(2))
        assert (first != second).all()
        sides = pd.DataFrame({"cage": series.design.cluster, "arm": treated, "first": first})
        assert sides.drop_duplicates().value_counts(["arm", "first"]).tolist() == [3] * 4


def test_a_half_is_tested_as_a_study_of_its_own_would_be(client, tmp_path):
    cohort = mg.simulate(subjects=40, design="arms", **SMALL)
    study = cohort.study()  # of logs, so that no filter or floor depends on the other half
    for layer in study["layers"].values():
        layer |= {"file": np.log1p(layer["file"]), "values": "transformed"}
    results = mg.run(study | SECTIONS, tmp_path, client=client)
    table, series = results.replication(), mg.plan(cohort.study()).series["unaligned"]
    assert len(pd.read_csv(tmp_path / "replication.csv")) == len(table)
    second = series.subjects[series.subject[Half(1, 1).visits(series)]]
    study |= {"grid": {"omics": "TGM"}, "evidence": {"swaps": 0}}
    study["samples"]["select"] = {"subject": sorted(set(second))}
    alone, first = mg.test(study), table.query("half == 1")
    links = first.query("finding == 'direct link'").merge(alone.links(), on=["source", "target"])
    effects = first.query("finding == 'effect'").merge(alone.effects(), on="target")
    for both in (links, effects):
        assert len(both) >= 3
        assert both["other_effect"].to_numpy() == pytest.approx(both["effect_y"], abs=1e-6)
    assert "direct links found in one half of the subjects" in results.summary
    assert "in the other half" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_link_of_one_half_does_not_hold_in_the_other():
    cohort = mg.simulate(**SMALL)
    series = mg.plan(cohort.study()).series["unaligned"]
    second = series.subjects[series.subject[Half(1, 1).visits(series)]]
    genes = cohort.layers["genes"].copy()
    rows = genes.index.str[:3].isin(second)
    genes[rows] = np.random.default_rng(1).permutation(genes[rows].to_numpy())
    broken = replace(cohort, layers=cohort.layers | {"genes": genes})
    table = (
        mg.test(broken.study() | SECTIONS)
        .replication()
        .merge(cohort.links, on=["source", "target", "lag"])
    )
    assert ((table["other_q"] <= 0.1) == (table["lag"] == 1)).all() and len(table) == 8


def test_it_is_done_only_on_request_and_with_enough_subjects():
    assert "replication" not in mg.test(mg.simulate(**SMALL).study()).tables
    few = mg.test(mg.simulate(subjects=5, **SMALL).study() | SECTIONS)
    assert few.replication().empty and any("needs 6 subjects" in one for one in few.warnings)
