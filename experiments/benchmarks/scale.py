"""Ten times the subjects, visits, experiments and variables, on simulated cohorts."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import once, print_table, seconds
from simple_series import simulate_series

import metalica_grid as mg
from metalica_grid.engine.estimate import estimate
from metalica_grid.engine.schedule import tasks_for

CROHNS = {"subjects": 11, "visits": 39, "per_layer": 27}
COHORTS = {
    "Like the Crohn's cohort": CROHNS,
    "10× subjects": CROHNS | {"subjects": 110},
    "10× visits": CROHNS | {"visits": 390},
    "10× variables": CROHNS | {"per_layer": 267},
}
LEARNERS = {
    "DBN": "[methods.dbn]",
    "tsGFCI": "[methods.tsgfci]",
    "ParCorr": "[methods.pcmci]",
    "GPDC": '[methods.pcmci]\nci_test = "gpdc"',
    "CMIknn": '[methods.pcmci]\nci_test = "cmiknn"',
}


def write_study(folder: Path, cohort: dict[str, int], settings: str) -> Path:
    simulate_series(**cohort).write(folder / "series.tsv")
    (folder / "study.toml").write_text(f'[series]\nunaligned = "series.tsv"\n{settings}')
    return folder / "study.toml"


def grid(values: int) -> str:
    alphas = np.geomspace(0.0001, 0.1, values).tolist()
    parents = list(range(3, 3 + values))
    return f"[methods.dbn]\nmax_parents = {parents}\n[methods.pcmci]\nalpha = {alphas}"


# A small process between us and the run, which would otherwise inherit our own peak memory.
_ACCOUNTANT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
WHOLE_RUN = ["Experiments", "Findings", "Wall", "CPU", "Largest process", "Files"]


def accounted(arguments: list[str]) -> tuple[float, float, float]:
    """Run a command of ours. Return its wall and CPU seconds, and its largest process's bytes."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _ACCOUNTANT, sys.executable, "-m", "metalica_grid"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    cpu, peak = map(float, done.stdout.split()[-2:])
    return time.perf_counter() - start, cpu, peak * (1 if sys.platform == "darwin" else 1024)


def whole_run(study: Path, data: Path) -> list[str]:
    """Run the command on two workers. Brackets hold what `plan` expected."""
    plan = mg.plan(mg.load_study(study, data))
    expected = estimate(plan, tasks_for(plan))
    with tempfile.TemporaryDirectory() as out:
        arguments = ["run", str(study), "--data", str(data), "--out", out, "--workers", "2"]
        wall, cpu, peak = accounted(arguments)
        tables = (Path(out, f"{name}.csv") for name in ("unrollings", "deconfoundings"))
        findings = sum(table.read_bytes().count(b"\n") - 1 for table in tables)
        files = sum(len(names) for _, _, names in os.walk(out))
    return [
        f"{len(plan.experiments):,}",
        f"{findings:,}",
        seconds(wall),
        f"{seconds(cpu)} ({seconds(expected.cpu_seconds)})",
        f"{peak / 1e9:.1f} GB ({max(expected.worker_bytes, expected.driver_bytes) / 1e9:.1f})",
        f"{files:,} ({expected.files:,})",
    ]


def simulated_run(cohort: dict[str, int], values: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        return whole_run(write_study(Path(name), cohort, grid(values)), Path(name))


def one_experiment(cohort: dict[str, int], settings: str) -> str:
    """Time the first replicates of the experiment on taxa, and scale that to all of them."""
    with tempfile.TemporaryDirectory() as name:
        study = write_study(Path(name), cohort, f'[grid]\nomics = "T"\n{settings}')
        plan = mg.plan(mg.load_study(study))
    (experiment,) = plan.experiments
    problem, replicates = experiment.problem, [r for b in experiment.blocks.values() for r in b]
    panel = plan.panel(problem)
    learned = experiment.learner.learn(panel, problem.allowed, [experiment.settings], replicates, 1)
    times: list[float] = []
    while len(times) < len(replicates) and (len(times) < 2 or sum(times[1:]) < 3):
        times.append(once(lambda: next(learned))[0])
    return seconds(np.mean(times[1:]) * len(replicates))  # the first may compile


def main(data: Path) -> bool:
    print_table(
        "One experiment on taxa, CPU time",
        ["Cohort", *LEARNERS],
        (
            [name, *(one_experiment(cohort, settings) for settings in LEARNERS.values())]
            for name, cohort in COHORTS.items()
        ),
    )
    simulated_run(CROHNS, 2)  # compiles the link tests and the analyses
    runs = [
        *((name, cohort, 4) for name, cohort in COHORTS.items()),
        ("10× experiments", CROHNS, 40),
    ]
    print_table(
        "Whole runs of the DBN and ParCorr, through to the findings (and plan's estimate)",
        ["Cohort", *WHOLE_RUN],
        ([name, *simulated_run(cohort, values)] for name, cohort, values in runs),
    )
    return True
