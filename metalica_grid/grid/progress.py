"""Telling the user how a run is going."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LOG_LINES = 30


def plain_console(*, stderr: bool = False, quiet: bool = False) -> Console:
    """Return a console that prints users' names as they are, and never breaks a path."""
    return Console(
        stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress_bar(console: Console, tasks: int, work: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each ended task's share of `work`.

    A terminal gets a bar. A log file gets a line now and then.
    """
    live = console.is_terminal or console.is_jupyter
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn())
    bar = Progress(*columns, TimeElapsedColumn(), console=console, disable=not live)
    row = bar.add_task(f"0/{tasks} tasks", total=work)
    ended, start, last_line = 0, time.monotonic(), time.monotonic()

    def advance(share: float) -> None:
        nonlocal ended, last_line
        ended += 1
        bar.update(row, advance=share, description=f"{ended}/{tasks} tasks")
        now = time.monotonic()
        if not live and (ended == tasks or now - last_line > _SECONDS_BETWEEN_LOG_LINES):
            percent = bar.tasks[0].percentage
            console.print(
                f"{ended}/{tasks} tasks, {percent:.0f}% of the work, {duration(now - start)}"
            )
            last_line = now

    with bar:
        yield advance
