"""Ten times the subjects, visits, experiments and variables, on simulated cohorts."""

import tempfile
from pathlib import Path

import numpy as np
from measure import EXPERIMENTS, once, print_table, seconds
from runs import HEADER, whole_run
from simple_series import simulate_series

import metalica_grid as mg

CROHNS = {"subjects": 11, "visits": 39, "per_layer": 27}
COHORTS = {
    "Like the Crohn's cohort": CROHNS,
    "10× subjects": CROHNS | {"subjects": 110},
    "10× visits": CROHNS | {"visits": 390},
    "10× variables": CROHNS | {"per_layer": 267},
}
ON_TAXA = '[grid]\nomics = "T"\n'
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


def simulated_run(cohort: dict[str, int], settings: str) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return whole_run(write_study(folder, cohort, settings), folder, folder / "out").cells()


def one_experiment(cohort: dict[str, int], settings: str) -> str:
    """Time the first replicates of the experiment on taxa, and scale that to all of them."""
    with tempfile.TemporaryDirectory() as name:
        study = write_study(Path(name), cohort, ON_TAXA + settings)
        plan = mg.plan(mg.load_study(study))
    (experiment,) = plan.experiments
    problem, replicates = experiment.problem, [r for b in experiment.replicates.values() for r in b]
    panel = plan.given(problem)

    def timed(count: int) -> float:
        given = panel, problem.allowed, [experiment.settings], replicates[:count], 1
        return once(lambda: list(experiment.learner.learn(*given)))[0]

    timed(1)  # which may compile
    count = int(np.clip(3 / timed(1), 1, len(replicates)))
    return seconds(timed(count) / count * len(replicates))


def main(data: Path) -> bool:
    print_table(
        "One experiment on taxa, CPU time",
        ["Cohort", *LEARNERS],
        (
            [name, *(one_experiment(cohort, settings) for settings in LEARNERS.values())]
            for name, cohort in COHORTS.items()
        ),
    )
    simulated_run(CROHNS, grid(2))  # compiles the link tests and the analyses
    runs = [
        *((name, cohort, grid(4)) for name, cohort in COHORTS.items()),
        ("10× experiments", CROHNS, grid(40)),
        (
            "CMIknn instead, on taxa, with 200 visits",
            CROHNS | {"visits": 200},
            ON_TAXA + LEARNERS["CMIknn"],
        ),
        (
            "GPDC instead, likewise, with 120 visits",
            CROHNS | {"visits": 120},
            ON_TAXA + LEARNERS["GPDC"],
        ),
    ]
    print_table(
        "Whole runs of the DBN and ParCorr, through to the findings (and plan's estimate)",
        ["Cohort", *HEADER],
        ([name, *simulated_run(cohort, settings)] for name, cohort, settings in runs),
    )
    with tempfile.TemporaryDirectory() as out:
        print_table(
            "Whole runs on real cohorts (and plan's estimate)",
            ["Study", *HEADER],
            (
                [
                    name,
                    *whole_run(EXPERIMENTS / name, data.parent / folder, Path(out, name)).cells(),
                ]
                for name, folder in (("all_subjects.toml", data.name), ("ihmp.toml", "raw"))
            ),
        )
    return True
