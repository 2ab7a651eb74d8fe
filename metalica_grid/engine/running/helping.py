"""Letting other workers help with the pieces of a long task."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from distributed import as_completed, worker_client

from metalica_grid.core.pieces import performing_by
from metalica_grid.engine.clusters.base import PIECES
from metalica_grid.engine.clusters.checks import Expected
from metalica_grid.engine.running.stopwatch import Timed, timed


def timed_with_help(expected: Expected, function: Callable[..., Any], *arguments: Any) -> Timed:
    """Time a task on a worker. While it waits for its pieces, that worker takes other tasks."""
    waits: list[Timed] = []

    def hand_out(pieces: Sequence[Callable[[], Any]]) -> list[Any]:
        waits.append(timed(_gathered, expected, pieces))
        return [one.value for one in waits[-1].value]

    with performing_by(hand_out):
        whole = timed(function, *arguments)
    rounds = [[one.cpu_seconds for one in wait.value] for wait in waits]
    own = whole.cpu_seconds - sum(wait.cpu_seconds for wait in waits)
    return whole._replace(cpu_seconds=own, rounds=rounds)


def _gathered(expected: Expected, pieces: Sequence[Callable[[], Any]]) -> list[Timed]:
    """One that fails elsewhere is done here, where its error or its death is the task's own."""
    places, found = {f"{PIECES}-{uuid.uuid4().hex}": at for at in range(len(pieces))}, {}
    with worker_client() as client:
        # They go before all other tasks, which have priorities of 0 or less.
        futures = client.map(_perform, pieces, key=[*places], priority=1, expected=expected)
        for future in as_completed(futures, loop=client.loop):
            # Each is fetched at once, since the job of an idle worker may be given back.
            with suppress(Exception):
                found[places[future.key]] = future.result()
            future.release()
    return [found[at] if at in found else timed(piece) for at, piece in enumerate(pieces)]


def _perform(piece: Callable[[], Any], expected: Expected) -> Timed:
    expected.check()
    return timed(piece)
