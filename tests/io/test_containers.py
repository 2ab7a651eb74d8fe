"""A study in another package's object gives what its text gives. R wrote the files in `R`."""

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from places import FILES
from scipy.sparse import csr_matrix

import metalica_grid as mg
from metalica_grid.io.containers import opening

R = FILES / "containers"
SAMPLES, COUNTS, ACIDS, TAXONOMY = (
    pd.read_csv(R / f"{name}.tsv", sep="\t") for name in ("samples", "counts", "acids", "taxonomy")
)
ADJUSTED = {"samples.covariates": ["weight", "stools"]}
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def started(folder, sheet, layers=None, **settings):
    (out := folder / "study.toml").unlink(missing_ok=True)
    return mg.init(sheet, layers, out, settings=ADJUSTED | settings)


def assert_is_the_text(found, folder, *, acids=False, labels=True):
    layers = {"taxa": R / "counts.tsv"} | ({"metabolites": R / "acids.tsv"} if acids else {})
    text = started(folder, R / "samples.tsv", layers, **{"report.labels": R / "taxonomy.tsv"})
    for name in ("names", "values", "time", "subjects"):
        np.testing.assert_array_equal(getattr(found.whole, name), getattr(text.whole, name))
    np.testing.assert_array_equal(found.whole.design.covariates, text.whole.design.covariates)
    assert (
        text.facts["labels"]["ASV1"] == "Alba prima" and text.facts["labels"]["ASV3"] == "Albaceae"
    )
    assert not labels or found.facts["labels"] == text.facts["labels"]


@pytest.mark.parametrize("name", ["phyloseq.rds", "phyloseq.RData", "summarized.rds", "tree.rds"])
def test_an_object_of_r(tmp_path, name):
    assert_is_the_text(started(tmp_path, R / name), tmp_path, acids=name == "tree.rds")


def test_plain_tables_of_r_and_in_parquet(tmp_path):
    SAMPLES.to_parquet(tmp_path / "samples.parquet")
    COUNTS.to_parquet(tmp_path / "counts.parquet")
    for folder, suffix in ((R, "rds"), (tmp_path, "parquet")):
        found = started(
            tmp_path, folder / f"samples.{suffix}", {"taxa": folder / f"counts.{suffix}"}
        )
        assert_is_the_text(found, tmp_path, labels=False)


@pytest.fixture
def taxa():
    # Text is kept as objects, which every release of anndata can write.
    with pd.option_context("future.infer_string", False):
        frames = (
            one.astype(dict.fromkeys(one.select_dtypes(exclude="number"), object))
            for one in (SAMPLES, TAXONOMY)
        )
        obs, var = (one.set_axis(one.index.astype(object)) for one in frames)
        counts = COUNTS.T.to_numpy()
        yield anndata.AnnData(np.log1p(counts), obs, var, layers={"counts": csr_matrix(counts)})


def test_anndata_on_disk_and_in_memory(tmp_path, taxa):
    taxa.write_h5ad(tmp_path / "study.h5ad")
    assert_is_the_text(started(tmp_path, tmp_path / "study.h5ad"), tmp_path)
    samples = {
        "file": taxa,
        "subject": "subject",
        "time": "date",
        "covariates": ["weight", "stools"],
    }
    assert_is_the_text(mg.plan({"samples": samples, "layers": {"taxa": {"file": taxa}}}), tmp_path)


def test_mudata(tmp_path, taxa):
    acids = anndata.AnnData(ACIDS.T[::-1].to_numpy())
    acids.obs_names, acids.var_names = [*ACIDS][::-1], [*ACIDS.index]
    mudata.MuData({"taxa": taxa, "metabolites": acids}).write(tmp_path / "study.h5mu")
    assert_is_the_text(started(tmp_path, tmp_path / "study.h5mu"), tmp_path, acids=True)


def test_a_doubtful_assay_is_asked_for_and_the_answer_works(tmp_path):
    layers = {"taxa": R / "tree.rds", "genes": R / "tree.rds"}
    with pytest.raises(mg.InputError, match=r'assay = "NAME" under .layers.genes.*concentration'):
        started(tmp_path, R / "tree.rds", layers)
    found = started(tmp_path, R / "tree.rds", layers, **{"layers.genes.assay": "metabolites"}).whole
    assert [*found.names[found.layer == "genes"]] == [*ACIDS.index]


def test_the_sample_data_of_a_container_can_be_a_layer(tmp_path):
    settings = {"layers.host.columns": ["weight", "stools"], "samples.covariates": []}
    found = started(tmp_path, R / "phyloseq.rds", **settings).whole
    np.testing.assert_allclose(np.exp(found.values[:, -1]), SAMPLES["weight"])


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    (tmp_path / "cut.rds").write_bytes((R / "tree.rds").read_bytes()[:900])
    monkeypatch.setattr(opening, "find_spec", lambda _: None)
    for path, message in (
        (tmp_path / "cut.rds", "Cannot read .*cut.rds as an R file"),
        (R / "list.rds", "holds a list or vector"),
        (tmp_path / "study.h5mu", "needs the extra 'mudata'"),
    ):
        with pytest.raises(mg.InputError, match=message):
            started(tmp_path, path)
