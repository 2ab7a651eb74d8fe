"""Which links are tested in a subset, and in which tasks."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from math import ceil
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Ints, Names
from metalica_grid.data.constraints import Rule
from metalica_grid.data.layers import Role, layers_in, richest
from metalica_grid.data.swaps import Cohort, Shuffle, Swap
from metalica_grid.links import steps
from metalica_grid.question.setup import Request, Setup
from metalica_grid.question.tasks import Answer, Problem, Work

VERSION = 12
# Past this, a subset that a richer one contains is tested only where the networks need it.
MOST_LINKS_OF_A_POORER_SUBSET = 2_000_000
_FEW_LINKS = 20_000  # whose fits take a few megabytes, and are kept
_LINKS_IN_A_BLOCK = 700_000  # a few seconds of work, of which little goes on its model matrices


def count_links(study: Request, layer: Names) -> int:
    """Count the links that the tests of these variables would have, to outcomes aside."""
    sizes = Counter(layer)
    rules = {rule for one in study.tested.values() for rule in one.rules_on(sizes)}
    return sum(sizes[source] * (sizes[target] - (source == target)) for source, target, _ in rules)


def tested_variables(setup: Setup, subset: str) -> Ints:
    if subset in richest(setup.omics):
        return setup.variables_of(subset, Role.OUTCOME)
    every = setup.variables_of(subset)
    if count_links(setup.study, setup.whole.layer[every]) <= MOST_LINKS_OF_A_POORER_SUBSET:
        return every
    return np.intersect1d(every, setup.panels.variables)


def links_among(setup: Setup, variables: Ints) -> Problem:
    """Allow what any tested constraint does, and every feature to act on every outcome."""
    own = setup.whole.variables.take(variables)
    allowed = reduce(
        np.logical_or, (one.mask(list(own.layer)) for one in setup.study.tested.values())
    )
    allowed[:, :, own.having(Role.OUTCOME)] |= own.having(Role.OMIC)[:, None]
    return setup.problem(variables, allowed)


def rules_in(setup: Setup, problem: Problem) -> dict[Rule, tuple[Ints, Ints]]:
    """Give each rule's sources and targets. A mask treats all features of a layer alike."""
    layer = setup.whole.layer[problem.variables]
    members = {name: np.flatnonzero(layer == name) for name in sorted(set(layer))}
    rules = map(Rule._make, product(members, members, (0, 1)))
    sides = {rule: (members[rule.source], members[rule.target]) for rule in rules}
    return {
        rule: (sources, targets)
        for rule, (sources, targets) in sides.items()
        if problem.allowed[rule.lag, sources[0], targets[targets != sources[0]]].any()
    }


def seconds(setup: Setup, problem: Problem, share: float) -> float:
    """Size a step by its share of the links. A variable is as much work as some tens of those."""
    links = share * problem.links + 40 * len(problem.variables)
    return 1.5e-9 * links * (len(setup.whole.subject) + 400)


def add_fits(
    setup: Setup,
    work: Work,
    fit: Callable[..., Answer],
    cohort: Cohort | None = None,
    **options: Any,
) -> None:
    """Adjust a cohort, by default the swap in the work's cell, and `fit` its links in blocks."""
    problem, layers = work.problem, layers_in(work.cell["omics"], setup.letters)[1:]
    work.bulky = problem.links > _FEW_LINKS
    cohort = cohort or Swap(layers, setup.study.seed, work.cell.get("swap", 0))
    adjusted = work.step(steps.adjust, (), seconds(setup, problem, 1 / 2), cohort=cohort)
    # Warped time is a fit, and no ground for a test. A curve's past is drawn from its future.
    lags = [] if setup.view.alignment == "aligned" else [0] if setup.smoothed else [0, 1]
    lags = lags[1:] if isinstance(cohort, Shuffle) else lags  # it leaves the others as they are
    for rule, (sources, targets) in rules_in(setup, problem).items():
        if rule.lag in lags and not steps.is_circular(setup.whole, rule):
            links = len(sources) * len(targets)
            count = min(ceil(links / _LINKS_IN_A_BLOCK), len(targets))
            each = seconds(setup, problem, links / count / problem.links)
            for own in np.array_split(targets, count):
                work.step(fit, [adjusted], each, rule=rule, targets=own, **options)


def add_rating(
    setup: Setup, work: Work, rate: Callable[..., Answer], blocks: Sequence[str], share: float
) -> str:
    """Rate the `blocks` that `add_fits` has added."""
    size = seconds(setup, work.problem, share)
    return work.step(rate, blocks[:1], size, blocks[1:], **_known_of(setup, work))


def _known_of(setup: Setup, work: Work) -> dict[str, Any]:
    """Give what the rating takes beside the fits."""
    layer, variables, kept = setup.whole.layer, work.problem.variables, None
    if is_narrowed(setup, work):
        held, every = Counter(layer[variables]), Counter(layer)
        kept = np.array([held[one] / every[one] for one in layer[variables]])
    priors, shares = setup.knowledge.of_links(variables)
    return {"priors": priors, "shares": shares, "kept": kept}


def is_narrowed(setup: Setup, work: Work) -> bool:
    return len(work.problem.variables) < len(setup.variables_of(work.cell["omics"]))
