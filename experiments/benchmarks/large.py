"""Whole default runs: beside the release, and on thousands of features."""

import compileall
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from measure import EXPERIMENTS, print_table, seconds
from replay import replayed_seconds
from runs import HEADER, Run, accounted, whole_run

import metalica_grid as mg
from metalica_grid.api.power import recall_and_false_share, with_truth
from metalica_grid.engine.running.projection import WORKERS, cpu_seconds

RELEASED = "5157cda"
COHORT = {"subjects": 130, "visits": 12, "seed": 101}
WIDE = {"taxa": 500, "genes": 5000, "metabolites": 1000, "chains": 40, "extra": 80}
WIDE["depth"] = 2_000_000
_LOOK_UP = """
import sys, time
import metalica_grid as mg
open_results, start = mg.open_results, time.perf_counter()
assert len(open_results(sys.argv[1]).links(omics="TGM", variable=sys.argv[2]))
print(time.perf_counter() - start)
"""

Runs = dict[str, Run]
Row = tuple[str, str, str, bool]  # the work, the goal, what was measured, and whether that meets it


def unpack_release(folder: Path) -> Path:
    command = ["git", "-C", str(EXPERIMENTS.parent), "archive", RELEASED, "metalica_grid"]
    archive = subprocess.run(command, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    for name in ("pooch", "requests"):  # which it imports, and needs only to download
        (folder / f"{name}.py").touch()
    compileall.compile_dir(folder, quiet=1)  # as an install does
    return folder


def default_study(cohort: mg.Cohort, folder: Path, more: str = "") -> Path:
    study = cohort.write(folder)
    study.write_text(study.read_text().partition("[grid]")[0] + more)
    return study


def compile_kernels(folder: Path, code: Path | None) -> None:
    """Run every learner once. Each side keeps its compiled kernels, as an install does."""
    methods = (EXPERIMENTS / "paper.toml").read_text().partition("[methods.dbn]")
    cohort = mg.simulate(subjects=6, visits=20, missed=0, taxa=8, genes=6, metabolites=6, chains=2)
    study = default_study(cohort, folder, '[grid]\nomics = ["T", "TGM"]\n' + "".join(methods[1:]))
    whole_run(study, folder, folder / "out", code)


def planted(found: pd.DataFrame, truth: pd.DataFrame) -> str:
    score = recall_and_false_share(with_truth(found, truth))
    return f"{score['recall']:.0%} found, {score['false_share']:.0%} false"


def share(
    work: str, what: str, ours: float, theirs: float, goal: float, unit: Any = seconds
) -> Row:
    measured = f"{ours / theirs:.2f} ({unit(ours)} against {unit(theirs)})"
    return work, f"{what}: {goal:.2f} of that of {RELEASED}", measured, ours <= goal * theirs


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def time_rows(name: str, ours: Run, theirs: Run, cpu: float, on_64: float) -> Iterator[Row]:
    yield share(name, "CPU time", ours.cpu, theirs.cpu, cpu)
    walls = (one.projection.seconds[64] for one in (ours, theirs))
    yield share(name, "Projected wall time on 64 workers", *walls, on_64)


def folder_row(name: str, ours: Run, theirs: Run) -> Row:
    return share(name, "Folder", sum(ours.sizes), sum(theirs.sizes), 1 / 6, megabytes)


def memory_row(name: str, run: Run) -> Row:
    return name, "No process above 3 GB", f"{run.peak / 1e9:.1f} GB", run.peak <= 3e9


def demo(folder: Path, _data: Path, release: Path, _runs: Runs) -> Iterator[Row]:
    for turn in ("first", "later"):
        ours, theirs = (
            accounted(["demo"], folder / turn / side, code, NUMBA_CACHE_DIR=str(folder / side)).wall
            for side, code in (("ours", None), ("theirs", release))
        )
        yield share(f"The demo, {turn} run", "Wall time", ours, theirs, 1 / 2)


def paper(folder: Path, data: Path, release: Path, runs: Runs) -> Iterator[Row]:
    study, name = EXPERIMENTS / "paper.toml", "The paper's 336 experiments"
    theirs = whole_run(study, data, folder / "theirs", release)
    runs[name] = run = whole_run(study, data, folder / "ours")
    yield from time_rows(name, run, theirs, 0.6, 1 / 4)
    now, then = (mg.open_results(folder / side).cube for side in ("ours", "theirs"))
    for method in now.children:
        first, second = (
            one.values for one in xr.align(*(k[method]["support"] for k in (now, then)))
        )
        differing = (~np.isclose(first, second, rtol=0, atol=1e-9, equal_nan=True)).sum()
        measured = f"{differing:,} of {(second > 0).sum():,} supports differ"
        yield name, f"The same cube for {method}", measured, not differing
    ratios = [left / (run.wall - at) for at, left in run.outlook if at >= run.wall / 4]
    measured = f"{min(ratios):.2f} to {max(ratios):.2f} of the truth"
    held = min(ratios) >= 1 / 2 and max(ratios) <= 2
    yield name, "The time left within 2×, from a quarter on", measured, held
    # The driver's own time is added to both as it was recorded, so it is left out of the check.
    replayed = replayed_seconds(mg.load_study(study, data), folder / "ours", folder / "replay", 64)
    expected = run.projection.seconds[64] - run.projection.recorded.driver_seconds
    measured = f"{expected / replayed:.2f} ({seconds(expected)} against {seconds(replayed)})"
    held = abs(expected / replayed - 1) <= 0.2
    yield name, "The projection within 20% of a replay on 64 workers", measured, held


def ihmp(folder: Path, data: Path, release: Path, runs: Runs) -> Iterator[Row]:
    study, raw = EXPERIMENTS / "ihmp.toml", data.parent / "raw"
    runs["iHMP"] = whole_run(study, raw, folder / "ours")
    yield folder_row("iHMP", runs["iHMP"], whole_run(study, raw, folder / "theirs", release))


def wide(folder: Path, _data: Path, release: Path, runs: Runs) -> Iterator[Row]:
    cohort, name = mg.simulate(**COHORT, **WIDE), "The wide cohort"
    theirs = whole_run(study := default_study(cohort, folder), folder, folder / "theirs", release)
    shutil.rmtree(folder / "theirs")
    runs[name] = run = whole_run(study, folder, folder / "out")
    yield from time_rows(name, run, theirs, 1 / 2, 1 / 3)
    yield from (memory_row(name, run), folder_row(name, run, theirs))
    command = [sys.executable, "-c", _LOOK_UP, str(folder / "out"), cohort.links["source"].iloc[0]]
    taken = float(subprocess.check_output(command))
    yield name, "Opened, and one feature looked up, in 1 s", seconds(taken), taken < 1
    results = mg.open_results(folder / "out")
    links, chains = results.links(omics="TGM", max_q=0.1), results.chains(max_q=0.1)
    measured = f"links {planted(links, cohort.links)}; chains {planted(chains, cohort.chains)}"
    true = recall_and_false_share(with_truth(links, cohort.links))
    yield name, "At most 10% of direct links false", measured, true["false_share"] <= 0.1


def wide_trial(folder: Path, _data: Path, _release: Path, runs: Runs) -> Iterator[Row]:
    """One swapped cohort takes as much memory as five."""
    cohort = mg.simulate(**COHORT, **WIDE, events=1, groups=2)
    study = default_study(cohort, folder, "[evidence]\nswaps = 1\n")
    name = "The wide cohort, with a treatment and groups"
    runs[name] = whole_run(study, folder, folder / "out")
    yield memory_row(name, runs[name])


def rows(data: Path, folder: Path, runs: Runs) -> Iterator[Row]:
    release = unpack_release(folder / "release")
    for side, code in (("theirs", release), ("ours", None)):
        compile_kernels(folder / side, code)
    for part in (demo, paper, ihmp, wide, wide_trial):
        yield from part(folder / part.__name__, data, release, runs)
        shutil.rmtree(folder / part.__name__)


def projected(run: Run) -> Iterator[str]:
    work = cpu_seconds(run.projection.recorded.tasks)
    for workers, wall in run.projection.seconds.items():
        yield f"{seconds(wall)} ({work / workers / wall:.0%})"
    yield " + ".join(f"{task.cpu_seconds:.1f}" for task in run.projection.chain)


def main(data: Path) -> bool:
    runs, held = dict[str, Run](), []

    def marked(row: Row) -> list[str]:
        held.append(row[3])
        return [*row[:2], row[2] + ("" if row[3] else " (missed)")]

    with tempfile.TemporaryDirectory() as folder:
        measured = map(marked, rows(data, Path(folder), runs))
        print_table("Large runs, on two workers", ["Work", "Goal", "Measured"], measured)
    print_table(
        "The same runs (and plan's estimate)",
        ["Study", *HEADER],
        ([name, *run.cells()] for name, run in runs.items()),
    )
    print_table(
        "Their projected wall time (and efficiency)",
        ["Study", *(f"{count} workers" for count in WORKERS), "Longest chain of tasks, in s"],
        ([name, *projected(run)] for name, run in runs.items()),
    )
    return all(held)
