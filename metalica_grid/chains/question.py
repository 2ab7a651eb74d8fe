"""The chains of the richest subsets, and their negative control, as a question."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from metalica_grid.chains import steps
from metalica_grid.chains.mediated import MEDIATED_ARRAYS, ROUTE_ARRAYS
from metalica_grid.chains.search import routes
from metalica_grid.chains.tables import CHAIN_ARRAYS, COUNT_ARRAYS
from metalica_grid.core.arrays import Arrays, Names
from metalica_grid.core.schema import declared, table_node
from metalica_grid.data.layers import richest
from metalica_grid.effects.question import TOTALS
from metalica_grid.links import planning
from metalica_grid.links.question import link_nodes
from metalica_grid.links.steps import fit_to_count
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question, Table
from metalica_grid.question.setup import Setup
from metalica_grid.question.tasks import Work

_VERSION = 7


class Chains(Question):
    name, needs = "chains", ("links", "effects")
    tables = (Table("chains", exists=lambda results: results.has_tests), Table("routes"))

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        whole, found = setup.whole, []
        designed = not whole.ends.learned.all() or whole.design.has_causes
        for links in (one for one in earlier["links"] if one.cell["omics"] in richest(setup.omics)):
            if (several := len(links.cell["omics"]) > 1) or designed:
                totals = [one for one in earlier["effects"] if one.kind == TOTALS]
                answers = [one.blocks[-1] for one in (links, *totals)]
                found.append(Work(self.name, links.cell, links.problem, _VERSION))
                seconds = links.tasks[-1].seconds / 2
                found[-1].step(steps.find_chains, links.blocks[:1], seconds, answers)
            found += _controls(setup, links) if several else ()
        return found

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        rules = {one.cell["omics"]: planning.rules_in(setup, one.problem) for one in work}
        return {"routes": {one: list(routes(rules.get(one, ()))) for one in richest(setup.omics)}}

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        counts: dict[str, dict[int, Arrays]] = defaultdict(dict)
        for work, answer in ((work, answer) for work, answer in answered if answer):
            counts[subset := work.cell["omics"]][work.cell.get("swap", 0)] = answer["counts"]
            if links := answer.get("links"):
                yield from link_nodes(setup, work, links)
            if chains := answer.get("chains"):
                names = setup.whole.ends.names[setup.ends_of(work.problem)]
                yield f"{subset}/chains", chains_node(chains, names)
            for name, arrays in (("mediated", MEDIATED_ARRAYS), ("routes", ROUTE_ARRAYS)):
                if table := answer.get(name):
                    yield f"{subset}/{name}", table_node(arrays, table)
        yield from ((subset, counts_node(own)) for subset, own in counts.items())


def _controls(setup: Setup, real: Work) -> Iterator[Work]:
    """Test the links of each swapped cohort as those of the real one are tested."""
    # A swap leaves events and outcomes with the taxa, and so is no control for them.
    variables, problem = setup.variables_of(real.cell["omics"]), real.problem
    if len(variables) < len(problem.variables):
        problem = planning.links_among(setup, variables)
    for swap in setup.swaps:
        cell = {**real.cell, "swap": swap}
        work = Work("links/swapped", cell, problem, _VERSION + planning.VERSION)
        planning.add_fits(setup, work, fit_to_count)
        planning.add_rating(setup, work, steps.count_findings, work.blocks, 1 / 4)
        yield work


def chains_node(chains: Arrays, names: Names) -> xr.Dataset:
    return declared(CHAIN_ARRAYS, chains | {"node": np.append(names, "")[chains["node"]]})


def counts_node(by_swap: Mapping[int, Mapping[str, Any]]) -> xr.Dataset:
    counts = {name: [int(own[name]) for own in by_swap.values()] for name in COUNT_ARRAYS}
    return declared(COUNT_ARRAYS, counts, swap=list(by_swap))
