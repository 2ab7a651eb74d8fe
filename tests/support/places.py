"""Where the repository's files and the public data are."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = ROOT / "tests" / "files"

# Each of these puts one part of the data folder somewhere else.
PART_VARIABLES = {
    "metalica": "METALICA_DATA",
    "raw": "METALICA_RAW",
    "bench": "METALICA_BENCH",
    "miic": "METALICA_MIIC",
}


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def reference_data(name):
    """A file or folder of the data folder, like "bench/mice". The test skips without it."""
    part, _, rest = name.partition("/")
    whole = Path(os.environ.get("METALICA_PUBLIC", ROOT.parent / "shared" / "data"))
    path = Path(os.environ.get(PART_VARIABLES[part], whole / part), rest).absolute()
    if not path.exists():
        skip_outside_ci(f"{name} is not in METALICA_PUBLIC; see docs/public-data.md")
    return path
