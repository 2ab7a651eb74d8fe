"""Reducing the link tests' task files into evidence.zarr."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from metalica_grid.analysis.chains import routes
from metalica_grid.analysis.resemblance import resembling
from metalica_grid.core.arrays import Arrays, Floats, Ints
from metalica_grid.core.constraints import rules_of
from metalica_grid.core.grades import BASES, Basis
from metalica_grid.core.layers import richest
from metalica_grid.core.schema import COUNT_ARRAYS, labels
from metalica_grid.core.series import Series
from metalica_grid.core.trends import less_level, subject_means
from metalica_grid.engine.plan import Plan
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.engine.tasks import Problem
from metalica_grid.engine.testing import LINK_TESTS, links_of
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
            answer = links_of(problem.allowed, plan.layer_of[problem.variables], {})
        counts = {name: answer.pop(name) for name in COUNT_ARRAYS if name in answer}
        if not one.swap:
            subsets[one.omics] = _tested(plan, answer, problem)
        if counts:
            subsets[one.omics].counts[one.swap] = counts
    series = next(iter(plan.series.values()))
    facts = {
        "letters": dict(plan.letters),
        "constraint": list(plan.study.tested),
        "method_version": LINK_TESTS.version,
        "skipped": dict(plan.skipped),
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


def _tested(plan: Plan, links: Arrays, problem: Problem) -> Tested:
    chains, scores = (
        {key.removeprefix(kind): links.pop(key) for key in list(links) if key.startswith(kind)}
        for kind in ("chain_", "factor_")
    )
    positions = np.append(problem.variables, -1)
    links |= {end: positions[links[end]] for end in ("source", "target", "explained_by")}
    if plan.known is not None:
        links["known"] = plan.known[links["source"], links["target"]]
    series = plan.series[problem.view.alignment]
    factors = _factors(series, scores, problem.variables) if len(scores.get("loading", ())) else {}
    return Tested(links, chains, {}, factors)


def _factors(series: Series, scores: Arrays, variables: Ints) -> Arrays:
    loading = np.full((len(scores["loading"]), len(series.names)), np.nan)
    loading[:, variables] = scores["loading"]
    visits, subjects = len(series.subject), len(series.subjects)

    def changes(table: Floats) -> Floats:
        return less_level(table, series.subject)

    def levels(table: Floats) -> Floats:
        return less_level(subject_means(table, series.subject), np.zeros(subjects, dtype=int))

    kinds = [(own, Basis.WITHIN, changes, visits - subjects) for own in scores["within"].T]
    kinds += [(own, Basis.BETWEEN, levels, subjects - 1) for own in scores["between"].T]
    return {
        "loading": loading,
        "varies": labels(BASES[basis] for _, basis, _, _ in kinds),
        "resembles": labels(resembling(own, series.sheet, rows, n) for own, _, rows, n in kinds),
    }
