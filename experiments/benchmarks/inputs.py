"""Leaving out the measurements whose inputs are absent, since only some can be fetched."""

import sys
from pathlib import Path

GUT_SIMULATOR = "../simulators/gut.py"


def present(data: Path, *names: str) -> bool:
    """Say whether the data folder, in which `data` lies, has these. Print what it lacks."""
    absent = [name for name in names if not (data.parent / name).exists()]
    if absent:
        print(
            f"Left out: what needs {', '.join(absent)}. See docs/public-data.md.", file=sys.stderr
        )
    return not absent
