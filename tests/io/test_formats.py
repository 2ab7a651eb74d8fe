"""Each public format, in a small file with made-up names and values. None of these tests skips."""

import json
from zipfile import ZipFile

import h5py
import numpy as np
import pandas as pd
import pytest
from places import FILES
from test_raw_files import assert_same, read
from test_tables import sheet_of

import metalica_grid as mg
from metalica_grid.core.settings import FileTable
from metalica_grid.data.constraints import BUILT_IN
from metalica_grid.data.layers import LETTERS
from metalica_grid.io.metalica.graphml import read_graphml
from metalica_grid.io.metalica.matrix import read_matrix
from metalica_grid.io.sheet.roles import time_columns
from metalica_grid.io.tables.cells import read_cells

FORMATS = FILES / "formats"
IDS = ["K1.a", "K1.b", "K2.a"]
VALUES = np.array([[60, 40], [0, 100], [12.5, 87.5]])  # every table's, by sample and feature
OTUS = pd.DataFrame(VALUES, IDS, ["otu1", "otu2"])
SPECIES = ["s__Alba_prima", "s__Bruna_altera"]
LINEAGES = ["d__Bacteria;p__Ficta_A;f__Albaceae;g__Alba_A", "d__Bacteria;p__Ficta;g__Bruna"]
PATHWAYS = ["PWY-A1: making of alpha", "PWY-B2: loss of beta (slow, aerobic)"]


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("metaphlan3.txt", SPECIES),
        ("metaphlan4.txt", SPECIES),
        ("humann3_pathways.tsv", PATHWAYS),
        ("humann4_pathways.tsv", PATHWAYS),
        ("humann4_enzymes.tsv", ["9.1.1.1: Alpha kinase", "9.2.2.2: Beta lyase"]),
        ("r_short_header.tsv", ["Alba_prima", "Bruna_altera"]),
        ("r_mangled_names.tsv", ["X1A_PWY_making_of_alpha", "Bruna altera"]),
        ("blank_first_header.csv", ["pos_7__2-alphate", "neg_9__2-alphate"]),
        ("lineages_as_headers.tsv", LINEAGES),
    ],
)
def test_a_table_gives_its_real_features_under_the_sheets_ids(name, features):
    assert_same(read(FORMATS / name, IDS), pd.DataFrame(VALUES, IDS, features))


@pytest.mark.parametrize("name", ["metaphlan3.txt", "metaphlan4.txt"])
def test_metaphlan_gives_the_rank_that_is_asked_for(name):
    genera = pd.DataFrame(VALUES, IDS, ["g__Alba", "g__Bruna"])
    assert_same(read(FORMATS / name, IDS, rank="genus"), genera)


def test_a_header_of_thousands_of_lineages_is_longer_than_a_csv_cell_may_be(tmp_path):
    names = [f"d__Bacteria;p__Ficta;f__{'Long' * 20}aceae;g__G{k}" for k in range(1500)]
    table = pd.DataFrame(np.arange(4500).reshape(3, -1), IDS, names)
    table.to_csv(tmp_path / "wide.tsv", sep="\t", index_label="Sample")
    assert_same(read(tmp_path / "wide.tsv", IDS), table)


def test_humann_with_one_sample():
    table = pd.read_table(FORMATS / "humann4_pathways.tsv").iloc[:, :2]
    assert_same(read(table, IDS[:1]), pd.DataFrame(VALUES[:1], IDS[:1], PATHWAYS))


def test_metabolites_with_numeric_ids_and_missing_values():
    expected = pd.DataFrame(np.where(VALUES, VALUES, np.nan), IDS, ["1", "2"])
    assert_same(read(FORMATS / "numbered_metabolites.csv", IDS), expected)


def test_biom_as_text_has_numbered_samples_and_drops_its_taxonomy_column():
    expected = OTUS.set_axis(["31", "4", "310"])
    assert_same(read(FORMATS / "biom_as_text.txt", expected.index), expected)


