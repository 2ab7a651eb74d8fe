"""Whole default runs: beside the first release, and on thousands of features."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from associations import association_ratio
from inputs import present
from measure import EXPERIMENTS, print_table, seconds
from runs import HEADER, Run, whole_run

import metalica_grid as mg
from metalica_grid.api.power import recall_and_false_share, with_truth
from metalica_grid.engine.running.projection import WORKERS, cpu_seconds

RELEASED = "bb8b2c8"
COHORT = {"subjects": 130, "visits": 12, "seed": 101}
MIDDLING = {"taxa": 200, "genes": 200, "metabolites": 200, "chains": 20, "extra": 40}
WIDE = {"taxa": 500, "genes": 5000, "metabolites": 1000, "chains": 40, "extra": 80}
WIDE["depth"] = 2_000_000

Row = tuple[str, str, str, bool]  # the work, the goal, what was measured, and whether that meets it


def unpack_release(folder: Path) -> Path:
    command = ["git", "-C", str(EXPERIMENTS.parent), "archive", RELEASED, "metalica_grid"]
    archive = subprocess.run(command, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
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


def share_of_cpu(work: str, ours: Run, theirs: Run, goal: float) -> Row:
    share = ours.cpu / theirs.cpu
    measured = f"{share:.2f} ({seconds(ours.cpu)} against {seconds(theirs.cpu)})"
    return work, f"{goal:.2f} of the CPU time of {RELEASED}", measured, share <= goal


def middling(folder: Path, release: Path, runs: dict[str, Run]) -> Iterator[Row]:
    cohort, name = mg.simulate(**COHORT, **MIDDLING), "3 × 200 features"
    study = default_study(cohort, folder)
    theirs = whole_run(study, folder, folder / "theirs", release)
    runs[name] = whole_run(study, folder, folder / "ours")
    yield share_of_cpu(name, runs[name], theirs, 1 / 3)
    # The tests have changed since, so the two are compared by what was planted.
    found = [mg.open_results(folder / side).links(omics="TGM") for side in ("ours", "theirs")]
    now, then = (recall_and_false_share(with_truth(one, cohort.links)) for one in found)
    measured = f"{planted(found[0], cohort.links)}; before, {planted(found[1], cohort.links)}"
    yield name, "No fewer planted links", measured, now["recall"] >= then["recall"]


def wide(folder: Path, runs: dict[str, Run]) -> Iterator[Row]:
    cohort, name = mg.simulate(**COHORT, **WIDE), "500 × 5,000 × 1,000 features"
    runs[name] = run = whole_run(default_study(cohort, folder), folder, folder / "out")
    yield name, "About 600 s on two cores", seconds(run.wall), run.wall <= 660
    yield name, "No process above 4 GB", f"{run.peak / 1e9:.1f} GB", run.peak <= 4e9
    results = mg.open_results(folder / "out")
    links, chains = results.links(omics="TGM", max_q=0.1), results.chains(max_q=0.1)
    measured = f"links {planted(links, cohort.links)}; chains {planted(chains, cohort.chains)}"
    true = recall_and_false_share(with_truth(links, cohort.links))
    yield name, "At most 10% of direct links false", measured, true["false_share"] <= 0.1


def paper(folder: Path, data: Path, release: Path, runs: dict[str, Run]) -> Iterator[Row]:
    study, name = EXPERIMENTS / "paper.toml", "The paper's 336 experiments"
    theirs = whole_run(study, data, folder / "theirs", release)
    runs[name] = whole_run(study, data, folder / "ours")
    yield share_of_cpu(name, runs[name], theirs, 1 / 2)
    now, then = (mg.open_results(folder / side).cube for side in ("ours", "theirs"))
    for method in now.children:
        first, second = (cube[method]["support"].values for cube in (now, then))
        differing = (~np.isclose(first, second, rtol=0, atol=1e-9, equal_nan=True)).sum()
        measured = f"{differing:,} of {(second > 0).sum():,} supports differ"
        yield name, f"The same cube for {method}", measured, not differing


def association_rows(data: Path) -> Iterator[Row]:
    ratio = association_ratio(data)
    times = (
        f"{ratio.theirs / ratio.ours:,.0f}× ({seconds(ratio.ours)} against {seconds(ratio.theirs)})"
    )
    yield ratio.work, f"{ratio.goal:,}× {ratio.peer}", times, ratio.theirs / ratio.ours >= 10_000
    yield ratio.work, "The same slopes", ratio.agreement, ratio.agreed


def rows(data: Path, folder: Path, runs: dict[str, Run]) -> Iterator[Row]:
    if present(data, "bench/ihmp_dna/genes.tsv.gz"):
        yield from association_rows(data)
    release = unpack_release(folder / "release")
    for side, code in (("theirs", release), ("ours", None)):
        compile_kernels(folder / side, code)
    yield from middling(folder / "middling", release, runs)
    yield from wide(folder / "wide", runs)
    yield from paper(folder / "paper", data, release, runs)
    for name, run in list(runs.items())[1:]:
        alone = (
            run.projection.recorded.driver_seconds + run.wall - run.projection.recorded.wall_seconds
        )
        measured = f"{alone / run.wall:.1%} ({seconds(alone)} of {seconds(run.wall)})"
        yield name, "The driver alone for at most 5% of the time", measured, alone <= run.wall / 20


def projected(run: Run) -> Iterator[str]:
    work = cpu_seconds(run.projection.recorded.tasks)
    for workers, wall in run.projection.seconds.items():
        yield f"{seconds(wall)} ({work / workers / wall:.0%})"
    yield " + ".join(f"{task.cpu_seconds:.0f}" for task in run.projection.chain)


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
