"""The data sets that can be fetched, as catalogue.toml lists them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

CATALOGUE = Path(__file__).with_suffix(".toml")
GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class PublicFile:
    path: str  # in the data folder
    source: str  # owner/repository/commit/path
    sha256: str
    size: int  # bytes
    licence: str

    def address(self, mirror: str | None) -> str:
        """A mirror is laid out as a data folder, so that a fetched one can be served as it is."""
        return f"{(mirror or GITHUB).rstrip('/')}/{quote(self.path if mirror else self.source)}"


@dataclass(frozen=True)
class DataSet:
    about: str
    credit: str
    files: list[PublicFile]


def read_catalogue() -> dict[str, DataSet]:
    return {
        name: DataSet(one["about"], one["credit"], [PublicFile(**file) for file in one["files"]])
        for name, one in tomllib.loads(CATALOGUE.read_text("utf-8")).items()
    }
