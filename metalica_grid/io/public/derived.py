"""Tables that nobody has published, made from files that are public. No value is changed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

_ACIDS = ["Butyrate", "Acetate", "Lactate", "Succinate"]
_SPECIES = {
    "AC": "Anaerostipes_caccae",
    "BA": "Bifidobacterium_adolescentis",
    "BC": "Bacteroides_caccae",
    "BF": "Bacteroides_fragilis",
    "BH": "Blautia_hydrogenotrophica",
    "BL": "Bifidobacterium_longum",
    "BO": "Bacteroides_ovatus",
    "BP": "Bifidobacterium_pseudocatenulatum",
    "BT": "Bacteroides_thetaiotaomicron",
    "BU": "Bacteroides_uniformis",
    "BV": "Bacteroides_vulgatus",
    "BY": "Bacteroides_cellulosilyticus",
    "CA": "Collinsella_aerofaciens",
    "CC": "Coprococcus_comes",
    "CG": "Clostridium_asparagiforme",
    "CH": "Clostridium_hiranonis",
    "DF": "Dorea_formicigenerans",
    "DL": "Dorea_longicatena",
    "DP": "Desulfovibrio_piger",
    "EL": "Eggerthella_lenta",
    "ER": "Eubacterium_rectale",
    "FP": "Faecalibacterium_prausnitzii",
    "PC": "Prevotella_copri",
    "PJ": "Parabacteroides_johnsonii",
    "RI": "Roseburia_intestinalis",
}
_IHMP_TABLES = {
    "taxa_maaslin2": "raw/ihmp_maaslin2/HMP2_taxonomy.tsv",
    "taxa_maaslin3": "raw/ihmp_maaslin3/HMP2_taxonomy.tsv",
    "rna_pathways": "raw/ihmp_mtx/HMP2_pwyRNA.tsv",
    "metabolites": "raw/ihmp_mmethane/metabolomics_filt.csv",
}

Tables = dict[str, pd.DataFrame]  # by their path in the data folder


def communities(folder: Path) -> Tables:
    """Split the one wide table into a sheet and two layers, with the species' full names."""
    wide = _read(folder / "bench/venturelli/2021_02_19_MultifunctionalDynamicData.csv", None)
    subjects = [f"C{number + 1:02}" for number in wide["Experiments"].factorize()[0]]
    wide.index = pd.Index(subjects + ("_" + wide["Time"]), name="sample")
    hour, members = wide["Time"], wide["Experiments"]
    day = (hour.astype(float) / 24).round(4)
    samples = pd.DataFrame({"subject": subjects, "day": day, "hour": hour, "members": members})
    names = {title: _SPECIES[title[:2]] for title in wide.filter(like="_OD")}
    labels = pd.Series(names, name="label").rename_axis("id").str.replace("_", " ")
    return {
        "bench/venturelli/samples.tsv": samples,
        "bench/venturelli/taxa.tsv": wide[list(names)].rename(columns=names),
        "bench/venturelli/metabolites.tsv": wide[_ACIDS],
        "bench/venturelli/species.tsv": labels.to_frame(),
    }


def ihmp(folder: Path) -> Tables:
    """Make a sheet with a row for each stool, and the tables with one for each metagenome."""
    metadata = _read(folder / "raw/ihmp_metadata/hmp2_metadata_partial.csv", "External ID")
    metadata = metadata.rename(columns={"Participant ID": "subject", "week_num": "week"})
    tables = {column: _read(folder / path, 0) for column, path in _IHMP_TABLES.items()}

    stools = metadata.groupby(_stool, sort=False)[["subject", "week", "diagnosis"]].first()
    for column, table in tables.items():
        stools[column] = _one_id_per_stool(table.index)

    taxa = tables["taxa_maaslin2"]
    known = metadata.loc[taxa.index].rename_axis("sample")
    samples = pd.DataFrame(
        {
            "subject": known["subject"],
            "day": 7 * known["week"].astype(int),
            "stool": known["site_sub_coll"],
            "diagnosis": known["diagnosis"],
            "antibiotics": known["Antibiotics"],
        }
    ).sort_values(["subject", "day", "stool"])
    # An ID's first letter is its clinic, on which the two tables differ for one stool.
    metagenomes = {stool[1:]: one for stool, one in stools["taxa_maaslin2"].dropna().items()}
    metabolites = tables["metabolites"].rename(index=lambda one: metagenomes.get(one[1:], one))
    measured = samples.index[samples.index.isin(metabolites.index)]
    return {
        "raw/ihmp_derived/sample_sheet.tsv": stools.rename_axis("stool"),
        "bench/ihmp_dna/samples.tsv": samples,
        "bench/ihmp_dna/taxa.tsv": taxa.reindex(samples.index),
        "bench/ihmp_dna/metabolites.tsv.gz": metabolites.reindex(measured),
    }


def baxter(folder: Path) -> Tables:
    """Each arm's window holds the visits that the sheet calls "during"."""
    sheet = _read(folder / "bench/baxter/metadata_original.txt", 0)
    during = sheet.loc[sheet["status"] == "during", "Time_point"].astype(float)
    arms = {"potato": "potato", "maize": "himaize", "inulin": "inulin", "placebo": "accessible"}
    window = {"start": f"{during.min():g}", "end": f"{during.max():g}"}
    return {
        "bench/baxter/events.csv": _events({"name": [*arms], **window, "Group": [*arms.values()]})
    }


def yogurt(_: Path) -> Tables:
    """Everyone had yogurt before visits 2 and 4, and oats with it in one of those periods."""
    visits, names = ["T2", "T4", "T4", "T2"], ["yogurt", "yogurt", "oats", "oats"]
    windows = {"name": names, "start": visits, "end": visits, "Gruppe": ["", "", "A", "B"]}
    return {"bench/yogurt/events_oats_added.csv": _events(windows)}


def cdiff(_: Path) -> Tables:
    window = {"name": ["C. difficile challenge"], "start": "28.75", "end": "56"}
    return {"bench/cdiff/events.csv": _events(window)}


def _events(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns).set_index("name")


DERIVATIONS: dict[str, Callable[[Path], Tables]] = {
    one.__name__: one for one in (communities, ihmp, baxter, yogurt, cdiff)
}


def _read(path: Path, index: int | str | None) -> pd.DataFrame:
    """Keep the cells as text, so that they are written again digit for digit."""
    separator = "," if path.suffix == ".csv" else "\t"
    return pd.read_csv(path, sep=separator, index_col=index, dtype=str, keep_default_na=False)


def _stool(sample: str) -> str:
    """Drop the ending, `_P` or `_TR`, that tells a stool's several samples apart."""
    return sample.partition("_")[0]


def _one_id_per_stool(ids: pd.Index) -> pd.Series:
    """Prefer the ID without an ending, and then `_P`, which is their sorted order."""
    return ids.sort_values().to_series().groupby(_stool).first()
