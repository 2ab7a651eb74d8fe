"""What a run records about itself, and how far along that shows it to be."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from metalica_grid.core.errors import InputError
from metalica_grid.engine.plan import Plan
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.engine.tasks import Outcome
from metalica_grid.io.files import read_json, replacing
from metalica_grid.io.folder import Folder


class RunRecord:
    """Keeps the folder's manifest current. Finished work is not in it: the task files say that."""

    def __init__(self, folder: Folder, plan: Plan) -> None:
        self.errors: dict[str, str] = {}
        self._folder = folder
        self._manifest: dict[str, Any] = {
            "finished": False,
            "learning_seconds": 0.0,
            "errors": self.errors,
            "experiments": [
                {"method": one.node, "name": one.name, "blocks": list(one.blocks)}
                for one in plan.work
            ],
        }
        folder.record(self._manifest)

    def add(self, outcome: Outcome) -> None:
        self._manifest["learning_seconds"] += outcome.learning_seconds
        if outcome.errors:
            self.errors.update(outcome.errors)
            with suppress(OSError):  # a full disk must not end the run
                self._folder.record(self._manifest)

    def beat(self, running: list[str], seconds_left: float | None, news: Sequence[str]) -> None:
        """Note what is going on just now."""
        pulse = {"running": running, "seconds_left": seconds_left, "news": news}
        with suppress(OSError), replacing(self._folder.pulse, durable=False) as file:
            file.write(json.dumps(pulse).encode())

    def finish(self) -> None:
        self._folder.record(self._manifest | {"finished": True})


@dataclass(frozen=True)
class Status:
    state: str  # "running", "stopped" or "finished"
    experiments: dict[
        str, Counter[str]
    ]  # by method: how many are done, running, failed and waiting
    saved_blocks: int
    blocks: int
    failures: dict[str, str]  # the reason, by experiment
    seconds_left: float | None
    news: list[str]  # of the cluster, such as why jobs are pending


def status(out: str | PathLike[str]) -> Status:
    """Say how far the latest run in a folder has come. It is safe to ask during the run.

    Parameters
    ----------
    out : path
        The run's folder.

    Returns
    -------
    Status

    Examples
    --------
    >>> mg.status("out").state
    'finished'
    """
    folder = Folder(Path(out))
    manifest = folder.manifest()
    if manifest is None:
        raise InputError(f"{folder.path} holds no run. Name the folder that you gave to run --out.")
    saved, errors = TaskFiles(folder.tasks).names(), manifest["errors"]
    state = "finished" if manifest["finished"] else "running" if folder.is_claimed() else "stopped"
    pulse = (read_json(folder.pulse) if state == "running" else None) or {}
    running = set(pulse.get("running", ()))
    counts: dict[str, Counter[str]] = {}
    failures = {}
    for experiment in manifest["experiments"]:
        missing = [name for name in experiment["blocks"] if name not in saved]
        if reasons := [errors[name] for name in missing if name in errors]:
            failures[experiment["name"]] = reasons[0]
        unfinished = "running" if running.intersection(missing) else "waiting"
        ending = "failed" if reasons else unfinished if missing else "done"
        counts.setdefault(experiment["method"], Counter())[ending] += 1
    blocks = {name for experiment in manifest["experiments"] for name in experiment["blocks"]}
    left, news = pulse.get("seconds_left"), pulse.get("news", [])
    return Status(state, counts, len(blocks & saved), len(blocks), failures, left, news)
