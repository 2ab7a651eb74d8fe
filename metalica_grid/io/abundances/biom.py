"""BIOM tables, as JSON or HDF5, and inside QIIME 2 artifacts."""

import gzip
import shutil
import tempfile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from metalica_grid.core.errors import InputError
from metalica_grid.io.tables.text import check_size

SUFFIXES = (".biom", ".qza", ".biom.gz")


def read_biom(path: Path) -> Any:
    """Return the table: sparse, with features in rows."""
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
