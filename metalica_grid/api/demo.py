"""The inputs of the demo: a simulated cohort, and a study file to copy from."""

from pathlib import Path

from metalica_grid.core.errors import InputError
from metalica_grid.engine.running.progress import plain_console
from metalica_grid.io.folder.layout import CUBE, Folder
from metalica_grid.simulation.raw_cohorts import simulate


def write_demo(out: Path) -> Path:
    """Write the demo's inputs into its output folder, and return the study file."""
    folder = Folder(out)
    inputs = folder.path / "demo"
    study = inputs / "study.toml"
    with folder.claimed(plain_console().print):
        if not study.exists():  # or a user's changes to it would be lost
            if folder.manifest() is not None or (folder.path / CUBE).exists():
                raise InputError(f"{folder.path} holds other results. Choose another folder.")
            simulate().write(inputs)
    return study
