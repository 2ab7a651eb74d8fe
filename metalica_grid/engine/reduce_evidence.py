"""Reducing the link tests' task files into evidence.zarr."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from metalica_grid.analysis.chains import routes
from metalica_grid.analysis.links import rated_links
from metalica_grid.core.arrays import Arrays
from metalica_grid.core.constraints import rules_of
from metalica_grid.core.layers import richest
from metalica_grid.core.schema import COUNT_ARRAYS
from metalica_grid.engine.plan import Plan
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.engine.testing import untested
from metalica_grid.io.evidence import Tested, evidence_tree


def reduce_to_evidence(plan: Plan, files: TaskFiles, errors: Mapping[str, str]) -> xr.DataTree:
    """A subset whose tests failed lists its links without any answer."""
    subsets: dict[str, Tested] = {}
    failures = {}
    for one in plan.assessments:
        problem = one.tasks[0].problem
        if (answer := files.read(one.blocks[-1])) is None:
            reasons = [errors[name] for name in one.blocks if name in errors]
            failures[one.name] = reasons[0] if reasons else "a task file is missing"
            answer = rated_links(untested(problem.allowed), plan.layer_of[problem.variables])
        counts = {name: answer.pop(name) for name in COUNT_ARRAYS if name in answer}
        if not one.swap:
            subsets[one.omics] = _tested(plan, answer, problem.variables)
        if counts:
            subsets[one.omics].counts[one.swap] = counts
    series = next(iter(plan.series.values()))
    facts = {
        "letters": dict(plan.letters),
        "constraint": list(plan.study.tested),
        "real_time": "unaligned" in plan.series,
        "smoothed": plan.smoothed,
        "subjects": len(series.subjects),
        "failures": failures,
        "routes": {
            one: list(routes(rules_of(subsets[one].links, series.layer)))
            for one in richest(plan.omics)
        },
    }
    return evidence_tree(subsets, series.names, series.layer, facts)


def _tested(plan: Plan, links: Arrays, variables: np.ndarray) -> Tested:
    chains = {key[6:]: links.pop(key) for key in list(links) if key.startswith("chain_")}
    links |= {end: variables[links[end]] for end in ("source", "target")}
    if plan.known is not None:
        links["known"] = plan.known[links["source"], links["target"]]
    return Tested(links, chains, {})
