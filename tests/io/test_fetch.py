"""Fetching public data, from a real web server on loopback. No test asks any other."""

import gzip
import hashlib
import os
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from places import ROOT, reference_data

import metalica_grid as mg
from metalica_grid.cli.commands import app
from metalica_grid.io.public import catalogue

WIDE = "bench/venturelli/2021_02_19_MultifunctionalDynamicData.csv"
FILES = {
    "birds": {"raw/birds/a.tsv": "x\t1\r\n", "raw/birds/b.tsv": "y\t2\n"},
    "communities": {
        WIDE: "Experiments,Time,RI_OD,AC_OD,Butyrate,Acetate,Lactate,Succinate\n"
        "RI-AC,0,0.10,1e-3,0,1,2,3\nRI-AC,8,0.5,0.25,4,5,6,7\nAC,0,0,0.3,8,9,10,11\n"
    },
    "ihmp": {
        "raw/ihmp_metadata/hmp2_metadata_partial.csv": (
            "External ID,Participant ID,site_sub_coll,week_num,diagnosis,Antibiotics\n"
            "XB_TR,p1,p1C2,10,UC,Yes\nXB_P,p1,p1C2,10,UC,Yes\nXA_P,p1,p1C1,2,UC,No\n"
            "XA,p1,p1C1,2,UC,No\nXC,p2,p2C1,0,CD,No\n"
        ),
        "raw/ihmp_maaslin2/HMP2_taxonomy.tsv": "ID\tt\nXB_TR\t.1\nXB_P\t.2\nXA_P\t.3\nXA\t.4\n",
        "raw/ihmp_maaslin3/HMP2_taxonomy.tsv": '"t"\n"XC"\t1\n',
        "raw/ihmp_mtx/HMP2_pwyRNA.tsv": "ID\tg\nXB_TR\t5\n",
        "raw/ihmp_mmethane/metabolomics_filt.csv": ",m\nYB,6.0\nXA,7.0\nXC,8.0\nXZ,9.0\n",
    },
}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my data"


@pytest.fixture
def fetch(server, out, tmp_path, monkeypatch):
    """Fetch from a catalogue of the made-up files."""
    lines = []
    for name, files in FILES.items():
        lines += [f"[{name}]", "about = 'Made up'", "credit = 'Nobody'"]
        for path, text in files.items():
            (server.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (server.folder / path).write_bytes(text.encode())
            lines += [f"[[{name}.files]]", f"path = '{path}'", f"size = {len(text)}"]
            lines += [f"sha256 = '{hashlib.sha256(text.encode()).hexdigest()}'"]
            lines += ["source = 'unused'", "licence = 'CC0'"]
    monkeypatch.setattr(catalogue, "CATALOGUE", tmp_path / "catalogue.toml")
    catalogue.CATALOGUE.write_text("\n".join(lines))
    return partial(mg.fetch, out=out, mirror=server.url)


def unpacked(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): unpacked(path).decode() for path in files}


def test_the_command_fetches_only_what_is_named_and_gives_its_credit(fetch, server, out, capsys):
    app(["fetch", "birds", "--out", str(out), "--mirror", f"{server.url}/"], standalone_mode=False)
    assert held(out) == FILES["birds"] and server.asked == list(FILES["birds"])
    said = capsys.readouterr().out
    assert "Credit: Nobody" in said and "Licence: CC0" in said and f"{out}/raw/birds/b.tsv" in said
    usual = (server.folder / "raw/birds/a.tsv").stat().st_mode
    assert (out / "raw/birds/a.tsv").stat().st_mode == usual


def test_nothing_is_fetched_or_written_twice(fetch, server, out):
    paths = fetch("all", "birds")["paths"].sum()
    assert sorted(paths) == sorted(out / path for path in held(out))
    assert sorted(server.asked) == sorted(held(server.folder))
    for path in paths:
        os.utime(path, (0, 0))
    server.asked.clear()
    assert fetch("all")["paths"].sum() == paths
    assert server.asked == [] and {path.stat().st_mtime for path in paths} == {0}


def test_a_download_that_breaks_off_leaves_no_part_and_is_resumed(fetch, server, out):
    server.breaks_off = "raw/birds/b.tsv"
    with pytest.raises(mg.InputError, match=r"b\.tsv.*Check the mirror"):
        fetch("birds")
    assert list(held(out)) == ["raw/birds/a.tsv"]
    server.breaks_off = None
    fetch("birds")
    assert held(out) == FILES["birds"] and server.asked.count("raw/birds/a.tsv") == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, r"refuses a file \(404.*Data\.csv\)\. Check the mirror"),
        (lambda path: path.write_text("<h1>Log in</h1>"), r"Data\.csv does not have the checksum"),
    ],
)
def test_a_bad_file_is_not_kept_and_does_not_hold_up_the_others(fetch, server, out, spoil, message):
    spoil(server.folder / WIDE)
    with pytest.raises(mg.InputError, match=f"1 file could not be put in place.*\n- .*{message}"):
        fetch("communities", "birds")
    assert held(out) == FILES["birds"]


def test_a_server_that_is_down_is_named(fetch, server, out):
    server.shutdown()
    server.server_close()
    with pytest.raises(mg.InputError, match=f"Cannot download {server.url}/.*connection failed"):
        fetch("all")
    assert held(out) == {}


