"""What the commands share: their common options, and printing."""

import re
from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file (TOML).")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Resolve the study's paths from this folder.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Local worker processes.", show_default="one per core")
]

RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]
Labels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of IDs and the names to show.")
]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, *, err: bool = False) -> None:
    typer.echo(_CONTROL_CHARACTERS.sub("?", text), err=err)
