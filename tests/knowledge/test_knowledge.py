"""Stratified tables, priors, names and mechanisms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from places import reference_data

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import KnowledgeFile
from metalica_grid.data.facts import Fact, Prior
from metalica_grid.io.knowledge.facts import read_facts
from metalica_grid.knowledge import matching
from metalica_grid.stats.fdr import gated_q, prior_weights

COHORT = mg.simulate(subjects=40, taxa=8, genes=6, metabolites=6, chains=2, confounders=0, seed=2)
(SOURCE, GENE), (_, MADE), (_, FED) = COHORT.links[["source", "target"]][:3].values
IDLE = sorted(set(COHORT.layers["taxa"]) - {*COHORT.links["source"], *COHORT.links["target"]})

VARIABLES = {
    "taxa": [
        "k__Bacteria|g__Roseburia|s__Roseburia_intestinalis",
        "Roseburia hominis",
        "d__Bacteria;f__Lachnospiraceae;g__Blautia_A",
        "Phocaeicola vulgatus ATCC 8482",
        "[Eubacterium] rectale",
        "f__Veillonellaceae; g__Veillonella; s__dispar",
        "Candidatus Arthromitus",
        "Lachnospiraceae bacterium 3 1 46FAA",
    ],
    "genes": [
        "K00929: butyrate kinase [EC:2.7.2.7]",
        "X1CMET2_PWY_N10_formyl",
        "PWY_5100_pyruvate",
        "2.7.2.15",
    ],
    "metabolites": [
        "HILn_QI36__butyrate",
        "NMR_D-Lactate",
        "valerate/isovalerate",
        "UDP_glucose",
        "Acetate (mM)",
    ],
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "Roseburia intestinalis",
            {"k__Bacteria|g__Roseburia|s__Roseburia_intestinalis": matching.NAME},
        ),
        ("Roseburia", dict.fromkeys(VARIABLES["taxa"][:2], matching.GENUS)),
        ("Roseburia faecis", {}),
        ("Blautia obeum", {VARIABLES["taxa"][2]: matching.GENUS}),
        ("Bacteroides vulgatus", {"Phocaeicola vulgatus ATCC 8482": matching.SYNONYM}),
        ("Eubacterium_rectale", {"[Eubacterium] rectale": matching.NAME}),
        ("Veillonella dispar", {VARIABLES["taxa"][5]: matching.NAME}),
        ("Candidatus Baumannia cicadellinicola", {}),
        ("Lachnospiraceae_bacterium_7_1_58FAA", {}),
        ("(R)-lactate", {"NMR_D-Lactate": matching.CHEMISTRY}),
        ("butyrate (R)-S-oxide", {}),
        ("K00929", {VARIABLES["genes"][0]: matching.NAME}),
        ("EC:2.7.2.7", {VARIABLES["genes"][0]: matching.ID}),
        ("2.7.2.1", {}),
        (
            "1CMET2-PWY: N10-formyl-tetrahydrofolate biosynthesis",
            {"X1CMET2_PWY_N10_formyl": matching.ID},
        ),
        ("PWY-510", {}),
        ("butyric acid", {"HILn_QI36__butyrate": matching.CHEMISTRY}),
        ("butanoate", {"HILn_QI36__butyrate": matching.CHEMISTRY}),
        ("isobutyrate", {}),
        ("Lactate", {"NMR_D-Lactate": matching.CHEMISTRY}),
        ("L-lactic acid", {}),
        ("Lactose", {}),
        ("Isovalerate (3-Methylbutanoic acid)", {"valerate/isovalerate": matching.MIXTURE}),
        ("D-Glucose (Glucose)", {}),
        ("Formate (mM)", {}),
    ],
)
def test_names_match_by_rule_and_never_by_likeness(name, expected):
    layers, names = zip(
        *((layer, one) for layer, own in VARIABLES.items() for one in own), strict=True
    )
    found = matching.Matcher(names, layers, {}, [("Phocaeicola", "Bacteroides")]).find(name)
    assert {names[at]: how for at, how in found.items()} == expected


def test_published_tables_need_only_their_columns_named():
    activities = [
        "Production (export)",
        "Consumption (import) (-)",
        "Consumption (import), Production (export)",
    ]
    njc19 = pd.DataFrame(
        {"Species": list("abc"), "Compound": "x", "Metabolic activity": activities}
    )
    assert read_facts(
        KnowledgeFile(file=njc19, source="Species", target="Compound", kind="Metabolic activity"),
        Audit(),
    ) == [
        Fact("a", "x", "produces"),
        Fact("b", "x", "consumes", denied=True),
        Fact("c", "x", "consumes"),
        Fact("c", "x", "produces"),
    ]
    rhea = pd.DataFrame({"ChEBI name": ["ATP;butanoate", "x"], "EC number": ["EC:2.7.2.7", ""]})
    found = read_facts(
        KnowledgeFile(file=rhea, source="EC number", target="ChEBI name", separator=";"), Audit()
    )
    assert found == [Fact("EC:2.7.2.7", "ATP", ""), Fact("EC:2.7.2.7", "butanoate", "")]
    with pytest.raises(mg.InputError, match="no column 'Activity'"):
        read_facts(
            KnowledgeFile(file=njc19, source="Species", target="Compound", kind="Activity"), Audit()
        )


@pytest.mark.parametrize("listing", ["true", "false", "random"])
def test_weights_keep_the_false_discovery_rate(listing):
    rng, rows = np.random.default_rng(1), []
    for _ in range(60):
        true = rng.random(600) < 0.08
        chance = {"true": np.where(true, 0.7, 0.1), "false": np.where(true, 0, 0.2), "random": 0.15}
        prior = np.where(rng.random(600) < chance[listing], Prior.LISTED, Prior.UNLISTED)
        p, family = np.where(true, rng.beta(0.15, 4, 600), rng.random(600)), [np.arange(600)]
        weights = prior_weights(p, prior, prior, np.arange(600) % 30, family)
        found, plain = (gated_q(p, [family], own) <= 0.1 for own in (weights, 1.0))
        rows.append(
            [(found & ~true).sum() / max(found.sum(), 1), found[true].mean() - plain[true].mean()]
        )
    false_share, gain = np.mean(rows, axis=0)
    assert false_share <= 0.11
    assert gain >= (0.03 if listing == "true" else -0.02)


def test_prior_weights_average_one_even_where_a_class_is_nearly_all_real():
    rng, prior = np.random.default_rng(1), np.resize([Prior.LISTED, *[Prior.UNLISTED] * 3], 900)
    p = np.where((prior == Prior.LISTED) & (rng.random(900) < 0.9), 1e-6, rng.random(900))
    weights = prior_weights(p, prior, prior, np.arange(900) % 45, [np.arange(900)])
    assert weights.mean() == pytest.approx(1) and weights.max() > 2


def stratified():
    """The genes, of which the first chain's is nine tenths its source's."""
    totals = COHORT.layers["genes"].astype(float)
    parts = {
        f"{GENE}|g__Some.s__{SOURCE}": 0.9 * totals[GENE],
        f"{GENE}|g__Some.s__{IDLE[0]}": 0.01 * totals[GENE],
        f"{GENE}|g__Some.s__{IDLE[1]}": 0 * totals[GENE],
        f"{GENE}|unclassified": 0.09 * totals[GENE],
    }
    return totals.assign(**parts).T.rename_axis("# Gene Family")


def study_of(genes=None, **sections):
    study = COHORT.study() | {"evidence": {"swaps": 0}, "grid": {"omics": ["TM", "TGM"]}} | sections
    study["layers"]["genes"] |= genes or {}
    return mg.load_study(study)


def test_every_form_of_stratified_table_gives_the_same_links_and_totals():
    whole = stratified()
    parts = whole[whole.index != GENE]
    gene, _, taxon = zip(*(name.partition("|") for name in parts.index), strict=True)
    taxon = [one.rpartition("s__")[2] or "unclassified" for one in taxon]
    wide = parts.assign(function=gene, sequence=taxon)[
        ["function", "sequence", *parts]
    ].reset_index(drop=True)
    long = wide.melt(["function", "sequence"], var_name="sample", value_name="taxon_function_abun")
    long = (
        long.rename(columns={"sequence": "taxon"})
        .assign(taxon_abun=1.0)
        .query("taxon_function_abun > 0")
    )
    plain = mg.plan(study_of())
    for genes, predicted in (
        ({"file": whole}, ()),
        ({"file": parts}, ()),
        ({"strata": whole.add_prefix("other ")}, ()),
        ({"file": wide}, ("genes",)),
        ({"strata": wide}, ("genes",)),
        (
            {"file": long[["sample", "function", "taxon", "taxon_abun", "taxon_function_abun"]]},
            ("genes",),
        ),
    ):
        plan = mg.plan(study_of(genes))
        shares = plan.strata.set_index("source")["share"].to_dict()
        assert shares == pytest.approx({SOURCE: 0.9, IDLE[0]: 0.01})
        assert plan.series["unaligned"].predicted == predicted
        np.testing.assert_allclose(
            plan.series["unaligned"].values, plain.series["unaligned"].values
        )


def test_a_predicted_table_is_no_evidence_of_its_own_links():
    results = mg.test(study_of({"file": stratified(), "predicted": True}))
    links = results.links(omics="TGM").query("source.str.startswith('taxon')")
    assert links[["p", "q", "association_q"]].isna().all(axis=None)
    assert set(links["grade"]) == {"", "measured"}
    assert links["why_not_direct"].str.contains("predicted").all()
    chains = results.chains(omics="TGM").query("grade == 'direct'")
    assert chains[["source", "target", "grade_1"]].values.tolist() == [[SOURCE, FED, "measured"]]


@pytest.fixture(scope="module")
def informed(client, tmp_path_factory):
    facts = [
        (GENE, "1.2.3.4", "encodes"),
        ("1.2.3.4", MADE, "right"),
        ("1.2.3.4", "H2O", "left"),
        (IDLE[0], MADE, "consumes"),
        (FED, MADE, "consumes"),
        (IDLE[1], MADE, "not_consumes"),
        (SOURCE, MADE, "produces"),
    ]
    table = pd.DataFrame(facts, columns=["source", "target", "kind"])
    # Every link is turned to rise, since only a compound that a taxon raises can be passed on.
    layers, signs = dict(COHORT.layers), np.sign(COHORT.links["effect"][:3]).cumprod()
    if signs[1] < 0:
        layers["metabolites"] = layers["metabolites"].assign(
            **{MADE: 1e8 / layers["metabolites"][MADE].clip(1)}
        )
    study = replace(COHORT, layers=layers).study() | {
        "knowledge": {"files": table},
        "grid": {"omics": ["TM", "TGM"]},
    }
    study["layers"]["genes"]["file"] = stratified()
    study["evidence"] = {"swaps": 0, "known": table[-1:]}
    return mg.run(mg.load_study(study), tmp_path_factory.mktemp("informed"), client=client)


def test_mechanisms_say_what_stands_behind_each_step(informed):
    table = pd.read_csv(informed.path / "mechanisms.csv").set_index(["source", "via", "target"])
    assert table.loc[(SOURCE, GENE, MADE), ["step_1", "step_2"]].tolist() == [
        "measured",
        "shown here",
    ]
    lead = table.loc[SOURCE, MADE, IDLE[0]]
    assert (lead["kind"], lead["step_2"], np.isnan(lead["q_2"])) == (
        "cross-feeding lead",
        "known",
        True,
    )
    assert (SOURCE, MADE, IDLE[1]) not in table.index
    assert len(informed.mechanisms(variable=IDLE[0])) == 1


def test_a_known_step_makes_a_lead_and_gets_no_q(informed):
    lead = informed.chains(grade="lead", variable=IDLE[0]).query("source == @SOURCE").iloc[0]
    assert (lead["grade_1"], lead["grade_3"]) == ("measured", "known")
    assert lead[["q", "q_3", "effect_3"]].isna().all()
    assert IDLE[0] not in set(
        informed.chains(max_q=0.1)["source"]
    )  # it has a hundredth of the gene
    mg.plot.chain(informed, lead)


def test_links_show_their_q_with_and_without_the_prior(informed):
    links = informed.links(omics="TM").set_index(["source", "target"])
    assert links.loc[(SOURCE, MADE), "prior"] == "listed"
    assert links["q_without_prior"].notna().all()
    assert "is measured: the taxon has 90.0%" in informed.explain(SOURCE, GENE)
    assert informed.measured()["source"].tolist() == sorted([SOURCE, IDLE[0]])
    assert any("circular" in note for note in informed.verdict.notes)
    assert "cross-feeding" in (informed.path / "report.html").read_text("utf-8")


def test_without_the_prior_is_the_run_without_knowledge():
    listed = COHORT.links[["source", "target"]]
    plain, given = (
        mg.test(study_of(grid={"omics": "TGM"}, **one)).links(omics="TGM")
        for one in ({}, {"knowledge": {"files": listed}})
    )
    both = plain.merge(given, on=["source", "target", "lag"])
    np.testing.assert_array_equal(both["q_x"], both["q_without_prior"])
    assert (both["q_x"] != both["q_y"]).any()


def test_the_bioreactors_strata_are_those_that_were_published():
    folder = reference_data("bench/shetty2022")
    samples = {"file": "samples.tsv", "subject": "subject", "time": "hour"}
    layers = {"taxa": {"file": "taxa.tsv"}, "genes": {"file": "genes_stratified.tsv.gz"}}
    found = mg.plan(mg.load_study({"samples": samples, "layers": layers}, folder)).strata
    true = pd.read_table(folder / "taxon_gene.tsv")
    assert sorted(found[["source", "target"]].values.tolist()) == sorted(
        true[["source", "target"]].values.tolist()
    )


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("inactivates", [("lowers", False)]),
        ("nonproducer", [("produces", True)]),
        ("does not produce", [("produces", True)]),
        ("negative correlation", [("lowers", False)]),
        ("produces and consumes", [("produces", False), ("consumes", False)]),
        ("left", [("", False)]),
    ],
)
def test_kinds_keep_their_sense(kind, expected):
    table = pd.DataFrame({"source": ["a"], "target": "x", "kind": kind})
    assert [one[2:] for one in read_facts(KnowledgeFile(file=table), Audit())] == expected
    if kind != "left":
        renamed = KnowledgeFile(file=table.rename(columns={"kind": "type"}))
        assert [one[2:] for one in read_facts(renamed, Audit())] == expected


def test_a_species_part_counts_for_its_genus_but_not_for_the_unclassified_rest():
    names = {IDLE[0]: "Escherichia", IDLE[1]: "Escherichia unclassified"}
    genes = COHORT.layers["genes"].assign(**{f"{GENE}|g__Escherichia.s__Escherichia_coli": 1})
    layers = COHORT.layers | {"taxa": COHORT.layers["taxa"].rename(columns=names), "genes": genes}
    plan = mg.plan(mg.load_study(replace(COHORT, layers=layers).study()))
    assert plan.whole.ends.names[plan.knowledge.shares["source"]].tolist() == ["Escherichia"]
