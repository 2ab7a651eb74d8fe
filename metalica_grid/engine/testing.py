"""The link tests' tasks. A cohort is prepared, tested a block at a time, and then rated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.constraints import Rule
from metalica_grid.data.facts import Knowledge
from metalica_grid.data.series import Series
from metalica_grid.data.swaps import swapped
from metalica_grid.data.trends import detrended
from metalica_grid.engine.rating import is_circular, rate
from metalica_grid.engine.task_files import TaskFiles, digest
from metalica_grid.engine.tasks import Outcome, Problem, Task, describe_error
from metalica_grid.links.rate.interpretation import DETAILS
from metalica_grid.links.steps import LINK_TESTS

_LINKS_IN_A_BLOCK = 700_000  # a few seconds of work, of which little goes on its designs

Block = tuple[Rule, Ints]  # and its targets


@dataclass(frozen=True)
class LinkJob:
    """One step, which gets the arrays of the files that it `needs` and gives those of one more."""

    label: str
    name: str
    needs: tuple[str, ...]
    step: Callable[..., Arrays]

    @property
    def names(self) -> list[str]:
        return [self.name]

    def perform(self, data: Series, allowed: Bools, files: TaskFiles) -> Outcome:
        outcome = Outcome()
        try:
            if None in (earlier := [files.read(name) for name in self.needs]):
                return Outcome({self.name: "an earlier step's file is missing"})
            if not files.has(self.name):
                outcome.save(files, self.name, self.step(data, allowed, *earlier))
        except Exception as error:
            outcome.errors[self.name] = describe_error(error)
        return outcome


@dataclass(frozen=True)
class Assessment:
    """The tests of one subset of layers, in the real cohort or in a swapped one."""

    omics: str
    swap: int
    tasks: tuple[Task, ...]  # each after those that it needs
    narrowed: bool  # to the features that the networks hold

    @property
    def node(self) -> str:
        return f"{LINK_TESTS.name}/swapped" if self.swap else LINK_TESTS.name

    @property
    def name(self) -> str:
        return f"{self.node} omics={self.omics}" + (f" swap={self.swap}" if self.swap else "")

    @property
    def blocks(self) -> list[str]:
        """The names of its files. The last holds the answer."""
        return [name for task in self.tasks for name in task.job.names]


def assessment_tasks(
    series: Series,
    problem: Problem,
    layers: Sequence[str],
    *,
    swap: int,
    seed: int,
    lags: Sequence[int],
    chains: bool,
    knowledge: Knowledge,
    kept: Floats | None,
) -> tuple[Task, ...]:
    """Test the links at these `lags`, and with `chains` also those, and how groups differ."""
    allowed, every = problem.allowed, int(np.count_nonzero(problem.allowed))
    label = f"{LINK_TESTS.name}_swapped" if swap else LINK_TESTS.name
    stem = digest(LINK_TESTS.name, LINK_TESTS.version, problem.digest, [layers, swap, seed])
    step = partial(_prepare, layers=layers, swap=swap, seed=seed)
    tasks = [Task(LinkJob(label, stem, (), step), problem, LINK_TESTS.cost(series, every // 2))]
    blocks = [
        (block, n_links)
        for block, n_links in _blocks(series, allowed)
        if block[0].lag in lags and not is_circular(series, block[0])
    ]
    by_group = chains and not swap and len(series.groups) > 1
    for block, n_links in blocks:
        step = partial(_test, block=block, by_group=by_group, brief=bool(swap))
        job = LinkJob(label, digest(stem, *block, by_group), (stem,), step)
        tasks.append(Task(job, problem, LINK_TESTS.cost(series, n_links)))
    needs = tuple(name for task in tasks for name in task.job.names)
    priors, shares = knowledge.of_links(problem.variables)
    step = partial(
        rate, priors=priors, shares=shares, chains=chains, counts_only=bool(swap), kept=kept
    )
    job = LinkJob(
        label,
        digest(needs, chains, kept, len(priors), *priors.values(), *shares.values()),
        needs,
        step,
    )
    return (*tasks, Task(job, problem, LINK_TESTS.cost(series, every // 4)))


def _blocks(series: Series, allowed: Bools) -> Iterator[tuple[Block, int]]:
    """Give each with the number of its links. A mask treats all features of a layer alike."""
    members = {layer: np.flatnonzero(series.layer == layer) for layer in series.layers}
    for rule in map(Rule._make, product(members, members, (0, 1))):
        sources, targets = members[rule.source], members[rule.target]
        if allowed[rule.lag, sources[0], targets[targets != sources[0]]].any():
            count = min(ceil(len(sources) * len(targets) / _LINKS_IN_A_BLOCK), len(targets))
            for own in np.array_split(targets, count):
                yield (rule, own), len(sources) * len(own)


def _links(allowed: Bools, series: Series, block: Block) -> Ints:
    """List a block's links as rows of (lag, source, target). Own lags are no links."""
    (rule, targets), sources = block, np.flatnonzero(series.layer == block[0].source)
    chosen = allowed[rule.lag, sources][:, targets] & (sources[:, None] != targets)
    source, target = np.nonzero(chosen)
    return np.column_stack([np.full(len(source), rule.lag), sources[source], targets[target]])


def _prepare(series: Series, allowed: Bools, layers: Sequence[str], swap: int, seed: int) -> Arrays:
    return LINK_TESTS.prepare(swapped(detrended(series), layers, seed, swap), allowed)


def _test(
    series: Series, allowed: Bools, prepared: Arrays, block: Block, by_group: bool, brief: bool
) -> Arrays:
    """A swapped cohort's links are only counted, and so can be `brief`."""
    links = _links(allowed, series, block)
    fits = LINK_TESTS.test(series, allowed, prepared, links, by_group=by_group)
    return {name: own for name, own in fits.items() if not (brief and name.endswith(DETAILS))}
