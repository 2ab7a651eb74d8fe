"""BIOM tables, as JSON or HDF5, and inside QIIME 2 artifacts."""

import gzip
import shutil
import tempfile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.io.containers.contents import Assay
from metalica_grid.io.tables.text import check_size

SUFFIXES = (".biom", ".qza", ".biom.gz")


def read_biom(path: Path) -> Assay:
    table = _load(path)
    samples, features = (list(map(str, table.ids(axis))) for axis in ("sample", "observation"))
    lineages = [(one or {}).get("taxonomy") for one in table.metadata(axis="observation") or ()]
    taxonomy = pd.DataFrame(
        {"taxonomy": [k if isinstance(k, str) else ";".join(k or ()) for k in lineages]}
    )
    return Assay(samples, features, table.matrix_data.T, taxonomy)


def is_from_picrust(path: Path) -> bool:
    """An artifact records the plugins that made it and its forebears."""
    with ZipFile(path) as artifact:
        actions = (one for one in artifact.namelist() if one.endswith("action/action.yaml"))
        return any(b"plugins:picrust2" in artifact.read(one) for one in actions)


def _load(path: Path) -> Any:
    import biom

    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as packed, tempfile.NamedTemporaryFile() as plain:
                check_size(path, packed, [b"],"])
                packed.seek(0)
                shutil.copyfileobj(packed, plain)
                plain.flush()
                return biom.load_table(plain.name)
        if path.suffix.lower() != ".qza":
            return biom.load_table(str(path))
        with ZipFile(path) as artifact, tempfile.TemporaryDirectory() as folder:
            for member in artifact.namelist():
                if member.split("/")[1:] == ["data", "feature-table.biom"]:
                    return biom.load_table(artifact.extract(member, folder))
    except InputError:
        raise
    except (
        BadZipFile,
        EOFError,
        OSError,
        TypeError,
        ValueError,
        KeyError,
        biom.exception.BiomException,
    ) as error:
        raise InputError(
            f"{path} is not a readable BIOM table ({error}). Export it again."
        ) from None
    raise InputError(f"{path} holds no feature table. Give a FeatureTable artifact.")
