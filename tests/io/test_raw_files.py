"""Public tables as their makers wrote them, against pandas and against known values.

test_formats.py has each of these formats in a small file that is always there.
"""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from places import ROOT, reference_data

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import FileTable, LayerTable, SamplesTable
from metalica_grid.io.abundances.abundances import read_abundances
from metalica_grid.io.sheet.roles import time_columns
from metalica_grid.io.sheet.sheet import read_sheet
from metalica_grid.io.stores.series import series_dataset
from metalica_grid.io.tables.cells import read_cells

EXPERIMENTS = ROOT / "experiments"


def read(path, ids, **options):
    table = read_abundances(LayerTable(file=path, **options), "taxa", set(ids), Audit())
    return pd.DataFrame(table.values, table.samples, table.features)


def assert_same(table, expected):
    expected = expected.sort_index().sort_index(axis=1)
    assert (list(table.index), list(table)) == (list(expected.index), list(expected))
    np.testing.assert_allclose(table, expected.astype(float), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "separator", "shape"),
    [
        ("curated_mars/genera.counts.tsv", "\t", (444, 2895)),
        ("curated_mars/mtb.tsv", "\t", (444, 43)),
        ("ihmp_maaslin2/HMP2_taxonomy.tsv", "\t", (1595, 87)),
        ("ihmp_maaslin3/HMP2_taxonomy.tsv", "\t", (1527, 151)),
        ("ihmp_mmethane/metabolomics_filt.csv", ",", (546, 596)),
        ("ihmp_mtx/HMP2_pwyRNA.tsv", "\t", (818, 186)),
    ],
)
def test_tables_with_samples_in_rows(raw, name, separator, shape):
    expected = pd.read_csv(raw / name, sep=separator, index_col=0, float_precision="round_trip")
    table = read(raw / name, expected.index)
    assert table.shape == shape
    assert_same(table, expected)


def test_metabolites_with_numeric_ids_and_missing_values(raw):
    path = raw / "metabolomics/macarron_abundances.csv"
    expected = (
        pd.read_csv(path, dtype={"Feature": str}, float_precision="round_trip")
        .set_index("Feature")
        .T
    )
    table = read(path, expected.index)
    assert_same(table, expected)
    np.testing.assert_array_equal(table.loc[["P7122", "P7150"], "1"], [1680, np.nan])


def test_biom_as_text_drops_its_taxonomy_column(raw):
    path = raw / "biom/constructed_from_biom.txt"
    expected = (
        pd.read_csv(path, sep="\t", skiprows=1, index_col=0, float_precision="round_trip")
        .drop(columns="taxonomy")
        .T
    )
    assert_same(read(path, expected.index), expected)


def test_biom_as_json(raw):
    path = raw / "biom/rich_sparse_otu_table.biom"
    content = json.loads(path.read_text())
    rows, columns = ([one["id"] for one in content[axis]] for axis in ("rows", "columns"))
    expected = pd.DataFrame(0.0, columns, rows)
    for row, column, value in content["data"]:
        expected.iloc[column, row] = value
    assert_same(read(path, columns), expected)


def from_hdf5(file):
    import h5py
    from scipy.sparse import csr_array

    with h5py.File(file) as content:
        samples, features = (
            content[f"{axis}/ids"].asstr()[:] for axis in ("sample", "observation")
        )
        parts = tuple(content[f"sample/matrix/{part}"][:] for part in ("data", "indices", "indptr"))
    matrix = csr_array(parts, shape=(len(samples), len(features)))
    return pd.DataFrame(matrix.toarray(), samples, features)


def test_biom_as_hdf5_and_in_a_qiime_artifact(raw, tmp_path):
    from zipfile import ZipFile

    with ZipFile(raw / "qiime2/ecam-table-small.qza") as artifact:
        (member,) = (name for name in artifact.namelist() if name.endswith(".biom"))
        inner = artifact.extract(member, tmp_path)
    for path, plain in [("biom/soil_microbes.biom",) * 2, ("qiime2/ecam-table-small.qza", inner)]:
        expected = from_hdf5(raw / plain)
        assert expected.sum().sum() > 0
        assert_same(read(raw / path, expected.index), expected)


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(("rank", "prefix"), [(None, "s__"), ("genus", "g__")])
def test_metaphlan_gives_one_rank_that_sums_to_100(raw, version, rank, prefix):
    path = raw / f"metaphlan/metaphlan{version}_merged.txt"
    merged = (
        pd.read_csv(path, sep="\t", skiprows=1, index_col=0, float_precision="round_trip")
        .filter(like="SRS")
        .T
    )
    merged = merged.rename(
        index=lambda name: name.removesuffix("_profile"), columns=lambda name: name.split("|")[-1]
    )
    table = read(path, merged.index, rank=rank)
    assert_same(table, merged.filter(regex=f"^{prefix}"))
    np.testing.assert_allclose(table.sum(axis=1), 100, atol=0.01)


