"""Running a study, from its series to its tables."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metalica_grid.api.publish import forget_staged, publish, stage
from metalica_grid.core.errors import FailedExperimentsWarning, writing_to
from metalica_grid.engine.clusters.batch import clear_jobs
from metalica_grid.engine.clusters.signals import interruptible
from metalica_grid.engine.planning.plan import plan
from metalica_grid.engine.running.progress import Monitor, plain_console
from metalica_grid.engine.running.starting import Place, started
from metalica_grid.engine.running.status import RunRecord
from metalica_grid.engine.running.stopwatch import Stopwatch
from metalica_grid.engine.saving.spending import Spending
from metalica_grid.engine.saving.stores import store_parts
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.io.files import UserPath
from metalica_grid.io.folder.handover import staging
from metalica_grid.io.folder.layout import Folder
from metalica_grid.results.results import Results
from metalica_grid.study import Study
from metalica_grid.study.load import as_study

if TYPE_CHECKING:
    from distributed import Client

_LAST_STAGE = "Writing the cube, the tables and the report"


def run(
    study: Study | UserPath | Mapping[str, Any],
    out: UserPath,
    *,
    workers: int | None = None,
    cluster: UserPath | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> Results:
    """Run a study and write its results, reusing any work that is already saved in `out`.

    Failed experiments give a warning, are listed in the result's `failures`, and are tried again
    by the next run. Bad input raises InputError. Its subclass ClusterError is raised if the
    cluster cannot do the work.

    Parameters
    ----------
    study : Study, path or dict
        The study, its file, or a dictionary of its sections, in which files may be DataFrames.
    out : path
        A new or empty folder, or that of an earlier run.
    workers : int, optional
        The number of local processes. By default, one for each core that there is memory for, or
        none for a study of a few seconds.
    cluster : path, optional
        A cluster profile, to run in batch jobs instead of local processes.
    scheduler : str, optional
        The address of an existing Dask cluster to run on instead.
    client : distributed.Client, optional
        A client of an existing Dask cluster to run on instead.
    quiet : bool
        If true, nothing is printed.

    Examples
    --------
    >>> mg.run("study.toml", "out", quiet=True).failures
    {}
    """
    stopwatch, place = Stopwatch(), Place.chosen(workers, cluster, scheduler, client)
    console = plain_console(quiet=quiet)
    planned = plan(as_study(study))
    folder = Folder(Path(out))
    with interruptible(), folder.claimed(console.print):
        for remark in planned.remarks:
            console.print(remark)
        if cancelled := clear_jobs(folder):
            console.print(f"Cancelled {cancelled} jobs that an earlier run left behind")
        files = TaskFiles(folder.tasks)
        wanted = {name for work in planned.everything for name in work.blocks}
        finished = files.intact(wanted)
        tasks = planned.tasks(finished)
        controls = f" and {len(planned.controls)} on swapped layers" if planned.controls else ""
        console.print(
            f"{len(planned.experiments)} experiments{controls}: {len(tasks)} tasks to run, "
            f"{len(finished)} of {len(wanted)} blocks already saved"
        )
        with RunRecord(folder, planned) as record, writing_to(folder.path), staging(folder):
            parts = store_parts(planned, files, record.errors)  # errors are added as tasks end
            files.clear(name for task in tasks for name in task.job.names)  # damaged, or given up
            spending = Spending(planned, tasks, files)
            monitor = Monitor(console, record, tasks, spending)
            with started(place, planned, tasks, folder, monitor, stopwatch) as execution:
                with monitor:
                    execution.complete(tasks)
                    monitor.announce(_LAST_STAGE)
                    staged = stage(folder, parts, execution.share)
                execution.everywhere(forget_staged)  # the cluster may live on
            results = publish(folder, staged, console.print)
            spending.published()
            if record.follows_other_data:
                folder.confirm()
                files.keep_only(wanted)
            record.finish(stopwatch.times())
    if failures := results.failures:
        listed = "".join(f"\n  {name}: {error}" for name, error in failures.items())
        message = f"{len(failures)} experiments failed and have no answer:{listed}"
        warnings.warn(message, FailedExperimentsWarning, stacklevel=2)
    return results
