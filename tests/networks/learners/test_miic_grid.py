"""MIIC as a learner of the grid, and the bidirected edges that it leads to."""

import numpy as np
import pandas as pd
import pytest
from cohorts import dense, panel_from, random_mask, random_process, raw_study
from hypothesis import given, settings
from hypothesis import strategies as st

import metalica_grid as mg
from metalica_grid.networks.learners.miic.learner import Miic, MiicSettings, effective_rows
from metalica_grid.networks.unrolling.bidirected import EXPLAINED, SUSPECTED

MIIC = Miic()


def learned(panel, allowed, replicate=-1, **options):
    """The marks by (lag, source, target)."""
    ((edges,),) = MIIC.learn(panel, allowed, [MiicSettings(**options)], [replicate], 1)
    places = zip(*np.unravel_index(edges.position, allowed.shape), strict=True)
    assert len(set(edges.position)) == len(edges.position)
    return {place: MIIC.marks[mark] for place, mark in zip(places, edges.mark, strict=True)}


def autoregressive(memory, shape, seed=1):
    values = np.random.default_rng(seed).normal(size=shape)
    for visit in range(1, shape[1]):
        values[:, visit] = memory * values[:, visit - 1] + (1 - memory**2) ** 0.5 * values[:, visit]
    return values


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.sampled_from(["no", "orientation", "yes"]), st.booleans())
def test_directed_edges_obey_the_mask(seed, latent, propagation):
    rng = np.random.default_rng(seed)
    panel = panel_from(random_process(rng, 6, 40, subjects=10, density=0.4))
    allowed = random_mask(rng, 6, two_way=True)
    marks = learned(panel, allowed, 0, latent=latent, propagation=propagation)
    assert marks
    for (lag, source, target), mark in marks.items():
        if mark in ("-->", "o->") or lag:
            assert allowed[lag, source, target]
        else:
            assert marks[0, target, source] == mark
            assert allowed[0, source, target] or allowed[0, target, source]


def test_a_planted_process_comes_back_with_its_signs():
    values = autoregressive(0.6, (30, 40, 3))
    values[:, :, 1] = 0.5 * np.random.default_rng(2).normal(size=(30, 40)) - values[:, :, 0]
    values[:, 1:, 2] = values[:, :-1, 1] + np.random.default_rng(3).normal(size=(30, 39))
    panel, allowed = panel_from(list(values)), np.ones((2, 3, 3), dtype=bool)
    allowed[0] = np.triu(allowed[0], 1)
    assert learned(panel, allowed) == {(1, 0, 0): "o->", (0, 0, 1): "-->", (1, 1, 2): "-->"}
    ((edges,),) = MIIC.learn(panel, allowed, [MiicSettings()], [-1], 1)
    assert dense(edges, 3)[0, 0, 1] < -0.5 < 0.5 < dense(edges, 3)[1, 1, 2]


def test_a_trait_that_never_changes_is_a_cause_and_is_not_explained_by_its_own_past():
    values = np.random.default_rng(1).normal(size=(40, 15, 2))
    values[:, :, 0] = np.arange(40)[:, None] % 2
    values[:, :, 1] += 2 * values[:, :, 0]
    allowed = np.array([[[False, True], [False, False]], np.eye(2, dtype=bool)])
    assert learned(panel_from(list(values)), allowed) == {(0, 0, 1): "-->"}


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.8])
def test_n_eff_follows_bartletts_formula(memory):
    panel = panel_from(list(autoregressive(memory, (4, 1000, 5))))
    assert effective_rows(panel) / 3996 == pytest.approx((1 - memory**2) / (1 + memory**2), rel=0.1)


def test_neither_slow_series_nor_subjects_drawn_twice_pass_for_links():
    allowed = np.ones((2, 8, 8), dtype=bool)

    def links(memory, **options):
        panel = panel_from(list(autoregressive(memory, (12, 40, 8))))
        return sum(source != target for _, source, target in learned(panel, allowed, **options))

    assert links(0.9) <= 2 < 10 <= links(0.9, n_eff=10_000)
    assert sum(links(0.0, replicate=replicate) for replicate in range(3)) == 0


