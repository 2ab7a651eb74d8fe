"""The commands that ask a fitted model. Each says how much skill it has."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import metalica_grid as mg
from metalica_grid.cli.shared import RunFolder, say
from metalica_grid.core.errors import InputError, writing_to

Start = Annotated[
    Path, typer.Argument(metavar="START", help="A table with a row for each new subject.")
]
Table = Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")]
Times = Annotated[
    list[float] | None, typer.Option("--time", help="May be repeated.", show_default="the study's")
]
Events = Annotated[Path | None, typer.Option(metavar="FILE", help="The subjects' windows.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="TREATMENT=VALUE", help="May be repeated.")
]
Picture = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also draw it, as PNG, SVG or PDF.")
]


def _names(meaning: str) -> Any:
    return typer.Option(metavar="NAME", help=f"{meaning}. May be repeated.")


def with_forecast(study: Any) -> Any:
    from metalica_grid.core.settings import ForecastTable

    return replace(study, forecast=study.forecast or ForecastTable())


def predict(
    folder: RunFolder,
    start: Start,
    out: Table,
    times: Times = None,
    events: Events = None,
    figure: Picture = None,
) -> None:
    """Predict new subjects' series, from a folder that fit has written."""
    with _asking(folder, out, figure, start, events) as model:
        _write_series(model, model.predict(_read(start), times, _read(events)), out, figure)


def what_if(
    folder: RunFolder,
    start: Start,
    out: Table,
    add: Annotated[list[str] | None, _names("A species or event to give")] = None,
    drop: Annotated[list[str] | None, _names("One to leave out")] = None,
    settings: Settings = None,
    times: Times = None,
    events: Events = None,
    figure: Picture = None,
) -> None:
    """Predict the difference that a change of species or treatment would make."""
    with _asking(folder, out, figure, start, events) as model:
        change = {"add": add, "drop": drop, "treatments": _pairs(settings)}
        _write_series(
            model,
            model.what_if(_read(start), **change, times=times, events=_read(events)),
            out,
            figure,
        )


def design(
    folder: RunFolder,
    out: Table,
    maximize: Annotated[list[str] | None, _names("A variable to raise")] = None,
    minimize: Annotated[list[str] | None, _names("A variable to lower")] = None,
    count: Annotated[int, typer.Option(help="The number of proposals.")] = 8,
    size: Annotated[
        list[int] | None, typer.Option(help="Species in each. Give two for a range.")
    ] = None,
    include: Annotated[list[str] | None, _names("A species that all must have")] = None,
    exclude: Annotated[list[str] | None, _names("One that none may have")] = None,
    settings: Settings = None,
    time: Annotated[
        float | None, typer.Option(help="When the aim counts.", show_default="the last")
    ] = None,
    strategy: Annotated[str, typer.Option(help="promising or informative.")] = "promising",
    figure: Picture = None,
) -> None:
    """Propose communities or treatments to try next."""
    with _asking(folder, out, figure) as model:
        limits = {
            "size": size,
            "include": include,
            "exclude": exclude,
            "treatments": _pairs(settings),
        }
        table = model.design(
            maximize, minimize, count=count, time=time, strategy=strategy, **limits
        )
        _write(table, out)
        if figure:
            mg.plot.trade_off(table).savefig(figure)


@contextmanager
def _asking(folder: Path, out: Path, figure: Path | None, *inputs: Path | None) -> Iterator[Any]:
    from rich.console import Console

    if out.suffix.lower() != ".csv" or any(k and k.resolve() == out.resolve() for k in inputs):
        raise InputError(f"--out is {out}. Name a CSV file other than the inputs.")
    if figure and figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--figure is {figure}. End its name in .png, .svg or .pdf.")
    results = mg.open_results(folder)
    if out.resolve().parent == results.path.resolve() and out.stem in results.tables:
        raise InputError(f"{out} is one of the run's own tables. Choose another name.")
    recorded = warnings.catch_warnings(record=True, action="always", category=mg.OutsideDataWarning)
    with (
        Console(stderr=True).status("Forecasting"),
        recorded as said,
        writing_to(out.absolute().parent),
    ):
        yield results.model
    for warning in said:
        say(str(warning.message), err=True)
    say(f"{results.model}\nWrote {out}")


def _read(path: Path | None) -> Any:
    from metalica_grid.io.files import user_path
    from metalica_grid.io.tables.frames import read_frame

    return None if path is None else read_frame(user_path(path), "subject")


def _pairs(settings: list[str] | None) -> dict[str, str]:
    for one in (one for one in settings or () if "=" not in one):
        raise InputError(f"'{one}' is not TREATMENT=VALUE. Write it like diet=chow.")
    return {
        name.strip(): value.strip() for name, _, value in (k.partition("=") for k in settings or ())
    }


def _write_series(model: Any, found: Any, out: Path, figure: Path | None) -> None:
    table = found.to_dataframe(["subject", "time", "variable"]).reset_index()
    _write(table[["subject", "time", "variable", *found.data_vars, "outside"]], out)
    if figure:
        mg.plot.forecast(model, found).savefig(figure)


def _write(table: Any, out: Path) -> None:
    from metalica_grid.exports.tables import write_csv

    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv([table], out)
