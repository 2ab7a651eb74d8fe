"""Running a study, from its series to its tables."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from metalica_grid.errors import FailedExperimentsWarning, InputError
from metalica_grid.folder import CUBE, SERIES, Folder
from metalica_grid.grid.plan import Plan, plan
from metalica_grid.grid.progress import plain_console, progress_bar
from metalica_grid.grid.reduce import reduce_to_cube
from metalica_grid.grid.status import RunRecord
from metalica_grid.grid.task_files import TaskFiles
from metalica_grid.grid.tasks import Task, tasks_for
from metalica_grid.results import Results, open_results
from metalica_grid.store import seal
from metalica_grid.study import Study, load_study
from metalica_grid.tables import write_tables

if TYPE_CHECKING:
    from distributed import Client


def run(
    study: Study | str | PathLike[str],
    out: str | PathLike[str],
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Results:
    """Run whatever of a study is not yet saved in `out`, and write the cube and the tables.

    Without a `client`, a local cluster is started, with one worker for each core by default.
    A client's workers must have this package and see `out`. Failed experiments give a warning,
    are listed in the result's `failures`, and are tried again by the next run.

    Raises InputError for bad input, and if `out` holds something else or is in use.
    """
    if workers is not None and (client is not None or workers < 1):
        raise InputError("Give either a client or a number of workers, which must be 1 or more.")
    console = plain_console(stderr=True, quiet=quiet)
    planned = plan(study if isinstance(study, Study) else load_study(study))
    folder = Folder(Path(out))
    with folder.claimed():
        for remark in planned.remarks:
            console.print(remark)
        files = TaskFiles(folder.tasks)
        wanted = {name for experiment in planned.experiments for name in experiment.blocks}
        finished = {name for name in wanted & files.names() if files.read(name) is not None}
        tasks = tasks_for(planned, finished)
        console.print(
            f"{len(planned.experiments)} experiments: {len(tasks)} tasks to run, "
            f"{len(finished)} of {len(wanted)} blocks already saved"
        )
        record = RunRecord(folder, planned)
        if tasks:
            _compute(planned, tasks, files, record, client, workers, console)
        console.print("Writing the cube and the tables")
        with folder.new_stores() as fresh:
            planned.series.to_zarr(fresh / SERIES, consolidated=False)
            seal(fresh / SERIES)
            reduce_to_cube(planned, files, record.errors, fresh / CUBE)
        results = open_results(folder.path)
        write_tables(results)
        record.finish()
    if failures := results.failures:
        listed = "".join(f"\n  {name}: {error}" for name, error in failures.items())
        message = f"{len(failures)} experiments failed and have no answer:{listed}"
        warnings.warn(message, FailedExperimentsWarning, stacklevel=2)
    return results


def _compute(
    planned: Plan,
    tasks: Sequence[Task],
    files: TaskFiles,
    record: RunRecord,
    client: "Client | None",
    workers: int | None,
    console: Console,
) -> None:
    from dask.system import CPU_COUNT

    from metalica_grid.grid.cluster import local_client
    from metalica_grid.grid.execute import execute

    workers = min(workers or CPU_COUNT, len(tasks))
    with local_client(workers) if client is None else nullcontext(client) as connected:
        console.print(f"Dashboard: {connected.dashboard_link}")
        with progress_bar(console, len(tasks), sum(task.seconds for task in tasks)) as advance:
            for task, outcome in execute(planned, tasks, files, connected):
                record.add(outcome)
                advance(task.seconds)
