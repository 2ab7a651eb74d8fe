"""Timing, and printing the results as Markdown tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

Answer = TypeVar("Answer")

EXPERIMENTS = Path(__file__).parents[1]


class Ratio(NamedTuple):
    work: str
    peer: str
    theirs: float  # CPU seconds
    ours: float
    goal: int | None
    agreement: str
    agreed: bool = True


def once(work: Callable[[], Answer]) -> tuple[float, Answer]:
    """Return the CPU seconds that some work takes, and its answer."""
    start = time.process_time()
    answer = work()
    return time.process_time() - start, answer


def warm(work: Callable[[], Answer], repeats: int = 5) -> tuple[float, Answer]:
    """Like `once`, but the median of several runs after one that compiles."""
    answer = work()
    return median(once(work)[0] for _ in range(repeats)), answer


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:,.{int(value < 100)}f} s"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
