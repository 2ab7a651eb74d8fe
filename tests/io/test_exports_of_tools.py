"""Tables as profilers and instruments export them, each against the plain one."""

import gzip
import re
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from test_tables import saved, table_of

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.io.knowledge.pairs import read_labels
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.variables import read_variables

IDS = ["M1.d1", "M1.d11", "M2.d1", "M11.d1"]
PLAIN = pd.DataFrame(
    {"ala": [5, 0, 12, 7], "gly": [40, 31, 0, 22], "ser": [3, 9, 27, 81]}, IDS, dtype=float
).rename_axis("sample")
ACROSS = PLAIN.T.rename_axis("name")


def read(tmp_path, table, **options):
    text = table if isinstance(table, str) else table.to_csv(sep="\t")
    return table_of(saved(tmp_path, text), ids=set(IDS), **options)


def assert_plain(table, names=("ala", "gly", "ser")):
    assert (table.samples, table.features) == (sorted(IDS), list(names))
    np.testing.assert_array_equal(table.values, PLAIN.sort_index())


@pytest.mark.parametrize(
    "name",
    [
        *("numOtus", "Total reads", "library_size", "Well Position", "InjectionOrder", "Label"),
        *("Others (<1%)", "k__Unassigned;p__;c__", "unassigned", "-1", "Age (years)"),
        *("__no_feature", "Not assigned", "Others <1%", "Total Area", "UNMAPPED: NO_NAME"),
    ],
)
def test_bookkeeping_is_no_feature_unless_it_is_kept(tmp_path, name):
    table = PLAIN.assign(**{name: [1, 2, 3, 4]})
    assert_plain(read(tmp_path, table))
    assert_plain(read(tmp_path, table.T))
    assert name in read(tmp_path, table, keep=name).features


@pytest.mark.parametrize(
    "name",
    [
        "Total bile acids",
        "Unknown 12",
        "Unknown (m/z 81)",
        "Unknown: 245.1@3.2",
        "BMI1",
        "Clostridium_unclassified",
    ],
)
def test_real_features_that_resemble_bookkeeping_stay(tmp_path, name):
    assert name in read(tmp_path, PLAIN.assign(**{name: [1, 2, 3, 4]})).features


@pytest.mark.parametrize("between", ["|", ";", "; "])
@pytest.mark.parametrize("root", ["d__B", "p__F"])
def test_parents_never_stand_beside_their_children(tmp_path, between, root):
    genus = f"{root}{between}g__X"
    table = ACROSS.rename(index=lambda name: f"{genus}{between}s__{name}")
    table.loc[root] = table.loc[genus] = ACROSS.sum()
    assert_plain(read(tmp_path, table), ["s__ala", "s__gly", "s__ser"])
    assert read(tmp_path, table, rank="genus").features == ["g__X"]
    assert len(read(tmp_path, table, rank="all").features) == 5


def test_a_rank_column_chooses_the_rank(tmp_path):
    table = pd.concat([ACROSS, ACROSS.sum().to_frame("X").T]).assign(rank=["S", "S", "S", "G"])
    assert_plain(read(tmp_path, table))


def test_a_single_level_table_stays_as_it_is(tmp_path):
    names = ["d__B;p__F", "d__B;p__F;c__C", "d__B;p__P;__"]
    assert_plain(read(tmp_path, PLAIN.set_axis(names, axis=1)), names)


@pytest.mark.parametrize("word", ["<LOD", "< 0.5", "n.d.", "ND", "BLQ", "not detected"])
def test_non_detects_are_zeros(tmp_path, word):
    assert_plain(read(tmp_path, PLAIN.astype(object).mask(PLAIN == 0, word)))


def test_blanks_are_non_detects_if_the_study_says_so(tmp_path):
    assert_plain(read(tmp_path, PLAIN.mask(PLAIN == 0), non_detects="*"))
    some = read(tmp_path, PLAIN.mask(PLAIN == 0), non_detects="a*")
    assert np.isnan(some.values).sum(axis=0).tolist() == [0, 1, 0]
    assert np.isnan(read(tmp_path, PLAIN.mask(PLAIN == 0)).values).sum() == 2


@pytest.mark.parametrize(
    "decorate",
    [
        "{}.mzML Peak area".format,
        "fastq/{}_S7_R1.fq.gz".format,
        "Area: {}.raw".format,
        str.upper,
        lambda name: name.replace("M", "M0").replace(".", "-"),
    ],
)
def test_decorated_names_match_and_are_audited(tmp_path, decorate):
    audit = Audit()
    assert_plain(read(tmp_path, ACROSS.rename(columns=decorate), audit=audit))
    assert [one.number for one in audit.entries if "names match" in one.what] == [4]


