"""What a planned study can expect to find, from cohorts with a known mechanism."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.analysis.networks import listed
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.errors import InputError, TooFewPairsError
from metalica_grid.core.simulation import Cohort, simulate
from metalica_grid.engine.plan import Plan, plan
from metalica_grid.engine.reduce_evidence import reduce_to_evidence
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.results.evidence import Evidence
from metalica_grid.study import load_study

MOST_VISITS = 100_000  # in one simulated cohort


def power(
    subjects: int | Sequence[int],
    visits: int | Sequence[int],
    *,
    effect: float = 0.3,
    chains: int = 8,
    cohorts: int = 20,
    seed: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Simulate cohorts of each design, and average what their link and chain tests find.

    Parameters
    ----------
    subjects, visits : int or list of int
        Every combination is a design.
    effect : float
        Each link's slope on the log scale, or else its share of the target's supply.
    chains : int
        True chains in each cohort.
    cohorts : int
        Simulated for each design.
    seed : int
        Decides the cohorts.
    **options
        Other keywords of `simulate`, such as its `mechanism` and nuisances.

    Returns
    -------
    pandas.DataFrame
        One row for each design and kind of finding. `withheld` is the share of cohorts in which
        some true ones could not be tested at all.

    Examples
    --------
    >>> mg.power(20, 10, cohorts=1)["finding"].tolist()
    ['links', 'chains']
    """
    designs = list(product(listed(subjects), listed(visits)))
    if cohorts < 1 or not designs or max(map(np.prod, designs)) > MOST_VISITS:
        raise InputError(f"Ask for one cohort or more, each of at most {MOST_VISITS:,} visits.")
    options = {"confounders": 0, "effect": effect, "chains": chains} | options
    rows = [
        {"subjects": people, "visits": times, **row}
        for (people, times), number in product(designs, range(cohorts))
        for row in _scores(
            simulate(subjects=people, visits=times, seed=seed * cohorts + number, **options)
        )
    ]
    groups = pd.DataFrame(rows).groupby(["subjects", "visits", "finding"], sort=False)
    means = groups.mean()
    means.insert(1, "recall_error", groups["recall"].sem())
    return means.reset_index()


def evidence_in(cohort: Cohort) -> Evidence:
    """Test a cohort's links and chains as a run with default settings would."""
    study = {
        "samples": {"file": cohort.samples, "subject": "subject", "time": "day"},
        "layers": {name: {"file": table} for name, table in cohort.layers.items()},
        "grid": {"omics": "TGM"},
        "methods": {"dbn": {"bootstraps": 0}},
        "evidence": {"swaps": 0},
    }
    return evidence_of(plan(load_study(study)))


def evidence_of(planned: Plan) -> Evidence:
    """Do a plan's link tests in this process."""
    with TemporaryDirectory() as scratch:
        files = TaskFiles(Path(scratch))
        for task in (task for one in planned.assessments for task in one.tasks):
            data = planned.data[task.problem.view].take(task.problem.variables)
            for reason in task.job.perform(data, task.problem.allowed, files).errors.values():
                raise RuntimeError(f"A link test failed: {reason}")
        return Evidence(reduce_to_evidence(planned, files, {}))


def with_truth(found: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Mark the true rows of a table of links or chains, and add the true ones that it lacks."""
    keys = ["source", "via" if "via" in truth else "lag", "target"]
    joined = found.merge(truth[keys].assign(true=1), "outer", on=keys)
    return joined.assign(true=joined["true"].notna())


def recall_and_false_share(marked: pd.DataFrame) -> dict[str, float]:
    reported = marked["q"] <= LEVEL
    false = (reported & ~marked["true"]).sum() / max(reported.sum(), 1)
    return {"recall": reported[marked["true"]].mean(), "false_share": false}


def _scores(cohort: Cohort) -> list[dict[str, Any]]:
    try:
        evidence = evidence_in(cohort)
    except TooFewPairsError:
        nothing = {"recall": 0.0, "false_share": 0.0, "withheld": 1.0}
        return [{"finding": finding} | nothing for finding in ("links", "chains")]
    links = with_truth(next(evidence.links(["TGM"])), cohort.links)
    chains = with_truth(evidence.chains("TGM"), cohort.chains)
    untested = float(links.loc[links["true"], "q"].isna().any())
    return [
        {"finding": finding, **recall_and_false_share(marked), "withheld": untested}
        for finding, marked in (("links", links), ("chains", chains))
    ]
