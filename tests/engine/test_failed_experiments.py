"""Learners and workers that fail, and data that must not make them."""

import os

import numpy as np
import pytest
from cohorts import assert_same_cube, write_study
from grid_runs import edited

import metalica_grid as mg
from metalica_grid.engine.saving import stores
from metalica_grid.io.folder.layout import Folder
from metalica_grid.networks.learners.dbn import Dbn
from metalica_grid.networks.learners.registry import LEARNERS


def degenerate(table):
    subject = table["subject$id"].str[1:].astype(int)
    return table.assign(
        **{
            "age$clinical": 30 + subject,
            "day$clinical": 7 * table["week$clinical"],
            "absent$taxa": 0.0,
            "flat$metabolite": 0.1,
            "twin$taxa": 3 * table["taxon_1$taxa"],
            "sum$metabolite": table["taxon_2$taxa"] + table["metabolite_2$metabolite"],
            "private$taxa": table["taxon_3$taxa"] ** 2 * (subject == 1),
            "once$taxa": (table.index == 20) * 1.0,
        }
    )


def test_constant_and_collinear_variables_crash_no_learner(run):
    settings = """
    [grid]
    omics = ["T", "TM"]
    [methods.dbn]
    max_parents = 6
    constraint = ["skeleton", "free"]
    [methods.tsgfci]
    ci_test = ["fisher_z", "positive_corr"]
    search_score = ["fisher_z", "bic"]
    constraint = ["skeleton", "free"]
    bootstraps = 5
    [methods.fci]
    bootstraps = 2
    [methods.pcmci]
    ci_test = ["parcorr", "gpdc", "cmiknn", "RobustParCorr", "ParCorrWLS", "ParCorrMult",
               "RegressionCI", "PairwiseMultCI"]
    pooled = [false, true]
    [constraints.free]
    same_time = ["clinical -> taxa", "taxa -> taxa", "taxa -> metabolites", "metabolites -> taxa"]
    lagged = ["clinical -> taxa", "taxa -> taxa"]
    """
    results = run(settings, cohort=edited(degenerate, subjects=4))
    assert results.failures == {}
    edges = results.edges(min_support=0.01)
    assert set(edges.method) == {"dbn", "tsgfci", "fci", "pcmci"}
    assert np.isfinite(edges.weight).all()
    assert not {"absent", "flat"} & {*edges.source, *edges.target}


class Raising(Dbn):
    def learn(self, panel, allowed, settings, replicates, seed):
        for replicate, networks in zip(
            replicates, super().learn(panel, allowed, settings, replicates, seed), strict=True
        ):
            if replicate == 55 and len(allowed[0]) > 5 and 3 in [s.max_parents for s in settings]:
                raise ArithmeticError("no luck")
            yield networks


def test_a_failed_experiment_is_named_has_no_answer_and_is_retried(run, monkeypatch):
    monkeypatch.setitem(LEARNERS, "dbn", Raising())
    name = "dbn alignment=unaligned omics=TM max_parents=3 constraint=skeleton"
    with pytest.warns(mg.FailedExperimentsWarning, match=name):
        results = run()
    assert (
        results.failures == mg.status(results.path).failures == {name: "ArithmeticError: no luck"}
    )
    cell = results.cube["dbn"].sel(omics="TM", max_parents=3)
    assert cell.support.isnull().all()
    assert (cell.status.item(), cell.replicates.item()) == ("failed", 0)
    assert set(results.unrollings(method="dbn").max_parents) == {2}
    assert set(results.ranked_unrollings(method="dbn").settings_possible) == {1}
    assert results.experiments().status.value_counts().to_dict() == {"done": 7, "failed": 1}
    with pytest.raises(mg.InputError, match="no luck"):
        results.network(method="dbn", omics="TM", max_parents=3)

    monkeypatch.undo()
    assert_same_cube(run(), run(out="fresh"))


class Dying(Dbn):
    def learn(self, *arguments):
        os._exit(1)


def test_a_worker_that_dies_costs_at_most_its_own_experiment(tmp_path, monkeypatch, capsys):
    def dying_once(*arguments, write=stores._write_series):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return write(*arguments)

    monkeypatch.setitem(LEARNERS, "dbn", Dying())
    monkeypatch.setattr(stores, "_write_series", dying_once)
    study = write_study(tmp_path, '[grid]\nomics = "T"\n[methods.dbn]\n[methods.pcmci]')
    with pytest.warns(mg.FailedExperimentsWarning, match="worker died"):
        results = mg.run(mg.load_study(study), tmp_path / "out", workers=1)
    assert results.experiments().status.tolist() == ["failed", "done"]
    assert (tmp_path / "died").exists() and "takes over" not in capsys.readouterr().err
    assert mg.status(results.path).state == "finished"
    assert not any(Folder(results.path).work.glob("*.partial"))