@pytest.fixture(scope="module")
def confounded(client, tmp_path_factory):
    """A measured gene drives taxa a and b, and something hidden drives c and d, a step apart."""
    shape = (40, 40)
    rng = np.random.default_rng(1)
    gene, hidden, other, *drivers = rng.normal(size=(7, *shape))

    def taxon(cause, driver, lag):
        return np.roll(cause, lag, 1) + driver + 0.4 * rng.normal(size=shape)

    taxa = dict(zip("pqrs", drivers, strict=True))
    taxa |= {"a": taxon(gene, taxa["p"], 0), "b": taxon(gene, taxa["q"], 1)}
    taxa |= {"c": taxon(hidden, taxa["r"], 0), "d": taxon(hidden, taxa["s"], 1)}
    subject, day = np.indices(shape).reshape(2, -1)
    samples = pd.DataFrame({"sample": np.arange(len(day)), "subject": subject, "day": day})
    samples["sample"] = samples["sample"].map("S{}".format)

    def layer(columns):
        flat = {name: values.ravel() for name, values in columns.items()}
        return {"file": pd.DataFrame(flat, index=samples["sample"]), "values": "transformed"}

    rules = ["taxa -> taxa", "genes -> taxa"]
    study = {
        "samples": {"file": samples, "subject": "subject", "time": "day"},
        "layers": {"taxa": layer(taxa), "genes": layer({"gene": gene, "second": other})},
        "constraints": {"mine": {"same_time": rules, "lagged": rules}},
        "grid": {"omics": ["T", "TG"], "min_support": 0.5},
        "methods": {
            "miic": {"bootstraps": 10, "constraint": "mine", "latent": ["orientation", "no"]}
        },
        "evidence": {"swaps": 0},
    }
    return mg.run(mg.load_study(study), tmp_path_factory.mktemp("hidden"), client=client)


def test_only_the_unmeasured_common_cause_is_suspected(confounded):
    found = confounded.bidirected(omics="T")
    assert found[["verdict", "source", "target", "lag", "explained_by"]].values.tolist() == [
        [SUSPECTED, "c", "d", 1, ""],
        [EXPLAINED, "a", "b", 1, "common cause gene"],
    ]
    assert set(found["checked_in"]) == {"TG"}
    marks = confounded.cube["miic"].mark_support.sel(omics="T", lag=1, source="c", target="d")
    assert marks.sel(latent="no", mark="<->").isnull().all()
    marks = marks.sel(latent="orientation")
    assert found["score"][0] == marks.sel(mark="<->").item() >= 0.8
    assert pd.read_csv(confounded.path / "bidirected.csv")["verdict"][0] == SUSPECTED
    assumed = confounded.network(omics="T", latent="no")["c"]["d"][1]
    assert assumed["genuine"] == assumed["support"] > 0.5
    report = (confounded.path / "report.html").read_text()
    ((*_, n_eff),) = confounded.cube.attrs["derived"]
    assert 1500 < n_eff <= 1560 and f"the data set n_eff to {n_eff}." in report
    assert "c ↔ d" in report and "a ↔ b" not in report


def test_a_sweep_unrolls_the_planted_genes_with_one_n_eff_for_all_subsets(client, tmp_path):
    cohort = mg.simulate(taxa=8, genes=8, metabolites=6, chains=2, confounders=0, effect=0.6)
    study = raw_study(cohort, methods={"miic": {"bootstraps": 10}}, grid={"omics": ["TM", "TGM"]})
    assert len({one.settings.n_eff for one in mg.plan(study).experiments}) == 1
    found = mg.run(study, tmp_path, client=client).ranked_unrollings(min_score=0.3)
    assert set(found["source"] + " > " + found["via"] + " > " + found["target"]) == set(
        cohort.chains["source"] + " > " + cohort.chains["via"]
    )
