"""Reducing the link tests' task files into evidence.zarr."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from metalica_grid.chains.search import routes
from metalica_grid.core.arrays import Arrays, Floats, Ints, take_prefixed
from metalica_grid.data.constraints import rules_of
from metalica_grid.data.grades import BASES, Basis
from metalica_grid.data.layers import richest
from metalica_grid.data.schema import COUNT_ARRAYS, MEASURED_ARRAYS, MECHANISM_ARRAYS, labels
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import all_stretches
from metalica_grid.data.trends import less_level, subject_means
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.rating import links_of
from metalica_grid.engine.task_files import TaskFiles
from metalica_grid.engine.tasks import Problem
from metalica_grid.io.stores.evidence import (
    Tested,
    differences_node,
    events_node,
    evidence_tree,
    table_node,
)
from metalica_grid.knowledge.mechanisms import mechanisms, shown_links
from metalica_grid.links.adjust.resemblance import resembling
from metalica_grid.links.steps import LINK_TESTS


def reduce_to_evidence(plan: Plan, files: TaskFiles, errors: Mapping[str, str]) -> xr.DataTree:
    """A subset whose tests failed lists its links without any answer."""
    subsets: dict[str, Tested] = {}
    failures, nodes = {}, dict[str, xr.Dataset]()
    for one in plan.assessments:
        problem = one.tasks[0].problem
        if (answer := files.read(one.blocks[-1])) is None:
            reasons = [errors[name] for name in one.blocks if name in errors]
            failures[one.name] = reasons[0] if reasons else "a task file is missing"
            answer = links_of(problem.allowed, plan.layer_of[problem.variables], {}, {})[0]
        counts = {name: answer.pop(name) for name in COUNT_ARRAYS if name in answer}
        if not one.swap:
            nodes |= {f"{one.omics}/{name}": node for name, node in _design(plan, answer, problem)}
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
        "stretches": int(all_stretches(series).max()) + 1,
        "relative": sorted(set(series.layer[series.relative])),
        "predicted": list(series.predicted),
        "circular": plan.knowledge.circular,
        "groups": list(series.groups),
        "narrowed": sorted({one.omics for one in plan.assessments if one.narrowed}),
        "failures": failures,
        "routes": {
            one: list(routes(rules_of(subsets[one].links, series.layer)))
            for one in richest(plan.omics)
        },
    }
    nodes |= _knowledge(plan, subsets)
    tree = evidence_tree(subsets, series.names, series.layer, facts)
    for path, node in nodes.items():
        tree[path] = xr.DataTree(node)
    return tree


def _knowledge(plan: Plan, subsets: Mapping[str, Tested]) -> Iterator[tuple[str, xr.Dataset]]:
    series = next(iter(plan.series.values()))
    if len(strata := plan.strata):
        strata = strata.assign(predicted=strata["layer"].isin(series.predicted))
        yield "measured", table_node(MEASURED_ARRAYS, strata)
    if plan.knowledge.priors:
        by_size = sorted(subsets, key=len, reverse=True)
        found = shown_links([subsets[one].links for one in by_size], series.layer)
        if len(table := mechanisms(found, plan.knowledge, series.names)):
            yield "mechanisms", table_node(MECHANISM_ARRAYS, table)


def _design(plan: Plan, answer: Arrays, problem: Problem) -> Iterator[tuple[str, xr.Dataset]]:
    series = plan.series[problem.view.alignment]
    names, layer = series.names[problem.variables], series.layer[problem.variables]
    if effects := take_prefixed("event_", answer):
        yield "events", events_node(effects, names, layer)
    if differences := take_prefixed("difference_", answer):
        yield "differences", differences_node(differences, names, series.groups)


def _tested(plan: Plan, links: Arrays, problem: Problem) -> Tested:
    chains, scores = take_prefixed("chain_", links), take_prefixed("factor_", links)
    positions = np.append(problem.variables, -1).astype(np.int32)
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