def test_a_samples_several_columns_are_told_apart_or_refused(tmp_path):
    def twice(main, other):
        return pd.concat([ACROSS.add_suffix(main), (ACROSS / 7).add_suffix(other)], axis=1)

    assert_plain(read(tmp_path, twice(".bracken_num", ".bracken_frac")))
    with pytest.raises(mg.InputError, match=r"'M1.d1_pos' and 'M1.d1_neg'.*sample_names"):
        read(tmp_path, twice("_pos", "_neg"))
    assert_plain(read(tmp_path, twice("_pos", "_neg"), sample_names="*_pos"))


def test_other_samples_are_not_taken_for_decorated_ones(tmp_path):
    table = read(tmp_path, PLAIN.rename(index={"M2.d1": "M2.d1_blank"}))
    assert table.samples == ["M1.d1", "M1.d11", "M11.d1"]
    with pytest.raises(mg.InputError, match="none of the sheet's samples"):
        table_of(saved(tmp_path, "id,x,y\nASV_1,5,6\nASV_2,7,8\n"), ids={"1", "2"})


def test_a_tools_own_counter_is_never_a_sample(tmp_path):
    def samples(names, ids):
        return table_of(saved(tmp_path, f"f,{names}\na,9.1,9.2,9.3,9.4\n"), ids=set(ids)).samples

    illumina = "S1_S1_L001,S2_S2_L001,Blank1_S3_L001,Blank2_S4_L001"
    assert samples(illumina, ["S1", "S2", "S3", "S4"]) == ["S1", "S2"]
    assert samples("M_-7,M_0,N_0,N_7", ["M_7", "M_0", "N_0", "N_7"]) == ["M_0", "N_0", "N_7"]
    with pytest.raises(mg.InputError, match="none of the sheet's samples"):
        samples("01_4.mzML,02_3.mzML,03_1.mzML,04_2.mzML", "1234")


def test_rows_are_nested_only_if_their_values_are(tmp_path):
    names = ["k__B", "k__B; p__F", "k__B; p__F; c__C"]
    assert_plain(read(tmp_path, PLAIN.set_axis(names, axis=1)), names)
    assert_plain(read(tmp_path, ACROSS.assign(rank=["family", "genus", "species"])))
    parts = pd.concat([ACROSS, (ACROSS / 2).rename(index="{}|Blautia".format)])
    assert_plain(read(tmp_path, parts))
    tree = ACROSS.rename(index="B|F|{}".format)
    tree.loc["B"] = tree.loc["B|F"] = ACROSS.sum()
    assert_plain(read(tmp_path, tree), [f"B|F|{name}" for name in PLAIN])


def test_long_tables(tmp_path):
    long = PLAIN.stack().rename("count").rename_axis(["sample", "taxon"]).to_frame()
    assert_plain(read(tmp_path, long))
    assert_plain(read(tmp_path, long.query("count > 0")))
    genus = PLAIN.sum(axis=1).to_frame("count").assign(taxon="X", rank="genus")
    assert_plain(read(tmp_path, pd.concat([long.reset_index(1).assign(rank="species"), genus])))
    assert np.isnan(read(tmp_path, long[1:]).values).sum() == 1
    assert_plain(read(tmp_path, long.assign(LLOQ=0.5, unit="mM")))
    assert_plain(read(tmp_path, long.assign(area=0.5), ignore="area"))
    with pytest.raises(mg.InputError, match=r"long table.*count, area"):
        read(tmp_path, long.assign(area=0.5))
    with pytest.raises(mg.InputError, match="has another unit"):
        read(tmp_path, long.assign(unit=["M"] + ["mM"] * (len(long) - 1)))


def test_a_long_table_of_numbered_samples_and_features(tmp_path):
    text = "otu,sample,count\n101,1,5\n101,2,6\n102,1,7\n102,2,8\n"
    table = table_of(saved(tmp_path, text), ids={"1", "2"})
    assert (table.features, table.values.tolist()) == (["101", "102"], [[5, 7], [6, 8]])


def test_a_folder_of_profiles(tmp_path):
    for sample, row in PLAIN.iterrows():
        lines = [f"{name}\t7\t{value}" for name, value in row[row > 0].items()]
        text = "\n".join(["#version 4", "#clade\ttax_id\trelative_abundance", *lines])
        (tmp_path / f"{sample}_profile.txt").write_text(text)
    (tmp_path / "notes.txt").write_text("hello")
    assert_plain(table_of(tmp_path, ids=set(IDS)))


@pytest.mark.parametrize("names_on_top", [False, True])
def test_a_header_of_several_rows(tmp_path, names_on_top):
    names, groups = "\t".join(IDS), "A\tA\tB\tB"
    upper, lower = (names, groups) if names_on_top else (groups, names)
    rows = [f"\t\tClass\t{upper}", "\t\tOrder\t1\t2\t3\t4", f"mz\tName\tAdduct\t{lower}"]
    rows += [f"8.{ord(k[0])}\t{k}\t[M]+\t" + "\t".join(map(str, v)) for k, v in PLAIN.items()]
    assert_plain(read(tmp_path, "\n".join(rows)))


