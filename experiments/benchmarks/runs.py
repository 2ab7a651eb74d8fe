"""Running the command, and accounting for all of its processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from measure import seconds

import metalica_grid as mg
from metalica_grid.engine.planning.estimate import estimate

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


def whole_run(study: Path, data: Path, out: Path, code: Path | None = None) -> Run:
    """Run a study on two workers. `code` is a folder with another version of the package."""
    command = [sys.executable, "-c", _ACCOUNTANT, sys.executable, "-m", "metalica_grid", "run"]
    command += [str(study), "--data", str(data), "--out", str(out), "--workers", "2"]
    other = {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"} if code else {}
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | other)
    wall, (cpu, peak) = time.perf_counter() - start, map(float, done.stdout.split()[-2:])
    sizes = [path.stat().st_size for path in out.rglob("*") if path.is_file()]
    run = Run(wall, cpu, peak * (1 if sys.platform == "darwin" else 1024), sizes)
    if code:
        return run
    plan = mg.plan(mg.load_study(study, data))
    expected = estimate(plan, plan.tasks())
    return run._replace(expected=expected, projection=mg.status(out).projection)
