"""Running the command, and accounting for all of its processes."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from measure import seconds

import metalica_grid as mg
from metalica_grid.engine.planning.estimate import estimate
from metalica_grid.io.files import read_json
from metalica_grid.io.folder.layout import Folder

# A small process between us and the run, which would otherwise inherit our own peak memory.
_ACCOUNTANT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
HEADER = ["Wall", "CPU", "Largest process", "Files", "Disk"]


class Run(NamedTuple):
    wall: float
    cpu: float
    peak: float  # bytes
    sizes: list[int]  # of its files
    expected: Any = None  # by `plan`
    projection: Any = None
    outlook: Sequence[tuple[float, float]] = ()  # each moment, and the seconds said to be left

    def cells(self) -> list[str]:
        """Brackets hold what `plan` expected."""
        memory = max(self.expected.worker_bytes, self.expected.driver_bytes)
        return [
            seconds(self.wall),
            f"{seconds(self.cpu)} ({seconds(self.expected.cpu_seconds)})",
            f"{self.peak / 1e9:.1f} GB ({memory / 1e9:.1f})",
            f"{len(self.sizes):,} ({self.expected.files:,})",
            f"{sum(self.sizes) / 1e9:.2f} GB",
        ]


def accounted(arguments: Sequence[object], out: Path, code: Path | None, **variables: str) -> Run:
    """Give a command that writes to `out`. `code` is a folder with another version of it."""
    command = [sys.executable, "-c", _ACCOUNTANT, sys.executable, "-m", "metalica_grid"]
    command += [*map(str, arguments), "--out", str(out)]
    variables |= {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"} if code else {}
    start, outlook = time.perf_counter(), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | variables) as running:
        while True:
            try:
                printed, _ = running.communicate(timeout=1)
                break
            except subprocess.TimeoutExpired:
                if left := (read_json(Folder(out).pulse) or {}).get("seconds_left"):
                    outlook.append((time.perf_counter() - start, left))
    if running.returncode:
        raise subprocess.CalledProcessError(running.returncode, command)
    wall, (cpu, peak) = time.perf_counter() - start, map(float, printed.split()[-2:])
    sizes = [path.stat().st_size for path in out.rglob("*") if path.is_file()]
    peak *= 1 if sys.platform == "darwin" else 1024
    return Run(wall, cpu, peak, sizes, None, mg.status(out).projection, outlook)


def whole_run(study: Path, data: Path, out: Path, code: Path | None = None) -> Run:
    """Run a study on two workers."""
    run = accounted(["run", study, "--data", data, "--workers", 2], out, code)
    if code:
        return run
    plan = mg.plan(mg.load_study(study, data))
    return run._replace(expected=estimate(plan, plan.tasks()))