@pytest.mark.parametrize("ids", [["C:1", "", "C:3"], ["C:1", "C:1", "C:3"]])
def test_names_stand_in_for_ids_that_are_blank_or_repeated(tmp_path, ids):
    table = ACROSS.rename_axis("metabolite_identification").reset_index().set_axis(ids)
    assert_plain(read(tmp_path, table.rename_axis("database_identifier")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("last", ["ß-ala (µM)", "z__;__;__;__;__;__;__;__;é"])
def test_encodings(tmp_path, encoding, last):
    text = PLAIN.rename(columns={"ser": last}).to_csv(sep="\t", lineterminator="\r\n")
    (tmp_path / "t.txt").write_bytes(text.encode(encoding))
    assert_plain(table_of(tmp_path / "t.txt", ids=set(IDS)), ["ala", "gly", last])


def test_gzipped_hdf5_biom(tmp_path):
    import biom
    import h5py

    with h5py.File(tmp_path / "t.biom", "w") as file:
        biom.Table(ACROSS.to_numpy(), list(PLAIN), IDS).to_hdf5(file, "test")
    (tmp_path / "t.biom.gz").write_bytes(gzip.compress((tmp_path / "t.biom").read_bytes()))
    assert_plain(table_of(tmp_path / "t.biom.gz", ids=set(IDS)))


@pytest.mark.parametrize("seed", range(6))
def test_a_large_table_is_read_exactly_whatever_its_cells(tmp_path, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.lognormal(2, 2, (130, 30)).round([0, 3, 12][seed % 3])
    numbers[rng.random(numbers.shape) < 0.01] = np.nan
    numbers[125, 20] = 0
    ids = [f"{k:04}" for k in range(130)]
    table = pd.DataFrame(numbers, ids, [f"f{k:02}" for k in range(30)]).astype(object)
    table.iloc[125, 20] = "<LOD"
    table = (table.T if seed > 2 else table).assign(note="text")
    for source in (table, saved(tmp_path, table.to_csv(na_rep="NA"))):
        np.testing.assert_array_equal(table_of(source, ids=set(ids)).values, numbers)
    table.iloc[-1, -2] = "1_0"
    with pytest.raises(mg.InputError, match=f"line {len(table) + 1}, .*'1_0' is not a number"):
        table_of(saved(tmp_path, table.to_csv()), ids=set(ids))


def test_a_table_past_the_limit_is_refused_before_it_is_parsed(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"0," * 10**6) * 51)
    with ZipFile(tmp_path / "t.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/worksheets/sheet1.xml", b"</c>" * 51 * 10**6)
    for name in ("t.csv.gz", "t.xlsx"):
        with pytest.raises(mg.InputError, match="more than 50,000,000 values"):
            table_of(tmp_path / name)


def test_a_stray_space_in_a_workbook_is_nothing_and_a_bare_formula_is_refused(tmp_path):
    PLAIN.to_excel(tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["XFD2"] = " "
    book.save(tmp_path / "t.xlsx")
    assert_plain(table_of(tmp_path / "t.xlsx", ids=set(IDS)))
    book.active["B2"] = "=2+3"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(mg.InputError, match="formulas that were never computed"):
        table_of(tmp_path / "t.xlsx", ids=set(IDS))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("#METABOLOMICS WORKBENCH\nVERSION\t1\n", "is an mwTab file"),
        (PLAIN.assign(ser=PLAIN.ser.astype(str) + " mM"), "'3.0 mM' is not a number"),
        (pd.concat([ACROSS.assign(asv="x"), ACROSS.assign(asv="y")]), "the unstratified table"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, table, message):
    with pytest.raises(mg.InputError, match=re.escape(message)):
        read(tmp_path, table)


def test_a_taxonomy_labels_each_sequence_by_its_deepest_rank(tmp_path):
    text = "Kingdom,Family,Genus,Species\nA1,Bacteria,F,Alba,prima\nA2,Bacteria,F,NA,NA\n"
    assert read_labels(saved(tmp_path, text)) == {"A1": "Alba prima", "A2": "F"}


def test_a_table_of_variables_loses_its_total_and_its_no_break_spaces(tmp_path):
    text = "who,x,diet\na,1,low fat\nb,2,low\xa0fat\nc,4,high\nTotal,7,\n"
    variables = read_variables(saved(tmp_path, text), ignore=["who"])
    assert variables.values.tolist() == [[1, 1], [2, 1], [4, 0]]


@pytest.mark.parametrize("separator", " _.")
def test_a_day_before_the_start_is_not_the_day_after_it(separator):
    names = [f"M1{separator}{day}" for day in (-1, 1)]
    assert SampleMatcher(["m01_1", "m01_-1"])(names) == {0: "m01_-1", 1: "m01_1"}
