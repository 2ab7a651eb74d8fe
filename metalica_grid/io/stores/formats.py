"""Format versions."""

from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError

FORMAT_VERSIONS = {"series": 3, "cube": 2, "evidence": 3, "results": 2, "run": 1}


def format_attributes(kind: str) -> dict[str, Any]:
    return {"format": f"metalica-grid {kind}", "format_version": FORMAT_VERSIONS[kind]}


def refuse_newer(attributes: Any, kind: str, path: Path) -> None:
    if (version := attributes.get("format_version", 0)) > FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSIONS[kind]}. Upgrade metalica-grid."
        )
