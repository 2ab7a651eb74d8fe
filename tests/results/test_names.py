"""What a feature is called decides nothing, and each name finds just what it means."""

import numpy as np
import pandas as pd
import pytest

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.data.facts import Fact
from metalica_grid.io.tables.variables import read_variables
from metalica_grid.knowledge.joining import knowledge_for
from metalica_grid.knowledge.matching import Matcher

COHORT = mg.simulate(subjects=30, taxa=6, genes=5, metabolites=4, chains=2, confounders=0)


def test_identical_features_get_the_same_evidence(tmp_path, client):
    study = COHORT.study() | {"grid": {"omics": "TGM"}, "evidence": {"swaps": 0}}
    study["methods"] = {"dbn": {"max_parents": [5, 2, 3], "bootstraps": 5}}
    link = COHORT.links[COHORT.links["source"].str.startswith("gene")].iloc[0]
    genes = study["layers"]["genes"]
    genes["file"] = genes["file"].assign(a_copy=2 * genes["file"][link.source])
    study["report"] = {"labels": pd.DataFrame({"id": ["a_copy", link.source], "label": "operon"})}
    results = mg.run(study, tmp_path, client=client)
    for table in (results.links(), results.edges()):
        one, other = (
            table[(table["source"] == name) & (table["target"] == link.target)].drop(
                columns="source"
            )
            for name in ("a_copy", link.source)
        )
        assert len(one)
        pd.testing.assert_frame_equal(*(own.reset_index(drop=True) for own in (one, other)))
    chains = results.chains(variable="operon")
    assert (
        len(through := chains[chains["grade"] == "one of a set"]) > 1 and through["q"].isna().all()
    )
    assert {"a_copy", link.source} <= {*results.links(variable="operon")["source"]}
    assert results.cube["dbn"].support.sel(max_parents=slice(2, 4))["max_parents"].size == 2


@pytest.mark.parametrize(
    ("variable", "entry", "same"),
    [
        ("3'-hydroxyflavone", "3-hydroxyflavone", False),
        ("3'-hydroxyflavone", "3\u2032-Hydroxyflavone", True),
        ("N'-methylnicotinamide", "N-methylnicotinamide", False),
        ("bilirubin (E,E)", "bilirubin (Z,Z)", False),
        ("bilirubin (neg)", "Bilirubin", True),
        ("sulfite", "Sulfate (Sulfite)", False),
        ("sulfate", "Sulfate (Sulfite)", True),
        ("GABA", "4-Aminobutyrate (GABA)", True),
        ("D-cysteine", "(R)-cysteine", False),
        ("BA_Metabolites_cholic acid", "Cholate", True),
        ("Tryptophan_Metabolites_serotonin", "Serotonin", True),
    ],
)
def test_a_compound_matches_only_itself(variable, entry, same):
    assert bool(Matcher([variable], ["metabolites"], {}).find(entry)) == same


@pytest.mark.parametrize("reaction", ["rn:R01688", "RHEA:13585", "BUTYRATE-KINASE-RXN"])
def test_joins_pass_through_reactions_and_never_reach_currency(reaction):
    study = COHORT.study()
    for layer, names in (("genes", ["K00929"]), ("metabolites", ["C00246", "C00002"])):
        table = study["layers"][layer]["file"]
        study["layers"][layer]["file"] = table.rename(columns=dict(zip(table, names, strict=False)))
    pairs = [("ko:K00929", reaction), (reaction, "cpd:C00246"), (reaction, "cpd:C00002")]
    series = mg.plan(study).whole
    priors = knowledge_for(series, [Fact(*one, "") for one in pairs], [], {}, None, Audit()).priors
    assert series.names[np.r_[priors["source"], priors["target"]]].tolist() == ["K00929", "C00246"]


def test_an_id_with_a_blank_is_no_variable():
    table = pd.DataFrame({"sample_id": [np.nan, *range(1, 60)], "x": np.arange(60) / 7})
    assert read_variables(table).names == ["x"]
