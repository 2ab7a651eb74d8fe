"""The commands and their options."""

import shlex
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import metalica_grid as mg
from metalica_grid.cli import forecasts
from metalica_grid.cli.shared import Data, Labels, Out, RunFolder, StudyFile, Workers, say
from metalica_grid.core.errors import InputError, writing_to
from metalica_grid.core.garbage import collect_seldom

app = typer.Typer(
    help="Unroll and de-confound microbe-to-microbe edges in longitudinal multi-omic data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _columns(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"{meaning}. May be repeated.")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"metalica-grid {mg.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = Path("demo-results"), workers: Workers = None) -> None:
    """Run the whole pipeline on a small simulated cohort."""
    from metalica_grid.api.demo import write_demo

    study = write_demo(out)
    say(f"The simulated data, its true links and the study file are in {study.parent}")
    run(study, out, workers=workers)


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="Like communities, or all.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The data folder.")] = Path("data"),
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A data folder on a web server of yours.")
    ] = None,
) -> None:
    """Download public data sets, and check each file. With no name, list them."""
    from metalica_grid.cli.data_sets import fetched_text, listing_text

    data_sets = mg.fetch(*names or (), out=out, mirror=mirror)
    say(fetched_text(data_sets) if names else listing_text(data_sets))


@app.command()
def init(
    samples: Annotated[
        Path, typer.Argument(metavar="SHEET", help="The sample sheet, or a container.")
    ],
    layers: Annotated[
        list[str] | None,
        typer.Argument(metavar="LAYER=FILE...", help="Like taxa=a.tsv. A container needs none."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new file.")] = Path("study.toml"),
    subject: Annotated[str | None, typer.Option(help="The sheet's subject column.")] = None,
    time: Annotated[str | None, typer.Option(help="The sheet's time column.")] = None,
    date_format: Annotated[str | None, typer.Option(help="Like %d/%m/%Y.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Like layers.taxa.values=absolute."),
    ] = None,
) -> None:
    """Look at a sample sheet and its tables, and write a study file for them."""
    from metalica_grid.cli.text import plan_text
    from metalica_grid.study.draft import parse_setting

    given = dict(map(parse_setting, settings or ()))
    tables = _named_files(layers or [], "LAYER", "taxa=table.tsv")
    planned = mg.init(
        samples, tables, out, subject=subject, time=time, date_format=date_format, settings=given
    )
    say(plan_text(planned))
    say(f"\nCheck {out}, then: metalica-grid run {shlex.quote(str(out))} --out results")


@app.command()
def plan(study: StudyFile, data: Data = None) -> None:
    """Check a study and count its experiments and tasks. Runs nothing."""
    from metalica_grid.cli.text import plan_text

    say(plan_text(mg.plan(mg.load_study(study, data))))


@app.command()
def run(
    study: StudyFile,
    out: Out,
    data: Data = None,
    workers: Workers = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="PROFILE", help="Run in a batch system's jobs.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on an existing Dask cluster.")
    ] = None,
    forecast: Annotated[
        bool, typer.Option("--forecast", help="Also fit a model, and measure its skill.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the job script of --cluster, and stop.")
    ] = False,
) -> None:
    """Run a study. In a folder that it has used before, only missing work is done."""
    from metalica_grid.engine.running.stopwatch import from_process_start

    try:
        loaded = mg.load_study(study, data)
        loaded = forecasts.with_forecast(loaded) if forecast else loaded
        if dry_run:
            say(_job_script(cluster, out))
            return
        with warnings.catch_warnings(action="ignore", category=mg.FailedExperimentsWarning):
            warnings.simplefilter("ignore", mg.LeftOutWarning)  # both are printed below
            with from_process_start():
                results = mg.run(loaded, out, workers=workers, cluster=cluster, scheduler=scheduler)
    except KeyboardInterrupt as stop:
        command = shlex.join(["metalica-grid", *sys.argv[1:]])
        say(f"Stopped. Finished work is kept. To resume, run: {command}", err=True)
        raise typer.Exit(128 + getattr(stop, "signal", signal.SIGINT)) from None
    say(results.summary)
    for name, error in results.failures.items():
        say(f"failed: {name}: {error}", err=True)
    if results.failures:
        say("Finished work is kept. Run again to retry only what failed.", err=True)
    if results.failures or results.omitted:
        raise typer.Exit(1)


