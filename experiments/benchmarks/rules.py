"""What each rule of the link tests buys: one quick table of cases, with each rule off in turn.

These are the seeds on which the constants were chosen, so the figures are no validation.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import real_cohorts
from calibration import DENSE, RESOURCES, means
from designs import on_a_schedule
from evidence import gut_cohort, with_twins
from inputs import GUT_SIMULATOR, present
from measure import print_table

import metalica_grid as mg
from metalica_grid.api.power import results_of

OFF: dict[str, dict[str, Any]] = {
    "Every rule": {},
    "No allowance for imperfect controls": {
        f"links.rate.{k}.IMPRECISION": 0 for k in ("grading", "interpretation")
    },
    "No least effect": {"links.rate.least_effect._SMALLEST": 0},
    "No estimate of leaks": {"links.rate.least_effect._LEAKS": 0},
    "No cap on leaks": {"links.rate.least_effect._NEVER_A_LEAK": 1},
    "No caution against feedback": {"links.fit.feedback._FEEDBACK": 1e-9},
    "Weak parents enter the reference": {"links.adjust.adjusted._STRONG": 0},
    "No hidden factors": {"links.adjust.factors._PAST_THE_EDGE": np.inf},
    "No least correlation of a factor": {"links.adjust.factors._LEAST_CORRELATION": 0},
    "Factors leave nothing": {"links.rate.least_effect._LEFT_BY_FACTORS": 0},
    "No rivals": {"links.fit.rivals._LEAST_RIVALRY": 1.1},
    "Amounts are logged": {"links.adjust.amounts._WIDEST": 0},
    "No correction for counting": {"links.fit.blocks._LEAST_RELIABLE": 1},
    "No shared schedule": {"data.trends.knots_for": lambda *_: 0},
    "Gaps are not weighed": {"data.series.pair_weights": lambda gap, _: np.ones(len(gap))},
}


def _own(seed: int, **options: Any) -> mg.Cohort:
    return mg.simulate(seed=seed, **DENSE | options)


SIMULATED = {  # each with its number of seeds
    "40 subjects": (gut_cohort, 6),
    "Hidden factor": (partial(gut_cohort, water=0.3), 6),
    "150 subjects": (partial(gut_cohort, subjects=150), 4),
    "Irregular": (partial(gut_cohort, subjects=100, irregular=True, measured=(1, 0.5, 0.33)), 4),
    "4 × 200": (partial(gut_cohort, subjects=4, visits=200), 4),
    "Slow feedback": (partial(_own, memory=0.9, effect=0.2, subjects=400), 3),
    "Unnamed batches": (partial(_own, **RESOURCES, batch=0.3), 6),
    "300 reads": (partial(_own, depth=300, subjects=150), 3),
    "Twins": (lambda seed: with_twins(_own(seed), seed), 4),
}
REAL = ("Schedule, no link", "iHMP carriers", "Communities", "Chemostats")


@cache
def cohorts_of(case: str) -> list[mg.Cohort]:
    simulate, seeds = SIMULATED[case]
    return [simulate(seed) for seed in range(1, seeds + 1)]


def figures(data: Path, case: str) -> str:
    if case in SIMULATED:
        return " ".join(f"{one:.2f}".lstrip("0") for one in means(cohorts_of(case)))
    if case == "Schedule, no link":
        null = (
            on_a_schedule(gut_cohort(k, null=True, subjects=4, visits=100), k) for k in range(1, 7)
        )
        return f"{sum(results_of(one).links()['grade'].any() for one in null)} of 6 runs"
    if case == "Chemostats":
        return str(next(real_cohorts.chemostats(data))[1])
    if case == "Communities":
        links = real_cohorts.tested(data, real_cohorts.COMMUNITIES).links(grade="direct")
        return f"{len(links)} direct"
    links = real_cohorts.tested(data, "iHMP, taxa and DNA pathways").links(grade="direct")
    return str(real_cohorts.carriers(data, links)[1])


def without(data: Path, rule: str) -> list[str]:
    with ExitStack() as stack:
        for name, value in OFF[rule].items():
            stack.enter_context(mock.patch(f"metalica_grid.{name}", value))
        return [rule, *(figures(data, case) for case in (*SIMULATED, *REAL))]


def main(data: Path) -> bool:
    if present(data, GUT_SIMULATOR, "bench/garza", "bench/ihmp_dna", "bench/venturelli"):
        sys.path.append(str(data.parents[1] / "simulators"))
        title = "The false share and recall of links, and then of chains"
        with ProcessPoolExecutor(2) as pool:
            print_table(title, ["With", *SIMULATED, *REAL], pool.map(partial(without, data), OFF))
    return True