@pytest.mark.parametrize("matrix", ["sparse", "dense"])
def test_biom_as_json(tmp_path, matrix):
    content = json.loads((FORMATS / "sparse.biom").read_text())
    if matrix == "dense":
        content |= {"matrix_type": "dense", "data": VALUES.T.tolist()}
    (tmp_path / "table.biom").write_text(json.dumps(content))
    assert_same(read(tmp_path / "table.biom", IDS), OTUS)


def test_biom_as_hdf5_and_in_a_qiime_artifact(tmp_path):
    from biom import Table

    with h5py.File(plain := tmp_path / "table.biom", "w") as file:
        Table(VALUES.T, list(OTUS), IDS).to_hdf5(file, "a test")
    with ZipFile(packed := tmp_path / "table.qza", "w") as artifact:
        artifact.writestr("0a1b/provenance/data/feature-table.biom", "not this one")
    with pytest.raises(mg.InputError, match="holds no feature table"):
        read(packed, IDS)
    with ZipFile(packed, "a") as artifact:
        artifact.write(plain, "0a1b/data/feature-table.biom")
    for path in (plain, packed):
        assert_same(read(path, IDS), OTUS)


@pytest.mark.parametrize("name", ["table.biom", "table.qza", "table.biom.gz"])
def test_a_damaged_biom_table_is_explained(tmp_path, name):
    (tmp_path / name).write_text('{"id": "cut off')
    with pytest.raises(mg.InputError, match="not a readable BIOM table"):
        read(tmp_path / name, IDS)


@pytest.mark.parametrize(
    ("name", "sample", "message"),
    [
        ("humann3_only_unmapped.tsv", "K1.a", "holds only UNMAPPED"),
        ("compound_annotations.csv", "K1.a", "none of the sheet's samples"),
        ("visits_without_ids.tsv", "1", "it is a long table"),
    ],
)
def test_what_is_no_table_of_samples_is_refused(name, sample, message):
    with pytest.raises(mg.InputError, match=message):
        read(FORMATS / name, [sample])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("sheet_from_r.tsv", {"subject": "participant_id", "time": "week_num"}),
        ("sheet_of_a_portal.csv", {"id": "External ID", "subject": "donor id", "time": "week"}),
        ("sheet_of_qiime1.txt", {"subject": "studyid", "time": "day_of_life"}),
        ("sheet_of_qiime2.tsv", {"time": "days-since-start"}),
    ],
)
def test_sample_sheets(tmp_path, name, columns, ending):
    (tmp_path / name).write_text((FORMATS / name).read_text(), newline=ending)
    sheet = sheet_of(tmp_path / name, **columns)
    visits = zip(sheet.ids["taxa"], sheet.subject, sheet.time, strict=True)
    assert list(visits) == [("K1.a", "1", 0), ("K1.b", "1", 3), ("K2.a", "2", 1)]


def test_init_does_not_take_the_day_of_the_month_for_the_time():
    sheet = FORMATS / "sheet_of_qiime2.tsv"
    cells = read_cells(FileTable().placed(sheet, ""), "")
    subjects = cells.values(cells.column("subject", ""))
    assert time_columns(cells, subjects) == ["year", "month", "day"]


@pytest.fixture
def visits():
    """A sheet and four features for six subjects with five visits each."""
    rows = [(f"{who}.{when}x", f"u{who}", when) for who in range(6) for when in range(5)]
    sheet = pd.DataFrame(rows, columns=["sample", "subject", "week"]).set_index("sample")
    counts = np.random.default_rng(1).integers(50, 900, (len(sheet), 4))
    return sheet, pd.DataFrame(counts, sheet.index, ["A_OD", "B_OD", "C_OD", "D_OD"])


def drafted(folder, sheet, layers, **options):
    """Give the plan and the text of `init`, for a sheet and tables that are saved first."""
    sheet.to_csv(folder / "sheet.tsv", sep="\t", index_label=sheet.index.name or False)
    for layer, table in layers.items():
        table.to_csv(folder / f"{layer}.tsv", sep="\t", index_label=table.index.name or False)
    paths = {layer: folder / f"{layer}.tsv" for layer in layers}
    planned = mg.init(folder / "sheet.tsv", paths, folder / "study.toml", **options)
    return planned, (folder / "study.toml").read_text()