@app.command()
def fit(study: StudyFile, out: Out, data: Data = None, workers: Workers = None) -> None:
    """Run a study with --forecast, so that predict, what-if and design can use its folder."""
    run(study, out, data, workers, forecast=True)


for _command in (forecasts.predict, forecasts.what_if, forecasts.design):
    app.command()(_command)


@app.command()
def status(folder: RunFolder) -> None:
    """Show how far the run in a folder has come."""
    from metalica_grid.cli.text import status_text

    say(status_text(found := mg.status(folder)))
    if found.state == "damaged":
        raise typer.Exit(1)


@app.command()
def analyze(
    networks: Annotated[
        list[str], typer.Argument(metavar="SUBSET=FILE...", help="Like T=a.graphml TM=b.graphml")
    ],
    out: Out,
    min_support: Annotated[float, typer.Option(help="The least support of an edge.")] = 0.1,
) -> None:
    """Unroll and de-confound GraphML networks that were learned elsewhere."""
    paths = _named_files(networks, "SUBSET", "TM=network.graphml")
    with warnings.catch_warnings(action="ignore", category=mg.LeftOutWarning):
        results = mg.analyze(paths, out, min_support=min_support)
    say(results.summary)
    if results.omitted:
        raise typer.Exit(1)


@app.command()
def report(
    folder: RunFolder,
    labels: Labels = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="DIR/report.html")
    ] = None,
) -> None:
    """Write a folder's report.html again."""
    results = mg.open_results(folder, labels=labels)
    if labels:
        say(f"{len(results.given_labels)} of the {len(results.labels)} variables have a label.")
    say(f"Open {mg.write_report(results, out)}")


@app.command()
def export(
    folder: RunFolder,
    out: Annotated[Path | None, typer.Option(metavar="DIR", show_default="DIR/export")] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", help="graphml, csv, xlsx or netcdf. May be repeated.", show_default="all"
        ),
    ] = None,
    min_support: Annotated[float | None, typer.Option(show_default="the study's")] = None,
    labels: Labels = None,
) -> None:
    """Write networks for Cytoscape, each setting's tables, a workbook, and the cube as NetCDF."""
    results = mg.open_results(folder, labels=labels)
    for path in mg.export(results, out, formats, min_support=min_support):
        say(f"Wrote {path}")