@pytest.mark.parametrize(
    "name", ["example_HUMAnN_MetaCyc_abund", "humann4_level4ec_named", "humann4_pathabundance"]
)
def test_humann_gives_community_totals_of_real_features(raw, name):
    whole = pd.read_csv(
        raw / f"humann/{name}.tsv", sep="\t", index_col=0, float_precision="round_trip"
    ).T
    whole = whole.rename(index=lambda sample: sample.removesuffix("_Abundance"))
    totals = [
        one
        for one in whole
        if "|" not in one and one not in ("UNMAPPED", "UNINTEGRATED", "UNGROUPED")
    ]
    assert 0 < len(totals) < whole.shape[1]
    assert_same(read(raw / f"humann/{name}.tsv", whole.index), whole[totals])


@pytest.mark.parametrize(
    ("name", "sample", "message"),
    [
        ("humann/humann3_only_unmapped.tsv", "763577454-SRS014459-Stool", "holds only UNMAPPED"),
        ("curated_mars/mtb.map.tsv", "41.T.5", "none of the sheet's samples"),
        ("metabolomics/macarron_annotations.csv", "P7122", "none of the sheet's samples"),
        (
            "infant_alignment/infant_gut_microbiota_annotated.tsv",
            "1",
            "it is a long table",
        ),
    ],
)
def test_what_is_no_table_of_samples_is_refused(raw, name, sample, message):
    with pytest.raises(mg.InputError, match=message):
        read(raw / name, [sample])


@pytest.mark.parametrize(
    ("name", "columns", "samples", "subjects", "second"),
    [
        (
            "ihmp_derived/sample_sheet.tsv",
            (None, "subject", "week"),
            1595,
            130,
            ("CSM5FZ3R", "C3001", 2),
        ),
        (
            "ihmp_maaslin3/HMP2_metadata.tsv",
            (None, "participant_id", "week_num"),
            1527,
            120,
            ("CSM5FZ3R_P", "C3001", 2),
        ),
        (
            "ihmp_metadata/hmp2_metadata_partial.csv",
            ("External ID", "participant id", "week_num"),
            1638,
            130,
            ("CSM5FZ3R_P", "C3001", 2),
        ),
        (
            "qiime2/ecam_map_maturity.txt",
            (None, "studyid", "day_of_life"),
            875,
            43,
            ("10249.C001.02SS", "1", 36),
        ),
        (
            "qiime2/moving_pictures_metadata.tsv",
            (None, "subject", "days-since-experiment-start"),
            34,
            2,
            ("L1S57", "subject-1", 84),
        ),
    ],
)
def test_sample_sheets(raw, name, columns, samples, subjects, second):
    settings = SamplesTable(
        file=raw / name, **dict(zip(("id", "subject", "time"), columns, strict=True))
    )
    sheet = read_sheet(settings, {"taxa": None}, Audit())
    assert (len(sheet.subject), len(set(sheet.subject))) == (samples, subjects)
    assert (sheet.ids["taxa"][1], sheet.subject[1], sheet.time[1]) == second


def test_a_time_that_is_text_is_named_by_its_line(raw):
    path = raw / "curated_mars/metadata.tsv"
    line = 2 + pd.read_csv(path, sep="\t", float_precision="round_trip").Timepoint.tolist().index(
        "Flare"
    )
    with pytest.raises(mg.InputError, match=f"line {line}, column 'Timepoint': 'Flare' is neither"):
        read_sheet(
            SamplesTable(file=path, id="Sample", subject="Subject", time="Timepoint"), {}, Audit()
        )


def counts_of(results):
    audit = results.audit()
    return dict(zip(audit.scope + ": " + audit.what, audit.number, strict=True))