@pytest.mark.parametrize(
    ("first", "subject", "time"),
    [(None, "participant_id", "week_num"), ("#SampleID", "studyid", "day_of_life")],
)
def test_init_finds_the_subject_and_the_time(tmp_path, visits, first, subject, time):
    sheet, taxa = visits
    sheet = sheet.set_axis([subject, time], axis=1).rename_axis(first)
    planned, text = drafted(tmp_path, sheet, {"taxa": taxa.rename_axis(None)})
    assert f'subject = "{subject}"' in text and f'time = "{time}"' in text
    assert len(planned.series["unaligned"].time) == 30


def test_init_finds_each_layers_own_column_of_ids(tmp_path, visits):
    sheet, taxa = visits
    sheet["rna"] = [f"run{row}" if row % 5 else None for row in range(30)]
    genes = taxa.add_prefix("gene ").set_axis(sheet["rna"]).loc[sheet["rna"].dropna()]
    planned, text = drafted(tmp_path, sheet, {"taxa": taxa, "genes": genes})
    series = planned.series["unaligned"]
    assert 'id = "rna"' in text and (len(series.time), len(series.complete().time)) == (30, 24)


def test_a_time_that_is_text_is_named_by_its_line_and_can_be_excluded(tmp_path, visits):
    sheet, taxa = visits
    sheet["week"] = [*sheet["week"][:-1], "Relapse"]
    sheet = sheet.reset_index().set_axis(pd.Index(["all"] * 30, name="Dataset"))
    with pytest.raises(mg.InputError, match="line 31, column 'week': 'Relapse' is neither"):
        drafted(tmp_path, sheet, {"taxa": taxa}, time="week")
    settings = {"samples.exclude.week": "Relapse"}
    planned, text = drafted(tmp_path, sheet, {"taxa": taxa}, settings=settings)
    assert 'id = "sample"' in text and len(planned.series["unaligned"].time) == 29


def test_counts_from_dada2_come_with_their_taxonomy_loads_and_windows(tmp_path, visits):
    sheet, taxa = visits
    counts = taxa.set_axis([f"ASV_{number}" for number in range(1, 5)], axis=1).T
    loads = pd.DataFrame({f"measurement{k}": taxa["A_OD"] * (9 + k) * 1e6 for k in (1, 2, 3)})
    loads.to_csv(tmp_path / "qpcr.tsv", sep="\t")
    settings = {
        "report.labels": FORMATS / "dada2_taxonomy.tsv",
        "layers.taxa.load": tmp_path / "qpcr.tsv",
        "events.file": FORMATS / "windows.tsv",
    }
    planned, _ = drafted(tmp_path, sheet, {"taxa": counts.rename_axis('""')}, settings=settings)
    labels = planned.facts["labels"]
    assert [labels[name] for name in counts.index] == [
        "Alba prima",
        "Bruna",
        "Albaceae",
        "Bacteria",
    ]
    assert {"Lean Diet", *counts.index} <= set(planned.series["unaligned"].ends.names)


def test_a_matrix_with_the_authors_words_for_the_layers_is_the_built_in_skeleton():
    rules = read_matrix(FORMATS / "skeleton.matrix", ["clinical", *LETTERS])
    assert rules == BUILT_IN["skeleton"].rules


@pytest.mark.parametrize("name", ["palm", "tigramite"])
def test_networks_with_weights(name):
    network = read_graphml(FORMATS / f"{name}.graphml.xml")
    lagged, same_time = (1, "m__beta acid", "s__alba"), (0, "s__alba", "m__beta acid")
    assert network.variables == {"s__alba", "m__beta acid", "s__lonely"}
    assert network.support == {"-->": {lagged: 0.75, same_time: 0.5}}
    assert network.weight == {lagged: -0.125, same_time: 2}


def test_a_tetrad_network_keeps_parallel_edges_and_counts_undirected_ones_both_ways():
    assert read_graphml(FORMATS / "tetrad.graphml.xml").support == {
        "-->": {(1, "s__alba", "s__bruna"): 0.6},
        "o->": {(1, "s__alba", "s__bruna"): 0.3},
        "o-o": {(0, "s__alba", "s__bruna"): 0.2, (0, "s__bruna", "s__alba"): 0.2},
    }