@app.command()
def power(
    context: typer.Context,
    subjects: Annotated[list[int], typer.Option(min=1, help="Repeat it to compare designs.")],
    visits: Annotated[list[int], typer.Option(min=1, help="For each subject. May be repeated.")],
    effect: Annotated[float, typer.Option(help="Each link's slope on the log scale.")] = 0.3,
    taxa: int = 24,
    genes: int = 24,
    metabolites: int = 16,
    chains: Annotated[int, typer.Option(min=1, help="True chains in each cohort.")] = 8,
    cohorts: Annotated[int, typer.Option(min=1, help="Simulated for each design.")] = 20,
    mechanism: Annotated[str, typer.Option(help="Or consumer-resource.")] = "log-linear",
    water: Annotated[float, typer.Option(help="A hidden factor of each stool, like 0.3.")] = 0.0,
    batch: Annotated[float, typer.Option(help="Unnamed batches' shifts, like 0.3.")] = 0.0,
    flare: Annotated[bool, typer.Option(help="One unrecorded flare in each subject.")] = False,
    irregular: Annotated[bool, typer.Option(help="Visits are days to weeks apart.")] = False,
    measured: Annotated[
        tuple[float, float, float], typer.Option(help="Shares of visits with each layer.")
    ] = (1, 1, 1),
    every: Annotated[
        list[int] | None,
        typer.Option(min=1, help="Days between visits. May be repeated.", show_default="7"),
    ] = None,
    events: Annotated[
        int, typer.Option(help="Diets or drugs that push a quarter of the taxa.")
    ] = 0,
    event_effect: Annotated[float, typer.Option(help="Their push on the log scale.")] = 1.5,
    staggered: Annotated[bool, typer.Option(help="Subjects have windows of their own.")] = False,
    design: Annotated[
        str, typer.Option(help="Or arms, placebo, crossover, doses or communities.")
    ] = "before",
    cages: Annotated[int, typer.Option(help="That share a noise, and are treated whole.")] = 0,
    wells: Annotated[int, typer.Option(help="Replicates of each designed community.")] = 1,
    hidden: Annotated[int, typer.Option(help="Unmeasured things that two taxa feed on.")] = 0,
    groups: Annotated[int, typer.Option(help="That the subjects are dealt into.")] = 1,
    differences: Annotated[int, typer.Option(help="Links that only the first group has.")] = 0,
    outcomes: Annotated[int, typer.Option(help="Host measurements at the end of a chain.")] = 0,
    loads: Annotated[bool, typer.Option(help="The taxa's total load is measured.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 1,
) -> None:
    """Simulate a planned study, and report the recall and false share to expect."""
    from metalica_grid.cli.text import power_text

    context.params["every"] = every or 7
    say(
        power_text(
            mg.power(**context.params), effect, design if design == "communities" else mechanism
        )
    )


@app.command()
def miic(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="One row for each sample.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file for the edges.")],
    categorical: Annotated[list[str] | None, _columns("Numbers that are codes")] = None,
    contextual: Annotated[list[str] | None, _columns("Nothing in the table causes it")] = None,
    ignore: Annotated[list[str] | None, _columns("Leave it out")] = None,
    worksheet: Annotated[str | None, typer.Option(help="Of a workbook with several.")] = None,
    latent: Annotated[str, typer.Option(help="no, orientation or yes.")] = "orientation",
    complexity: Annotated[str, typer.Option(help="nml or bic.")] = "nml",
    propagation: Annotated[bool, typer.Option(help="Take a tail to imply a head.")] = False,
    min_odds: Annotated[float, typer.Option(help="That an arrowhead must exceed.")] = 1.0,
    max_contributors: Annotated[int, typer.Option(help="For one edge.")] = 8,
    shuffles: Annotated[int, typer.Option(help="Behind each edge's confidence.")] = 100,
    confidence_cut: Annotated[float, typer.Option(help="Drop edges above it, like 0.01.")] = 0.0,
    n_eff: Annotated[
        float | None, typer.Option(help="What dependent rows are worth.", show_default="all")
    ] = None,
    seed: int = 1,
) -> None:
    """Learn genuine, putative and confounded edges between the columns of one table."""
    from metalica_grid.cli.text import miic_text
    from metalica_grid.exports.tables import write_csv
    from metalica_grid.io.files import user_path

    table, out = user_path(table), user_path(out)
    is_input = out.exists() and table.exists() and out.samefile(table)
    if is_input or out.is_dir() or out.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"--out is {out}. Name a CSV file other than the table, like edges.csv.")
    with warnings.catch_warnings(record=True, action="always", category=mg.LeftOutWarning) as said:
        edges = mg.miic(**{key: value for key, value in context.params.items() if key != "out"})
    for warning in said:
        say(str(warning.message), err=True)
    with writing_to(out.absolute().parent):
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv([edges], out)
    say(f"{miic_text(edges)}\nWrote {out}")


def _named_files(arguments: list[str], kind: str, example: str) -> dict[str, str]:
    paths: dict[str, str] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not path:
            raise InputError(f"'{argument}' is not {kind}=FILE. Write it like {example}.")
        if name in paths:
            raise InputError(f"{name} is given twice. Give each {kind.lower()} once.")
        paths[name] = path
    return paths


def _job_script(cluster: Path | None, out: Path) -> str:
    if cluster is None:
        raise InputError("--dry-run prints a job script, so it needs --cluster. Or use plan.")
    from metalica_grid.engine.clusters.jobs import job_script
    from metalica_grid.engine.clusters.profile import load_profile
    from metalica_grid.io.folder.layout import Folder

    return job_script(load_profile(cluster), Folder(out))


def main() -> None:
    collect_seldom()
    try:
        with writing_to("the place where this command's output goes"):
            app()
    except (InputError, OSError) as error:
        say(f"Error: {error}", err=True)
        sys.exit(1)