@pytest.mark.parametrize(
    ("study", "stools", "subjects", "with_five", "gap"),
    [("ihmp", 321, 102, 16, 10), ("ihmp_taxa_rna", 786, 109, 90, 4)],
)
def test_ihmp_runs_to_findings(raw, client, tmp_path, study, stools, subjects, with_five, gap):
    loaded = replace(mg.load_study(EXPERIMENTS / f"{study}.toml", raw), swaps=1)
    results = mg.run(loaded, tmp_path, client=client)
    expected = {
        "taxa: samples are matched": 1553,
        "sheet: samples have every layer": stools,
        "unaligned: subjects have complete visits": subjects,
        "unaligned: subjects have 5 or more complete visits": with_five,
        "unaligned: units of 'week' make one time step": gap,
    }
    assert expected.items() <= counts_of(results).items()
    assert len(results.ranked_unrollings(base="T")) > 0
    if study == "ihmp":  # the urobilins are not among the 200 most prevalent metabolites
        found = results.links(variable="Alistipes finegoldii").query("association_q <= 0.01")
        urobilins = found[found["target"].str.endswith("__urobilin")]
        assert len(urobilins) == 3 and (urobilins["association_effect"] > 0).all()
        assert set(urobilins["target"]) < set(results.cube["dbn"]["source"].values)


def test_mars_runs_to_findings(raw, client, tmp_path):
    results = mg.run(mg.load_study(EXPERIMENTS / "mars.toml", raw), tmp_path, client=client)
    table = pd.read_csv(raw / "curated_mars/mtb.tsv", sep="\t", float_precision="round_trip")
    complete = table.dropna(subset=[name for name in table if name[:3] != "BA_"]).Sample
    expected = {
        "sheet: samples": 444,
        "unaligned: subjects have complete visits": 75,
        "metabolites: features are kept": 43 - 12 - 3,  # the tryptophan panel; rare bile acids
        "metabolites: visits have no missing value": (~complete.str.endswith("Flare")).sum(),
    }
    assert expected.items() <= counts_of(results).items()
    assert len(results.ranked_unrollings(base="T")) > 0


@pytest.mark.parametrize(
    ("sheet", "tables", "options", "written"),
    [
        (
            "curated_mars/metadata.tsv",
            {"taxa": "curated_mars/genera.counts.tsv"},
            {"settings": {"samples.exclude.Timepoint": "Flare"}},
            ['id = "Sample"', 'exclude.Timepoint = "Flare"'],
        ),
        (
            "ihmp_derived/sample_sheet.tsv",
            {"genes": "ihmp_mtx/HMP2_pwyRNA.tsv"},
            {},
            ['id = "rna_pathways"', 'time = "week"'],
        ),
        (
            "ihmp_maaslin3/HMP2_metadata.tsv",
            {"taxa": "ihmp_maaslin3/HMP2_taxonomy.tsv"},
            {},
            ['"participant_id"', '"week_num"'],
        ),
        (
            "qiime2/ecam_map_maturity.txt",
            {"taxa": "qiime2/ecam-table-small.qza"},
            {"time": "month"},
            ['"studyid"'],
        ),
    ],
)
def test_init_finds_the_columns(raw, tmp_path, sheet, tables, options, written):
    study = tmp_path / "study.toml"
    first = mg.init(raw / sheet, {k: raw / name for k, name in tables.items()}, study, **options)
    assert all(text in study.read_text() for text in written)
    assert series_dataset(mg.plan(mg.load_study(study)).series).identical(
        series_dataset(first.series)
    )


def test_init_does_not_take_the_day_of_the_month_for_the_time(raw):
    sheet = raw / "qiime2/moving_pictures_metadata.tsv"
    cells = read_cells(FileTable().placed(sheet, ""), "")
    subjects = cells.values(cells.column("subject", ""))
    assert time_columns(cells, subjects) == ["year", "month", "day"]


def test_designed_communities_are_read_from_their_one_wide_table(tmp_path):
    (path,) = reference_data("bench/venturelli").glob("*.csv")
    settings = {
        "layers.taxa.columns": "*_OD",
        "layers.metabolites.columns": ["Butyrate", "Acetate", "Lactate", "Succinate"],
    } | {f"layers.{layer}.values": "absolute" for layer in ("taxa", "metabolites")}
    layers = {"taxa": path, "metabolites": path}
    planned = mg.init(path, layers, tmp_path / "s.toml", subject="Experiments", settings=settings)
    series, table = planned.series["unaligned"], pd.read_csv(path, float_precision="round_trip")
    assert sorted(series.names) == sorted(table.columns[2:])
    assert (len(series.subjects), len(series.time)) == (95, len(table))


def test_mice_are_read_from_their_original_files(tmp_path):
    mice = reference_data("bench/mice")
    settings = {"report.labels": mice / "rdp_species.tsv"}
    layers = {"taxa": mice / "counts.tsv"}
    planned = mg.init(mice / "metadata.tsv", layers, tmp_path / "s.toml", settings=settings)
    assert {"2", "3", "4", "5"} <= set(planned.series["unaligned"].subjects)
    assert planned.facts["labels"]["ASV_2"] == "Akkermansia"
