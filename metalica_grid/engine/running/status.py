"""What a run records about itself, and how far along that shows it to be."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from metalica_grid.core.errors import InputError, describe_error
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.running.projection import Projection, RunTimes, TaskTime, project
from metalica_grid.engine.saving.task_files import Errors, TaskFiles
from metalica_grid.io.files import UserPath, read_json
from metalica_grid.io.folder.finished import faults_in
from metalica_grid.io.folder.layout import Folder
from metalica_grid.io.stores.contents import CONTENTS
from metalica_grid.question.tasks import digest


class RunRecord:
    """Keeps the folder's manifest current. Finished work is not in it: the task files say that."""

    def __init__(self, folder: Folder, plan: Plan) -> None:
        self.errors: dict[str, str] = {}
        self._folder = folder
        parts = (part for one in plan.series.values() for part in one.contents())
        self._data = digest(*parts)
        # Saved work of other data may hold an excluded subject. That stays known until it is gone.
        self.follows_other_data = (folder.manifest() or {}).get("data") != self._data
        self._manifest: dict[str, Any] = {
            "data": None if self.follows_other_data else self._data,
            "finished": False,
            "errors": self.errors,
            "experiments": [
                {"method": one.kind, "name": one.name, "blocks": one.blocks}
                for one in plan.everything
            ],
        }
        folder.record(self._manifest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, Exception):
            reason = str(error) if isinstance(error, InputError) else describe_error(error)
            with suppress(OSError):
                self._folder.record(self._manifest | {"failure": reason})

    def add(self, errors: Errors) -> None:
        if errors:
            self.errors.update(errors)
            with suppress(OSError):  # a full disk must not end the run
                self._folder.record(self._manifest)

    def beat(self, running: list[str], seconds_left: float | None, news: Sequence[str]) -> None:
        """Note what is going on just now."""
        pulse = {"running": running, "seconds_left": seconds_left, "news": news}
        with suppress(OSError):
            self._folder.write(self._folder.pulse, json.dumps(pulse), durable=False)

    def finish(self, times: RunTimes) -> None:
        timing = times._asdict() | {"tasks": [task._asdict() for task in times.tasks]}
        ended = {"finished": True, "data": self._data, "times": timing}
        self._folder.record(self._manifest | ended)


@dataclass(frozen=True)
class Status:
    """The progress of a run. Get one from `status`.

    Attributes
    ----------
    state : str
        "running", "stopped", "failed", "finished" or "damaged".
    experiments : dict
        For each method, the numbers of experiments that are done, running, failed and waiting.
    saved_blocks : int
        The number of blocks of work that are saved.
    blocks : int
        The number of blocks in the whole run.
    failures : dict
        The reason for each failed experiment, by its name.
    seconds_left : float or None
        An estimate of the remaining time, while the run is going on.
    news : list of str
        Messages, such as why jobs are pending, why the run failed, or what is damaged.
    projection : Projection or None
        For a finished run that used workers, `projection.seconds` has the projected wall time
        for several numbers of workers.
    """

    state: str
    experiments: dict[str, Counter[str]]
    saved_blocks: int
    blocks: int
    failures: dict[str, str]
    seconds_left: float | None
    news: list[str]
    projection: Projection | None = None


def status(out: UserPath) -> Status:
    """Report the progress of the latest run in a folder. It is safe to call during the run.

    If the run was killed on another node, the call takes 10 s to find that out.

    Parameters
    ----------
    out : path
        The run's folder.

    Examples
    --------
    >>> mg.status("out").state
    'finished'
    """
    folder = Folder(Path(out))
    live = folder.is_claimed()  # first, as the run may finish while we watch for a sign of life
    manifest = folder.manifest()
    if manifest is None and (folder.path / CONTENTS).exists():  # shared without `work`
        manifest = {"finished": True, "errors": {}, "experiments": []}
    if manifest is None:
        raise InputError(f"{folder.path} holds no run. Name the folder that you gave to run --out.")
    saved, errors = set(TaskFiles(folder.tasks)), manifest["errors"]
    state = "finished" if manifest["finished"] else "running" if live else "stopped"
    pulse = (read_json(folder.pulse) if state == "running" else None) or {}
    running = set(pulse.get("running", ()))
    counts: dict[str, Counter[str]] = {}
    failures = {}
    for experiment in manifest["experiments"]:
        missing = [name for name in experiment["blocks"] if name not in saved]
        if reasons := [errors[name] for name in missing if name in errors]:
            failures[experiment["name"]] = reasons[0]
        unfinished = "running" if running.intersection(missing) else "waiting"
        ending = "failed" if reasons else unfinished if missing and state != "finished" else "done"
        counts.setdefault(experiment["method"], Counter())[ending] += 1
    blocks = {name for experiment in manifest["experiments"] for name in experiment["blocks"]}
    left, news = pulse.get("seconds_left"), pulse.get("news", [])
    if state == "finished":
        faults = list(faults_in(folder.path))
        omitted = (read_json(folder.path / CONTENTS) or {}).get("omitted", {})
        state, news = "damaged" if faults else state, faults or list(omitted.values())
    elif state == "stopped" and "failure" in manifest:
        state, news = "failed", [manifest["failure"]]
    projection = _projection(manifest.get("times"))
    return Status(state, counts, len(blocks & saved), len(blocks), failures, left, news, projection)


def _projection(times: dict[str, Any] | None) -> Projection | None:
    if not times or not times["tasks"]:
        return None
    tasks = [TaskTime(**task) for task in times["tasks"]]
    return project(RunTimes(times["wall_seconds"], times["driver_seconds"], tasks))
