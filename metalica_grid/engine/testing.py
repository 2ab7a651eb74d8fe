"""The link tests' tasks. A cohort is prepared, tested a block at a time, and then rated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from metalica_grid.analysis.chains import best_listed, one_list, rated_chains, routes
from metalica_grid.analysis.links import between_layers, claimed_effects, rated_links
from metalica_grid.core.arrays import Arrays, Bools, Ints, Names, joined
from metalica_grid.core.constraints import Rule, rules_of
from metalica_grid.core.grades import Grade, Reason
from metalica_grid.core.schema import LINK_ARRAYS
from metalica_grid.core.series import Series
from metalica_grid.core.swaps import swapped
from metalica_grid.core.trends import detrended
from metalica_grid.engine.task_files import TaskFiles, digest
from metalica_grid.engine.tasks import Outcome, Problem, Task, describe_error
from metalica_grid.methods.links.mediation import mediation
from metalica_grid.methods.links.testing import LinkTests

LINK_TESTS = LinkTests()
_LINKS_IN_A_BLOCK = 10_000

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
) -> tuple[Task, ...]:
    """Test the links at these `lags`, and rate the `chains` too if asked."""
    allowed = problem.allowed
    label = f"{LINK_TESTS.name}_swapped" if swap else LINK_TESTS.name
    stem = digest(LINK_TESTS.name, LINK_TESTS.version, problem.digest, [layers, swap, seed])
    step = partial(_prepare, layers=layers, swap=swap, seed=seed)
    tasks = [Task(LinkJob(label, stem, (), step), problem, LINK_TESTS.cost(series, allowed.sum()))]
    blocks = [block for block in _blocks(series, allowed) if block[0].lag in lags]
    for block in blocks:
        job = LinkJob(label, digest(stem, *block), (stem,), partial(_test, block=block))
        tasks.append(
            Task(job, problem, LINK_TESTS.cost(series, len(_links(allowed, series, block))))
        )
    needs = tuple(name for task in tasks for name in task.job.names)
    step = partial(_rate, chains=chains, counts_only=bool(swap))
    job = LinkJob(label, digest(needs, chains), needs, step)
    return (*tasks, Task(job, problem, LINK_TESTS.cost(series, 0)))


def _blocks(series: Series, allowed: Bools) -> Iterator[Block]:
    for rule in map(Rule._make, product(series.layers, series.layers, (0, 1))):
        targets = np.flatnonzero(series.layer == rule.target)
        size = max(1, _LINKS_IN_A_BLOCK // (series.layer == rule.source).sum())
        if len(_links(allowed, series, (rule, targets))):
            yield from ((rule, own) for own in np.split(targets, range(size, len(targets), size)))


def _links(allowed: Bools, series: Series, block: Block) -> Ints:
    """List a block's links as rows of (lag, source, target). Own lags are no links."""
    (rule, targets), sources = block, np.flatnonzero(series.layer == block[0].source)
    chosen = allowed[rule.lag][np.ix_(sources, targets)] & (sources[:, None] != targets)
    source, target = np.nonzero(chosen)
    return np.column_stack([np.full(len(source), rule.lag), sources[source], targets[target]])


def _prepare(series: Series, allowed: Bools, layers: Sequence[str], swap: int, seed: int) -> Arrays:
    return LINK_TESTS.prepare(swapped(detrended(series), layers, seed, swap), allowed)


def _test(series: Series, allowed: Bools, prepared: Arrays, block: Block) -> Arrays:
    return LINK_TESTS.test(series, allowed, prepared, _links(allowed, series, block))


def links_of(allowed: Bools, layer: Names, tested: Arrays) -> Arrays:
    """Rate every allowed link. Those that are not among the `tested` get no answer."""
    lag, source, target = ends = np.nonzero(allowed & ~np.eye(allowed.shape[1], dtype=bool))
    listed, links = (
        np.ravel_multi_index(ends, allowed.shape),
        {"lag": lag, "source": source, "target": target},
    )
    if not tested:
        blank = {
            name: np.full(len(lag), one.no_answer)
            for name, one in LINK_ARRAYS.items()
            if name != "known"
        }
        return links | blank | {"why_not_direct": np.full(len(lag), Reason.TOO_LITTLE_DATA)}
    rivals = {name: values for name, values in tested.items() if name.startswith("rival")}
    rivals |= {name: np.searchsorted(listed, rivals[name]) for name in ("rival", "rival_of")}
    rows = np.searchsorted(listed, tested["position"])
    for name in tested.keys() - rivals.keys():
        links[name] = np.full(len(lag), np.nan if tested[name].dtype.kind == "f" else 0)
        links[name][rows] = tested[name]
    return rated_links(links, rivals, layer)


def _rate(
    series: Series,
    allowed: Bools,
    prepared: Arrays,
    *tested: Arrays,
    chains: bool,
    counts_only: bool,
) -> Arrays:
    links = links_of(allowed, series.layer, joined(tested))
    factors = {"factor_loading": prepared["loadings"]}
    factors |= {f"factor_{part}": prepared[part][-1] for part in ("within", "between")}
    if not chains:
        return links | factors
    found = [
        rated_chains(links, series.layer, one) for one in routes(rules_of(links, series.layer))
    ]
    counts = _counts(links, series.layer, found)
    if counts_only:
        return counts
    found = [best_listed(one) for one in found]
    for one in found:
        rows = one["link"]
        nodes = np.column_stack([links["source"][rows], links["target"][rows[:, -1]]])
        path = nodes, links["lag"][rows], np.sign(claimed_effects(links)[rows]).prod(axis=1)
        one |= mediation(*LINK_TESTS.adjusted(series, prepared), *path)
    listed = {f"chain_{name}": own for name, own in one_list(found).items()} if found else {}
    return links | factors | counts | listed


def _counts(links: Arrays, layer: Names, chains: Sequence[Arrays]) -> Arrays:
    own = {name: values[between_layers(links, layer)] for name, values in links.items()}
    graded = np.concatenate([[], *(one["grade"] for one in chains)])
    marks = {
        "n_tested": np.isfinite(np.fmin(own["q"], own["association_q"])),
        "n_links": own["grade"] == Grade.DIRECT,
        "n_sets": np.unique(own["set"][own["grade"] == Grade.SET]),
        "n_associated": own["grade"] == Grade.ASSOCIATED,
        "n_chains": graded == Grade.DIRECT,
        "n_set_chains": graded == Grade.SET,
        "n_leads": graded == Grade.ASSOCIATED,
    }
    return {name: np.array(np.count_nonzero(marked)) for name, marked in marks.items()}