@pytest.mark.parametrize(
    "path", [WIDE, "bench/venturelli/taxa.tsv", "bench/ihmp_dna/metabolites.tsv.gz"]
)
def test_a_file_that_the_user_has_edited_is_never_replaced(fetch, out, path):
    fetch("all")
    whole = held(out)
    (out / path).write_text("my corrections")
    with pytest.raises(mg.InputError, match=f"{path} differs from .* Move it away"):
        fetch("all")
    assert (out / path).read_text() == "my corrections"
    (out / path).unlink()
    fetch("all")
    assert held(out) == whole


def test_a_link_or_a_folder_in_a_files_place_is_left_too(fetch, out):
    (out / "raw/birds/a.tsv").mkdir(parents=True)
    (out / "raw/birds/b.tsv").symlink_to("on an unplugged disk")
    with pytest.raises(mg.InputError, match="2 files could not"):
        fetch("birds")
    assert (out / "raw/birds/b.tsv").is_symlink() and held(out) == {}


def test_bad_arguments_are_refused_before_any_download(fetch, server):
    with pytest.raises(mg.InputError, match="Did you mean 'communities'"):
        fetch("birds", "comunities")
    with pytest.raises(mg.InputError, match="must start with https://"):
        fetch("birds", mirror=server.url.removeprefix("http://"))
    with pytest.raises(mg.InputError, match="is a file"):
        fetch("birds", out=server.folder / WIDE)
    assert server.asked == []


def test_the_communities_table_is_split_digit_for_digit(fetch, out):
    fetch("communities")
    assert {path: text.split() for path, text in held(out / "bench/venturelli").items()} == {
        Path(WIDE).name: FILES["communities"][WIDE].split(),
        "samples.tsv": [
            *("sample", "subject", "day", "hour", "members"),
            *("C01_0", "C01", "0.0", "0", "RI-AC"),
            *("C01_8", "C01", "0.3333", "8", "RI-AC"),
            *("C02_0", "C02", "0.0", "0", "AC"),
        ],
        "taxa.tsv": [
            *("sample", "Roseburia_intestinalis", "Anaerostipes_caccae"),
            *("C01_0", "0.10", "1e-3", "C01_8", "0.5", "0.25", "C02_0", "0", "0.3"),
        ],
        "metabolites.tsv": [
            *("sample", "Butyrate", "Acetate", "Lactate", "Succinate"),
            *("C01_0", "0", "1", "2", "3", "C01_8", "4", "5", "6", "7"),
            *("C02_0", "8", "9", "10", "11"),
        ],
        "species.tsv": [
            *("id", "label", "RI_OD", "Roseburia", "intestinalis"),
            *("AC_OD", "Anaerostipes", "caccae"),
        ],
    }


def test_the_ihmp_sheet_has_a_row_for_each_stool_with_its_plainest_ids(fetch, out):
    fetch("ihmp")
    made = {path: text.replace("\t", ",").split() for path, text in held(out).items()}
    assert made["raw/ihmp_derived/sample_sheet.tsv"] == [
        "stool,subject,week,diagnosis,taxa_maaslin2,taxa_maaslin3,rna_pathways,metabolites",
        "XB,p1,10,UC,XB_P,,XB_TR,",
        "XA,p1,2,UC,XA,,,XA",
        "XC,p2,0,CD,,XC,,XC",
    ]
    assert sorted(made["bench/ihmp_dna/samples.tsv"][1:]) == [
        "XA,p1,14,p1C1,UC,No",
        "XA_P,p1,14,p1C1,UC,No",
        "XB_P,p1,70,p1C2,UC,Yes",
        "XB_TR,p1,70,p1C2,UC,Yes",
    ]
    assert sorted(made["bench/ihmp_dna/taxa.tsv"][1:]) == [
        "XA,.4",
        "XA_P,.3",
        "XB_P,.2",
        "XB_TR,.1",
    ]
    assert made["bench/ihmp_dna/metabolites.tsv.gz"] == ["sample,m", "XA,7.0", "XB_P,6.0"]


def test_without_a_name_the_data_sets_are_listed_as_the_manual_has_them(server, out, capsys):
    app(["fetch", "--out", str(out), "--mirror", server.url], standalone_mode=False)
    listed = re.findall(
        r"(\w+) \((.* MB)\): .*\n  Credit: .+\n  Licence: ", capsys.readouterr().out
    )
    page = (ROOT / "docs/public-data.md").read_text("utf-8")
    assert listed and listed == re.findall(r"^\| `(\w+)` \|.*\| (\S+ MB) \|", page, re.MULTILINE)
    assert server.asked == [] and not out.exists()


def test_every_address_names_a_full_commit():
    for data_set in catalogue.read_catalogue().values():
        for file in data_set.files:
            pattern = r"https://raw\.githubusercontent\.com/[\w-]+/[\w-]+/[0-9a-f]{40}/[\w./%-]+"
            assert re.fullmatch(pattern, file.address(None))


@pytest.mark.parametrize("name", catalogue.read_catalogue())
def test_the_real_files_have_their_checksums_and_give_the_tables_behind_our_figures(
    server, out, name
):
    for file in catalogue.read_catalogue()[name].files:
        (server.folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(reference_data(file.path), server.folder / file.path)
        assert (server.folder / file.path).stat().st_size == file.size
    for path in mg.fetch(name, out=out, mirror=server.url).loc[name, "paths"]:
        if path.name != "species.tsv":  # only labels, on which no figure rests
            assert unpacked(path) == unpacked(reference_data(str(path.relative_to(out)))), path
