"""How long a run would take on more workers, judged by the times that it recorded."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

WORKERS = (16, 64, 256)
PIECE_SECONDS = 0.003  # that a task waits for each piece that does nothing, on a local cluster


class TaskTime(NamedTuple):
    """A task waits for those in `after`, and for every task of an earlier stage."""

    name: str
    cpu_seconds: float
    stage: int = 0
    after: Sequence[int] = ()  # the places, within its stage, of tasks that are listed before it
    rounds: Sequence[Sequence[float]] = ()  # the CPU seconds of the pieces that it handed out


class RunTimes(NamedTuple):
    wall_seconds: float
    driver_seconds: float  # the part of that in which no worker had a task running
    tasks: Sequence[TaskTime]  # in order of priority


class Projection(NamedTuple):
    recorded: RunTimes
    seconds: Mapping[int, float]  # the wall time, by the number of workers
    chain: Sequence[TaskTime]  # the longest, which no number of workers can shorten


def project(times: RunTimes, workers: Sequence[int] = WORKERS) -> Projection:
    """Add the driver's time to that of a schedule. Queues and transfers are taken to cost none."""
    stages = list(_stages(times.tasks))
    seconds = {
        count: times.driver_seconds + sum(_scheduled(stage, count) for stage in stages)
        for count in workers
    }
    return Projection(times, seconds, [task for stage in stages for task in _longest(stage)])


def _stages(tasks: Sequence[TaskTime]) -> Iterator[list[TaskTime]]:
    for stage in sorted({task.stage for task in tasks}):
        yield _with_pieces([task for task in tasks if task.stage == stage])


def _with_pieces(tasks: Sequence[TaskTime]) -> list[TaskTime]:
    """List pieces as tasks, after their own. Each round of them waits for the last."""
    listed: list[TaskTime] = []
    last: list[Sequence[int]] = []  # the places in which each task ends
    for task in tasks:
        after: Sequence[int] = [place for one in task.after for place in last[one]]
        own = task.cpu_seconds + PIECE_SECONDS * sum(map(len, task.rounds))
        for pieces in ([own], *task.rounds):
            listed += [TaskTime(task.name, one, task.stage, after) for one in pieces]
            after = range(len(listed) - len(pieces), len(listed))
        last.append(after)
    return listed


def _scheduled(tasks: Sequence[TaskTime], workers: int) -> float:
    """Give the time that it takes if a free worker always starts the first task that is ready."""
    awaited = [set(task.after) for task in tasks]
    followers = defaultdict(list)
    for at, earlier in enumerate(awaited):
        for one in earlier:
            followers[one].append(at)
    now, ready = 0.0, [at for at, earlier in enumerate(awaited) if not earlier]
    running: list[tuple[float, int]] = []
    while ready or running:
        while ready and len(running) < workers:
            at = heappop(ready)
            heappush(running, (now + tasks[at].cpu_seconds, at))
        now = running[0][0]
        while running and running[0][0] == now:
            _, ended = heappop(running)
            for at in followers[ended]:
                awaited[at].remove(ended)
                if not awaited[at]:
                    heappush(ready, at)
    return now


def _longest(tasks: Sequence[TaskTime]) -> list[TaskTime]:
    chains: list[list[TaskTime]] = []  # the longest that ends in each task
    for task in tasks:
        chains.append([*max((chains[at] for at in task.after), key=cpu_seconds, default=[]), task])
    return max(chains, key=cpu_seconds)


def cpu_seconds(tasks: Sequence[TaskTime]) -> float:
    return sum(task.cpu_seconds + sum(map(sum, task.rounds)) for task in tasks)
