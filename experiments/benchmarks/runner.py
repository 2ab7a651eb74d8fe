"""How much of the kernels' speed survives the runner, on the paper's grid."""

import tempfile
import time
from pathlib import Path

import xarray as xr
from measure import EXPERIMENTS, print_table, seconds
from runs import HEADER, whole_run
from scale import CROHNS, LEARNERS, write_study

import metalica_grid as mg
from metalica_grid.engine.clusters.local import local_cluster
from metalica_grid.io.folder import Folder


def warm_run(study: mg.Study, workers: int, folder: Path) -> tuple[float, float, xr.DataTree]:
    """Return the wall time of `run`, the workers' time in learners, and the cube."""
    with local_cluster(workers) as cluster:
        client = cluster.client
        for name, settings in LEARNERS.items():  # so that every worker has loaded every kernel
            small = write_study(folder, CROHNS | {"per_layer": 4}, settings)
            mg.run(small, folder / f"{name}{workers}", client=client, quiet=True)
        start = time.perf_counter()
        results = mg.run(study, folder / f"paper{workers}", client=client, quiet=True)
        wall = time.perf_counter() - start
    return wall, (Folder(results.path).manifest() or {})["learning_seconds"], results.cube.load()


def main(data: Path) -> bool:
    paper = EXPERIMENTS / "paper.toml"
    with tempfile.TemporaryDirectory() as name:
        runs = {n: warm_run(mg.load_study(paper, data), n, Path(name)) for n in (1, 2)}
        print_table(
            "The paper's 336 experiments on a warm cluster, through to the findings",
            ["Workers", "Wall", "Workers' time in learners", "Speed-up"],
            (
                [n, seconds(wall), f"{learning / wall / n:.0%}", f"{runs[1][0] / wall:.2f}×"]
                for n, (wall, learning, _) in runs.items()
            ),
        )
        same = runs[1][2].identical(runs[2][2])
        print(f"\nThe two cubes {'are identical' if same else 'DIFFER'}.")

        only_dbn = Path(name, "dbn.toml")
        only_dbn.write_text(paper.read_text().partition("[methods.tsgfci]")[0])
        studies = {
            "The paper's DBN part": only_dbn,
            "all_subjects.toml": EXPERIMENTS / "all_subjects.toml",
        }
        print_table(
            "From a cold start on two workers (and plan's estimate)",
            ["Study", *HEADER],
            (
                [label, *whole_run(study, data, Path(name, study.stem)).cells()]
                for label, study in studies.items()
            ),
        )
    return same
