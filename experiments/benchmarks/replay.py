"""A finished run again on many real workers, which sleep where its tasks computed."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import dask
import numpy as np

import metalica_grid as mg
from metalica_grid.core.pieces import performed
from metalica_grid.engine.clusters.checks import Expected, versions
from metalica_grid.engine.clusters.local import local_cluster
from metalica_grid.engine.running.execute import Execution
from metalica_grid.engine.running.progress import Monitor, plain_console
from metalica_grid.engine.running.status import RunRecord
from metalica_grid.engine.running.stopwatch import Stopwatch
from metalica_grid.engine.saving.spending import Spending
from metalica_grid.engine.saving.task_files import TaskFiles
from metalica_grid.io.folder.layout import Folder
from metalica_grid.question.tasks import Answer, Saved

# The workers share this machine's few cores, and take minutes to start on them. Watching their
# own load would take what is left.
_CROWDED = {
    "distributed.comm.timeouts.connect": "600s",
    "distributed.comm.timeouts.tcp": "600s",
    "distributed.admin.system-monitor.interval": "60s",
}


class Sleep(NamedTuple):
    """Reads the blocks that a job read, and writes blocks as large as it wrote."""

    label: str
    names: tuple[str, ...]
    needs: tuple[str, ...]
    seconds: float
    rounds: list[list[float]]
    sizes: list[int]

    def run(self, _data: Any, _allowed: Any, saved: Saved) -> Iterator[tuple[str, Answer]]:
        end = time.monotonic() + self.seconds  # which included the reading and the writing
        for name in self.needs:
            saved[name]
        for name, size in zip(self.names, self.sizes, strict=True):
            yield name, {"bytes": np.ones(size // 8)}  # real numbers are saved unpacked
        time.sleep(max(end - time.monotonic(), 0))
        for pieces in self.rounds:
            performed([partial(time.sleep, one) for one in pieces])


def replayed_seconds(study: mg.Study, out: Path, scratch: Path, workers: int) -> float:
    """Time the graph of the run in `out`, from when all workers have started."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    plan, real, folder = mg.plan(study), TaskFiles(Folder(out).tasks), Folder(scratch)
    first, *stages = (
        list(own)
        for _, own in groupby(mg.status(out).projection.recorded.tasks, lambda task: task.stage)
    )
    tasks = []
    for task, spent in zip(plan.tasks(), first, strict=True):
        job, sizes = task.job, list(map(real.size_of, task.job.names))
        times = spent.cpu_seconds, spent.rounds
        sleep = Sleep(job.label, (*job.names,), (*job.needs,), *times, sizes)
        tasks.append(task._replace(job=sleep))
    with (
        dask.config.set(_CROWDED),
        folder.claimed(print),
        RunRecord(folder, plan) as record,
        folder.token() as token,
        local_cluster(workers) as cluster,
    ):
        spending = Spending(plan, tasks, TaskFiles(folder.tasks))
        monitor = Monitor(plain_console(quiet=True), record, tasks, spending)
        cluster.client.wait_for_workers(workers)
        cluster.check_workers(expected := Expected(versions(), str(token)))
        execution = Execution(plan, folder, expected, cluster, monitor, Stopwatch())
        start = time.perf_counter()
        execution.complete(tasks)
        for steps in stages:
            execution.share("steps", {k.name: partial(time.sleep, k.cpu_seconds) for k in steps})
        if record.errors:
            raise RuntimeError(f"The replay failed: {record.errors}")
        return time.perf_counter() - start
